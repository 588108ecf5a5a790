"""Outside environments, in the two forms that the core can step."""

from typing import Any

import gymnasium

from canter._adapters.base import Adapter
from canter._adapters.single import GymnasiumAdapter


def adapter_for(env: Any) -> type[Adapter] | None:
    """The adapter that takes this environment, if it is one."""
    if isinstance(env, gymnasium.Env):
        return GymnasiumAdapter
    return None
