"""Canter outside its checkout: as an installed CMake package, and as a wheel."""

import os
import subprocess
import sys
import zipfile

import torch

from editions import editions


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


def test_a_wheel_trains_cartpole(root, build, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    settings = [  # as the main build has them, so that ccache has every object already
        f"-Cbuild-dir={build.with_name('wheel')}",
        "-Ccmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache",
        "-Ccmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON",
        f"-Ccmake.define.pybind11_DIR={sys.prefix}/share/cmake/pybind11",
    ]
    run(*pip, "wheel", root, "--no-deps", "--no-build-isolation", "-w", tmp_path, *settings)
    (wheel,) = tmp_path.glob("canter-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert not any("libtorch" in name for name in archive.namelist())
        metadata = archive.read(f"{'-'.join(wheel.name.split('-')[:2])}.dist-info/METADATA")
    assert f"torch=={'.'.join(torch.__version__.split('.')[:2])}.*" in metadata.decode()

    run(*pip, "install", wheel, "--no-deps", "--target", tmp_path / "site")
    script = """
import canter
from editions import editions
canter.PPO("cartpole", engine="libtorch", n_steps=8).learn(100)
print(canter.__file__, canter.PPO("CartPole-v1").learn(40_000).evaluate(5).mean)
"""
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    path, mean = run(sys.executable, "-c", script, cwd=tmp_path, env=environment).split()
    assert path.startswith(str(tmp_path))
    assert float(mean) > 300
