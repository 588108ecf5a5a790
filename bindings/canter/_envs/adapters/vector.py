"""A Gymnasium VectorEnv, under any of its three autoreset modes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, SupportsFloat

import numpy as np
from gymnasium import Wrapper
from gymnasium.vector import AutoresetMode, VectorEnv

from canter import _actions, _spaces
from canter._common.errors import warn
from canter._envs.adapters import vector_workers
from canter._envs.adapters.base import (
    FIRST_SEED,
    checked_step,
    comes_from,
    layers_of,
    make_spec,
    readable,
)
from canter._envs.adapters.sb3 import as_gymnasiums
from canter._envs.adapters.team import SIGNS_OF_A_TEAM, has_tuples

Info = dict[str, Any]
# The observations' arrays, the masks (or None), and which environments must act.
Seen = tuple[tuple[Any, ...], np.ndarray | None, np.ndarray]
# An environment whose episode ended, its final observation's arrays, and its final info.
Ending = tuple[int, tuple[Any, ...], Info]

# Gymnasium's name, its name before version 1, and SuperSuit's.
_FINAL_KEYS = ("final_obs", "final_observation", "terminal_observation")
_HOW_TO_DECLARE = "set its `unwrapped.autoreset_mode` to a gymnasium.vector.AutoresetMode"


class VectorAdapter:
    """An info may be Gymnasium's dict of arrays, or a list with a dict for each environment."""

    def __init__(self, given: Any) -> None:
        self._envs = envs = as_gymnasiums(given)
        *_, self._innermost = layers_of(given)
        self._check_workers()
        self._all = np.ones(envs.num_envs, bool)
        self._call: Any = getattr(envs.unwrapped, "call", None)
        # SuperSuit's has only the spaces of one environment, under the names of the batch's.
        prefix = "single_" if hasattr(envs, "single_action_space") else ""
        seen, act = (getattr(envs, f"{prefix}{kind}_space") for kind in ("observation", "action"))
        if has_tuples(seen, act) and any(map(self._each_has, SIGNS_OF_A_TEAM)):
            raise ValueError(
                "a vector environment cannot hold teams: pass a function that makes one"
            )
        self.spaces, self.remarks = readable({"agent": (seen, act)})
        self.spec = make_spec(self.spaces, n_envs=envs.num_envs)
        self._split = _spaces.splitter(_spaces.without_mask(self.spaces["agent"][0]))
        self._cast = _actions.caster(act, is_batch=True)
        (self._read_mask,) = _actions.mask_readers([act])

        self._mode = _declared_mode(envs)
        self._is_mode_a_guess = False
        self._loses_last_info = comes_from(envs.unwrapped, "ale_py")
        self._has_method = self._each_has("action_masks")
        self._masked = self._has_method or _mask_of(0, *self._reset(seed=FIRST_SEED)) is not None
        self.spec["masked"] = self._masked

    def reset(self, seed: int) -> Seen:
        observations, info = self._reset(seed=seed)
        self._acting, self._previous_info = self._all, info
        return self._seen(observations, [info] * self._envs.num_envs)

    def step(self, actions: np.ndarray) -> tuple[Seen, Any, Any, Any, list[Ending]]:
        with self._watching_workers():
            result = self._step(self._cast(actions))
        observations, rewards, terminated, truncated, info = checked_step(result, 5, "step")
        ended = np.logical_or(terminated, truncated)
        if self._is_mode_a_guess:
            self._check_guess(rewards, ended)
        endings = [
            self._ending(int(env), observations, info, bool(np.ravel(terminated)[env]))
            for env in np.flatnonzero(ended)
        ]
        self._previous_info = info
        infos = [info] * self._envs.num_envs
        if endings and self._mode is AutoresetMode.DISABLED:
            observations, fresh = self._reset(options={"reset_mask": ended})
            infos = [fresh if is_new else info for is_new in ended]
        # In next-step mode an ended environment spends the next step on its reset.
        self._acting = ~ended if self._mode is AutoresetMode.NEXT_STEP else self._all
        return self._seen(observations, infos), rewards, terminated, truncated, endings

    def render(self) -> Any:
        pictures: Any = self._envs.render() if self._envs.render_mode == "rgb_array" else None
        is_one = pictures is None or (isinstance(pictures, np.ndarray) and pictures.ndim == 3)
        return pictures if is_one else pictures[0]

    def _each_has(self, name: str) -> bool:
        return self._call is not None and all(self._call("has_wrapper_attr", name))

    def _check_workers(self) -> None:
        if vector_workers.is_broken(self._innermost):
            raise RuntimeError(
                f"the {type(self._innermost).__name__} is broken, since a worker failed or a call "
                f"was interrupted: {vector_workers.REMEDY}"
            )

    @contextmanager
    def _watching_workers(self) -> Iterator[None]:
        self._check_workers()
        try:
            yield
        except (EOFError, ConnectionError):
            if not vector_workers.has_passed_on_an_error(self._innermost):
                self._check_workers()
            raise

    def _reset(self, **arguments: Any) -> tuple[Any, Any]:
        with self._watching_workers():
            observations, info = checked_step(self._envs.reset(**arguments), 2, "reset")
        if isinstance(info, list | tuple) and not all(isinstance(each, Mapping) for each in info):
            info = {}  # SuperSuit's processes leave a reset's infos packed
        return observations, info

    def _step(self, actions: Any) -> Any:
        """In same-step mode, an environment is reset without its final observation being copied."""
        if self._mode is not AutoresetMode.SAME_STEP or not loops_over_envs(self._innermost):
            return self._envs.step(actions)
        own = self._innermost.envs
        self._innermost.envs = [_CopyFinal(env) for env in own]
        try:
            return self._envs.step(actions)
        finally:
            self._innermost.envs = own

    def _ending(self, env: int, observations: Any, infos: Any, terminated: bool) -> Ending:
        info = _info_of(env, infos)
        final = next((info[key] for key in _FINAL_KEYS if info.get(key) is not None), None)
        if self._mode is None:
            self._find_mode(has_final=final is not None)
        if self._mode is AutoresetMode.SAME_STEP:
            if self._loses_last_info:  # the step before is the latest that is of this episode
                info = _info_of(env, self._previous_info)
            info = info.get("final_info", {k: v for k, v in info.items() if k not in _FINAL_KEYS})
            if final is not None:
                return env, self._split(final), info
            if not terminated:  # nothing is learned from the observation after a termination
                raise ValueError(
                    "the vector environment restarted a truncated episode within the step, and "
                    'gave no info["final_obs"] or "terminal_observation" for it'
                )
        return env, tuple(np.array(array[env]) for array in self._split(observations)), info

    def _find_mode(self, has_final: bool) -> None:
        """From the first ending. Only a reset within the step needs a final observation apart."""
        self._mode = AutoresetMode.SAME_STEP if has_final else AutoresetMode.NEXT_STEP
        self._is_mode_a_guess = not has_final
        if self._is_mode_a_guess:
            warn(
                "the vector environment declares no autoreset mode, and is taken to reset on the "
                f"step after an ending: {_HOW_TO_DECLARE}"
            )

    def _check_guess(self, rewards: Any, ended: np.ndarray) -> None:
        if (np.logical_or(np.ravel(rewards), ended) & ~self._acting).any():
            raise ValueError(
                "the vector environment declares no autoreset mode, and the step after an ending "
                f"was more than a reset: {_HOW_TO_DECLARE}"
            )

    def _seen(self, observations: Any, infos: list[Any]) -> Seen:
        acting = self._acting
        if not self._masked and _mask_of(0, None, infos[0]) is not None:
            raise ValueError("step gave an action mask, so reset must give one too")
        if not self._masked or not acting.any():
            return self._split(observations), None, acting
        asked = self._call("action_masks") if self._has_method else None
        rows = np.flatnonzero(acting).tolist()
        given = [
            self._read_mask(asked[env] if asked else _mask_of(env, observations, infos[env]))
            for env in rows
        ]
        if any(mask is None for mask in given):
            raise ValueError("the environment gave an action mask at first, and now gives none")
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


