"""SAC, TD3 and hindsight, for learning.py."""

import statistics
import warnings

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.box2d.lunar_lander import heuristic

import canter
from trained import train

LANDER = "LunarLanderContinuous-v3"
SOLVED = 200  # the lander's return


def final_return(algorithm, env, steps, seed, **options):
    trained = train(algorithm(env, seed=seed, **options), steps)
    trained.score = trained.agent.evaluate(100).mean
    return trained


def flights(episodes, seed):
    """By Gymnasium's own heuristic pilot."""
    lander = gymnasium.make(LANDER)
    return canter.Demonstrations.record(
        LANDER, lambda seen: heuristic(lander.unwrapped, seen), episodes, seed=seed
    )


def lander(steps, shown, seed):
    """The final return, and the steps until an evaluation, one in every 2,500, reaches 200."""
    agent = canter.SAC(LANDER, seed=seed, demonstrations=flights(shown, seed) if shown else None)
    solved = []

    def check(run):
        if not solved and agent.evaluate(20, seed=1).mean >= SOLVED:
            solved.append(run.steps)

    trained = train(agent, steps, canter.Every(2_500, check))
    trained.score = [agent.evaluate(100).mean, min(solved, default=np.inf)]
    return trained


def offline(algorithm, seed):
    trained = train(algorithm(flights(200, seed), seed=seed), 0)
    trained.score = trained.agent.evaluate(100, env=LANDER).mean
    return trained


class BitFlipping(canter.Env):
    """An action flips one bit, until all match the goal's (Andrychowicz et al. 2017)."""

    def __init__(self, bits=20):
        goal = spaces.MultiBinary(bits)
        self.observation_space = spaces.Dict(achieved_goal=goal, desired_goal=goal)
        self.action_space = spaces.Discrete(bits)
        self.max_episode_steps = bits

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.action_space.n))
        return {"achieved_goal": self.bits, "desired_goal": self.goal}, {}

    def step(self, action):
        self.bits[action] ^= 1
        is_met = self.compute_terminated(self.bits, self.goal, {})
        seen = {"achieved_goal": self.bits, "desired_goal": self.goal}
        return seen, is_met - 1.0, is_met, False, {"is_success": is_met}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(-1) - 1.0

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return achieved_goal.tobytes() == desired_goal.tobytes()


def successes(algorithm, env, steps, seed, **options):
    warnings.filterwarnings("ignore", "every reward")  # which is the point, without hindsight
    trained = train(algorithm(env, seed=seed, **options), steps)
    played = trained.agent.evaluate(100).episodes
    trained.score = statistics.fmean(episode.info["is_success"] for episode in played)
    return trained
