import os
import signal
from pathlib import Path

import pytest

import canter

ROOT = Path(__file__).resolve().parents[2]
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("MPLBACKEND", "agg")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    """The CMake build that this package is part of."""
    return Path(canter.__file__).parents[2]


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A job that a shell starts in the background ignores Ctrl-C, and so would its children."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
