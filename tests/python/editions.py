"""Each example as it is today and, where that differs, as it was released."""

import filecmp
from pathlib import Path

import pytest

import canter

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(canter.__file__).parents[2]
RELEASED = ROOT / "tests/released"


def is_unchanged(pattern):
    return all(
        (today := ROOT / old.relative_to(RELEASED)).exists() and filecmp.cmp(old, today, False)
        for old in RELEASED.glob(f"examples/{pattern}")
    )


def editions(*paths):
    """Gives a test's `example` each edition of these. A C++ one is given as its built program."""
    cases = []
    for path in map(Path, paths):
        is_program = path.suffix == ".cpp"
        base, name = (BUILD, path.stem) if is_program else (ROOT, path)
        cases.append(pytest.param(base / "examples" / name, id=path.stem))
        needs = [path, "*.hpp"] if is_program else [path.with_name(f"{path.stem}*"), f"{path}/*"]
        if (RELEASED / "examples" / path).exists() and not all(map(is_unchanged, needs)):
            released = base / "tests/released/examples" / name
            cases.append(pytest.param(released, id=f"{path.stem}-released"))
    return pytest.mark.parametrize("example", cases)
