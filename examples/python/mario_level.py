"""A level of Super Mario Bros., and what a search may read of it from the console's memory."""

from typing import Any, NamedTuple

import gym_super_mario_bros
import gymnasium
import numpy as np
from nes_py.wrappers import JoypadSpace

import canter

RUN, JUMP = 0, 1
FRAMES = [3, 5]  # each action is held for so many, at random
LEVELS = [f"{world}-{stage}" for world in range(1, 9) for stage in range(1, 5)]


class RandomStart(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Waits for up to 30 frames with no button held, which neither of the two actions can do."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(seed=seed)
        for _ in range(self.np_random.integers(31)):
            seen, _, _, _, info = self.env.step(0)
        return seen, info


def make_level(level: str = "1-1") -> gymnasium.Env[Any, Any]:
    """Its actions are to run right, and to run right and jump."""
    game = RandomStart(gym_super_mario_bros.make(f"SuperMarioBros-{level}-v0"))
    env: gymnasium.Env[Any, Any] = JoypadSpace(game, [["right", "B"], ["right", "B", "A"]])
    return env


class FrameCounter(canter.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        return 0, 1, False, False, {}


def holds(seed: int, steps: int) -> list[int]:
    """The frames that `frame_skip` will hold each action for, in the episode with this seed."""
    counter = canter.wrap(FrameCounter(), frame_skip=FRAMES)
    counter.reset(seed=seed)
    return [int(float(counter.step(0)[1])) for _ in range(steps)]


class Mario(NamedTuple):
    place: int
    height: int
    speed: int
    to_enemy: int  # the nearest one ahead, up to 100
    is_standing: bool
    is_rising: bool

    @property
    def is_blocked(self) -> bool:
        return self.speed < 8 and self.place > 64

    @classmethod
    def read(cls, memory: np.ndarray) -> "Mario":
        ram, signed = memory.tolist(), memory.view(np.int8)
        place = 256 * ram[0x6D] + ram[0x86]
        enemies = [256 * ram[0x6E + i] + ram[0x87 + i] - place for i in range(5) if ram[0x0F + i]]
        nearest = min([100, *(distance for distance in enemies if distance >= 0)])
        return cls(place, ram[0xCE], int(signed[0x57]), nearest, ram[0x1D] == 0, ram[0x9F] > 127)
