"""A Stable-Baselines3 VecEnv, as a Gymnasium one."""

from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from canter._envs.adapters.base import layers_of

_FINAL, _TRUNCATED = "terminal_observation", "TimeLimit.truncated"


def is_sb3_vec_env(env: Any) -> bool:
    """By its interface, so that the package need not be imported."""
    return all(hasattr(type(env), name) for name in ("step_wait", "env_method", "env_is_wrapped"))


def as_gymnasiums(envs: Any) -> VectorEnv[Any, Any, Any]:
    """Either kind of vector environment, as Gymnasium's kind."""
    if isinstance(envs, VectorEnv):
        return envs
    # SuperSuit's disguise for a Gymnasium one loses truncations, so it is better taken off.
    inner = vars(envs).get("venv")
    return inner if isinstance(inner, VectorEnv) else _FromSb3(envs)


class _FromSb3(VectorEnv[Any, Any, Any]):
    autoreset_mode = AutoresetMode.SAME_STEP

    def __init__(self, envs: Any) -> None:
        self.venv = envs
        self.num_envs, self.render_mode = envs.num_envs, getattr(envs, "render_mode", None)
        self.single_observation_space = envs.observation_space
        self.single_action_space = envs.action_space
        self.action_space = batch_space(envs.action_space, envs.num_envs)
        *_, self._source = filter(is_sb3_vec_env, layers_of(envs))  # only it has the resets' infos
        self._supersuits = vars(self._source).get("venv")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if self._supersuits is None:
            self.venv.seed(seed)
        else:
            self._supersuits.reset(seed=seed)  # it has no `seed`, but its generators run on
        observations = self.venv.reset()
        return observations, self._source.reset_infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Any]:
        if isinstance(self.single_action_space, spaces.Tuple | spaces.Dict):
            actions = list(iterate(self.action_space, actions))
        observations, rewards, dones, given = self.venv.step(actions)
        infos, truncated = list(given), np.zeros(self.num_envs, bool)
        for env in np.flatnonzero(dones):
            last = dict(infos[env])
            truncated[env] = last.pop(_TRUNCATED, False)
            first = self._source.reset_infos[env] if self._supersuits is None else last
            infos[env] = {**first, "final_obs": last.pop(_FINAL, None), "final_info": last}
        return observations, rewards, np.logical_and(dones, ~truncated), truncated, infos

    def render(self) -> Any:
        return self.venv.get_images() if self._supersuits is None else self._supersuits.render()

    def call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        """A method of each environment, as Gymnasium's vector environments call one."""
        if name != "has_wrapper_attr":
            return self.venv.env_method(name, *arguments, **keywords)
        with suppress(AttributeError):  # SuperSuit's cannot be asked
            return [self.venv.has_attr(*arguments)]
        return [False]
