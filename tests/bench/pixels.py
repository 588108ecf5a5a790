"""Learning from pixels, for learning.py."""

import statistics

import gymnasium
import minatar.gym
import numpy as np

import canter

KART = {
    "n_envs": 16,
    "n_steps": 8,
    "optimizer": "adam",
    "learning_rate": 5e-4,
    "gamma": 0.95,
    "conv": [[16, 8, 4], [32, 4, 2]],
    "hidden": [128],
    "center_images": True,
}


def kart(seed, steps=100_000):
    env = canter.make("kart", KART["n_envs"], wrappers={"noop_start": 100})
    agent = canter.A2C(env, seed=seed, **KART).learn(steps, progress=False)
    return statistics.fmean(episode.info["finished"] for episode in agent.evaluate(100).episodes)


def breakout_env():
    return gymnasium.wrappers.TimeLimit(
        minatar.gym.BaseEnv("breakout", use_minimal_action_set=True), 5000
    )


COMMON = {"learning_rate": 4e-3, "gae_lambda": 0.8, "ent_coef": 0.02}
BREAKOUT = {
    "PPO": {"n_envs": 64, "n_steps": 64, "batch_size": 512, "n_epochs": 3, **COMMON},
    "A2C": {"n_envs": 32, "n_steps": 8, "optimizer": "adam", **COMMON},
}


def breakout(algorithm, steps, seed, **options):
    agent = getattr(canter, algorithm)(breakout_env, seed=seed, **BREAKOUT[algorithm], **options)
    return agent.learn(steps, progress=False).evaluate(100).mean


class UndrawnFrame:
    """CarRacing spends most of its time on drawing. This draws a frame only if it is looked at."""

    def __init__(self, draw):
        self.draw = draw

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.draw("state_pixels"), dtype)


def lazy_car_racing():
    env = gymnasium.make("CarRacing-v3", continuous=False, disable_env_checker=True)
    draw = env.unwrapped._render
    env.unwrapped._render = lambda mode: UndrawnFrame(draw)
    return env


CAR_WRAPPERS = {"frame_skip": 4, "grey": True, "resize": [64, 64], "frame_stack": 3}
CAR_RACING = {
    "n_steps": 128,
    "batch_size": 128,
    "n_epochs": 5,
    "learning_rate": canter.Schedule(4e-4, 5e-5, 150_000),
    "gamma": 0.97,
    "gae_lambda": 0.9,
    "center_images": True,
}


def car_racing(seed):
    env = canter.make(lazy_car_racing, 8, wrappers=CAR_WRAPPERS)
    agent = canter.PPO(env, seed=seed, **CAR_RACING).learn(60_000, progress=False)
    stock = canter.make("CarRacing-v3", 1, continuous=False, wrappers=CAR_WRAPPERS)
    return agent.evaluate(20, env=stock).mean
