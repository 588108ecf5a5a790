"""Two small tasks with known optima, in any units."""

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

import canter

STEPS = 10


@dataclass(frozen=True)
class Unit:
    scale: float = 1.0
    shift: float = 0.0

    @classmethod
    def draw(cls, random):
        scale, shift = 10 ** random.uniform(-6, 6, 2)
        return cls(scale, shift * random.choice([-1, 1]))

    def of(self, plain):
        return self.shift + self.scale * plain

    def plain(self, number):
        return (number - self.shift) / self.scale


PLAIN = Unit()


class Task(canter.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def __init__(self, seen=PLAIN, paid=PLAIN, terminates=False):
        self.seen, self.paid, self.terminates = seen, paid, terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def observe(self):
        self.cue = self.draw_cue()
        return np.array([self.seen.of(self.cue)])

    def step(self, action):
        reward = self.paid.of(self.pay(action))
        self.time += 1
        ends = self.time == STEPS
        return self.observe(), reward, ends and self.terminates, ends and not self.terminates, {}

    def score(self, agent):
        """The mean return in plain units."""
        return STEPS * self.paid.plain(agent.evaluate(100).mean / STEPS)


class Sign(Task):
    """Naming the cue's sign pays 1, so the optimum is 10 and chance 5."""

    action_space = spaces.Discrete(2)

    def draw_cue(self):
        return 1.0 if self.np_random.random() < 0.5 else -1.0

    def pay(self, action):
        return float(action == (self.cue > 0))

    def expert(self, observation):
        return int(self.seen.plain(observation[0]) > 0)


class Aim(Task):
    """An action u in [-1, 1] pays -|u - cue|, so the optimum is 0."""

    def __init__(self, acted=PLAIN, dtype=np.float64, **units):
        super().__init__(**units)
        self.acted = acted
        self.action_space = spaces.Box(dtype(acted.of(-1)), dtype(acted.of(1)), (1,), dtype)

    def draw_cue(self):
        return self.np_random.uniform(-0.8, 0.8)

    def pay(self, action):
        space = self.action_space
        assert action.dtype == space.dtype
        assert space.low[0] <= action[0] <= space.high[0]
        return -abs(self.acted.plain(float(action[0])) - self.cue)
