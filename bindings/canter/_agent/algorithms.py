"""A class for each of the core's learners. Its `__init__` only tells type checkers the keywords."""

from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from canter._agent.built_in import BuiltInAgent
from canter._agent.keywords import A2COptions, DQfDOptions, DQNOptions, PPOOptions


class PPO(BuiltInAgent):
    """Proximal policy optimisation."""

    if TYPE_CHECKING:

        def __init__(self, env: Any, **options: Unpack[PPOOptions]) -> None: ...


class A2C(BuiltInAgent):
    """Advantage actor-critic."""

    if TYPE_CHECKING:

        def __init__(self, env: Any, **options: Unpack[A2COptions]) -> None: ...


class DQN(BuiltInAgent):
    """Deep Q-learning."""

    if TYPE_CHECKING:

        def __init__(self, env: Any, **options: Unpack[DQNOptions]) -> None: ...


class DQfD(BuiltInAgent):
    """Deep Q-learning from demonstrations. The first `learn` pretrains on them."""

    if TYPE_CHECKING:

        def __init__(self, env: Any, **options: Unpack[DQfDOptions]) -> None: ...
