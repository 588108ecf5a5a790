"""The limits that outside environments keep for themselves, and that would undercut `max_steps`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import gymnasium
import numpy as np

from canter._common.state import Stateful
from canter._envs.adapters.base import layers_of
from canter._envs.registry import refuse_a_makers_name, registered
from canter._spaces import Json

_NEVER = 2**31 - 1
_GYMNASIUMS = "max_episode_steps"
_ATARIS = "max_num_frames_per_episode"
_KEYWORDS = ("max_steps", _GYMNASIUMS, _ATARIS)
_ATTRIBUTES = ("max_steps", _GYMNASIUMS, "_max_episode_steps", "max_cycles", "episode_limit")


def frames_needed(max_steps: Any, wrappers: Mapping[str, Any]) -> int | None:
    """The most steps of the environment itself that an episode of `max_steps` can take."""
    if max_steps == 0:
        return _NEVER
    try:
        steps = max_steps + int(np.max(wrappers.get("noop_start", 0)))
        return min(_NEVER, int(steps) * int(np.max(wrappers.get("frame_skip", 1))))
    except (TypeError, ValueError, OverflowError):  # none was given, or the core will refuse it
        return None


def make_by_id(name: str, arguments: Json, frames: int | None) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`, with the id's registered limits out of the way of so many frames."""
    spec = registered(name)
    if spec is None:
        refuse_a_makers_name(name)
    own = {} if spec is None else spec.kwargs
    limits = {}
    for key in _KEYWORDS if frames else ():
        repeats = np.max({**own, **arguments}.get("frameskip", 1)) if key == _ATARIS else 1
        needed = min(_NEVER, int(repeats) * (frames or 0))
        if _is_limit(own.get(key)) and own[key] < needed:
            limits[key] = needed
    if _GYMNASIUMS in own and _is_limit(arguments.get(_GYMNASIUMS)):
        limits[_GYMNASIUMS] = arguments[_GYMNASIUMS]  # gymnasium.make keeps this keyword to itself
    if frames is not None:
        arguments = {_GYMNASIUMS: -1, **arguments}
    raised = replace(spec, kwargs=own | limits) if spec and limits else name
    return gymnasium.make(raised, **arguments)


def shorter_limits(env: Any, max_steps: int | None, wrappers: Mapping[str, Any]) -> list[str]:
    """A remark on the limit that would end an episode before `max_steps` does, if there is one."""
    frames = frames_needed(max_steps, wrappers)
    shorter = [(steps, name) for steps, name in _limits_of(env) if frames and steps < frames]
    if not shorter:
        return []
    return [
        f"max_steps={max_steps} cannot lift the environment's own {min(shorter)[1]}, which ends "
        "episodes sooner: raise that where the environment is made, or through arguments={...}"
    ]


def _limits_of(env: Any) -> Iterator[tuple[float, str]]:
    for layer in layers_of(env):
        for name in _ATTRIBUTES:
            limit: Any = getattr(layer, "__dict__", {}).get(name, getattr(type(layer), name, None))
            if not _is_limit(limit) or (name == _GYMNASIUMS and isinstance(layer, Stateful)):
                continue
            takes_turns = name == "max_cycles" and hasattr(env, "agent_iter")
            steps = limit * len(env.possible_agents) if takes_turns else limit
            yield steps, f"{name.lstrip('_')}={limit} (in {type(layer).__name__})"


def _is_limit(value: Any) -> bool:
    return isinstance(value, Real) and float(value) > 0
