"""Gymnasium's spaces as Canter's, and back."""

import operator
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces

from canter import _core

Json = dict[str, Any]
Space = spaces.Space[Any]
MASK_KEY = "action_mask"
STACK_MARK = "_canter_is_stack"  # Gymnasium's Box cannot say that its first axis is frames


def to_json(space: Space, *, is_action: bool = False) -> Json:
    """The space as the core reads it."""
    match space:
        case spaces.Box():
            return _box_to_json(space, is_action)
        case spaces.Discrete() | spaces.MultiDiscrete():
            is_single = isinstance(space, spaces.Discrete)
            counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            starts = np.ravel(space.start)
            if max(counts.max(initial=0), np.abs(starts).max(initial=0)) >= 2**31:
                raise ValueError(f"the space {space} is too large: its numbers must fit 32 bits")
            return {
                "kind": "Discrete" if is_single else "MultiDiscrete",
                "shape": space.shape,
                "counts": counts,
                "starts": starts,
            }
        case spaces.MultiBinary():
            return {"kind": "MultiBinary", "shape": space.shape}
        case spaces.Dict() if all(isinstance(key, str) for key in space):
            entries = {
                key: to_json(entry, is_action=is_action) for key, entry in space.spaces.items()
            }
            return {"kind": "Dict", "entries": entries}
        case spaces.Tuple():
            entries = {
                str(i): to_json(entry, is_action=is_action) for i, entry in enumerate(space.spaces)
            }
            return {"kind": "Tuple", "entries": entries}
    raise ValueError(
        f"the {'action' if is_action else 'observation'} space {space!r} is not supported: use "
        "Gymnasium's Box, Discrete, MultiDiscrete or MultiBinary, or a Tuple of them or a Dict "
        "with string keys"
    )


def _box_to_json(box: spaces.Box, is_action: bool) -> Json:
    def bounds(all_bounds: np.ndarray) -> list[float | None]:
        flat = all_bounds.astype(np.float64).ravel()
        distinct = flat[:1] if (flat == flat[:1]).all() else flat
        return [None if np.isinf(bound) else float(bound) for bound in distinct]

    return {
        "kind": "Box",
        "shape": box.shape,
        "dtype": _stored_type(box, is_action),
        "low": bounds(box.low),
        "high": bounds(box.high),
        "stack": getattr(box, STACK_MARK, False),
        "whole": is_action and not np.issubdtype(box.dtype, np.floating),
    }


def _stored_type(box: spaces.Box, is_action: bool) -> str:
    """float64 only where float32 could blur the numbers, which it does not do to images."""
    if box.dtype in (np.uint8, np.bool_) and not is_action:
        return "uint8"
    side = sorted([0, 0, *box.shape])[-2]
    low, high = box.low.min(initial=0), box.high.max(initial=0)
    is_picture = low >= 0 and ((high <= 1 and side >= 7) or (high <= 255 and side >= 32))
    is_exact = np.can_cast(box.dtype, np.float32) or (is_picture and not is_action)
    return "float32" if is_exact else "float64"


def from_json(json: Json) -> Space:
    """The Gymnasium space for one of the core's."""
    shape = tuple(json.get("shape", ()))
    match json["kind"]:
        case "Box":

            def bounds(values: list[float | None], unbounded: float) -> np.ndarray:
                flat = [unbounded if value is None else value for value in values]
                return np.resize(np.array(flat, json["dtype"]), shape)

            low, high = bounds(json["low"], -np.inf), bounds(json["high"], np.inf)
            is_whole = json.get("whole", False)
            box = spaces.Box(
                low, high, shape, np.dtype("int64" if is_whole else json["dtype"]).type
            )
            setattr(box, STACK_MARK, json.get("stack", False))
            return box
        case "Discrete":
            return spaces.Discrete(json["counts"][0], start=json["starts"][0])
        case "MultiDiscrete":
            counts, starts = (np.reshape(json[key], shape) for key in ("counts", "starts"))
            return spaces.MultiDiscrete(counts, start=starts)
        case "MultiBinary":
            return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
        case "Dict":
            return spaces.Dict({key: from_json(entry) for key, entry in json["entries"].items()})
    return spaces.Tuple(from_json(entry) for entry in json["entries"].values())


