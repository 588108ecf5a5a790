"""Asking a policy about one observation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from canter import _actions, _core, _spaces
from canter._envs.adapters.base import AgentSpaces, codecs
from canter._envs.vec_env import VecEnv, spaces_of
from canter._spaces import Json


class Probe:
    """A batch of one environment, filled from observations as that environment gives them."""

    def __init__(self, spec: Json, spaces: AgentSpaces, seed: int, agents_are_alike: bool) -> None:
        self._native = _core.Probe(spec, seed)
        self._names = list(spaces)
        self._agents_are_alike = agents_are_alike or len(spaces) == 1
        self._splitters, self._casters, self._mask_readers = codecs(spaces)
        self._split_state = spec["state"] and _spaces.splitter(_spaces.from_json(spec["state"]))

    @classmethod
    def of(
        cls, policy: _core.Policy, envs: VecEnv | None, seed: int, notes: Json | None = None
    ) -> "Probe":
        """A built-in policy knows its spaces, and `notes` any Tuples. Any other needs `envs`."""
        if not isinstance(policy, _core.NeuralPolicy):
            if envs is None:
                raise ValueError("a policy of your own needs an environment, for its spaces")
            return cls(envs._spec, envs._spaces, seed, agents_are_alike=False)
        description = policy.describe()
        spec, options = description["env"], description["options"]
        has_memories = options["memory"] is not None and options["memory_over"] == "steps"
        are_alike = options["sharing"] == "full" and max(policy.groups) == 0 and not has_memories
        if envs is not None:
            return cls(spec, envs._spaces, seed, are_alike)
        spaces = dict(spaces_of(spec))
        for name, parts in (notes or {}).get("env_actions", {}).items():
            spaces[name] = spaces[name][0], _actions.from_notes(parts)
        return cls(spec, spaces, seed, are_alike)

    def forget(self) -> None:
        self._native.forget()

    def act(
        self,
        policy: _core.Policy,
        observation: Any,
        mask: Any,
        agent: int | str | None,
        deterministic: bool,
    ) -> Any:
        if isinstance(mask, str):
            raise TypeError(f"the second argument is the mask: write agent={mask!r}")
        number = self.number(agent)
        if mask is None:
            mask = _spaces.mask_in(observation)
        self._native.next()
        legal = self._mask_readers[number](mask)
        self._native.show(number, self._splitters[number](observation), legal)
        return self._casters[number](self._native.act(policy, number, deterministic))

    def value(
        self, policy: _core.NeuralPolicy, observation: Any, agent: int | str | None, state: Any
    ) -> float:
        number = self.number(agent)
        self._native.next()
        if state is not None and self._split_state:
            self._native.show_state(self._split_state(state))
        elif state is not None:
            if not isinstance(state, Mapping):
                if len(state) != len(self._names):
                    raise ValueError(
                        f"state needs an entry for each of the {len(self._names)} agents"
                    )
                state = dict(zip(self._names, state, strict=True))
            for other, seen in state.items():
                if seen is not None:
                    self._show(self.number(other), seen)
        self._show(number, observation)
        return self._native.value(policy, number)

    def outputs(
        self, policy: _core.NeuralPolicy, observation: Any, agent: int | str | None
    ) -> np.ndarray:
        number = self.number(agent)
        self._native.next()
        self._show(number, observation)
        return self._native.outputs(policy, number)

    def _show(self, number: int, observation: Any) -> None:
        self._native.show(number, self._splitters[number](observation), None)

    def number(self, agent: int | str | None) -> int:
        if agent is None:
            if self._agents_are_alike:
                return 0
            raise ValueError(f"say which agent this is, as in agent={self._names[0]!r}")
        return _spaces.agent_number(agent, self._names)
