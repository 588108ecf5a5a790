"""Writes what is derived from the options' declarations in C++: their Python types and tables.

Run `./dev python docs/generate.py` after changing an option. A test checks that it was run.
"""

import importlib.util
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
Options = list[tuple[str, str, Any, str]]

LEARNERS_HEAD = '''"""The keywords of the learners. Written by docs/generate.py."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from canter._common.schedule import Schedule
from canter._learners.losses import ExtraLoss, RewardBonus
from canter._learners.replay import ReplayBuffer
from canter._networks.engine import Engine
from canter._play.demonstrations import Demonstrations
'''
WRAPPERS_HEAD = '''"""The keywords of the wrappers. Written by docs/generate.py."""

from collections.abc import Mapping, Sequence
from typing import TypedDict
'''
# Those that are Python's own.
AGENT_KEYWORDS = [
    "demonstrations: Demonstrations | None",
    "n_envs: int | None",
    "preset: str | None",
    "engine: Engine | None",
    "device: str",
    "network: Any",
    "encoder: Any",
    "extra_loss: ExtraLoss | None",
    "reward_bonus: RewardBonus | None",
]
REPLAY_KEYWORDS = ["buffer: ReplayBuffer | None"]
TABLE_MARK = "<!-- Everything below is written by docs/generate.py. -->\n"


def extension() -> Any:
    """The extension alone, since the package imports some of the files written here."""
    package = importlib.util.find_spec("canter")
    assert package is not None and package.submodule_search_locations is not None
    sys.path.extend(package.submodule_search_locations)
    return sys.modules.get("canter._core") or importlib.import_module("_core")


def learners() -> tuple[dict[str, Options], dict[str, str]]:
    """Each one's options; and for one that has just those of an earlier one, that one's name."""
    distinct: dict[str, Options] = {}
    aliases = {}
    for name, native in extension().learners.items():
        options = native.describe_options()
        if first := next((other for other in distinct if distinct[other] == options), None):
            aliases[name] = first
        else:
            distinct[name] = options
    return distinct, aliases


def typed_dict(name: str, base: str, keywords: list[str]) -> str:
    lines = "".join(f"    {keyword}\n" for keyword in keywords) or "    pass\n"
    return f"\n\nclass {name}Options({base}, total=False):\n{lines}"


def keywords_of(options: Options) -> list[str]:
    return [f"{name}: {kind}{' | None' * (name == 'seed')}" for name, kind, _, _ in options]


def learner_types(options: dict[str, Options], aliases: dict[str, str]) -> str:
    """A keyword is declared once: in a base class if several learners have it."""
    owners: dict[str, tuple[str, ...]] = {}
    for name, fields in options.items():
        replays = hasattr(extension().learners[name], "set_buffer")
        for keyword in AGENT_KEYWORDS + REPLAY_KEYWORDS * replays + keywords_of(fields):
            owners[keyword] = (*owners.get(keyword, ()), name)

    def owned_by(*group: str) -> list[str]:
        return [keyword for keyword, names in owners.items() if names == group]

    shared = [x for x in dict.fromkeys(owners.values()) if 1 < len(x) < len(options)]
    text = LEARNERS_HEAD + typed_dict("Learner", "TypedDict", owned_by(*options))
    for group in shared:
        text += typed_dict("And".join(group), "LearnerOptions", owned_by(*group))
    for name in options:
        bases = ", ".join(f"{'And'.join(group)}Options" for group in shared if name in group)
        text += typed_dict(name, bases or "LearnerOptions", owned_by(name))
    return text + "".join(f"\n\n{name}Options = {same}Options\n" for name, same in aliases.items())


def table(options: Options) -> str:
    lines = ["| Option | Default | Meaning |", "|---|---|---|"]
    for name, annotation, default, text in options:
        meaning = text.replace("|", "\\|")
        if "Literal[" in annotation:
            meaning += f" One of {annotation.split('[')[1].split(']')[0]}."
        if "Schedule" in annotation:
            meaning += " It can be a schedule."
        lines.append(f"| `{name}` | `{default!r}` | {meaning} |")
    return "\n" + "\n".join(lines) + "\n"


def tables(options: dict[str, Options], wrappers: Options) -> dict[str, str]:
    """By page. An option that all the learners have alike stands once."""

    def without(name: str, others: Options) -> Options:
        return [option for option in options[name] if option not in others]

    common = [x for x in options["PPO"] if all(x in own for own in options.values())]
    sharing = [option for option in common if option[0].startswith("sharing_")]
    sections = {
        "Every learner": [option for option in common if option not in sharing],
        "Selective sharing": sharing,
        "Wrappers": wrappers,
    }
    return {
        "options": "".join(f"\n## {title}\n{table(rows)}" for title, rows in sections.items()),
        "algorithms": table(without("OnPolicy", options["PPO"])),
        **{name.lower(): table(without(name, common)) for name in options if name != "OnPolicy"},
    }


def formatted(source: str) -> str:
    return subprocess.check_output(["ruff", "format", "-"], input=source, text=True, cwd=ROOT)


def generated() -> dict[Path, str]:
    """What each file should hold."""
    options, aliases = learners()
    wrappers = extension().describe_wrappers()
    pages = {ROOT / f"docs/{name}.md": text for name, text in tables(options, wrappers).items()}
    return {
        ROOT / "bindings/canter/_agent/keywords.py": formatted(learner_types(options, aliases)),
        ROOT / "bindings/canter/_envs/keywords.py": WRAPPERS_HEAD
        + typed_dict("Wrap", "TypedDict", keywords_of(wrappers)),
        **{
            page: page.read_text().partition(TABLE_MARK)[0] + TABLE_MARK + text
            for page, text in pages.items()
        },
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
