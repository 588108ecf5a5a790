"""Outside environments, in the two forms that the core can step."""

from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.spaces import Tuple

from canter._adapters.base import Adapter
from canter._adapters.parallel import ParallelAdapter
from canter._adapters.single import GymnasiumAdapter
from canter._adapters.team import SmacAdapter, TupleAdapter
from canter._adapters.turns import TurnAdapter


def adapter_for(env: Any) -> type[Adapter] | None:
    """The adapter that takes this environment, if it is one. No outside package is imported."""
    if isinstance(env, type):
        return None
    if isinstance(env, gymnasium.Env):
        both = getattr(env, "observation_space", None), getattr(env, "action_space", None)
        if None in both:
            raise ValueError(f"{env} must have an observation_space and an action_space")
        return TupleAdapter if all(isinstance(space, Tuple) for space in both) else GymnasiumAdapter
    if isinstance(env, ModuleType):
        raise TypeError(f"{env.__name__} is a module: pass its env or its parallel_env")
    if hasattr(env, "agent_iter"):
        return TurnAdapter
    if hasattr(env, "possible_agents"):
        return ParallelAdapter
    if hasattr(env, "get_env_info") and hasattr(env, "get_avail_actions"):
        return SmacAdapter
    return None
