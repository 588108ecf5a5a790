"""A Gymnasium environment with one agent."""

import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium

from canter import _actions, _spaces
from canter._envs.adapters.base import (
    FIRST_SEED,
    Adapter,
    Step,
    as_reward,
    checked_step,
    make_spec,
    mask_method,
    readable,
    time_limit,
)


class GymnasiumAdapter(Adapter):
    def __init__(self, env: gymnasium.Env[Any, Any], global_state: bool) -> None:
        super().__init__(env, global_state)
        self.spaces, self.remarks = readable({"agent": (env.observation_space, env.action_space)})
        self.spec = make_spec(self.spaces, max_steps=time_limit(env))
        self._split = _spaces.splitter(_spaces.without_mask(self.spaces["agent"][0]))
        self._cast = _actions.caster(env.action_space)
        (self._read_mask,) = _actions.mask_readers([env.action_space])
        # Only a reset shows whether the info has a mask.
        first = checked_step(env.reset(seed=FIRST_SEED), 2, "reset")
        self._ask_for_mask = mask_method(env)
        self._masked = self._ask_for_mask is not None or _spaces.mask_in(*first) is not None
        if self._masked and _remaps_actions(env):
            warnings.warn(
                "an ActionWrapper changes the actions, but their mask comes from inside it",
                stacklevel=2,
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
        if not self._masked and info and _spaces.MASK_KEY in info:
            raise ValueError("step gave an action mask, so reset must give one too")
        needs_mask = self._masked and not (terminated or truncated)
        mask = self._mask(observation, info) if needs_mask else None
        return [(self._split(observation), mask, True, reward, terminated, truncated)], None, info

    def _mask(self, observation: Any, info: Any) -> Any:
        mask = self._ask_for_mask() if self._ask_for_mask else _spaces.mask_in(observation, info)
        if mask is None:
            raise ValueError("the environment gave an action mask at first, and now gives none")
        return self._read_mask(mask)


def _remaps_actions(env: Any) -> bool:
    while isinstance(env, gymnasium.Wrapper) and not hasattr(env, "action_masks"):
        if isinstance(env, gymnasium.ActionWrapper):
            return True
        env = env.env
    return False
