"""What an agent holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from typing_extensions import Self

from canter import _core
from canter._agent.signals import Interruption
from canter._common.detached import HOW_TO_CHANGE_OPTIONS, Options
from canter._common.locks import Lock
from canter._envs.making import as_vec_env
from canter._envs.vec_env import VecEnv
from canter._learners.built_in import NativeLearner
from canter._learners.interfaces import Learner, NativePolicy, Policy, foreign_learner
from canter._learners.probe import Probe
from canter._spaces import Json

HOOKS = ("extra_loss", "reward_bonus")
HOW_TO_GIVE_HOOKS = "{name} is given when an agent is made, or in load(path, {name}=...)"


class AgentCore:
    """A learner, its environments, and the lock that keeps two threads off them."""

    def __init__(
        self, learner: Learner, env: Any, *, n_envs: int | None = None, seed: int | None = None
    ) -> None:
        self.learner = learner
        self.history: list[dict[str, float]] = []
        """A hundred or so of `Run.report()` from each call of `learn`."""
        self._seed = seed or 0
        self._assigned: dict[str, Any] = {}  # the player of each such seat
        self._notes: Json = {"module": None}  # for its files
        if isinstance(learner, NativeLearner):
            self._notes["module"] = learner._recipe.networks.module
            for part in ("buffer", *HOOKS):
                self._notes[part] = getattr(learner._recipe, part) is not None
        self._set_envs(None if env is None else as_vec_env(env, n_envs, seed, self.options))
        self._set_learner(learner)

    def __setattr__(self, name: str, value: Any) -> None:
        learner = vars(self).get("learner")
        if isinstance(learner, NativeLearner) and name in learner.options:
            how = HOW_TO_CHANGE_OPTIONS.format(name=name)
            raise AttributeError(f"an agent's {name} cannot be set: {how}")
        if isinstance(learner, NativeLearner) and name in HOOKS:
            raise AttributeError(HOW_TO_GIVE_HOOKS.format(name=name))
        super().__setattr__(name, value)

    @property
    def envs(self) -> VecEnv:
        """The environments that it learns in."""
        if self._envs is None:
            raise ValueError("this agent has no environment: pass one, as in load(path, env=...)")
        return self._envs

    @property
    def policy(self) -> Policy:
        """What has been learned so far."""
        return self.learner.policy

    @property
    def options(self) -> dict[str, Any]:
        """A copy of a built-in learner's options, with the defaults that it has filled in."""
        return Options(self.learner.options if isinstance(self.learner, NativeLearner) else {})

    def set_options(self, **changes: Any) -> Self:
        """Changes how it trains from here on, as in `set_options(learning_rate=1e-5)`.

        Defaults that follow from a change are worked out again. One that the policy or the run has
        settled, such as `hidden`, is refused, and then nothing changes.
        """
        if not isinstance(self.learner, NativeLearner):
            raise TypeError("only a built-in learner has options")
        for name in changes.keys() & HOOKS:
            raise ValueError(HOW_TO_GIVE_HOOKS.format(name=name))
        with self._lock:
            self.learner._native.set_options(changes)
            self.learner._read_options()
        return self

    @property
    def steps(self) -> int:
        """Environment steps trained so far."""
        return self._native.steps

    @property
    def is_first_rank(self) -> bool:
        """False on the processes of a distributed run that neither log nor save."""
        return self._native.is_first_rank

    def close(self) -> None:
        """Closes its environments, as leaving a `with` block does. It can still act."""
        if self._envs is not None:
            self._envs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        source = None if self._envs is None else self._envs._source.env
        where = "" if source is None else f" on {getattr(source, '__name__', source)}"
        latest = self.history[-1].get("return") if self.history else None
        score = "" if latest is None else f", return {latest:.4g}"
        return f"<Agent: {self._native.describe()['name']}{where}, {self.steps:,} steps{score}>"

    @property
    def _engine(self) -> str:
        return self.learner._engine if isinstance(self.learner, NativeLearner) else "native"

    @property
    def _threads(self) -> int:
        return int(self.options.get("threads", 1))

    @property
    def _native_envs(self) -> _core.VecEnv | None:
        return None if self._envs is None else self._envs._native

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self._native.policy, self._envs, self._seed)

    def _set_learner(self, learner: Learner) -> None:
        if isinstance(learner, NativeLearner):
            learner._take_goal_rewards(self._envs)
        self.learner = learner
        self._native: _core.Learner = (
            learner._native
            if isinstance(learner, NativeLearner)
            else foreign_learner(learner, self._envs._spec if self._envs else {})
        )
        policy = learner.policy
        self._lock = policy._lock if isinstance(policy, NativePolicy) else Lock()
        self._is_learning = self._is_distributed = False
        self._interruption = Interruption()

    def _set_envs(self, envs: VecEnv | None) -> None:
        self._envs = envs
        vars(self).pop("_probe", None)
        if envs is not None:
            self._notes |= envs._source.notes()

    @contextmanager
    def _idle(self, wanted: str) -> Iterator[None]:
        """Holds the lock, for what one of its own callbacks may not do."""
        with self._lock:
            if self._is_learning:
                raise RuntimeError(f"an agent cannot {wanted} while it learns")
            yield

    def _built_in(self, wanted: str) -> _core.NeuralPolicy:
        policy = self._native.policy
        if not isinstance(policy, _core.NeuralPolicy):
            raise TypeError(f"only a built-in policy has {wanted}")
        return policy
