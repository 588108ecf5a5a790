"""Canter's wrappers and bundled tasks, as Gymnasium environments."""

from collections.abc import Sequence
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from canter import _core, _spaces

Info = dict[str, Any]


class Wrapped(gymnasium.Env[Any, Any]):
    """What `wrap` returns. Its info holds only single numbers, and "action_mask"."""

    symmetries: Sequence[Any] = ()

    def __init__(self, native: _core.Solo, inner: gymnasium.Env[Any, Any] | None) -> None:
        self.inner = inner
        """The environment within, unless it is a bundled task."""
        self._native = native
        self._is_seeded = False
        agent = native.spec["agents"][0]
        self.observation_space = _spaces.from_json(agent["observation"])
        self.action_space = inner.action_space if inner else _spaces.from_json(agent["action"])
        self.render_mode = inner.render_mode if inner else "rgb_array"
        self.metadata = dict(inner.metadata) if inner else {"render_modes": ["rgb_array"]}

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Starts an episode."""
        if options:
            raise ValueError("a wrapped environment's reset takes no options")
        super().reset(seed=seed)
        if seed is None and not self._is_seeded:
            seed = int(self.np_random.integers(2**31))
        self._is_seeded = True
        return self._seen(*self._native.reset(seed))

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        """Takes one step."""
        seen, reward, terminated, truncated = self._native.step(action)
        observation, info = self._seen(*seen)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        """A picture of the environment within, as no wrapper has changed it."""
        return self.inner.render() if self.inner else self._native.render()

    def close(self) -> None:
        """Closes the environment within."""
        if self.inner:
            self.inner.close()

    def _seen(self, rows: Any, masks: np.ndarray | None, info: Info) -> tuple[Any, Info]:
        if masks is not None:
            info[_spaces.MASK_KEY] = masks[0].astype(np.int8)
        return _spaces.row_of(rows, 0, self.observation_space), info
