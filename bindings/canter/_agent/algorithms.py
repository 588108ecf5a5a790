"""A class for each of the core's learners. Its `__init__` only tells type checkers the keywords."""

from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from canter._agent.built_in import BuiltInAgent
from canter._agent.keywords import (
    A2COptions,
    DQfDOptions,
    DQNOptions,
    OnPolicyOptions,
    PPOOptions,
    SACOptions,
    TD3Options,
)
from canter._learners.built_in import NativeLearner
from canter._learners.interfaces import Learner
from canter._learners.losses import Rows

if TYPE_CHECKING:
    from torch import Tensor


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


class SAC(BuiltInAgent):
    """Soft actor-critic."""

    if TYPE_CHECKING:

        def __init__(self, env: Any, **options: Unpack[SACOptions]) -> None: ...


class TD3(BuiltInAgent):
    """Twin delayed DDPG."""

    if TYPE_CHECKING:

        def __init__(self, env: Any, **options: Unpack[TD3Options]) -> None: ...


class OnPolicy(BuiltInAgent):
    """A learner of your own, from rollouts. Derive from it, and write `policy_loss`."""

    if TYPE_CHECKING:

        def __init__(self, env: Any, **options: Unpack[OnPolicyOptions]) -> None: ...

    def policy_loss(self, rows: Rows) -> "Tensor":
        """A mean over the rows. The value loss and the entropy bonus are added to it."""
        raise NotImplementedError

    def _set_learner(self, learner: Learner) -> None:
        if type(self).policy_loss is OnPolicy.policy_loss:
            raise TypeError(
                "OnPolicy needs a class that derives from it and has a policy_loss. To open a file "
                "of one, make that agent and call its restore(path)"
            )
        assert isinstance(learner, NativeLearner)
        extra = learner._recipe.extra_loss
        learner._set_extra_loss(lambda rows: self.policy_loss(rows) + (extra(rows) if extra else 0))
        super()._set_learner(learner)
