"""Actions and masks, between an environment's form and the core's, which has no Tuple."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from canter import _spaces
from canter._spaces import Space

_DISCRETE = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def flat_space(space: Space) -> Space:
    """A Tuple of discrete spaces as one MultiDiscrete, and a Tuple of Boxes as one Box."""
    if not isinstance(space, spaces.Tuple):
        return space
    parts = [flat_space(part) for part in space]
    if parts and all(isinstance(part, _DISCRETE) for part in parts):
        counts, starts = map(np.concatenate, zip(*map(_choices, parts), strict=True))
        return spaces.MultiDiscrete(counts, start=starts)
    boxes = [part for part in parts if isinstance(part, spaces.Box)]
    if len(boxes) < len(parts) or len({np.issubdtype(x.dtype, np.floating) for x in boxes}) != 1:
        raise ValueError(
            f"the action space {space} is not supported: a Tuple must hold only discrete spaces, "
            "or only Boxes of one kind of number, and cannot mix them"
        )
    low = np.concatenate([box.low.ravel() for box in boxes])
    high = np.concatenate([box.high.ravel() for box in boxes])
    return spaces.Box(low, high, dtype=low.dtype.type)


def flat_action(action: Any) -> Any:
    """An action of a Tuple, as one of its `flat_space`."""
    if not isinstance(action, tuple | list) or not action:
        return action
    return np.concatenate([np.ravel(flat_action(part)) for part in action])


def caster(space: Space, *, is_batch: bool = False) -> Callable[[Any], Any]:
    """A function from the core's action, or a batch of them, to what the environment takes."""
    if not isinstance(space, spaces.Tuple):
        keeps_array = is_batch and isinstance(space, spaces.Discrete)
        return partial(np.asarray, dtype=space.dtype) if keeps_array else _spaces.caster(space)
    shapes = [flat_space(part).shape or () for part in space]
    places = pairwise(np.cumsum([0, *map(math.prod, shapes)]))
    parts = [
        (caster(part, is_batch=is_batch), slice(*place), shape)
        for part, place, shape in zip(space, places, shapes, strict=True)
    ]
    return lambda flat: tuple(
        cast(flat[..., place].reshape(flat.shape[:-1] + shape)) for cast, place, shape in parts
    )


def mask_readers(agents: Iterable[Space]) -> list[Callable[[Any], Any]]:
    """For each agent's action space, a function that flattens a mask and drops its padding."""
    widths = [int(_choices(flat_space(space))[0].sum()) for space in agents]
    widest = max(widths, default=0)
    return [
        partial(_unpadded, width, widest) if 0 < width < widest else _spaces.flat_mask
        for width in widths
    ]


def random_action(space: Space, mask: Any, random: np.random.Generator) -> Any:
    """A legal action, in the core's form."""
    flat = flat_space(space)
    if isinstance(flat, spaces.Box):
        return np.clip(random.normal(size=flat.shape), flat.low, flat.high)
    counts, starts = _choices(flat)
    legal = np.ones(counts.sum()) if mask is None else np.asarray(mask)
    if legal.shape != (counts.sum(),):
        raise ValueError(f"an action mask of the shape {list(legal.shape)} does not fit {space}")
    allowed = [np.flatnonzero(part) for part in np.split(legal, np.cumsum(counts)[:-1])]
    chosen = [random.choice(some) if len(some) else 0 for some in allowed]
    return (starts + chosen).reshape(flat.shape or ())


def to_notes(space: Space) -> Any:
    """A Tuple as lists, for a file, whose spec has only the flat space."""
    if isinstance(space, spaces.Tuple):
        return [to_notes(part) for part in space]
    return _spaces.to_json(space, is_action=True)


def from_notes(notes: Any) -> Space:
    """What `to_notes` was given."""
    if isinstance(notes, list):
        return spaces.Tuple(map(from_notes, notes))
    return _spaces.from_json(notes)


def _choices(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """How many options each choice has, and its first. A Box has no choices."""
    if not isinstance(space, _DISCRETE):
        return np.zeros(0, int), np.zeros(0, int)
    described, size = _spaces.to_json(space), math.prod(space.shape or ())
    counts, starts = described.get("counts", [2] * size), described.get("starts", [0] * size)
    return np.array(counts, np.int64), np.array(starts, np.int64)


def _unpadded(width: int, widest: int, mask: Any) -> Any:
    mask = _spaces.flat_mask(mask)
    if np.shape(mask) != (widest,):
        return mask
    if np.any(mask[width:]):
        raise ValueError(f"the mask of an agent with {width} actions must be padded with zeros")
    return mask[:width]
