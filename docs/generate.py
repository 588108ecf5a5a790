"""Writes what is derived from the options' declarations in C++: their Python types and their page.

Run `./dev python docs/generate.py` after changing an option. A test checks that it was run.
"""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
Options = list[tuple[str, str, Any, str]]

TYPES_HEAD = '''"""The keywords of the learners and the wrappers. Written by docs/generate.py."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from canter._schedule import Schedule
'''
TABLE_MARK = "<!-- Everything below is written by docs/generate.py. -->\n"


def extension() -> Any:
    """The extension alone, since the package imports one of the files written here."""
    package = importlib.util.find_spec("canter")
    assert package is not None and package.submodule_search_locations is not None
    sys.path.extend(package.submodule_search_locations)
    return sys.modules.get("canter._core") or importlib.import_module("_core")


def learners() -> dict[str, Options]:
    return {name: getattr(extension(), name).describe_options() for name in ("PPO", "A2C", "DQN")}


def types(options: dict[str, Options]) -> str:
    classes = (
        f"\n\nclass {name}Options(TypedDict, total=False):\n"
        + "".join(
            f"    {option}: {annotation}{' | None' * (option == 'seed')}\n"
            for option, annotation, _, _ in fields
        )
        for name, fields in options.items()
    )
    return TYPES_HEAD + "".join(classes)


def table(options: dict[str, Options]) -> str:
    """One row for each option, with each learner's default."""
    defaults = {name: {o[0]: o[2] for o in fields} for name, fields in options.items()}
    rows: dict[str, tuple[str, dict[str, list[str]]]] = {}
    for name, fields in options.items():
        for option, annotation, _, text in fields:
            rows.setdefault(option, (annotation, {}))[1].setdefault(text, []).append(name)

    lines = [f"| Option | {' | '.join(options)} | Meaning |", "|---" * (len(options) + 2) + "|"]
    for option, (annotation, texts) in rows.items():
        cells = [
            "-" if option not in of else f"`{json.dumps(of[option])}`".replace("null", "None")
            for of in defaults.values()
        ]
        meaning = " ".join(
            text if len(texts) == 1 else f"{', '.join(names)}: {text}"
            for text, names in texts.items()
        )
        if "Literal[" in annotation:
            meaning += f" One of {annotation.split('[')[1].split(']')[0]}."
        if "Schedule" in annotation:
            meaning += " It can be a schedule."
        lines.append(f"| `{option}` | {' | '.join(cells)} | {meaning} |")
    return "\n" + "\n".join(lines) + "\n"


def generated() -> dict[Path, str]:
    """What each file should hold."""
    options = learners()
    wrappers = {"Wrap": extension().describe_wrappers()}
    tables = f"{table(options)}\n## Wrappers\n{table({'Default': wrappers['Wrap']})}"
    page = ROOT / "docs/options.md"
    introduction = page.read_text().partition(TABLE_MARK)[0]
    return {
        ROOT / "bindings/canter/_options.py": types(options | wrappers),
        page: introduction + TABLE_MARK + tables,
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
