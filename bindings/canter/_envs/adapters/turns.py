"""PettingZoo's turn-based (AEC) API."""

from collections.abc import Sequence
from typing import Any

from canter import _spaces
from canter._envs.adapters.base import (
    ABSENT,
    FIRST_SEED,
    Row,
    Step,
    as_reward,
    comes_from,
    layers_of,
)
from canter._envs.adapters.parallel import PettingZooAdapter, mean_info


class TurnAdapter(PettingZooAdapter):
    """`last()` gives what an agent earned since it last moved, so that is when it is reported."""

    def __init__(self, env: Any, global_state: bool) -> None:
        super().__init__(env, global_state)
        self._numbers = {agent: number for number, agent in enumerate(self._agents)}
        self._steps = 0
        self._shimmy = next((x for x in layers_of(env) if comes_from(x, "shimmy")), None)
        env.reset(seed=FIRST_SEED)
        observation, *_, info = env.last()
        self._set_up(masked=_spaces.mask_in(observation, info) is not None, turn_based=True)

    def reset(self, seed: int | None) -> Step:
        self.env.reset(seed=seed)
        self._steps = 0
        return self._advance()

    def step(self, actions: Sequence[Any]) -> Step:
        mover = self._numbers[self.env.agent_selection]
        earned = self._earned() if self._shimmy else {}
        self.env.step(self._casters[mover](actions[mover]))
        # Shimmy holds a simultaneous move until all have moved, and pays the last round again.
        if getattr(self._shimmy, "simultaneous_actions", None):
            self.env._cumulative_rewards.update(earned | {self._agents[mover]: 0.0})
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
            mask = self._mask_readers[number](_spaces.mask_in(seen, info)) if acts else None
            arrays = None if seen is None else self._splitters[number](seen)
            rows[number] = arrays, mask, acts, as_reward(reward), bool(terminated), bool(truncated)
            if acts:
                break
            self._retire()
        if self._steps == self.max_steps:  # those who wait need a last observation too
            for agent in env.agents:
                number = self._numbers[agent]
                if rows[number] is ABSENT:
                    arrays = self._splitters[number](env.observe(agent))
                    reward = as_reward(env._cumulative_rewards[agent])
                    rows[number] = arrays, None, False, reward, bool(env.terminations[agent]), True
        return rows, state, infos

    def _retire(self) -> None:
        """An ended agent's step must clear `rewards`. Where it does not, they are added again."""
        earned, paid = self._earned(), dict(getattr(self.env, "rewards", {}))
        self.env.step(None)
        for agent in earned.keys() & paid.keys() & set(self.env.agents):
            if paid[agent] and self.env.rewards.get(agent) == paid[agent]:
                self.env._cumulative_rewards[agent] = earned[agent]

    def _earned(self) -> dict[Any, Any]:
        return dict(getattr(self.env, "_cumulative_rewards", {}))
