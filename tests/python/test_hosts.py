"""Canter inside other programs: after their macros, under their flags, and through C."""

import ctypes
import json
import os
import re
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import canter
from editions import ROOT

COMPILER = [os.environ.get("CXX", "c++"), f"-I{ROOT}/lib/include"]
COMPILER += ["-isystem", f"{sys.prefix}/include/eigen3"]
HOST = ROOT / "tests/hosts/after_macros.cpp"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_a_host_with_every_macro_and_strict_flags_trains(build, tmp_path):
    flags = ["-std=c++20", "-O1", "-fno-rtti", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    libraries = [build / "lib/libcanter_core.a", "-lfmt", "-lhwy", "-pthread"]
    run(*COMPILER, *flags, HOST, *libraries, cwd=tmp_path)
    assert run("./a.out", cwd=tmp_path) == "210 210\n"


@pytest.mark.parametrize("flags", [["-std=c++17"], ["-std=c++20", "-fno-exceptions"]], ids=str)
def test_a_host_that_cannot_have_the_headers_is_sent_to_the_c_interface(flags):
    def errors(header):
        command = [*COMPILER, *flags, "-fsyntax-only", "-xc++", "-"]
        done = subprocess.run(command, input=f"#include <{header}>", capture_output=True, text=True)
        return re.findall("error: (.*)", done.stderr)

    (error,) = errors("canter/canter.hpp")
    assert "<canter/canter.h>" in error
    assert not errors("canter/canter.h")


def test_an_exported_header_compiles_after_windows_macros(tmp_path):
    canter.SAC("kart", hidden=[4], conv=[[2, 4, 4]], buffer_size=10).export_header(tmp_path / "p.h")
    source = """
#include <algorithm>
#include <cmath>
#include <limits>
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define near
#define far
#include "p.h"
"""
    run(*COMPILER, "-std=c++17", "-fsyntax-only", "-xc++", "-", input=source, cwd=tmp_path)


def test_the_c_library_exports_its_header_and_nothing_else(build):
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", build / "lib/libcanter.so")
    header = (ROOT / "lib/include/canter/canter.h").read_text()
    declared = re.findall(r"^CANTER_API .*?(canter_\w+)\(", header, re.MULTILINE)
    assert {name.split("@")[0] for name in symbols.split()} == {*declared, "CANTER_1"}


def test_a_c_project_trains_cartpole_and_python_opens_its_policy(build, tmp_path):
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    (tmp_path / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.25)
project(host C)
find_package(canter 0.1 REQUIRED COMPONENTS c)
add_executable(host {ROOT}/examples/cartpole.c)
target_compile_options(host PRIVATE -std=c99 -pedantic-errors -Wall -Wextra -Werror)
target_link_libraries(host PRIVATE canter::c m)
""")
    run("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}", ".", cwd=tmp_path)
    run("ninja", cwd=tmp_path)
    assert float(run("./host", cwd=tmp_path).split()[-1]) >= 475
    assert canter.load(tmp_path / "cartpole.safetensors", "CartPole-v1").evaluate(20).mean >= 475


def test_ctypes_trains_cartpole(build, tmp_path):
    library = ctypes.CDLL(build / "lib/libcanter.so")
    library.canter_error_message.restype = ctypes.c_char_p
    learner, action, cart = ctypes.c_void_p(), ctypes.c_int32(), ctypes.c_int64(0)
    float32, int32, size = 1, 3, ctypes.c_size_t

    def call(name, *arguments):
        assert getattr(library, f"canter_{name}")(*arguments) == 0, library.canter_error_message()

    def observe(seen):
        call("observe", learner, cart, float32, np.ctypeslib.as_ctypes(seen), size(4), None, size())

    spec = {"observation": {"kind": "Box", "shape": [4]}, "action": {"kind": "Discrete", "n": 2}}
    call("create", b"PPO", json.dumps(spec).encode(), b'{"gamma": 0.98}', ctypes.byref(learner))
    env = gymnasium.make("CartPole-v1")
    observe(env.reset(seed=0)[0])
    for _ in range(80_000):
        call("act", learner, cart, int32, ctypes.byref(action), size(1))
        seen, reward, terminated, truncated, _ = env.step(action.value)
        call("reward", learner, cart, ctypes.c_double(reward))
        observe(seen)
        if terminated or truncated:
            call("terminate" if terminated else "truncate", learner, cart)
            observe(env.reset()[0])
    call("save", learner, bytes(tmp_path / "policy"))
    library.canter_destroy(learner)
    assert canter.load(tmp_path / "policy", "CartPole-v1").evaluate(20).mean >= 475


def test_the_fish_learn_while_the_game_runs(build, tmp_path):
    environment = {**os.environ, "SDL_VIDEO_DRIVER": "dummy"}
    flags = ["--seconds", "40", "--picture", "pond.png"]
    output = run(build / "examples/pond", *flags, cwd=tmp_path, env=environment)
    returns = [float(x) for x in re.findall(r"return (\S+),", output)]
    assert min(returns[-2:]) > returns[0] + 5
    assert (tmp_path / "pond.png").read_bytes().startswith(b"\x89PNG")
    assert canter.load(tmp_path / "pond.safetensors").steps > 30_000


def test_a_pendulum_in_mujoco_swings_up(build, tmp_path):
    assert float(run(build / "examples/mujoco_pendulum", cwd=tmp_path).split()[-1]) > 0.5
