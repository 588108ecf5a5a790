import os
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
