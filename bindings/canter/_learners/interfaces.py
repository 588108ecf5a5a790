"""The Policy and Learner interfaces, and the core's policies behind them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from canter import _core
from canter._common.locks import Lock
from canter._common.state import StateBridge, Stateful, check_stateful
from canter._core import Batch
from canter._spaces import Json


class Policy(Stateful, ABC):
    """Anything that can play: a network, a script, a person."""

    @abstractmethod
    def act(self, batch: Batch, rows: np.ndarray, deterministic: bool) -> ArrayLike:
        """An action for each of `rows`, which have equal spaces and must all act.

        They see `batch.observations(rows)` and `batch.masks(rows)`. A policy with memory keeps it
        for each row, and clears it where `batch.first` is true.
        """


class Learner(Stateful, ABC):
    """An algorithm. `Agent(learner, env)` gives it `learn`, logs, evaluation and files.

    Its `policy` is saved by `Agent.save`, and its own state too by `Agent.checkpoint`.
    """

    policy: Policy
    """What has been learned so far."""

    @abstractmethod
    def act(self, batch: Batch) -> ArrayLike:
        """An action for each of `batch.acting`."""

    @abstractmethod
    def observe(self, batch: Batch) -> Mapping[str, float] | None:
        """Takes in the step that followed `act`. If it updated, it returns numbers to log."""


class NativePolicy(Policy):
    """A policy that is written in C++."""

    def __init__(self, native: _core.Policy, seed: int | None = 0) -> None:
        self._native = native
        self._random = np.random.default_rng(seed)
        self._lock = Lock()

    def act(self, batch: Batch, rows: np.ndarray, deterministic: bool = True) -> ArrayLike:
        """An action for each of `rows`."""
        with self._lock:
            return self._native.act(batch, rows, deterministic, int(self._random.integers(2**63)))

    def __reduce__(self) -> tuple[Any, ...]:
        if type(self) is NativePolicy:
            raise TypeError("a built-in policy or a snapshot cannot be pickled: use its agent")
        own = {name: x for name, x in vars(self).items() if name not in ("_native", "_lock")}
        return type(self), (), own


class RandomPolicy(NativePolicy):
    """Uniform over the legal actions."""

    def __init__(self, seed: int | None = 0) -> None:
        super().__init__(_core.RandomPolicy(), seed)


class RungRulePlayer(NativePolicy):
    """For Rung: calls its longest suit, leads high, wins cheaply, and spares its partner."""

    def __init__(self) -> None:
        super().__init__(_core.RungRulePlayer())


class _CurrentPolicy(StateBridge):
    """Follows `learner.policy`, which a learner may replace as it goes."""

    def __init__(self, learner: Learner, spec: Json) -> None:
        self._learner = learner
        self.description = {"type": type(learner.policy).__name__, "env": spec}

    @property
    def owner(self) -> Policy:
        return self._learner.policy

    def act(self, batch: Batch, rows: np.ndarray, deterministic: bool) -> ArrayLike:
        return self.owner.act(batch, rows, deterministic)


class _LearnerBridge(StateBridge):
    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.name = type(learner).__name__
        self.act = learner.act
        self.observe = learner.observe


def as_policy(player: Any) -> Policy:
    """A Policy, an Agent's, or the one that "random" stands for."""
    policy = RandomPolicy() if player == "random" else getattr(player, "policy", player)
    if not isinstance(policy, Policy):
        raise TypeError(f'a player is a Policy, an Agent or "random", not {player!r}')
    return policy


def name_of(policy: Policy) -> str:
    """For `Evaluation.players`."""
    names = {NativePolicy: "policy", RandomPolicy: "random"}
    return names.get(type(policy), type(policy).__name__)


def native_policy(policy: Policy) -> _core.Policy:
    """The policy as the core can call it."""
    if not isinstance(policy, Policy):
        raise TypeError(f"{policy!r} is not a canter.Policy")
    return policy._native if isinstance(policy, NativePolicy) else _core.ForeignPolicy(policy)


def foreign_learner(learner: Learner, spec: Json) -> _core.Learner:
    """A user's learner as the core can call it."""
    if not isinstance(learner, Learner):
        raise TypeError(f"{learner!r} is not a canter.Learner")
    policy = getattr(learner, "policy", None)
    if not isinstance(policy, Policy):
        raise TypeError(f"{type(learner).__name__}.policy must be a canter.Policy, not {policy!r}")
    check_stateful(learner)
    check_stateful(policy)
    is_native = isinstance(policy, NativePolicy)
    played = (
        native_policy(policy) if is_native else _core.ForeignPolicy(_CurrentPolicy(learner, spec))
    )
    return _core.ForeignLearner(_LearnerBridge(learner), played)
