"""Tasks that need memory, for learning.py."""

import gymnasium
import numpy as np
from gymnasium import spaces

import canter


class Recall(canter.Env):
    """Shows one of two cues, then nothing, and pays 1 for naming the cue 10 steps later."""

    observation_space = spaces.Box(0, 1, (3,))  # either cue, and the call to answer
    action_space = spaces.Discrete(2)
    DELAY = 10

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = self.np_random.integers(2), 0
        return np.eye(3)[self.cue], {}

    def step(self, action):
        self.time += 1
        is_over = self.time > self.DELAY
        seen = np.array([0, 0, self.time == self.DELAY])
        return seen, float(is_over and action == self.cue), is_over, False, {}


def recall(memory, over, seed):
    wrappers = {"frame_stack": Recall.DELAY + 1} if over == "frames" else None
    env = canter.make(Recall, wrappers=wrappers)
    agent = canter.PPO(
        env, seed=seed, memory=memory, memory_over=over, learning_rate=1e-3, n_epochs=4
    )
    return agent.learn(40_000, progress=False).evaluate(1000).mean


def cartpole_without_velocities():
    env = gymnasium.make("CartPole-v1")
    space = spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen[::2], space)


BLIND_STEPS = 200_000
BLIND = {
    "memory": "gru",
    "n_envs": 32,
    "n_steps": 32,
    "sequence_length": 8,
    "hidden": [64],
    "activation": "relu",
    "learning_rate": canter.Schedule(5e-3, 0, BLIND_STEPS),
    "n_epochs": 6,
    "gamma": 0.98,
    "gae_lambda": 0.8,
}


def blind_cartpole(seed):
    agent = canter.PPO(cartpole_without_velocities, seed=seed, **BLIND)
    return agent.learn(BLIND_STEPS, progress=False).evaluate(100).mean


def blind_cartpole_dqn(seed):
    options = {"memory": "gru", "n_steps": 3, "learning_rate": canter.Schedule(1e-3, 0, 100_000)}
    agent = canter.DQN(cartpole_without_velocities, seed=seed, **options)
    return agent.learn(100_000, progress=False).evaluate(100).mean
