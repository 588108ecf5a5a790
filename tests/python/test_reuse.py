"""Environments, wrappers and files that pass from one agent to another."""

import gymnasium
import numpy as np
import pytest

import canter
from tiny import Counter, Recorder, Walk, same_weights


def small(env, **options):
    return canter.A2C(env, hidden=[4], **options)


def pole():
    return gymnasium.make("CartPole-v1")


def test_an_agent_inherits_nothing_from_its_environments(tmp_path):
    envs = canter.make("cartpole")
    first = small(envs).learn(800, progress=False)
    second = small(envs)
    assert second.steps == 0
    second.learn(until=400, progress=False)
    alone = small("cartpole").learn(400, progress=False)
    assert same_weights(second, alone)
    assert second.history[-1]["episodes"] == alone.history[-1]["episodes"]
    assert first.learn(80, progress=False).steps == 880
    first.save(tmp_path / "policy")
    assert canter.load(tmp_path / "policy", envs).steps == 0
    assert second.restore(tmp_path / "policy").steps == 0


def test_wrappers_and_the_limit_follow_an_agent_to_any_environment(tmp_path):
    shaping = {"wrappers": {"frame_skip": 2, "reward_scale": 0.5}, "max_steps": 3}
    small(canter.make(pole, 2, **shaping)).save(tmp_path / "policy")
    canter.load(tmp_path / "policy").save(tmp_path / "again")
    for env in (pole, pole(), "CartPole-v1", "cartpole"):
        assert canter.load(tmp_path / "again", env).evaluate(2).mean == 3
        assert canter.load(tmp_path / "again").evaluate(2, env=env).mean == 3
    wrapped = canter.wrap(pole, frame_skip=2, max_steps=2)
    for env in (wrapped, canter.make(pole, max_steps=4)):
        assert canter.load(tmp_path / "again", env).evaluate(2).mean == 4


def test_an_environments_own_arguments_do_not_follow_it(tmp_path):
    agent = small(canter.make("Pendulum-v1", 1, g=1.0, max_steps=20))
    assert agent.evaluate(2, env="Pendulum-v1").mean != agent.evaluate(2).mean
    agent.save(tmp_path / "policy")
    with pytest.warns(UserWarning, match=r"arguments of its own \(g\)"):
        assert canter.load(tmp_path / "policy", "Pendulum-v1").evaluate(1).mean_length == 20


@pytest.mark.parametrize("env", ["pendulum", "Pendulum-v1", Walk])
@pytest.mark.parametrize("wrappers", [{}, {"frame_skip": 2, "noop_start": 1}])
def test_max_steps_replaces_any_declared_limit(env, wrappers):
    envs = canter.make(env, 1, max_steps=210, wrappers=wrappers)
    assert canter.evaluate("random", envs, 1).mean_length == 210
    one = canter.wrap(env, max_steps=210, **wrappers)
    one.reset(seed=0)
    assert [one.step(np.zeros(1))[3] for _ in range(210)] == [False] * 209 + [True]


def test_copies_of_one_policy_record_different_episodes():
    agent = small("pendulum")
    first, second = (canter.record(agent.snapshot(), "pendulum", 1)[0] for _ in range(2))
    assert (first.observations != second.observations).any()


class Constant(canter.Policy):
    def __init__(self, action):
        self.action = action

    def act(self, batch, rows, deterministic):
        return [[self.action]] * len(rows)

    def save_state(self):
        return {"action": self.action}

    def load_state(self, state):
        self.action = state["action"]


def test_keep_best_spares_a_better_file_of_a_learner_of_ones_own(tmp_path):
    for action in (0.0, 1.0):
        learner = Recorder()
        learner.policy = Constant(action)
        learner.act = lambda batch, policy=learner.policy: policy.act(batch, batch.acting, True)
        agent = canter.Agent(learner, Walk)
        agent.learn(8, progress=False, callback=canter.KeepBest(tmp_path / "best", every=8))
        assert agent.policy.action == action
    assert agent.restore(tmp_path / "best").policy.action == 0


def test_demonstrations_remember_their_wrappers(tmp_path):
    skipping = canter.make("cartpole", wrappers={"frame_skip": 2})
    shown = canter.Demonstrations.record(skipping, "random", 2)
    shown.save(tmp_path / "shown")
    for same in (shown[:1], shown + shown, canter.Demonstrations.load(tmp_path / "shown")):
        with pytest.warns(UserWarning, match="other wrappers"):
            canter.DQfD("cartpole", demonstrations=same)
    with pytest.warns(UserWarning, match="other wrappers"):
        assert len(shown + canter.Demonstrations.record("cartpole", "random", 1)) == 3


def test_closed_environments_are_not_stepped():
    agent = small(Counter)
    agent.close()
    with pytest.raises(ValueError, match="closed"):
        agent.learn(8, progress=False)
