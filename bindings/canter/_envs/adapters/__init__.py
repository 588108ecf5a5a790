"""Outside environments, in the two forms that the core can step."""

from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from canter._envs.adapters.base import Adapter
from canter._envs.adapters.parallel import ParallelAdapter
from canter._envs.adapters.sb3 import is_sb3_vec_env
from canter._envs.adapters.single import GymnasiumAdapter
from canter._envs.adapters.team import SmacAdapter, TupleAdapter, is_team
from canter._envs.adapters.turns import TurnAdapter


def is_vector_env(env: Any) -> bool:
    """Whether it is another package's batch of environments, which decides their number."""
    return isinstance(env, VectorEnv) or is_sb3_vec_env(env)


def is_maker(env: Any) -> bool:
    """Whether it is a name or a function, and not an environment that is made already."""
    if isinstance(env, str):
        return True
    return callable(env) and not is_vector_env(env) and _adapter_for(env) is None


def adapter_of(env: Any, global_state: bool = False) -> Adapter:
    """A Python environment, as the core can step it."""
    adapter = adapter_type(env)
    if adapter is GymnasiumAdapter and is_team(env):
        adapter = TupleAdapter
    return adapter(env, global_state)


def adapter_type(env: Any) -> type[Adapter]:
    """By its interface alone, which does not tell a Gymnasium team from one agent."""
    if is_vector_env(env):
        raise TypeError(f"one environment is needed here, and {env!r} is a batch of them")
    adapter = _adapter_for(env)
    if adapter is None:
        raise TypeError(
            f"{env!r} is not an environment: pass a bundled task's name, a Gymnasium id, Env or "
            "VectorEnv, a PettingZoo environment, or a function that makes one"
        )
    return adapter


def _adapter_for(env: Any) -> type[Adapter] | None:
    """No outside package is imported."""
    if isinstance(env, type):
        return None
    if isinstance(env, gymnasium.Env):
        both = getattr(env, "observation_space", None), getattr(env, "action_space", None)
        if None in both:
            raise ValueError(f"{env} must have an observation_space and an action_space")
        return GymnasiumAdapter
    if isinstance(env, ModuleType):
        raise TypeError(f"{env.__name__} is a module: pass its env or its parallel_env")
    if hasattr(env, "agent_iter"):
        return TurnAdapter
    if hasattr(env, "possible_agents"):
        return ParallelAdapter
    if hasattr(env, "get_env_info") and hasattr(env, "get_avail_actions"):
        return SmacAdapter
    return None
