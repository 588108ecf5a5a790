"""Actions and masks, between an environment's form and the core's.

There, a Dict's or a Tuple's action is one row of numbers: depth first, and with the keys sorted.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from canter import _spaces
from canter._spaces import Space

NESTED = (spaces.Dict, spaces.Tuple)


def arrays_of(space: Space) -> tuple[Any, ...]:
    """The spaces that are no Dict or Tuple, in the core's order."""
    return _spaces.splitter(space)(space)


def nest(space: Space, arrays: Iterator[Any]) -> Any:
    """The reverse, for a value from each of them."""
    if isinstance(space, spaces.Dict):
        return {key: nest(space[key], arrays) for key in sorted(space.spaces)}
    if isinstance(space, spaces.Tuple):
        return tuple(nest(entry, arrays) for entry in space.spaces)
    return next(arrays)


def split(space: Space, numbers: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Each array's space and values, from a last axis that has all of an action's numbers."""
    first = 0
    for array in arrays_of(space):
        last = first + math.prod(array.shape)
        yield array, numbers[..., first:last].reshape(numbers.shape[:-1] + array.shape)
        first = last


def caster(space: Space, *, is_batch: bool = False) -> Callable[[Any], Any]:
    """A function from the core's action, or a batch of them, to what the environment takes."""
    if isinstance(space, NESTED):
        return lambda numbers: nest(
            space, (caster(array, is_batch=is_batch)(x) for array, x in split(space, numbers))
        )
    if isinstance(space, spaces.Discrete) and not is_batch:
        return int
    return partial(np.asarray, dtype=space.dtype)


def mask_readers(agents: Iterable[Space]) -> list[Callable[[Any], Any]]:
    """For each agent's action space, a function that flattens a mask and drops its padding."""
    widths = [(space, _mask_width(space)) for space in agents]
    widest = max((width for _, width in widths), default=0)
    return [
        partial(_read_mask, space, width, widest)
        if isinstance(space, (*NESTED, spaces.MultiDiscrete)) or 0 < width < widest
        else _spaces.flat_mask
        for space, width in widths
    ]


def random_action(space: Space, mask: Any, random: np.random.Generator) -> Any:
    """A legal action, in the core's form."""
    width = _mask_width(space)
    legal = np.ones(width) if mask is None or not width else np.asarray(mask)
    if legal.shape != (width,):
        raise ValueError(f"an action mask of the shape {list(legal.shape)} does not fit {space}")
    numbers: list[Any] = []
    for array in arrays_of(space):
        if isinstance(array, spaces.Box):
            numbers.extend(np.clip(random.normal(size=array.shape), array.low, array.high).flat)
        for count, start in _choices(array):
            allowed, legal = np.flatnonzero(legal[:count]), legal[count:]
            numbers.append(start + (random.choice(allowed) if len(allowed) else 0))
    return np.reshape(numbers, -1 if isinstance(space, NESTED) else space.shape or ())


def _choices(array: Space) -> list[tuple[int, int]]:
    """How many options each choice has, and its first. A Box has no choices."""
    if isinstance(array, spaces.Box):
        return []
    if isinstance(array, spaces.Discrete):  # the usual one, at each step
        return [(int(array.n), int(array.start))]
    described, size = _spaces.to_json(array, is_action=True), math.prod(array.shape or ())
    counts, starts = described.get("counts", [2] * size), described.get("starts", [0] * size)
    return list(zip(counts, starts, strict=True))


def _mask_width(space: Space) -> int:
    return int(sum(count for array in arrays_of(space) for count, _ in _choices(array)))


def _read_mask(space: Space, width: int, widest: int, mask: Any) -> Any:
    mask = _flat_mask(space, mask)
    if width == widest or np.shape(mask) != (widest,):
        return mask
    if np.any(mask[width:]):
        raise ValueError(f"the mask of an agent with {width} actions must be padded with zeros")
    return mask[:width]


def _flat_mask(space: Space, mask: Any) -> Any:
    """One that is nested as the space is may have None, or no key, for what is free."""
    entries: list[tuple[Any, Any, Any]]
    if isinstance(space, spaces.Dict) and isinstance(mask, Mapping):
        if unknown := mask.keys() - space.spaces.keys():
            raise ValueError(f"the mask has the entry {unknown.pop()!r}, unlike {space}")
        entries = [(key, space[key], mask.get(key)) for key in sorted(space.spaces)]
    elif (
        isinstance(space, spaces.Tuple | spaces.MultiDiscrete)
        and isinstance(mask, tuple | list)
        and len(mask) == len(space)
        and all(entry is None or np.iterable(entry) for entry in mask)
    ):
        entries = [(place, space[place], own) for place, own in enumerate(mask)]
    else:
        return _spaces.flat_mask(mask)
    parts = []
    for key, entry, own in entries:
        width = _mask_width(entry)
        parts.append(np.ones(width) if own is None else _flat_mask(entry, own))
        if np.shape(parts[-1]) != (width,):
            raise ValueError(
                f"the mask's entry {key!r} has the shape {list(np.shape(parts[-1]))}, but {entry} "
                f"needs {width} flags"
            )
    return np.concatenate(parts)


def mask_rows(masks: Any, rows: int) -> Any:
    """A mask for each row, from arrays of them that are nested as the space is."""
    if isinstance(masks, Mapping):
        by_key = {key: mask_rows(x, rows) for key, x in masks.items()}
        return [{key: x[row] for key, x in by_key.items()} for row in range(rows)]
    if isinstance(masks, tuple) and any(
        x is None or isinstance(x, Mapping | tuple) or np.ndim(x) > 1 for x in masks
    ):
        return list(zip(*(mask_rows(x, rows) for x in masks), strict=True))
    if masks is not None and len(masks) != rows:
        raise ValueError(f"there are {rows} observations, but the masks have {len(masks)} rows")
    return [None] * rows if masks is None else masks
