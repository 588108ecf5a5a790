"""PettingZoo's parallel API."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from numbers import Real
from statistics import fmean
from typing import Any

import numpy as np

from canter import _spaces
from canter._envs.adapters.base import (
    ABSENT,
    FIRST_SEED,
    Adapter,
    Row,
    Step,
    as_reward,
    checked_step,
    codecs,
    layers_of,
    make_spec,
    readable,
)

ByAgent = Mapping[Any, Any]
RESULTS = ("observations", "rewards", "terminations", "truncations", "infos")


class PettingZooAdapter(Adapter):
    """What its two APIs have in common."""

    def __init__(self, env: Any, global_state: bool) -> None:
        super().__init__(env, global_state)
        self._agents = list(env.possible_agents)
        self.spaces, self.remarks = readable(
            {str(a): (env.observation_space(a), env.action_space(a)) for a in self._agents}
        )
        if len(self.spaces) < len(self._agents):
            raise ValueError(f"two of the agents {self._agents} have the same name")
        self._splitters, self._casters, self._mask_readers = codecs(self.spaces)

    def _set_up(self, masked: bool, turn_based: bool) -> None:
        """After a reset, since only that shows whether there are masks and a state."""
        masked |= any(_spaces.without_mask(seen) is not seen for seen, _ in self.spaces.values())
        state = _state_space(self.env) if self._wants_state else None
        self._split_state = None if state is None else _spaces.splitter(state)
        self.spec = make_spec(self.spaces, state, masked=masked, turn_based=turn_based)

    def _state(self) -> tuple[Any, ...] | None:
        return self._split_state(self.env.state()) if self._split_state else None


class ParallelAdapter(PettingZooAdapter):
    def __init__(self, env: Any, global_state: bool) -> None:
        super().__init__(env, global_state)
        self._known = set(self._agents)
        self._gone: set[Any] = set()
        observations, infos = checked_step(env.reset(seed=FIRST_SEED), 2, "reset")
        masked = any(_spaces.mask_in(observations[a], infos.get(a)) is not None for a in env.agents)
        self._set_up(masked, turn_based=False)

    def reset(self, seed: int | None) -> Step:
        observations, infos = checked_step(self.env.reset(seed=seed), 2, "reset")
        self._gone.clear()
        return self._rows(observations, {}, {}, {}, infos, acted={})

    def step(self, actions: Sequence[Any]) -> Step:
        chosen = zip(self._agents, self._casters, actions, strict=True)
        acted = {agent: cast(action) for agent, cast, action in chosen if action is not None}
        result = checked_step(self.env.step(dict(acted)), 5, "step")
        for name, part in zip(RESULTS, result, strict=True):
            if not isinstance(part, Mapping):
                raise ValueError(f"step's {name} must be a dict by agent, not {part!r}")
        observations, rewards, terminations, truncations, infos = result
        if unknown := [agent for agent in rewards if agent not in self._known]:
            raise ValueError(f"step gave a reward to {unknown[0]!r}, which is not among the agents")
        return self._rows(observations, rewards, terminations, truncations, infos, acted)

    def _rows(
        self,
        observations: ByAgent,
        rewards: ByAgent,
        terminations: ByAgent,
        truncations: ByAgent,
        infos: ByAgent,
        acted: ByAgent,
    ) -> Step:
        live = set(self.env.agents)
        rows: list[Row] = []
        for agent, split, read in zip(
            self._agents, self._splitters, self._mask_readers, strict=True
        ):
            if agent not in live and agent not in acted:
                rows.append(ABSENT)
                continue
            truncated = bool(truncations.get(agent))
            # One that vanishes with neither flag has left for good.
            terminated = bool(terminations.get(agent)) or (agent not in live and not truncated)
            acts = not (terminated or truncated)
            if acts and agent in self._gone:
                raise ValueError(f"'{agent}' ended and then came back within one episode")
            if not acts:
                self._gone.add(agent)
            seen = observations.get(agent)
            mask = read(_spaces.mask_in(seen, infos.get(agent))) if acts else None
            reward = as_reward(rewards.get(agent, 0))
            rows.append(
                (None if seen is None else split(seen), mask, acts, reward, terminated, truncated)
            )
        return rows, self._state(), mean_info(infos)


def _state_space(env: Any) -> _spaces.Space | None:
    """`state()` is optional, and so is `state_space` where there is one."""
    try:
        state = env.state()
    except (AttributeError, NotImplementedError):
        return None
    except TypeError:
        if all(callable(getattr(layer, "state", callable)) for layer in layers_of(env)):
            raise
        return None  # it keeps something else under that name
    if state is None:
        return None
    declared: _spaces.Space | None = getattr(env, "state_space", None)
    return _spaces.unbounded_like(state) if declared is None else declared


def mean_info(infos: ByAgent) -> dict[str, float]:
    """Each number in the agents' infos, averaged over those that give it."""
    values = defaultdict(list)
    for name, info in infos.items():
        for key, value in info.items() if isinstance(info, Mapping) else [(name, info)]:
            if isinstance(value, Real | np.bool_):
                values[key].append(float(value))
    return {key: fmean(numbers) for key, numbers in values.items()}
