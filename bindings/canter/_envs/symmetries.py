"""An environment's symmetries, from functions to the lists that the core reads."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from canter import _actions, _core, _spaces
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


def declared_by(env: Any) -> Sequence[Symmetry]:
    """Its `symmetries`, under any wrappers. Another package's attribute of that name is not one."""
    for layer in layers_of(env):
        found = inspect.getattr_static(layer, "symmetries", None) and layer.symmetries
        if isinstance(found, Sequence) and any(isinstance(x, Symmetry) for x in found):
            return found
    return []


def surviving(env: Any, wrappers: Json) -> tuple[Sequence[Symmetry], list[str]]:
    """Those that hold outside Canter's wrappers, and a remark if any were lost."""
    declared = declared_by(env)
    if not declared or not any(map(wrappers.get, ("grey", "resize", "frame_stack", "last_action"))):
        return declared, []
    return [], [
        "the environment's symmetries do not pass through a wrapper that changes the observation: "
        "give make the `symmetries` of the one that it gives"
    ]


def with_symmetries_of(old: Json, spec: Json) -> Json:
    """A run keeps its symmetries in environments that declare none."""
    return {"symmetries": old.get("symmetries", [])} | spec


def described(symmetries: Any, spec: Json) -> list[Json]:
    """Checked against the spec, whose first agent stands for all."""
    if not isinstance(symmetries, Sequence) or not all(isinstance(x, Symmetry) for x in symmetries):
        raise TypeError(f"symmetries must be a list of canter.Symmetry, not {symmetries!r}")
    seen, taken = (_spaces.from_json(spec["agents"][0][key]) for key in ("observation", "action"))
    lists = [
        _moves("observation", _observation_sources(x.observation, seen) if x.observation else [])
        | _moves("action", _action_sources(x.action, taken) if x.action else [])
        for x in symmetries
    ]
    _core.check_spec(spec | {"symmetries": lists})
    return lists


def _moves(name: str, signed_sources: Any) -> Json:
    """From each number's source, counted from 1 and with the sign that it gets."""
    sources = np.asarray(signed_sources, float)
    if not np.array_equal(np.sort(abs(sources)), np.arange(1, len(sources) + 1)):
        raise ValueError(f"a symmetry may only move the {name}'s numbers, and change their signs")
    return {
        name: (abs(sources) - 1).astype(int).tolist(),
        f"negated_{name}": np.flatnonzero(sources < 0).tolist(),
    }


def _numbers_after(function: Callable[[Any], Any], space: Space, numbers: np.ndarray) -> np.ndarray:
    """Calls the function with these numbers in the space's form, and flattens its result."""
    arrays = list(_actions.arrays_of(space))
    shapes = [array.shape or () for array in arrays]
    pieces = np.split(numbers.copy(), np.cumsum([np.prod(shape, dtype=int) for shape in shapes]))
    given = _actions.nest(
        space, (x.reshape(shape)[()] for x, shape in zip(pieces, shapes, strict=False))
    )
    results = _spaces.splitter(space)(function(given))
    if [np.shape(x) for x in results] != shapes:
        raise ValueError(f"a symmetry's function must give what it takes, which is in {space}")
    return np.concatenate([np.ravel(x) for x in results])


def _observation_sources(function: Callable[[Any], Any], space: Space) -> np.ndarray:
    size = sum(np.prod(array.shape or (), dtype=int) for array in _actions.arrays_of(space))
    return _numbers_after(function, space, np.arange(1, size + 1))


def _action_sources(function: Callable[[Any], Any], space: Space) -> np.ndarray:
    if isinstance(space, spaces.Box):
        return _observation_sources(function, space)
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2))
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        raise ValueError("a symmetry in Python cannot rearrange a Dict or a Tuple of actions")
    counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    starts, firsts = np.ravel(space.start), np.cumsum(counts) - counts

    def after(part: int, option: int) -> np.ndarray:
        chosen = starts + option * (np.arange(len(counts)) == part)
        result = _numbers_after(function, space, chosen) - starts
        if not ((result >= 0) & (result < counts) & (result % 1 == 0)).all():
            raise ValueError(f"a symmetry takes the action {chosen} outside {space}")
        return np.asarray(result, int)

    sources = np.zeros(counts.sum())
    for part, count in enumerate(counts):
        results = np.array([after(part, option) for option in range(count)])
        target = np.ptp(results, axis=0).argmax() if count > 1 else part
        sources[firsts[target] + results[:, target]] = firsts[part] + 1 + np.arange(count)
    return sources
