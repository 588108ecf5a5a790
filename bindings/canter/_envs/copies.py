"""Copies of an environment object that behave as it does."""

from collections.abc import Iterator
from contextlib import closing, suppress
from copy import deepcopy
from enum import Enum
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.utils import EzPickle

from canter._actions import random_action
from canter._envs.adapters import adapter_of
from canter._envs.adapters.base import FIRST_SEED, layers_of

_TRIAL_STEPS = 30
_REMEDY = "pass a function that makes one"


def copies_of(env: Any, count: int) -> list[Any]:
    """Deep copies. An EzPickle is copied by calling its constructor, which forgets any change."""
    try:
        copies = [deepcopy(env) for _ in range(count)]
    except Exception as error:
        raise ValueError(f"the environment cannot be copied ({error}): {_REMEDY}") from error
    layers = list(zip(*map(layers_of, [env, *copies]), strict=False))
    for original, *remade in reversed(layers):
        if remade and isinstance(original, EzPickle) and not _make_alike(original, remade):
            raise ValueError(
                f"a copy of this {type(original).__name__} behaves differently, since it is made "
                f"by the constructor and lacks what was changed afterwards: {_REMEDY}"
            )
    return copies


def _make_alike(original: Any, copies: list[Any]) -> bool:
    """Gives the copies the original's plain data. Returns False if that is seen not to suffice."""
    for env in (original, *copies):
        env.reset(
            seed=FIRST_SEED
        )  # so that what an episode leaves behind is not taken for a change
    changed = _differences(original, copies[0])
    if not changed and _trial(original) == _trial(copies[0]):
        return True
    # What differs between any two, such as a port or a random maze, is each one's own.
    with closing(deepcopy(original)) as control:
        for env in (original, copies[0], control):
            env.reset(seed=FIRST_SEED)
        for name in changed - _differences(control, copies[0]):
            for env in (*copies, control):
                vars(env)[name] = deepcopy(vars(original)[name])
        expected, played = _trial(original), _trial(copies[0])
        is_unlike = expected is not None and played != expected
        return not (is_unlike and _trial(original) == expected and _trial(control) == played)


def _differences(env: Any, other: Any) -> set[str]:
    """The attributes of `env` that are plain data, and that `other` does not have alike."""
    theirs = dict(_plain_attributes(other))
    return {name for name, value in _plain_attributes(env) if theirs.get(name) != value}


def _plain_attributes(env: Any) -> Iterator[tuple[str, Any]]:
    for name, value in vars(env).items():
        with suppress(TypeError, RecursionError):
            yield name, _comparable(value)


def _comparable(value: Any) -> Any:
    """Plain data, in a form for which == is exact. Anything else is a TypeError."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return value.dtype.str, value.shape, value.tobytes()
    if value is None or isinstance(value, int | float | str | bytes | range | Enum):
        return repr(value)
    if isinstance(value, list | tuple):
        return [_comparable(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_comparable(item)) for item in value)
    if isinstance(value, dict):
        return {repr(_comparable(key)): _comparable(item) for key, item in value.items()}
    if isinstance(value, Space):
        return repr(value)
    raise TypeError(f"{type(value)} is not plain data")


def _trial(env: Any) -> list[Any] | None:
    """What the start of one fixed episode shows and pays, or None if it cannot be played."""
    random = np.random.default_rng(FIRST_SEED)
    try:
        adapter = adapter_of(env)
        rows = adapter.reset(FIRST_SEED)[0]
        seen = [_comparable(rows)]
        while len(seen) <= _TRIAL_STEPS and any(acts for _, _, acts, *_ in rows):
            actions = [
                random_action(space, mask, random) if acts else None
                for (_, space), (_, mask, acts, *_) in zip(
                    adapter.spaces.values(), rows, strict=True
                )
            ]
            rows = adapter.step(actions)[0]
            seen.append(_comparable(rows))
            if all(not acts or ended or cut for _, _, acts, _, ended, cut in rows):
                break
    except Exception:  # it may work only inside its wrappers; a real fault will show in training
        return None
    return seen
