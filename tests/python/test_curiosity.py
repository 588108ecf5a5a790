"""Curiosity finds a reward that chance does not."""

from functools import partial

import pytest
from gymnasium import spaces

import canter


class Lock(canter.Env):
    """A wrong digit starts it again, so chance opens it once in a million tries."""

    code = (2, 0, 3, 1, 1, 3, 0, 2, 3, 1)
    observation_space, action_space = spaces.Discrete(11), spaces.Discrete(4)
    max_episode_steps = 30

    def __init__(self, prize):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        self.right = 0
        return self.right, {}

    def step(self, action):
        self.right = self.right + 1 if action == self.code[self.right] else 0
        return self.right, self.prize * (self.right == 10), self.right == 10, False, {}


@pytest.mark.parametrize(("learner", "steps"), [(canter.PPO, 50_000), (canter.DQN, 30_000)])
def test_it_opens_a_lock_whatever_the_prize_is_worth(learner, steps):
    def opened(prize, **options):
        agent = learner(partial(Lock, prize), diagnose=False, **options)
        return max(x.get("return", 0) for x in agent.learn(steps, progress=False).history) / prize

    assert opened(1, **({"curiosity_after": 0} if learner is canter.PPO else {})) == 0
    assert opened(1e-6, curiosity=0.5) > 0.5
    assert opened(1e6, curiosity=0.5) > 0.5


@pytest.mark.filterwarnings("error::canter.TrainingWarning")
def test_ppo_turns_it_on_by_itself():
    agent = canter.PPO(partial(Lock, 1)).learn(60_000, progress=False)
    assert agent.history[-1]["return"] > 0.5
