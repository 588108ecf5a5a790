"""What Python's readers of Canter's files have in common."""

import os

from canter import _core

Path = str | os.PathLike[str]


def existing(path: Path) -> Path:
    """Makes a missing file a FileNotFoundError, before the core can call it a FileError."""
    os.stat(os.path.expanduser(path))
    return path


def read_run(path: Path) -> _core.SavedFile:
    """A policy or a checkpoint. Under torchrun, a rank takes its own file of that save."""
    rank = os.environ.get("RANK", "")
    path = _core.checkpoint_of_rank(existing(path), int(rank) if rank.isdecimal() else 0)
    return _core.SavedFile.read(path)
