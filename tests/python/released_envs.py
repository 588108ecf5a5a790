"""The environments that some of tests/files were saved on. Like those files, they never change."""

import numpy as np
from gymnasium import spaces

import canter


class Motor(canter.Env):
    """Observes float64, and takes a speed and a trim in bounds far from ±1, or one of 3 gears."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    max_episode_steps = 12

    def __init__(self, geared=False):
        ranges = spaces.Box(np.array([1000.1, -0.5]), np.array([5000.3, 0.25]), dtype=np.float64)
        self.action_space = spaces.Discrete(3) if geared else ranges

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.reading = self.np_random.normal([300, 0], [20, 1e-5])
        return self.reading, {}

    def step(self, action):
        reward = 40 - abs(np.sum(action) % 7 - (self.reading[0] - 300))
        self.reading = self.np_random.normal([300, 0], [20, 1e-5])
        return self.reading, reward, False, False, {}

    def save_state(self):
        return {"reading": self.reading}

    def load_state(self, state):
        self.reading = state["reading"]


class Dim(canter.Env):
    """An image that is declared up to 255 and holds up to 10, and a [0, 1] Box that stays tiny."""

    observation_space = spaces.Dict(
        grid=spaces.Box(0, 255, (7, 7, 3), np.uint8), trace=spaces.Box(0, 1, (2,))
    )
    action_space = spaces.Discrete(2)
    max_episode_steps = 5

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.seen(), {}

    def step(self, action):
        return self.seen(), float(action), False, False, {}

    def save_state(self):
        return {}

    def load_state(self, state):
        pass

    def seen(self):
        grid = self.np_random.integers(11, size=(7, 7, 3), dtype=np.uint8)
        return {"grid": grid, "trace": self.np_random.uniform(0, 0.01, 2).astype(np.float32)}


def geared_motor():
    return Motor(geared=True)


def env_for(file):
    """The one that a file needs, or None if the file can make its own."""
    envs = {"motor": Motor, "gears": geared_motor, "dim": Dim}
    return next((env for kind, env in envs.items() if f"-{kind}-" in file), None)
