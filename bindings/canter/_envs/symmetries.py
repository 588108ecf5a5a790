"""An environment's symmetries, from functions to the lists that the core reads."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from canter import _actions, _core, _spaces
from canter._common.state import Stateful
from canter._envs.adapters.base import layers_of
from canter._spaces import Json, Space


@dataclass(frozen=True)
class Symmetry:
    """A rearrangement that leaves a task as it is, such as a mirror. Learners train on its results.

    Each function is called a few times, to see what it does. It may only move numbers and change
    their signs, or for choices swap their options. A mask follows the action.
    """

    observation: Callable[[Any], Any] | None = None
    """From an observation, without its mask, to the rearranged one. None leaves it."""
    action: Callable[[Any], Any] | None = None
    """From an action to the one that does the same there. None leaves it."""

    def __post_init__(self) -> None:
        if not all(x is None or callable(x) for x in (self.observation, self.action)):
            raise TypeError("a Symmetry is made of functions, such as `lambda seen: -seen`")


def declared_by(env: Any, wrappers: Json | None = None) -> tuple[Any, list[str]]:
    """Its attribute `symmetries`, unless a wrapper breaks them; and a remark if one does."""
    changing = ("grey", "resize", "subtract_background", "frame_stack", "last_action")
    is_changed = any(map((wrappers or {}).get, changing))
    for layer in layers_of(env):
        found = inspect.getattr_static(layer, "symmetries", None) and layer.symmetries
        listed = found if isinstance(found, Sequence) else [found]
        # Another package's attribute of that name is not meant for Canter.
        if found is not None and any(
            isinstance(x, Symmetry) or isinstance(layer, Stateful) for x in listed
        ):
            if not is_changed and _spaces_of(layer) == _spaces_of(env):
                return found, []
            return [], [
                "the environment's symmetries do not pass through a wrapper that changes the "
                "observation or the action: give make the `symmetries` that hold outside it"
            ]
        is_changed |= isinstance(layer, gymnasium.ObservationWrapper | gymnasium.ActionWrapper)
    return [], []


def _spaces_of(env: Any) -> list[Any]:
    both = [getattr(env, name, None) for name in ("observation_space", "action_space")]
    return [x(env.possible_agents[0]) if callable(x) else x for x in both]


def with_symmetries_of(old: Json, spec: Json) -> Json:
    """A run keeps its symmetries in environments that declare none."""
    return {"symmetries": old.get("symmetries", [])} | spec


def described(symmetries: Any, spec: Json) -> list[Json]:
    """Checked against the spec, whose first agent stands for all."""
    if not isinstance(symmetries, Sequence) or not all(isinstance(x, Symmetry) for x in symmetries):
        raise TypeError(f"symmetries must be a list of canter.Symmetry, not {symmetries!r}")
    seen, taken = (_spaces.from_json(spec["agents"][0][key]) for key in ("observation", "action"))
    lists = [
        _moves(
            "observation",
            _number_sources(x.observation, seen, "observation") if x.observation else [],
        )
        | _moves("action", _action_sources(x.action, taken) if x.action else [])
        for x in symmetries
    ]
    _core.check_spec(spec | {"symmetries": lists})
    return lists


def _moves(name: str, signed_sources: Any) -> Json:
    """From each number's source, counted from 1 and with the sign that it gets."""
    sources = np.asarray(signed_sources, float)
    return {
        name: (abs(sources) - 1).astype(int).tolist(),
        f"negated_{name}": np.flatnonzero(sources < 0).tolist(),
    }


def _flat(space: Space, value: Any) -> np.ndarray:
    arrays = _spaces.splitter(space)(value)
    if [np.shape(x) for x in arrays] != [x.shape for x in _actions.arrays_of(space)]:
        raise ValueError(f"a symmetry's function must give what it takes, which is in {space}")
    return np.concatenate([np.ravel(x) for x in arrays]).astype(float)


def _numbers_after(function: Callable[[Any], Any], space: Space, numbers: np.ndarray) -> np.ndarray:
    """Calls the function with these numbers in the space's form, and flattens its result."""
    arrays = (
        values.astype(float if isinstance(array, spaces.Box) else int)[()]
        for array, values in _actions.split(space, numbers)
    )
    return _flat(space, function(_actions.nest(space, arrays)))


def _samples(space: Space) -> Iterator[np.ndarray]:
    """To tell a rearrangement from a function that only looks like one on the first input."""
    space = deepcopy(space)
    space.seed(0)
    return (_flat(space, space.sample()) for _ in range(16))


def _number_sources(function: Callable[[Any], Any], space: Space, name: str) -> np.ndarray:
    samples = list(_samples(space))
    sources = _numbers_after(function, space, np.arange(1, len(samples[0]) + 1))
    if not np.array_equal(np.sort(abs(sources)), np.arange(1, len(sources) + 1)):
        raise _no_rearrangement(name)
    for sample in [*samples, -samples[0]]:
        moved = np.sign(sources) * sample[abs(sources).astype(int) - 1]
        if not np.array_equal(_numbers_after(function, space, sample), moved):
            raise _no_rearrangement(name)
    return sources


def _no_rearrangement(name: str) -> ValueError:
    return ValueError(f"a symmetry may only move the {name}'s numbers, and change their signs")


def _action_sources(function: Callable[[Any], Any], space: Space) -> np.ndarray:
    if isinstance(space, spaces.Box):
        return _number_sources(function, space, "action")
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2))
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        raise ValueError("a symmetry in Python cannot rearrange a Dict or a Tuple of actions")
    counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    starts, firsts = np.ravel(space.start), np.cumsum(counts) - counts

    def after(options: np.ndarray) -> np.ndarray:
        result = _numbers_after(function, space, starts + options) - starts
        if not ((result >= 0) & (result < counts) & (result % 1 == 0)).all():
            raise ValueError(f"a symmetry takes the action {starts + options} outside {space}")
        return np.asarray(result, int)

    sources = np.zeros(counts.sum(), int)
    for part, count in enumerate(counts):
        results = np.array([after(x * (np.arange(len(counts)) == part)) for x in range(count)])
        target = np.ptp(results, axis=0).argmax() if count > 1 else part
        sources[firsts[target] + results[:, target]] = firsts[part] + 1 + np.arange(count)
    for options in (np.asarray(sample - starts, int) for sample in _samples(space)):
        if not sources.all() or set(sources[firsts + after(options)] - 1) != set(firsts + options):
            raise _no_rearrangement("action")
    return sources
