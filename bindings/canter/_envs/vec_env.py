"""A batch of environments."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from canter import _core, _spaces
from canter._common.locks import Lock
from canter._core import Batch
from canter._envs import attributes
from canter._envs.adapters import is_vector_env, vector_workers
from canter._envs.adapters.base import Adapter, AgentSpaces
from canter._envs.source import (
    Source,
    is_task,
    making_another,
)
from canter._envs.workers import Workers
from canter._spaces import Json, Space

DEFAULT_N_ENVS = 8


class VecEnv:
    """Environments that step together and restart by themselves. Only `make` constructs one."""

    def __init__(
        self,
        native: _core.VecEnv,
        spaces: AgentSpaces | None,
        source: Source,
        build: Callable[[Source, int], "VecEnv"],
    ) -> None:
        self._native = native
        self._build = build  # makes more, to evaluate in
        self._spec = native.spec
        self._spaces = spaces or spaces_of(self._spec)
        if source.options.get("wrappers"):
            seen = spaces_of(self._spec)
            self._spaces = {name: (seen[name][0], act) for name, (_, act) in self._spaces.items()}
        self._source = source
        self._lock = Lock()
        self._given: dict[str, int | None] = {"seed": None, "threads": None}
        self._objects: list[Any] = []  # the Python environments
        self._adapters: list[Adapter] = []  # theirs, unless they are a vector environment
        self._remarks: list[str] = []  # for whoever asked for it, and not again for evaluation
        self._spares: dict[int, VecEnv] = {}
        self._is_closed = False

    @property
    def n_envs(self) -> int:
        """How many environments there are."""
        return int(self._spec["n_envs"])

    @property
    def agents(self) -> list[str]:
        """The agents' names, in the order of a batch's rows."""
        return list(self._spaces)

    @property
    def observation_space(self) -> Space:
        """Of the first agent of one environment."""
        return next(iter(self._spaces.values()))[0]

    @property
    def action_space(self) -> Space:
        """Of the first agent of one environment."""
        return next(iter(self._spaces.values()))[1]

    @property
    def steps(self) -> int:
        """Steps so far, in the run that they serve. One step is one `step` of one environment."""
        return self._native.steps

    def batch(self) -> Batch:
        """The batch to act on. It starts the environments if they are not running."""
        with self._lock:
            return self._native.batch()

    def reset(self, seed: int = 0) -> Batch:
        """Starts new episodes everywhere."""
        with self._lock:
            return self._native.reset(seed)

    def step(self, actions: ArrayLike) -> Batch:
        """Takes an action for each of `batch().acting`."""
        with self._lock:
            return self._native.step(actions)

    def call(self, name: str, /, *arguments: Any, **keywords: Any) -> list[Any]:
        """Calls a method of each Python environment, under any wrappers, and lists the results."""
        if name in ("reset", "step", "close"):
            raise ValueError(f"call('{name}') would put the batch out of step: use envs.{name}")
        return self._reach(attributes.Call(name, arguments, keywords))

    def get_attr(self, name: str) -> list[Any]:
        """An attribute of each Python environment, under any wrappers."""
        return self._reach(attributes.Get(name))

    def set_attr(self, name: str, value: Any) -> None:
        """Sets an attribute that each Python environment has, on whichever wrapper has it.

        The new environments that `evaluate` and `film` play in keep their own.
        """
        self._reach(attributes.Set(name, value))

    def __repr__(self) -> str:
        return f"<VecEnv: {self.n_envs} of {self._source.env!r}>"

    def close(self) -> None:
        """Closes the Python environments, and those that were made to evaluate in."""
        with self._lock:
            for spare in self._spares.values():
                spare.close()
            self._spares.clear()
            self._adapters.clear()
            self._is_closed = self._is_closed or bool(self._objects)
            while self._objects:
                _close(self._objects.pop())

    def _reach(self, request: attributes.Request) -> list[Any]:
        with self._lock:
            if self._is_closed:
                raise ValueError("the environments have been closed")
            if not self._objects:
                raise ValueError(
                    f"{self._source.env!r} is a bundled task, which takes its options in make: "
                    "call, get_attr and set_attr are for Python environments"
                )
            try:
                return attributes.ask(self._objects, request)
            finally:
                if isinstance(workers := self._objects[0], Workers) and not workers.is_ready:
                    self._native.abandon()  # their episodes have gone with them

    def _holds(self, env: Any) -> bool:
        """Whether playing in `env` would step these very environments."""
        return env is self or any(env is own for own in self._objects)

    def _for_evaluation(self, episodes: int) -> "VecEnv":
        """Environments to evaluate in: new ones if they can be made, and otherwise these."""
        if not self._source.is_fresh or self._is_all_that_its_function_makes():
            return self
        return self._kept(min(DEFAULT_N_ENVS, max(1, int(episodes))))

    def _is_all_that_its_function_makes(self) -> bool:
        """As with `lambda: env`. For more than one environment, `make` has refused that."""
        if self.n_envs > 1 or not self._objects:
            return False
        return self._kept(1)._objects[0] is self._objects[0]

    def _kept(self, n_envs: int) -> "VecEnv":
        if n_envs not in self._spares:
            with making_another():
                self._spares[n_envs] = self._build(self._source, n_envs)
        return self._spares[n_envs]

    def _for_filming(self) -> "VecEnv":
        """One environment to film in."""
        source = self._source
        if not isinstance(source.env, str) or is_task(source.env):
            return self._for_evaluation(1)
        if 0 not in self._spares:
            drawing = source.arguments | {"render_mode": "rgb_array"}
            with making_another():
                self._spares[0] = self._build(replace(source, arguments=drawing), 1)
        return self._spares[0]


def spaces_of(spec: Json) -> AgentSpaces:
    """Each agent's Gymnasium spaces, from the core's."""
    return {
        agent["name"]: (_spaces.from_json(agent["observation"]), _spaces.from_json(agent["action"]))
        for agent in spec["agents"]
    }


def _close(env: Any) -> None:
    if is_vector_env(env):
        vector_workers.close(env)
    elif hasattr(env, "close"):
        env.close()
