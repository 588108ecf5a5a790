"""PettingZoo's turn-based (AEC) API."""

from collections.abc import Sequence
from typing import Any

from canter import _spaces
from canter._adapters.base import ABSENT, Row, Step, as_reward
from canter._adapters.parallel import PettingZooAdapter, mean_info


class TurnAdapter(PettingZooAdapter):
    """`last()` gives what an agent earned since it last moved, so that is when it is reported."""

    def __init__(self, env: Any, global_state: bool) -> None:
        super().__init__(env, global_state)
        self._numbers = {agent: number for number, agent in enumerate(self._agents)}
        self._steps = 0
        env.reset()
        observation, *_, info = env.last()
        self._set_up(masked=_spaces.mask_in(observation, info) is not None, turn_based=True)

    def reset(self, seed: int | None) -> Step:
        self.env.reset(seed=seed)
        self._steps = 0
        return self._advance()

    def step(self, actions: Sequence[Any]) -> Step:
        mover = self._numbers[self.env.agent_selection]
        self.env.step(self._casters[mover](actions[mover]))
        self._steps += 1
        return self._advance()

    def _advance(self) -> Step:
        """Steps past the agents that have ended, to the next one that must move."""
        env = self.env
        rows: list[Row] = [ABSENT] * len(self._agents)
        state, infos = self._state(), mean_info(env.infos)
        while env.agents:
            number = self._numbers[env.agent_selection]
            seen, reward, terminated, truncated, info = env.last()
            acts = not (terminated or truncated)
            mask = _spaces.flat_mask(_spaces.mask_in(seen, info)) if acts else None
            arrays = None if seen is None else self._splitters[number](seen)
            rows[number] = arrays, mask, acts, as_reward(reward), bool(terminated), bool(truncated)
            if acts:
                break
            env.step(None)
        if self._steps == self.max_steps:  # those who wait need a last observation too
            for agent in env.agents:
                number = self._numbers[agent]
                if rows[number] is ABSENT:
                    arrays = self._splitters[number](env.observe(agent))
                    reward = as_reward(env._cumulative_rewards[agent])
                    rows[number] = arrays, None, False, reward, bool(env.terminations[agent]), True
        return rows, state, infos
