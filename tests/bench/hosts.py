"""What Canter costs a host: the time to compile its header, and to step it in a real-time loop."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from from_examples import ROOT

FIRST_RELEASE = "a1871c7"
OUTSIDE = "#include <Eigen/Core>\n#include <fmt/ranges.h>\n#include <nlohmann/json.hpp>\n"


def compiled(source, headers):
    """The compiler's seconds and megabytes."""
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-c", source, "-o", os.devnull]
    command += [f"-I{headers}", "-isystem", f"{sys.prefix}/include/eigen3"]
    _, status, used = os.wait4(subprocess.Popen(command).pid, 0)
    if status != 0:
        sys.exit(f"{source} does not compile")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1000


def compiling():
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "lib"], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        Path(folder, "outside.cpp").write_text(OUTSIDE)
        host = ROOT / "tests/hosts/own_env.cpp"
        rows = {
            FIRST_RELEASE: compiled(host, Path(folder, "lib/include")),
            "now": compiled(host, ROOT / "lib/include"),
            "Eigen, fmt and JSON alone": compiled(Path(folder, "outside.cpp"), folder),
        }
    first = rows[FIRST_RELEASE]
    print("| Headers | Seconds | Share | Megabytes | Share |\n|---|---|---|---|---|")
    for name, own in rows.items():
        cells = [f"{x:.1f} | {x / whole:.2f}" for x, whole in zip(own, first, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |")


def real_time():
    build = ROOT / "build/full"
    subprocess.run(["cmake", "--build", build, "--target", "bench_real_time"], check=True)
    subprocess.run(build / "tests/bench_real_time", check=True)


if __name__ == "__main__":
    benchmarks = {"compiling": compiling, "real-time": real_time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=benchmarks)
    benchmarks[parser.parse_args().name]()
