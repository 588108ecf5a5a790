from collections.abc import Callable
from typing import TypeVar

from canter._core import Engine

_T = TypeVar("_T")

def engine(device: str) -> Engine: ...
def module_engine(make: Callable[[str], object], device: str, is_encoder: bool) -> Engine: ...
def with_threads(threads: int, work: Callable[[], _T]) -> _T: ...
