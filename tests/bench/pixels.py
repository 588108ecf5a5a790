"""Learning from pixels, for learning.py."""

import statistics
from functools import partial

import gymnasium
import minatar.gym
import numpy as np

import canter
from from_examples import example
from trained import train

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
    trained = train(canter.A2C(env, seed=seed, **KART), steps)
    trained.score = laps(trained.agent.evaluate(100))
    return trained


def laps(evaluation):
    return statistics.fmean(episode.info["finished"] for episode in evaluation.episodes)


STEADY = {"max_fan_in": 128, "ent_coef": 0.01}  # as in kart_steady


def reference_kart(preset, steps, seed, **options):
    env = canter.make("kart", 1, wrappers={"frame_stack": 16, "noop_start": 100})
    trained = train(canter.A2C(env, preset=preset, seed=seed, **options), steps)
    evaluation = trained.agent.evaluate(50)
    trained.score = [laps(evaluation), evaluation.mean]
    return trained


def minatar_game(name):
    game = minatar.gym.BaseEnv(name, use_minimal_action_set=True)
    return gymnasium.wrappers.TimeLimit(game, 5000)


breakout_env = partial(minatar_game, "breakout")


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


def car_racing(seed, device="cpu"):
    game = example("car_racing")
    envs = canter.make(lazy_car_racing, 8, wrappers=game.WRAPPERS, processes=device != "cpu")
    trained = train(game.make_agent(envs, game.STEPS, seed=seed, device=device), game.STEPS)
    stock = canter.make("CarRacing-v3", 1, continuous=False, wrappers=game.WRAPPERS)
    trained.score = trained.agent.evaluate(50, env=stock).mean
    return trained


def pong(seed, device="cpu"):
    game = example("atari")
    agent = game.make_agent("Pong", game.STEPS, processes=device != "cpu", seed=seed, device=device)
    trained = train(agent, game.STEPS)
    trained.score = trained.agent.evaluate(32).mean
    return trained
