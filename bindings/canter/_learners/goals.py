"""An environment's rewards for any goals, by Gymnasium-Robotics' convention, for hindsight."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from canter._envs import attributes
from canter._envs.source import SpacesOnly
from canter._envs.vec_env import VecEnv


class GoalRewards:
    """Calls `compute_reward` on a batch, and any `compute_terminated` on each row, as is usual."""

    def __init__(self, envs: VecEnv) -> None:
        reward = _method(envs, "compute_reward")
        if reward is None:
            raise ValueError(
                "hindsight needs the environment's compute_reward(achieved_goal, desired_goal, "
                f"info), but {envs._source.env!r} has none. With no environment, give it to Spaces"
            )
        if (envs._source.shaping[1].get("frame_stack") or 1) > 1:
            raise ValueError("hindsight needs one goal in an observation, but frame_stack has more")
        self._reward, self._terminated = reward, _method(envs, "compute_terminated")
        assert isinstance(envs.observation_space, spaces.Dict)
        self._space = envs.observation_space["achieved_goal"]

    def __call__(self, achieved: np.ndarray, desired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = len(achieved)
        goals = [
            x.astype(self._space.dtype).reshape(rows, *self._space.shape or ())
            for x in (achieved, desired)
        ]
        rewards = np.asarray(self._reward(*goals, np.full(rows, {})), np.float64)
        if rewards.size != rows:
            raise ValueError(
                f"compute_reward must take a batch: for {rows} goals it gave the shape "
                f"{rewards.shape}. Reduce over the last axis alone"
            )
        if self._terminated is None:
            return rewards.ravel(), np.zeros(rows, bool)
        ended = [self._terminated(one, other, {}) for one, other in zip(*goals, strict=True)]
        return rewards.ravel(), np.asarray(ended, bool).reshape(rows)


def _method(envs: VecEnv, name: str) -> Callable[..., Any] | None:
    """The first environment's or, from another process, a copy's."""
    if isinstance(envs._source.env, SpacesOnly):
        return envs._source.env.goal_functions.get(name)
    try:
        return attributes.ask(envs._objects[:1], attributes.Get(name))[0] if envs._objects else None
    except AttributeError:
        return None
