"""What makes a user's environment, and with which settings."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from canter._envs.adapters import is_maker
from canter._envs.registry import has_parameter
from canter._envs.time_limits import frames_needed, make_by_id
from canter._spaces import Json


class DataSet:
    """Has an environment's spaces, and so can stand in for it until a step is wanted."""

    def _spaces_only(self) -> "SpacesOnly":
        raise NotImplementedError


@dataclass(frozen=True)
class SpacesOnly:
    spec: Json
    name: str = "a data set"
    goal_functions: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Source:
    """Where a VecEnv came from, so that evaluation and `load` can have more like it."""

    env: Any
    options: Json  # Canter's: max_steps, global_state and, if there are any, wrappers and teams
    arguments: Json  # the environment's own
    symmetries: Any = None  # that `make` was given

    @property
    def is_fresh(self) -> bool:
        """Whether making it again gives environments of their own."""
        return is_maker(self.env)

    @property
    def shaping(self) -> tuple[int | None, Json]:
        """The `max_steps` and the wrappers."""
        return self.options["max_steps"], self.options.get("wrappers", {})

    def notes(self) -> Json:
        """For a file. Of an outside environment's arguments, it holds only the names."""
        is_bundled = is_task(self.env)
        return {
            "env": self.env if isinstance(self.env, str) else None,
            "env_options": _plain(self.options | (self.arguments if is_bundled else {})),
            "env_arguments": [] if is_bundled else sorted(self.arguments),
        }


def shaping_in(notes: Json) -> Json:
    """What Canter had put around an environment, from its `Source.notes`."""
    options = notes.get("env_options", {})
    teams = {"teams": options["teams"]} if "teams" in options else {}
    return {key: options.get(key) for key in ("wrappers", "max_steps")} | teams


def make_one(env: Any) -> Any:
    """A Python environment, from itself, a Gymnasium id or a function."""
    return one_from(source_of(env, {}))


def has_own(env: Any, keyword: str) -> bool:
    return is_maker(env) and not is_task(env) and has_parameter(env, keyword)


def joined(options: Json, arguments: Any) -> Json:
    if not isinstance(arguments, Mapping | None):
        raise TypeError(
            f"arguments must be a dict of the environment's keywords, not {arguments!r}"
        )
    if twice := sorted(options.keys() & (arguments or {})):
        raise ValueError(f"'{twice[0]}' is given both as a keyword and in arguments")
    return {**options, **(arguments or {})}


def source_of(
    env: Any,
    arguments: Json,
    max_steps: int | None = None,
    global_state: bool = True,
    wrappers: Mapping[str, Any] | None = None,
    teams: Any = None,
) -> Source:
    if arguments and not is_maker(env):
        raise ValueError(f"an environment that is made already takes no {', '.join(arguments)}")
    options: Json = {"max_steps": max_steps, "global_state": global_state}
    if wrappers:
        options["wrappers"] = _plain(wrappers)
    if teams is not None:
        options["teams"] = teams
    return Source(env._spaces_only() if isinstance(env, DataSet) else env, options, arguments)


def _plain(options: Mapping[str, Any]) -> Json:
    """With lists for tuples and arrays, as a file holds them."""
    if not isinstance(options, Mapping):
        raise TypeError(f"wrappers must be a dict of wrap's keywords, not {options!r}")
    plain: Json = json.loads(json.dumps(dict(options), default=_listed))
    return plain


def _listed(value: Any) -> Any:
    """Anything but an array goes as its description, so that the core's error names its option."""
    listed = np.asarray(value).tolist()
    return repr(value) if listed is value else listed


def is_task_name(name: str) -> bool:
    """Gymnasium's ids have capitals or a version, and the bundled tasks' names have neither."""
    return re.fullmatch("[a-z_]*", name) is not None and name not in gymnasium.registry


def is_task(env: Any) -> bool:
    return isinstance(env, str) and is_task_name(env)


def one_from(source: Source) -> Any:
    if isinstance(source.env, str):
        return make_by_id(source.env, source.arguments, frames_needed(*source.shaping))
    return source.env(**source.arguments) if source.is_fresh else source.env


def more_from(source: Source, first: Any, count: int) -> list[Any]:
    with making_another():
        others = [one_from(source) for _ in range(count - 1)]
    if any(other is first for other in others):
        raise ValueError("the function must make a new environment each time, or n_envs be 1")
    return others


@contextmanager
def making_another() -> Iterator[None]:
    """Adds the remedy to the error of a simulator of which only one can exist."""
    try:
        yield
    except Exception as error:
        note = (
            "Canter was making another environment, to train or to evaluate in. If only one can "
            "exist, pass the environment itself, not a function or an id: it is then used alone."
        )
        if not hasattr(error, "add_note"):  # before Python 3.11
            error.args = (*error.args, note)
        elif note not in getattr(error, "__notes__", ()):
            error.add_note(note)
        raise
