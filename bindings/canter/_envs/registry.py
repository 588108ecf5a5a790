"""What can be known of an environment before it is made."""

import inspect
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator


def registered(name: str) -> EnvSpec | None:
    """What `gymnasium.make` would make. If there is nothing, it is for that function to say why."""
    module, _, name = name.rpartition(":")
    if module:
        with suppress(ImportError):
            import_module(module)
    if name in gymnasium.registry:
        return gymnasium.registry[name]
    versions = [spec for key, spec in gymnasium.registry.items() if key.rpartition("-v")[0] == name]
    return max(versions, key=lambda spec: spec.version or 0, default=None)


def refuse_a_makers_name(name: str) -> None:
    """The command takes module:function, which is easily mistaken for Gymnasium's module:id."""
    module, _, member = name.rpartition(":")
    if callable(getattr(sys.modules.get(module), member, None)):
        raise gymnasium.error.NameNotFound(
            f"'{name}' is no Gymnasium id: import {member} from {module}, and pass it unquoted"
        )


def has_parameter(maker: Any, name: str) -> bool:
    """Whether an id's constructor, a class or a function names this parameter."""
    if isinstance(maker, str):
        spec = registered(maker)
        if spec is None or name in spec.kwargs:
            return spec is not None
        start = spec.entry_point
        maker = load_env_creator(start) if isinstance(start, str) else start
    # A class may hand its keywords on to a base.
    for function in maker.__mro__ if isinstance(maker, type) else [maker]:
        with suppress(TypeError, ValueError):  # it has no signature
            parameters = inspect.signature(function).parameters
            if name in parameters:
                return True
            if all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
                break
    return False
