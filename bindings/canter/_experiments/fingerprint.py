"""A name for a piece of work, which changes when its code or its data does, and not otherwise.

A pickle would not do: it holds line numbers, a notebook's cell names and the order of sets. What is
imported counts by its name alone: see own_modules.py.
"""

import dis
import hashlib
import pickle
import sys
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import gymnasium

from canter import _core

_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__"}
_BOOKKEEPING |= {"_abc_impl", "__dataclass_fields__", "__annotations__", "__annotate_func__"}


def fingerprint(work: object) -> str:
    """Of an object, all that it refers to, and this build of Canter."""
    return _digest((_build(), work), {})[:24]


def _digest(value: object, seen: dict[int, tuple[int, object]]) -> str:
    class Sink:
        write = (state := hashlib.sha256()).update

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: Any) -> Any:
            return _described(part, seen)

    Pickler(Sink, protocol=5).dump(value)
    return Sink.state.hexdigest()


def _described(part: Any, seen: dict[int, tuple[int, object]]) -> Any:
    """What stands for a part that pickle would name, refuse or write in many ways. Else None."""
    if isinstance(part, str):  # a new object each time, since pickle notes which are the same one
        spec = gymnasium.registry.get(part)
        start: Any = spec and spec.entry_point
        if isinstance(start, str):
            module, _, name = start.partition(":")
            start = getattr(sys.modules[module], name) if module == "__main__" else start.encode()
        known = spec and (start, spec.kwargs, spec.max_episode_steps)
        if known and _is_new(spec, seen):
            return part.encode(errors="surrogatepass"), known
        return bytearray(part.encode(errors="surrogatepass"))
    if isinstance(part, set | frozenset):
        return sorted(_digest(member, dict(seen)) for member in part)
    if isinstance(part, CodeType):
        return part.co_code, part.co_consts, part.co_names, part.co_varnames
    if isinstance(part, ModuleType):
        return [part.__name__]
    if isinstance(part, staticmethod | classmethod):
        return [part.__func__]
    if isinstance(part, property):
        return part.fget, part.fset
    if isinstance(part, cached_property):
        return [part.func]
    if isinstance(part, MappingProxyType):
        return dict(part)
    if not isinstance(part, FunctionType | type):
        return None
    if part.__module__ != "__main__" and "<" not in part.__qualname__:
        return part.__module__, part.__qualname__
    if not _is_new(part, seen):
        return [seen[id(part)][0]]
    if isinstance(part, type):
        return part.__bases__, {k: x for k, x in vars(part).items() if k not in _BOOKKEEPING}
    names = [name for name in _global_names(part.__code__) if name in part.__globals__]
    return (
        part.__code__,
        part.__defaults__,
        part.__kwdefaults__,
        [cell.cell_contents for cell in part.__closure__ or ()],
        [part.__globals__[name] for name in names],
    )


def _is_new(part: object, seen: dict[int, tuple[int, object]]) -> bool:
    count = len(seen)
    return seen.setdefault(id(part), (count, part))[0] == count


def _global_names(code: CodeType) -> list[str]:
    names = [
        x.argval for x in dis.get_instructions(code) if x.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    ]
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return names + [name for each in inner for name in _global_names(each)]


@cache
def _build() -> bytes:
    return hashlib.sha256(Path(_core.__file__).read_bytes()).digest()
