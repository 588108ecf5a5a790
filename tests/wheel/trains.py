"""What an installed Canter must do, outside the checkout: without torch, or with any."""

import importlib.util

import gymnasium
import numpy as np

import canter


class Recall(gymnasium.Env):
    """Names the sign that it was shown a step ago."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.is_due = self.np_random.integers(2), False
        return np.float32([2 * self.sign - 1]), {}

    def step(self, action):
        ended, self.is_due = self.is_due, True
        return np.float32([0]), float(ended and action == self.sign), ended, False, {}


class Spot(gymnasium.Env):
    """Names the half of a picture that has a spot."""

    observation_space = gymnasium.spaces.Box(0, 255, (10, 10, 1), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.spot = tuple(self.np_random.integers(1, 9, 2))
        self.picture = np.zeros((10, 10, 1), np.uint8)
        self.picture[self.spot] = 255
        return self.picture, {}

    def step(self, action):
        return self.picture, float(action == self.spot[0] // 5), True, False, {}


def learns(name, env, **options):
    agent = canter.PPO(env, n_steps=32, learning_rate=3e-3, seed=0, **options)
    score = agent.learn(6_000, progress=False).evaluate(100).mean
    print(f"{name}: {score:.2f}")
    assert score > 0.9


learns("recurrent", Recall, memory="lstm")
learns("convolutional", Spot, conv=[[8, 3, 1]])

if importlib.util.find_spec("torch"):
    import torch
    from torch import nn

    def encoder():
        return nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten())

    learns(f"an encoder on torch {torch.__version__}", Spot, encoder=encoder, hidden=[32])
    learns("recurrent, on torch", Recall, memory="gru", engine="libtorch")
