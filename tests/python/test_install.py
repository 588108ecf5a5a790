"""Canter outside its checkout: as an installed CMake package, and as a wheel."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import torch

from editions import editions
from pages import samples, write_files_of


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@editions("find_package")
def test_an_outside_cmake_project_uses_an_installed_canter(example, build, tmp_path):
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    paths = f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'};{sys.prefix}"
    flags = ["-GNinja", "-DCMAKE_CXX_FLAGS=-O1", "-DWITH_TORCH=ON", paths]
    run("cmake", "-S", example, "-B", tmp_path, *flags)
    run("cmake", "--build", tmp_path)
    for program in ("dense", "own_module"):
        assert float(run(tmp_path / program, cwd=tmp_path).split()[1]) > 200
    links = run("ninja", "-C", tmp_path, "-t", "commands", "dense")
    assert "libtorch" not in links


def test_the_cpp_tutorials_project_builds_and_learns(root, build, tmp_path):
    write_files_of(root / "docs/cpp.md", tmp_path)
    (tmp_path / "room.cpp").write_text(samples(root / "docs/cpp.md", "cpp")[0])
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    run(
        "cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix;{sys.prefix}", ".", cwd=tmp_path
    )
    run("ninja", cwd=tmp_path)
    assert float(run("./room", cwd=tmp_path).split()[1]) > -40


def test_a_host_that_has_no_eigen_gets_only_what_it_asked_for(root, tmp_path):
    """The download is a folder with Eigen's headers, and a build that does what Eigen's does."""
    eigen, host = tmp_path / "eigen", tmp_path / "host"
    eigen.mkdir()
    (eigen / "Eigen").symlink_to(Path(sys.prefix, "include/eigen3/Eigen"))
    (eigen / "CMakeLists.txt").write_text("""
add_library(eigen INTERFACE)
add_library(Eigen3::Eigen ALIAS eigen)
install(FILES Eigen/Core DESTINATION include)
export(PACKAGE Eigen3)
""")
    host.mkdir()
    (host / "host.cpp").write_text("#include <canter/core/array.hpp>")
    (host / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.25)
project(host CXX)
add_subdirectory({root} canter)
add_library(host OBJECT host.cpp)
target_link_libraries(host PRIVATE canter::core)
install(FILES host.cpp DESTINATION src)
""")
    flags = ["-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON", f"-DFETCHCONTENT_SOURCE_DIR_EIGEN3={eigen}"]
    flags += ["-GNinja", "-DCANTER_WITH_TORCH=OFF", "-DCMAKE_EXPORT_PACKAGE_REGISTRY=ON"]
    environment = {**os.environ, "HOME": str(tmp_path), "CMAKE_PREFIX_PATH": sys.prefix}
    run("cmake", "-S", host, "-B", host / "build", *flags, env=environment)
    run("ninja", "-C", host / "build", "CMakeFiles/host.dir/host.cpp.o")
    run("cmake", "--install", host / "build", "--prefix", tmp_path / "prefix")
    assert [path.name for path in (tmp_path / "prefix").rglob("*.*")] == ["host.cpp"]
    assert not (tmp_path / "prefix/include").exists()
    assert not (tmp_path / ".cmake").exists()


def test_every_header_compiles_alone(root, tmp_path):
    """Outside headers are compiled once. A last include that is missing stops the compiler when it
    has looked up every name, and before it instantiates templates, which is most of its time."""
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", f"-I{root}/lib/include"]
    compiler += [f"-I{sys.prefix}/include/eigen3"]
    outside = tmp_path / "outside.hpp"
    outside.write_text(
        "#include <Eigen/Core>\n#include <nlohmann/json.hpp>\n#include <fmt/ranges.h>\n"
    )
    run(*compiler, outside)
    headers = [x for x in root.glob("lib/include/canter/*/*.hpp") if x.parent.name != "torch"]
    check = [*compiler, "-fsyntax-only", "-include", outside, "-xc++", "-"]
    for header in headers:
        text = f'#include "{header}"\n#include <the-end>\n'
        errors = subprocess.run(check, input=text, capture_output=True, text=True).stderr
        assert errors.count("error:") == 1, errors
        assert "the-end" in errors


def test_a_venv_over_condas_python_finds_its_libtorch(root, tmp_path):
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", tmp_path / "venv")
    (tmp_path / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.25)
project(host NONE)
add_library(fmt::fmt INTERFACE IMPORTED)
include({root}/cmake/libtorch.cmake)
message(STATUS "found ${{CANTER_LIBTORCH_VERSION}}")
""")
    flags = [f"-DPython_EXECUTABLE={tmp_path}/venv/bin/python", "-GNinja"]
    flags += ["-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF", f"-DCMAKE_IGNORE_PATH={sys.prefix}/bin"]
    flags += [f"-DCMAKE_MAKE_PROGRAM={sys.prefix}/bin/ninja"]
    output = run("cmake", *flags, ".", cwd=tmp_path)
    assert f"found {'.'.join(torch.__version__.split('.')[:2])}" in output


def test_the_wheel_is_small_stands_alone_and_trains_with_torch_or_without(root, tmp_path):
    """It is built in a venv over conda's Python, and installed in one that has nothing."""
    building, bare = tmp_path / "building", tmp_path / "bare"
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", building)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    path = f"{building}/bin:{os.environ['PATH']}"
    run(root / "tests/wheel/build", tmp_path, env=environment | {"PATH": path})
    (wheel,) = tmp_path.glob("canter-*-manylinux_2_28_*.whl")
    assert wheel.stat().st_size < 15e6
    with zipfile.ZipFile(wheel) as archive:  # auditwheel adds any library that it needs
        (binary,) = (name for name in archive.namelist() if ".so" in name)
    assert binary.startswith("canter/_core.")

    run(sys.executable, "-m", "venv", "--without-pip", bare)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python"]
    run(*pip, bare, "install", "--no-compile", wheel, env=environment)
    trains = [root / "tests/wheel/trains.py"]
    assert "torch" not in run(bare / "bin/python", *trains, cwd=tmp_path, env=environment)
    for line in [
        "check CartPole-v1",
        "train ppo CartPole-v1 --steps 4096 --out pole.safetensors",
        "evaluate pole.safetensors",
        "inspect pole.safetensors",
        "export pole.safetensors pole.hpp",
        "compare cartpole --setting a2c --steps 100 --seeds 2",
    ]:
        assert json.loads(
            run(bare / "bin/canter", *line.split(), "--json", cwd=tmp_path, env=environment)
        )
    run(*pip, building, "install", "--no-deps", wheel, env=environment)
    assert "an encoder" in run(building / "bin/python", *trains, cwd=tmp_path, env=environment)
    play = [building / "bin/canter", "play", "pole.safetensors", "--video", "pole.gif"]
    assert "Saved pole.gif" in run(*play, cwd=tmp_path, env=environment)
