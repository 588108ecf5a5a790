"""Canter outside its checkout: as an installed CMake package, and as a wheel."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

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
canter.PPO("cartpole", engine="libtorch", n_steps=8).learn(100)
print(canter.__file__, canter.PPO("CartPole-v1").learn(40_000).evaluate(5).mean)
"""
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    path, mean = run(sys.executable, "-c", script, cwd=tmp_path, env=environment).split()
    assert path.startswith(str(tmp_path))
    assert float(mean) > 300
