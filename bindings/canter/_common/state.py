"""The saved state of users' objects, as the arrays that a safetensors file holds."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]
_STORED = {"b": np.uint8, "i": np.int64, "u": np.uint64, "f": np.float64}
_NATIVE = (np.uint8, np.int32, np.float32)


def pack(state: Mapping[str, Any]) -> Arrays:
    """Arrays stay arrays, and all else goes into one JSON text."""
    arrays: Arrays = {}
    layout: dict[str, Any] = {}
    for name, value in state.items():
        if not isinstance(name, str):
            raise TypeError(f"the names of saved state must be strings, not {name!r}")
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _STORED:
            stored = value.dtype if value.dtype in _NATIVE else _STORED[value.dtype.kind]
            arrays[f"arrays/{name}"] = np.atleast_1d(value).astype(stored)
            is_scalar = isinstance(value, np.generic)
            layout[name] = {"dtype": value.dtype.str, "shape": value.shape, "scalar": is_scalar}
        elif _survives_json(value):
            layout[name] = {"value": value}
        else:
            raise TypeError(
                f"the state '{name}' cannot be saved: use a NumPy array of real numbers, or "
                "numbers, strings, lists and dicts with string keys"
            )
    return {"layout": np.frombuffer(json.dumps(layout).encode(), np.uint8), **arrays}


def unpack(arrays: Arrays) -> dict[str, Any]:
    """What `pack` was given."""
    state = {}
    for name, entry in json.loads(arrays["layout"].tobytes()).items():
        if "value" in entry:
            state[name] = entry["value"]
        else:
            array = arrays[f"arrays/{name}"].astype(entry["dtype"]).reshape(entry["shape"])
            state[name] = array[()] if entry["scalar"] else array
    return state


def _survives_json(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_survives_json, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and _survives_json(item) for key, item in value.items())
    return value is None or isinstance(value, bool | int | float | str)


class Stateful:
    """The two methods that let an object take part in a saved file."""

    def save_state(self) -> Mapping[str, Any] | None:
        """NumPy arrays and JSON values by name, or None if there is nothing that can be saved."""
        return None

    def load_state(self, state: dict[str, Any]) -> None:
        """Takes back what `save_state` gave."""
        raise TypeError(f"{type(self).__name__} has no load_state, so its state cannot be restored")


def check_stateful(owner: Any) -> None:
    """Finds a `save_state` with no `load_state` before a run, and not when it is to be resumed."""
    saves, loads = (
        getattr(type(owner), name, default) is not default
        for name, default in (
            ("save_state", Stateful.save_state),
            ("load_state", Stateful.load_state),
        )
    )
    if saves and not loads and isinstance(owner, Stateful):
        raise TypeError(f"{type(owner).__name__} has a save_state, so it needs a load_state too")


class StateBridge:
    """A user's `save_state` and `load_state`, as the core calls them."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def save_state(self) -> Arrays | None:
        state = self.owner.save_state()
        return None if state is None else pack(state)

    def load_state(self, arrays: Arrays) -> bool:
        if arrays:
            self.owner.load_state(unpack(arrays))
        return bool(arrays)
