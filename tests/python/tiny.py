"""Small environments and learners whose right answers are known."""

import numpy as np
from gymnasium import spaces

import canter


class Counter(canter.Env):
    """Observes 0, 1, 2, 3 in one reused array, and pays 1 a step."""

    observation_space = spaces.Box(0, 3, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, terminates=True):
        self.count = np.zeros(1, np.float32)
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[0] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        done = bool(self.count[0] == 3)
        ending = (done, False) if self.terminates else (False, done)
        return self.count, 1.0, *ending, {"count": self.count[0], "text": "no number"}


class Match(canter.Env):
    """One step, which pays 1 for the action that `answer` gives for a cue from 0 to 2."""

    def __init__(self, observation_space, show, action_space=None, answer=int):
        self.observation_space = observation_space
        self.action_space = action_space or spaces.Discrete(3)
        self.show = show
        self.answer = answer

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(3))
        return self.show(self.cue), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = 1 - np.minimum(1, np.abs(np.subtract(action, self.answer(self.cue)))).mean()
        return self.show(self.cue), reward, True, False, {}


class Walk(canter.Env):
    """A noisy walk that can save its state."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Box(-1, 1, (1,))
    max_episode_steps = 23

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.normal(size=1)
        return self.position, {}

    def step(self, action):
        self.position = self.position + action + self.np_random.normal()
        return self.position, -abs(self.position), False, False, {}

    def save_state(self):
        return {"position": self.position}

    def load_state(self, state):
        self.position = state["position"]


class Recorder(canter.Learner):
    """Plays at random, and keeps (observation, next observation, terminated, truncated)."""

    def __init__(self):
        self.policy = canter.RandomPolicy()
        self.open = {}
        self.transitions = []

    def act(self, batch):
        self.open.update(zip(batch.acting, batch.observations()[:, 0], strict=True))
        return self.policy.act(batch, batch.acting)

    def observe(self, batch):
        for row in list(self.open):
            seen = batch.next_observations([row])
            step = (self.open.pop(row), seen[0, 0], batch.terminated[row], batch.truncated[row])
            self.transitions.append(step)


def same_weights(first, second):
    a, b = first.parameters(), second.parameters()
    return a.keys() == b.keys() and all(a[name].tobytes() == b[name].tobytes() for name in a)
