"""Each known cause of not learning has a small task that sets off its warning, once."""

import warnings
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces

import canter
from tiny import Match
from units import Aim, Sign, Unit


class Greedy(Aim):
    """Its best action lies beyond the bound."""

    def pay(self, action):
        return action[0]


class Endless(Sign):
    def step(self, action):
        return *super().step(action)[:3], False, {}


CAUSES = {
    "every reward in 12000 steps has been 0": (canter.A2C, partial(Sign, paid=Unit(0)), {}),
    "every reward in 12000 steps has been -1": (canter.DQN, "mountain_car", {"train_freq": 100}),
    "observation has not changed": (
        canter.PPO,
        partial(Match, spaces.Discrete(1), np.zeros_like),
        {},
    ),
    "no episode has ended in 12000 steps": (canter.PPO, Endless, {"returns": "monte_carlo"}),
    "actions of 'agent' are at a bound, at index 0": (canter.A2C, Greedy, {"log_std_init": 6}),
    "entropy has collapsed": (canter.A2C, "cartpole", {"learning_rate": 0.1}),
    "values have diverged": (
        canter.DQN,
        "cartpole",
        {"learning_rate": 1, "target_update_interval": 1, "double_q": False, "train_freq": 8},
    ),
    "n_steps of each environment, 16000 in all": (canter.PPO, "cartpole", {"n_steps": 2000}),
    "learning_starts, which is 20000": (canter.DQN, "cartpole", {"learning_starts": 20_000}),
}


def warnings_of(agent, *lengths):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for steps in lengths:
            agent.learn(steps, progress=False)
    return [str(x.message) for x in caught if x.category is canter.TrainingWarning]


@pytest.mark.parametrize("cause", CAUSES)
def test_a_cause_is_named_once_unless_that_is_turned_off(cause):
    learner, env, options = CAUSES[cause]
    (said,) = warnings_of(learner(env, **options), 12_000, 2_000)
    assert cause in said
    assert warnings_of(learner(env, diagnose=False, **options), 12_000) == []


def test_a_long_run_is_told_before_it_ends():
    agent = canter.PPO(Endless, returns="monte_carlo")
    with pytest.raises(canter.TrainingWarning, match="no episode"), warnings.catch_warnings():
        warnings.simplefilter("error")
        agent.learn(10**9, progress=False)
    assert agent.steps < 51_000


@pytest.mark.parametrize("env", ["cartpole", "pendulum", "acrobot", "spread"])
@pytest.mark.parametrize("learner", [canter.PPO, canter.A2C])
def test_a_sound_run_is_silent(learner, env):
    assert warnings_of(learner(env), 20_000 if env == "spread" else 150_000) == []