def loops_over_envs(envs: Any) -> bool:
    """These two only step and reset each of their `envs`, so that a wrapper cannot disturb them."""
    names = {kind.__name__ for kind in type(envs).__mro__}
    return bool(names & {"SyncVectorEnv", "DummyVecEnv"})


def _declared_mode(envs: VectorEnv[Any, Any, Any]) -> AutoresetMode | None:
    # Before Gymnasium 1.4, the mode in `metadata` is shared between instances.
    mode = getattr(envs.unwrapped, "autoreset_mode", None)
    if mode is None:
        mode = envs.metadata.get("autoreset_mode")
        # ale-py writes its mode into the base class's dict. It has only the two that can be found.
        if envs.metadata is VectorEnv.metadata and mode not in (AutoresetMode.DISABLED, "Disabled"):
            return None
    return None if mode is None else AutoresetMode(mode)


def _mask_of(env: int, observations: Any, info: Any) -> Any:
    masks = _spaces.mask_in(observations, info)
    if masks is None:
        return _spaces.mask_in(info[env]) if isinstance(info, list | tuple) and info else None
    return _row(env, masks)


def _info_of(env: int, info: Any) -> Info:
    """A dict has an array under each key, and under "_key" where that is valid."""
    if isinstance(info, list | tuple):
        return dict(info[env])
    return {
        key: _row(env, values)
        for key, values in info.items()
        if not (isinstance(key, str) and key.startswith("_") and key[1:] in info)
        if f"_{key}" not in info or info[f"_{key}"][env]
    }


def _row(env: int, values: Any) -> Any:
    if isinstance(values, Mapping):
        return _info_of(env, values)
    if isinstance(values, tuple):
        return tuple(_row(env, part) for part in values)
    has_row = isinstance(values, list) or np.ndim(values) > 0
    return values[env] if has_row and env < len(values) else None
