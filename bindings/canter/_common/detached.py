"""Copies that refuse an assignment which would be lost with them.

`batch.rewards[:] += 5` changes a copy that nothing holds. As pandas does with chained assignment,
these tell that case by the copy's count of references. A copy that has a name is its owner's.
"""

import sys
from typing import Any

import numpy as np

HOW_TO_CHANGE_OPTIONS = "call set_options({name}=...), or give the option a canter.Schedule"


class _Probe:
    references = 0

    def __setitem__(self, key: Any, value: Any) -> None:
        _Probe.references = sys.getrefcount(self)


_Probe()[0] = None


def _is_nameless(copy: object, references: int) -> bool:
    """For a `__setitem__`. From Python 3.14, a local name may not count as a reference."""
    if references > _Probe.references:
        return False
    return not any(value is copy for value in sys._getframe(2).f_locals.values())


class BatchColumn(np.ndarray):
    """A batch's rewards or flags. Whatever is taken from it is a plain array."""

    @classmethod
    def of(cls, array: np.ndarray) -> "BatchColumn":
        return array.view(cls)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        references = sys.getrefcount(self)
        if _is_nameless(self, references):
            raise ValueError(
                "a batch cannot be changed: to change rewards, wrap the environment, as in "
                "make(env, wrappers=...), or for your own use give the copy a name first"
            )
        np.asarray(self)[key] = value

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if np.ndim(array) == 0 else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class Options(dict[str, Any]):
    """An agent's options."""

    def __setitem__(self, name: str, value: Any) -> None:
        references = sys.getrefcount(self)
        if _is_nameless(self, references):
            raise TypeError(f"options is a copy: {HOW_TO_CHANGE_OPTIONS.format(name=name)}")
        super().__setitem__(name, value)

    def update(self, *others: Any, **named: Any) -> None:
        references = sys.getrefcount(self)
        if _is_nameless(self, references):
            raise TypeError(f"options is a copy: {HOW_TO_CHANGE_OPTIONS.format(name='name')}")
        super().update(*others, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
