"""Hindsight, on Gymnasium-Robotics' own task and on tiny ones."""

import runpy
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import canter
from editions import ROOT
from tiny import same_weights

pytestmark = pytest.mark.filterwarnings("ignore:every reward")

QUICK = {"hidden": [32, 32], "batch_size": 32, "learning_starts": 200, "gamma": 0.9}


class Beacon(canter.Env):
    """A point that is paid only within a small distance of its goal, far from the origin."""

    place = spaces.Box(900, 1100, (3,), np.float64)
    observation_space = spaces.Dict(achieved_goal=place, desired_goal=place)
    action_space = spaces.Box(-4, 4, (3,))
    max_episode_steps = 12

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.goal = self.np_random.uniform(990, 1010, (2, 3))
        return {"achieved_goal": self.at, "desired_goal": self.goal}, {}

    def step(self, action):
        self.at = self.at + action
        reward = Beacon.compute_reward(self, self.at, self.goal, {})
        seen = {"achieved_goal": self.at, "desired_goal": self.goal}
        return seen, reward, False, False, {"is_success": reward > 0}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 1e-3 * (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < 1.5)

    def save_state(self):
        return {"at": self.at, "goal": self.goal}

    def load_state(self, state):
        self.at, self.goal = state["at"], state["goal"]


def successes(agent):
    return np.mean([episode.info["is_success"] for episode in agent.evaluate(40).episodes])


@pytest.mark.parametrize("learner", [canter.SAC, canter.TD3])
def test_a_goal_is_learned_that_is_not_without_hindsight(learner):
    def trained(hindsight):
        return learner(Beacon, hindsight=hindsight, **QUICK).learn(5000, progress=False)

    assert successes(trained("future")) > 0.8
    assert successes(trained(None)) < 0.3


def test_dqn_flips_bits(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/bench")
    task = partial(runpy.run_module("control")["BitFlipping"], 10)
    agent = canter.DQN(task, hindsight="future", gamma=0.9).learn(20_000, progress=False)
    assert successes(agent) > 0.8


def test_fetch_reach_trains_as_it_comes_and_its_rewards_agree(recwarn):
    agent = canter.SAC("gymnasium_robotics:FetchReach-v4", n_envs=1, hindsight="future", **QUICK)
    assert agent.learn(250, progress=False).history[-1]["updates"] == 50
    assert not [x for x in recwarn if "compute_reward" in str(x.message)]


@pytest.mark.parametrize("processes", [False, True])
def test_a_run_resumes_bit_for_bit_once_its_ring_has_gone_round(processes, tmp_path):
    options = {"hindsight": "episode", "buffer_size": 100, "n_steps": 3, **QUICK}
    shown = canter.Demonstrations.record(Beacon, canter.RandomPolicy(), 2)
    options |= {"demonstrations": shown, "pretrain_updates": 5}
    agent = canter.TD3(Beacon, **options).learn(248, progress=False)
    agent.checkpoint(tmp_path / "run")
    agent.learn(80, progress=False)
    if processes:  # which cannot save their episodes
        with canter.TD3(canter.make(Beacon, processes=True), **options) as other:
            assert other.learn(328, progress=False).history[-1]["updates"] == 5 + 128
    else:
        assert same_weights(canter.load(tmp_path / "run", Beacon).learn(80, progress=False), agent)


def test_what_hindsight_lacks_is_named_before_training():
    class Silent(Beacon):
        compute_reward = None

    for learner, env in [(canter.SAC, "Pendulum-v1"), (canter.DQN, "cartpole")]:
        with pytest.raises(ValueError, match="hindsight needs goals"):
            learner(env, hindsight="future")
    with pytest.raises(ValueError, match="needs the environment's compute_reward"):
        canter.SAC(Silent, hindsight="future")


def test_a_reward_that_takes_no_batch_is_refused():
    class OneAtATime(Beacon):
        def compute_reward(self, achieved_goal, desired_goal, info):
            return 1e-3 * (np.linalg.norm(achieved_goal - desired_goal) < 2)

    with pytest.raises(ValueError, match="compute_reward must take a batch"):
        canter.SAC(OneAtATime, hindsight="future", **QUICK).learn(300, progress=False)


def test_a_wrapper_that_changes_rewards_is_warned_of():
    def shifted():
        return gymnasium.wrappers.TransformReward(Beacon(), lambda reward: reward - 1)

    with pytest.warns(UserWarning, match="a step earned -1, but compute_reward gives 0"):
        canter.SAC(shifted, hindsight="future", **QUICK).learn(208, progress=False)


def test_an_episode_that_ends_at_its_goal_but_not_in_hindsight_is_warned_of():
    class Arrival(Beacon):
        def step(self, action):
            self.goal = self.at + action
            seen, reward, *_ = super().step(action)
            return seen, reward, True, False, {}

    with pytest.warns(UserWarning, match="ended at its goal.*compute_terminated"):
        canter.SAC(Arrival, hindsight="future", **QUICK).learn(208, progress=False)
    with pytest.raises(ValueError, match="frame_stack"):
        canter.SAC(canter.make(Beacon, wrappers={"frame_stack": 2}), hindsight="future")