def without_mask(space: Space) -> Space:
    """An observation space less its "action_mask" entry, which is no input to a network."""
    if not isinstance(space, spaces.Dict) or MASK_KEY not in space.spaces:
        return space
    return spaces.Dict({key: entry for key, entry in space.spaces.items() if key != MASK_KEY})


def readable(space: Space) -> Space | None:
    """The space less the entries of its Dicts that no network can read; None if that is all."""
    if isinstance(space, spaces.Dict):
        entries = {key: readable(entry) for key, entry in space.spaces.items()}
        if all(entries[key] is entry for key, entry in space.spaces.items()):
            return space
        kept = [(key, entry) for key, entry in entries.items() if entry is not None]
        return spaces.Dict(kept) if any(key != MASK_KEY for key, _ in kept) else None
    if isinstance(space, spaces.Tuple):
        parts = [part for part in map(readable, space) if part is not None]
        if len(parts) < len(space):
            return None  # the others would lose their places
        return space if all(map(operator.is_, parts, space)) else spaces.Tuple(parts)
    arrays = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    return space if isinstance(space, arrays) else None


def left_out(space: Space, path: str = "observation") -> Iterator[str]:
    """The entries that `readable` drops."""
    if readable(space) is None:
        yield path
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        entries = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, entry in entries:
            yield from left_out(entry, f"{path}[{key!r}]")


def splitter(space: Space) -> Callable[[Any], tuple[Any, ...]]:
    """A function from an observation to its arrays, depth first and with keys sorted."""
    if isinstance(space, spaces.Dict):
        entries: list[tuple[Any, Space]] = sorted(space.spaces.items())
    elif isinstance(space, spaces.Tuple):
        entries = list(enumerate(space.spaces))
    else:
        return lambda observation: (observation,)
    parts = [(key, splitter(part)) for key, part in entries]

    def entry(observation: Any, key: Any) -> Any:
        try:
            return observation[key]
        except (LookupError, TypeError):
            raise ValueError(f"the observation has no entry {key!r}, as {space} needs") from None

    return lambda seen: tuple(array for key, split in parts for array in split(entry(seen, key)))


def unbounded_like(array: Any) -> Space:
    """A space for numbers that come with none."""
    return spaces.Box(-np.inf, np.inf, np.shape(array))


def mask_in(*places: Any) -> Any:
    """The first "action_mask" in these observations or infos, or None."""
    for place in places:
        if isinstance(place, Mapping) and MASK_KEY in place:
            return place[MASK_KEY]
    return None


def flat_mask(mask: Any) -> Any:
    """Gymnasium gives a MultiDiscrete's mask as a tuple of masks, and sb3-contrib as one."""
    if isinstance(mask, tuple | list) and mask and np.iterable(mask[0]):
        return np.concatenate([flat_mask(part) for part in mask])
    return mask.reshape(-1) if isinstance(mask, np.ndarray) else mask


def row_of(arrays: Any, row: int, space: Space) -> Any:
    """One observation in its space's own types, from arrays that are nested as the space is."""
    if isinstance(space, spaces.Dict):
        return {key: row_of(arrays[key], row, entry) for key, entry in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(row_of(part, row, entry) for part, entry in zip(arrays, space, strict=True))
    return arrays[row].astype(space.dtype, copy=False).reshape(space.shape)[()]


def agent_number(agent: int | str, names: list[str]) -> int:
    """The number of an agent that is given by name or by number."""
    if str(agent) in names:  # first, since an environment's ids may be numbers
        return names.index(str(agent))
    if not isinstance(agent, Integral) or not 0 <= int(agent) < len(names):
        _core.fail_unknown("agent", str(agent), names)
    return int(agent)


def stacked(
    split: Callable[[Any], tuple[Any, ...]], seen: Any
) -> tuple[tuple[np.ndarray, ...], Any]:
    """The arrays of a list of observations, or of nested arrays of them; and any masks in them."""
    if not isinstance(seen, list):
        return tuple(map(np.asarray, split(seen))), mask_in(seen)
    has_masks = seen and mask_in(seen[0]) is not None
    masks = [flat_mask(mask_in(one)) for one in seen] if has_masks else None
    return tuple(map(np.asarray, zip(*map(split, seen), strict=True))), masks
