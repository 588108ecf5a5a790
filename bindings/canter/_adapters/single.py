"""A Gymnasium environment with one agent."""

from collections.abc import Sequence
from typing import Any

import gymnasium
from gymnasium import spaces

from canter import _spaces
from canter._adapters.base import Adapter, Step, as_reward, checked_step, make_spec


class GymnasiumAdapter(Adapter):
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.spaces = {"agent": (env.observation_space, env.action_space)}
        self.spec = make_spec(self.spaces, max_steps=getattr(env, "max_episode_steps", None) or 0)
        self._split = _spaces.splitter(_spaces.without_mask(env.observation_space))
        self._cast = _spaces.caster(env.action_space)
        has_method = env.has_wrapper_attr("action_masks")
        self._ask_for_mask = env.get_wrapper_attr("action_masks") if has_method else None
        # Only a reset shows whether the info has a mask.
        self._masked = not isinstance(env.action_space, spaces.Box) and (
            has_method or _spaces.mask_in(*checked_step(env.reset(), 2, "reset")) is not None
        )
        self.spec["masked"] = self._masked

    def reset(self, seed: int | None) -> Step:
        observation, info = checked_step(self.env.reset(seed=seed), 2, "reset")
        mask = self._mask(observation, info) if self._masked else None
        return [(self._split(observation), mask, True, 0.0, False, False)], None, info

    def step(self, actions: Sequence[Any]) -> Step:
        result = self.env.step(self._cast(actions[0]))
        observation, reward, terminated, truncated, info = checked_step(result, 5, "step")
        if type(reward) is not float:
            reward = as_reward(reward)
        terminated, truncated = bool(terminated), bool(truncated)
        needs_mask = self._masked and not (terminated or truncated)
        mask = self._mask(observation, info) if needs_mask else None
        return [(self._split(observation), mask, True, reward, terminated, truncated)], None, info

    def _mask(self, observation: Any, info: Any) -> Any:
        mask = self._ask_for_mask() if self._ask_for_mask else _spaces.mask_in(observation, info)
        if mask is None:
            raise ValueError("the environment gave an action mask at first, and now gives none")
        return _spaces.flat_mask(mask)
