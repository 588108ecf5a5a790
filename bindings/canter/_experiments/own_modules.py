"""What a job took from the modules that are not installed, which a user may change at any time."""

import hashlib
import sys
import sysconfig
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]
_STARTED = time.time()

Constants = Mapping[str, Mapping[str, Any]]


def checksums() -> dict[str, str | None]:
    """By path. One that is newer than this process may not be what ran, and has none."""
    return {
        str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file): (
            _checksum(file) if file.stat().st_mtime < _STARTED else None
        )
        for _, file in _own_modules()
    }


def are_unchanged(recorded: Mapping[str, str | None]) -> bool:
    """A file that only a cluster's workers have cannot be checked."""
    return all(_checksum(Path(x)) == recorded[x] for x in recorded if Path(x).is_file())


def constants() -> Constants:
    """The numbers and the strings of each, which a program may have set since it was imported."""
    return {
        module.__name__: {
            name: value
            for name, value in vars(module).items()
            if type(value) in (bool, int, float, str) and name[0] != "_"
        }
        for module, _ in _own_modules()
    }


def differences(recorded: Constants) -> Iterator[str]:
    for module, values in recorded.items():
        for name, value in values.items():
            if repr(here := getattr(sys.modules.get(module), name, value)) != repr(value):
                yield f"{module}.{name} is {here!r} here, but was {value!r} where it ran"


def _own_modules() -> Iterator[tuple[ModuleType, Path]]:
    for module in list(sys.modules.values()):
        name = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if not isinstance(name, str) or not name.endswith(".py") or "-packages" in name:
            continue
        file = Path(name)
        is_installed = any(map(file.is_relative_to, _INSTALLED))
        if module.__name__ != "__main__" and not is_installed and file.is_file():
            yield module, file


def _checksum(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
