"""The choice between the dense engine and libtorch, which is loaded only when it is needed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypeVar

from canter import _core

if TYPE_CHECKING:
    from types import ModuleType

Engine = Literal["dense", "libtorch"]
T = TypeVar("T")


def native_engine(engine: str) -> _core.Engine:
    """The factory of networks with this name."""
    if engine == "dense":
        return _core.dense_engine("")
    if engine != "libtorch":
        _core.fail_unknown("engine", str(engine), ["dense", "libtorch"])
    native: _core.Engine = _libtorch().engine("cpu")
    return native


def with_threads(engine: str, threads: int, work: Callable[[], T]) -> T:
    """Holds libtorch at `threads` for a whole run, so that each pass need not set it."""
    if engine == "dense":
        return work()
    result: T = _libtorch().with_threads(threads, work)
    return result


def _libtorch() -> "ModuleType":
    built = _core.torch_version
    if not built:
        raise ImportError("this Canter was built without libtorch: rebuild it with torch")
    import torch  # loads the libraries that the extension links

    if torch.__version__.split(".")[:2] != built.split("."):
        raise ImportError(
            f"Canter was built with torch {built}, but torch {torch.__version__} is installed, "
            f"and their C++ interfaces differ. Either pip install 'torch=={built}.*', or rebuild "
            "Canter for your torch with pip's --no-build-isolation --force-reinstall --no-deps"
        )
    from canter import _torch

    return _torch
