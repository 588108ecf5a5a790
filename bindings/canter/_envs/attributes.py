"""The methods and attributes of Python environments, under any wrappers and in any process."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from canter._envs.adapters import is_vector_env
from canter._envs.adapters.base import layers_of
from canter._envs.adapters.sb3 import as_gymnasiums
from canter._envs.adapters.vector import loops_over_envs
from canter._envs.workers import Workers
from canter._envs.wrappers import Wrapped

_ABSENT = object()


@dataclass
class Request(ABC):
    """Something to do with an attribute."""

    name: str

    @abstractmethod
    def __call__(self, env: Any) -> Any:
        """Does it in one environment."""

    @abstractmethod
    def through(self, call: Callable[..., Any]) -> Any:
        """Does it in each, by the `call` of a vector environment."""


class Get(Request):
    def __call__(self, env: Any) -> Any:
        return getattr(_owner(env, self.name), self.name)

    def through(self, call: Callable[..., Any]) -> Any:
        return call("get_wrapper_attr", self.name)


@dataclass
class Set(Request):
    value: Any

    def __call__(self, env: Any) -> None:
        setattr(_owner(env, self.name), self.name, self.value)

    def through(self, call: Callable[..., Any]) -> Any:
        return call("set_wrapper_attr", self.name, self.value)


@dataclass
class Call(Request):
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def __call__(self, env: Any) -> Any:
        method = Get(self.name)(env)
        if not callable(method):
            raise TypeError(f"the environment's '{self.name}' is no method: use get_attr")
        return method(*self.arguments, **self.keywords)

    def through(self, call: Callable[..., Any]) -> Any:
        return call(self.name, *self.arguments, **self.keywords)


def ask(objects: list[Any], request: Request) -> list[Any]:
    """The answers of some environments, or of those within one vector environment."""
    if not is_vector_env(objects[0]):
        return [request(env) for env in objects]
    *_, innermost = layers_of(objects[0])
    if isinstance(innermost, Workers):
        return innermost.apply(request, setting=request.name if isinstance(request, Set) else None)
    if loops_over_envs(innermost):
        return [request(env) for env in innermost.envs]
    call = getattr(as_gymnasiums(objects[0]).unwrapped, "call", None)
    if call is None:
        raise ValueError(f"a {type(innermost).__name__} has no separate environments to reach")
    if not all(call("has_wrapper_attr", request.name)):  # since an error would end its workers
        raise AttributeError(f"the environment has no attribute '{request.name}'")
    return list(request.through(call))


def _owner(env: Any, name: str) -> Any:
    """The outermost layer that has the attribute itself, and does not only pass it on."""
    for layer in layers_of(env):
        if isinstance(layer, Wrapped) and layer.inner is not None:
            return _owner(layer.inner, name)
        if inspect.getattr_static(layer, name, _ABSENT) is not _ABSENT:
            return layer
    if hasattr(env, name):
        return env
    raise AttributeError(f"the environment has no attribute '{name}'")
