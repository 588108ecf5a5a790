"""What a workload of speed.py is made of."""

import re
import shlex
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import canter

BUILD = Path(canter.__file__).parents[2]
# A side takes a seed, and gives "seconds" of training and, if it is to learn, the "return".
Side = Callable[[int], dict[str, float]]


@dataclass
class Workload:
    title: str
    canter: Side | None
    peers: dict[str, Side | None]
    least_return: float | None = None  # what a side must reach to have learned
    compares: str = "seconds"
    least_runs: int = 1  # of Canter's side, however long they take


def command(words, seed):
    """A program that takes a seed as its last argument, and prints lines of "name number"."""
    output = subprocess.run([*words, str(seed)], check=True, capture_output=True, text=True).stdout
    pairs = (line.split() for line in output.splitlines())
    wanted = ("seconds", "return", "megabytes")
    return {pair[0]: float(pair[1]) for pair in pairs if len(pair) == 2 and pair[0] in wanted}


def program(name, *arguments):
    return partial(command, [BUILD / f"tests/bench_{name}", *map(str, arguments)])


def outside(line):
    """A peer that is no package, from its command line, if one was given."""
    return line and partial(command, shlex.split(line))


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def timed(agent, steps):
    began = time.perf_counter()
    agent.learn(steps, progress=False)
    return {"seconds": time.perf_counter() - began}
