"""The learners that are written in C++."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any

from numpy.typing import ArrayLike

from canter import _core
from canter._common.extras import require_torch
from canter._core import Batch
from canter._envs.vec_env import VecEnv
from canter._learners.goals import GoalRewards
from canter._learners.interfaces import Learner, NativePolicy
from canter._learners.losses import ExtraLoss, Hooks, RewardBonus
from canter._learners.replay import BufferBridge, ReplayBuffer
from canter._networks.engine import Networks
from canter._spaces import Json, from_json


@dataclass(frozen=True)
class Recipe:
    """All that makes a built-in learner but its spec and its options, which a file holds."""

    name: str
    networks: Networks
    buffer: ReplayBuffer | None = None
    extra_loss: ExtraLoss | None = None
    reward_bonus: RewardBonus | None = None

    def __post_init__(self) -> None:
        for name in ("extra_loss", "reward_bonus"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise TypeError(f"{name} must be a function, not {getattr(self, name)!r}")
        replaying = [name for name, x in _core.learners.items() if hasattr(x, "set_buffer")]
        if self.buffer is not None and self.name not in replaying:
            raise ValueError(f"only {', '.join(replaying)} take a buffer")


class NativeLearner(Learner):
    """One of them, on the engine that suits its networks."""

    policy: NativePolicy

    def __init__(
        self, recipe: Recipe, spec: Json, options: Json, is_for_loading: bool = False
    ) -> None:
        # A module that the user holds must go on being the policy, unless they ask for an average.
        if recipe.networks.module and options.get("average_weights") is None:
            options = options | {"average_weights": 0}
        native, self._engine = recipe.networks.build(
            lambda engine: _core.learners[recipe.name](spec, options, engine, is_for_loading)
        )
        if recipe.buffer is not None:
            native.set_buffer(BufferBridge(recipe.buffer))
        self._native = native
        self._recipe = recipe
        self._read_options()
        self.policy = NativePolicy(native.policy, self.options["seed"])

        actions = [
            from_json(agent["action"]) for agent in native.policy.describe()["env"]["agents"]
        ]
        self._hooks = Hooks(actions, reward_bonus=recipe.reward_bonus)
        if recipe.reward_bonus is not None:
            native.set_reward_bonus(partial(Hooks.bonuses, weakref.proxy(self._hooks)))
        if recipe.extra_loss is not None:
            self._set_extra_loss(recipe.extra_loss)

    def act(self, batch: Batch) -> ArrayLike:
        """An action for each of `batch.acting`."""
        with self.policy._lock:
            return self._native.act(batch)

    def observe(self, batch: Batch) -> Mapping[str, float] | None:
        """Takes in the step that followed `act`, and returns the losses if it updated."""
        with self.policy._lock:
            updates = self._native.updates
            self._native.observe(batch)
            return None if self._native.updates == updates else self._native.metrics

    def _take_goal_rewards(self, envs: VecEnv | None) -> None:
        if envs is not None and self.options.get("hindsight"):
            self._native.set_goal_reward(GoalRewards(envs))

    def _read_options(self) -> None:
        self.options: Mapping[str, Any] = MappingProxyType(self._native.describe()["options"])

    def _set_extra_loss(self, loss: ExtraLoss) -> None:
        require_torch("a loss of your own")
        self._hooks.extra_loss = loss
        self._native.set_extra_loss(partial(Hooks.gradients, weakref.proxy(self._hooks)))
