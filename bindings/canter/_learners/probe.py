"""Observations as an environment gives them, for the core's Probe, and its actions back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from canter import _actions, _core, _spaces
from canter._envs.adapters.base import codecs
from canter._envs.vec_env import VecEnv, spaces_of

Who = int | str | None
Fields = tuple[np.ndarray, ...]
State = tuple[np.ndarray, ...]


class Probe:
    """A built-in policy knows its spaces. Any other needs `envs`."""

    def __init__(self, policy: _core.Policy, envs: VecEnv | None, seed: int) -> None:
        if isinstance(policy, _core.NeuralPolicy):
            spec = policy.describe()["env"]
        elif envs is None:
            raise ValueError("a policy of your own needs an environment, for its spaces")
        else:
            spec = envs._spec
        spaces = spaces_of(spec) if envs is None else envs._spaces
        self.native = _core.Probe(policy, spec, seed)
        self._names, self._spaces = list(spaces), list(spaces.values())
        self._splitters, self._casters, self._mask_readers = codecs(spaces)
        self._split_state = spec["state"] and _spaces.splitter(_spaces.from_json(spec["state"]))

    def number(self, agent: Who) -> int:
        return self.native.agent(
            None if agent is None else _spaces.agent_number(agent, self._names)
        )

    def act(self, observation: Any, mask: Any, agent: Who, deterministic: bool) -> Any:
        _check_is_mask(mask)
        number = self.number(agent)
        legal = self._mask_readers[number](_spaces.mask_in(observation) if mask is None else mask)
        fields = self._splitters[number](observation)
        return self._casters[number](self.native.act(fields, legal, number, deterministic))

    def outputs(self, observation: Any, agent: Who) -> np.ndarray:
        number = self.number(agent)
        return self.native.outputs(self._splitters[number](observation), number)

    def value(self, observation: Any, agent: Who, state: Any) -> float:
        number = self.number(agent)
        fields = self._splitters[number](observation)
        if state is None or self._split_state:
            whole = None if state is None else self._split_state(state)
            return self.native.value(fields, number, whole, [])
        if isinstance(state, Mapping):
            by_number = {self.number(other): seen for other, seen in state.items()}
            state = [by_number.get(other) for other in range(len(self._names))]
        elif len(state) != len(self._names):
            raise ValueError(f"state needs an entry for each of the {len(self._names)} agents")
        pairs = zip(self._splitters, state, strict=True)
        others = [None if seen is None else split(seen) for split, seen in pairs]
        return self.native.value(fields, number, None, others)

    def act_batch(self, observations: Any, masks: Any, agent: Who, deterministic: bool) -> Any:
        number = self.number(agent)
        rows = self._rows(number, *self._stacked(number, observations, masks))
        return self._cast(number, self.native.act_batch(*rows, number, deterministic))

    def probabilities(self, observations: Any, masks: Any, agent: Who) -> np.ndarray:
        number = self.number(agent)
        rows = self._rows(number, *self._stacked(number, observations, masks))
        return self.native.probabilities(*rows, number)

    def predict(
        self,
        observation: Any,
        state: State | None,
        episode_start: ArrayLike | None,
        deterministic: bool,
        masks: Any,
        agent: Who,
    ) -> tuple[Any, State | None]:
        if state is not None and (not isinstance(state, tuple) or [*map(np.ndim, state)] != [2]):
            raise ValueError("state must be None at first, and then what predict last returned")
        carried = {
            "state": np.asarray([] if state is None else state[0], np.float32),
            "episode_start": np.ravel([] if episode_start is None else episode_start)
            .astype(bool)
            .view(np.uint8),
        }
        number = self.number(agent)
        fields, masks = self._stacked(number, observation, masks)
        if is_one := self._is_one(number, fields):
            fields, masks = tuple(x[None] for x in fields), None if masks is None else [masks]
        rows = self._rows(number, fields, masks)
        actions, memory = self.native.predict(*rows, number, deterministic, carried)
        cast = self._cast(number, actions[0, ...] if is_one else actions)
        return cast, (memory,) if memory.size else None

    def _stacked(self, number: int, observations: Any, masks: Any) -> tuple[Fields, Any]:
        _check_is_mask(masks)
        fields, own = _spaces.stacked(self._splitters[number], observations)
        return fields, own if masks is None else masks

    def _is_one(self, number: int, fields: Fields) -> bool:
        """Whether they lack an axis of rows."""
        first_space, *_ = self._splitters[number](self._spaces[number][0])
        return bool(fields) and fields[0].ndim <= len(first_space.shape)

    def _rows(self, number: int, fields: Fields, masks: Any) -> tuple[int, Fields, Any]:
        if self._is_one(number, fields):
            raise ValueError("the observations need a leading axis of rows, even if there is one")
        rows = len(fields[0]) if fields else 0
        read = self._mask_readers[number]
        is_flat = getattr(masks, "ndim", None) == 2 and read is _spaces.flat_mask
        if masks is not None and not is_flat:
            masks = np.array([read(mask) for mask in _actions.mask_rows(masks, rows)])
        return rows, fields, masks

    def _cast(self, number: int, actions: np.ndarray) -> Any:
        return _actions.caster(self._spaces[number][1], is_batch=True)(actions)


def _check_is_mask(mask: Any) -> None:
    if isinstance(mask, str):
        raise TypeError(f"the second argument is the mask: write agent={mask!r}")
    if isinstance(mask, bool):
        raise TypeError(f"the second argument is the mask: write deterministic={mask}")
