"""What Python's readers of Canter's files have in common."""

import os

from canter import _core

Path = str | os.PathLike[str]


def existing(path: Path) -> Path:
    """Makes a missing file a FileNotFoundError, before the core can call it a FileError."""
    os.stat(os.path.expanduser(path))
    return path


def read_file(path: Path) -> _core.SavedFile:
    """A policy or a checkpoint."""
    return _core.SavedFile.read(existing(path))
