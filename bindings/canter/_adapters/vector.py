"""A Gymnasium VectorEnv, under any of its three autoreset modes."""

from copy import deepcopy
from typing import Any, SupportsFloat

import numpy as np
from gymnasium import Wrapper
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from canter import _spaces
from canter._adapters.base import checked_step, make_spec

Info = dict[str, Any]
# The observations' arrays, the masks (or None), and which environments must act.
Seen = tuple[tuple[Any, ...], np.ndarray | None, np.ndarray]
# An environment whose episode ended, its final observation's arrays, and its final info.
Ending = tuple[int, tuple[Any, ...], Info]


class VectorAdapter:
    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self._envs = envs
        self._all = np.ones(envs.num_envs, bool)
        observation_space, action_space = envs.single_observation_space, envs.single_action_space
        self.spaces = {"agent": (observation_space, action_space)}
        self.spec = make_spec(self.spaces, n_envs=envs.num_envs)
        self._split = _spaces.splitter(_spaces.without_mask(observation_space))
        # Before Gymnasium 1.4, the mode in `metadata` is shared between instances.
        declared = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(envs.unwrapped, "autoreset_mode", declared))

        self._call: Any = getattr(envs.unwrapped, "call", None)
        self._has_method = self._call is not None and all(
            self._call("has_wrapper_attr", "action_masks")
        )
        self._masked = self._has_method or _spaces.mask_in(*envs.reset()) is not None
        self.spec["masked"] = self._masked

    def reset(self, seed: int) -> Seen:
        observations, info = checked_step(self._envs.reset(seed=seed), 2, "reset")
        return self._seen(observations, self._all, [info] * self._envs.num_envs)

    def step(self, actions: np.ndarray) -> tuple[Seen, Any, Any, Any, list[Ending]]:
        result = self._step(actions.astype(self._envs.single_action_space.dtype, copy=False))
        observations, rewards, terminated, truncated, info = checked_step(result, 5, "step")
        ended = np.logical_or(terminated, truncated)
        endings = [self._ending(int(env), observations, info) for env in np.flatnonzero(ended)]
        infos = [info] * self._envs.num_envs
        if endings and self._mode is AutoresetMode.DISABLED:
            observations, fresh = self._envs.reset(options={"reset_mask": ended})
            infos = [fresh if is_new else info for is_new in ended]
        # In next-step mode an ended environment spends the next step on its reset.
        acting = ~ended if self._mode is AutoresetMode.NEXT_STEP else self._all
        return self._seen(observations, acting, infos), rewards, terminated, truncated, endings

    def render(self) -> Any:
        pictures: Any = self._envs.render() if self._envs.render_mode == "rgb_array" else None
        return None if pictures is None else pictures[0]

    def _step(self, actions: np.ndarray) -> Any:
        """In same-step mode, Gymnasium resets without copying the final observation."""
        inner = self._envs.unwrapped
        if self._mode is not AutoresetMode.SAME_STEP or not isinstance(inner, SyncVectorEnv):
            return self._envs.step(actions)
        own = inner.envs
        inner.envs = [_CopyFinal(env) for env in own]
        try:
            return self._envs.step(actions)
        finally:
            inner.envs = own

    def _ending(self, env: int, observations: Any, info: Info) -> Ending:
        if self._mode is AutoresetMode.SAME_STEP:
            final = info["final_obs"]
            if isinstance(final, np.ndarray) and final.dtype == object:
                return env, self._split(final[env]), _info_of(env, info.get("final_info", info))
            observations, info = final, info.get("final_info", info)
        arrays = tuple(np.array(array[env]) for array in self._split(observations))
        return env, arrays, _info_of(env, info)

    def _seen(self, observations: Any, acting: np.ndarray, infos: list[Info]) -> Seen:
        if not self._masked or not acting.any():
            return self._split(observations), None, acting
        asked = self._call("action_masks") if self._has_method else None
        rows = np.flatnonzero(acting).tolist()
        given = [
            _spaces.flat_mask(asked[env] if asked else _mask_of(env, observations, infos[env]))
            for env in rows
        ]
        masks = np.ones((len(acting), len(given[0])))
        masks[rows] = given
        return self._split(observations), masks, acting


class _CopyFinal(Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        return (
            deepcopy(seen) if terminated or truncated else seen,
            reward,
            terminated,
            truncated,
            info,
        )


def _mask_of(env: int, observations: Any, info: Info) -> Any:
    masks = _spaces.mask_in(observations, info)
    if masks is None:
        raise ValueError("the environment gave an action mask at first, and now gives none")
    return tuple(part[env] for part in masks) if isinstance(masks, tuple) else masks[env]


def _info_of(env: int, info: Info) -> Info:
    """A vector info has an array under each key, and under "_key" where it is valid."""
    return {
        key: values[env]
        for key, values in info.items()
        if isinstance(key, str) and not key.startswith("_")
        if isinstance(values, np.ndarray) and values.ndim == 1
        if f"_{key}" not in info or info[f"_{key}"][env]
    }
