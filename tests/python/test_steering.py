"""Classes, pickles, and changing a run from outside: its environments, weights and logs."""

import copy
import csv
import json
import multiprocessing
import os
import pickle
import threading
from functools import partial

import gymnasium
import joblib
import numpy as np
import pytest
import torch
from joblib.externals.loky import get_reusable_executor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import canter
from test_check_learner import LinearQ
from test_dqn import Recent
from tiny import Counter, Match, Walk, same_weights

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def learn(agent, steps=200):
    return agent.learn(steps, progress=False)


class Tuned(canter.PPO):
    def __init__(self, env):
        super().__init__(env, n_steps=16)
        self.label = "tuned"


def test_each_learner_is_a_class_that_load_gives_back(tmp_path):
    for name in canter._core.learners.keys() - {"OnPolicy"}:  # which needs a subclass
        algorithm = getattr(canter, name)
        algorithm("pendulum" if name == "TD3" else "cartpole").save(tmp_path / name)
        assert type(canter.load(tmp_path / name)) is algorithm
        assert issubclass(algorithm, canter.Agent) and "learning_rate:" in algorithm.__doc__
    learn(Tuned("cartpole")).checkpoint(tmp_path / "tuned")
    assert type(canter.load(tmp_path / "tuned")) is canter.PPO
    with pytest.raises(ValueError, match="only DQN, DQfD, SAC, TD3 take a buffer"):
        canter.PPO("cartpole", buffer=object())


def against_another():
    agent = canter.A2C("rung", n_envs=2, hidden=[8])
    agent.assign(1, canter.RungRulePlayer())
    agent.assign(3, canter.PPO("rung", hidden=[8]))
    return agent


AGENTS = {
    "a subclass": lambda: Tuned("cartpole"),
    "Gymnasium's": lambda: canter.DQN("CartPole-v1", learning_starts=50, batch_size=16),
    "wrapped": lambda: canter.A2C(canter.make(lambda: Walk(), 3, wrappers={"frame_stack": 2})),
    "an object": lambda: canter.A2C(gymnasium.make("Pendulum-v1")),
    "a module": lambda: canter.A2C("cartpole", encoder=torch.nn.Linear(4, 8)),
    "a buffer": lambda: canter.DQN("cartpole", buffer=Recent(), learning_starts=50, batch_size=16),
    "assigned seats": against_another,
}


@pytest.mark.parametrize("kind", AGENTS)
@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_exactly(kind, copied):
    agent = learn(AGENTS[kind]())
    other = copied(agent)
    assert type(other) is type(agent) and other.history == agent.history
    assert getattr(other, "label", None) == getattr(agent, "label", None)
    learn(other)
    assert not same_weights(other, agent)
    assert same_weights(other, learn(agent))


def test_a_copy_of_a_learner_of_ones_own_goes_on_exactly():
    env = partial(Match, gymnasium.spaces.Box(0, 2, (3,)), lambda cue: np.full(3, cue))
    agent = learn(canter.Agent(LinearQ(0, None), env))
    other = learn(pickle.loads(pickle.dumps(agent)))
    assert other.steps == 400
    assert (other.policy.weights == learn(agent).policy.weights).all()


def test_an_agent_with_no_environment_is_copied_and_given_one(tmp_path):
    learn(canter.A2C(Walk)).save(tmp_path / "policy")
    agent = canter.load(tmp_path / "policy")
    other = copy.deepcopy(agent)
    assert other.act([0.5]) == agent.act([0.5])
    assert learn(other.set_env(Walk)).steps == 200


def test_agents_cross_between_processes():
    agent = learn(canter.A2C("CartPole-v1"))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        first = pool.apply(canter.Agent.learn, (agent, 200), {"progress": False})
    (second,) = joblib.Parallel(2)([joblib.delayed(agent.learn)(200, progress=False)])
    get_reusable_executor().shutdown()  # joblib keeps its workers
    assert same_weights(first, learn(agent)) and same_weights(second, agent)


class Locked(Counter):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


def test_what_cannot_be_pickled_restarts_or_is_refused(tmp_path):
    for env in "LunarLander-v3", Locked, canter.make("CartPole-v1", 2, processes=True):
        with learn(canter.A2C(env)) as agent, pytest.warns(UserWarning, match="episodes restart"):
            other = copy.deepcopy(agent)
        with other:
            assert learn(other).steps == 400
    with pytest.raises(TypeError, match="environment cannot be pickled"):
        pickle.dumps(canter.A2C(Locked()))
    with pytest.raises(TypeError, match="snapshot cannot be pickled"):
        pickle.dumps(agent.snapshot())

    agent = learn(canter.A2C("CartPole-v1"))
    pickle.dumps(agent)
    agent.checkpoint(tmp_path / "run")
    with pytest.warns(UserWarning, match="episodes restart"):
        canter.load(tmp_path / "run")


class Paying(Counter):
    wage = 1.0

    def step(self, action):
        seen, _, *rest = super().step(action)
        return seen, self.wage, *rest

    def exit(self):
        os._exit(1)

    def wages(self, days, bonus=0):
        return days * self.wage + bonus


def paying():
    return gymnasium.wrappers.TimeLimit(Paying(), 9)


ENVS = {
    "a function": lambda: canter.make(paying, 2, wrappers={"frame_stack": 2}),
    "wrap": lambda: canter.make(lambda: canter.wrap(paying()), 2),
    "processes": lambda: canter.make(paying, 2, processes=True),
    "SyncVectorEnv": lambda: gymnasium.vector.SyncVectorEnv([paying] * 2),
    "AsyncVectorEnv": lambda: gymnasium.vector.AsyncVectorEnv([paying] * 2),
    "DummyVecEnv": lambda: DummyVecEnv([paying] * 2),
    "SubprocVecEnv": lambda: SubprocVecEnv([paying] * 2, "fork"),
}


@pytest.mark.parametrize("kind", ENVS)
def test_environments_are_reached_under_their_wrappers(kind):
    with canter.A2C(ENVS[kind](), diagnose=False) as agent:
        envs = agent.envs
        envs.set_attr("wage", 5.0)
        assert envs.get_attr("wage") == [5, 5]
        assert envs.call("wages", 2, bonus=1) == [11, 11]
        with pytest.raises(AttributeError, match="no attribute 'wgae'"):
            envs.set_attr("wgae", 0)
        with pytest.raises(ValueError, match="out of step"):
            envs.call("reset")
        assert learn(agent, 24).history[-1]["return"] == 15
    with pytest.raises(ValueError, match="closed"):
        envs.get_attr("wage")


def test_new_workers_have_what_was_set():
    with canter.A2C(canter.make(paying, 2, processes=True), diagnose=False) as agent:
        agent.envs.set_attr("wage", 5.0)
        learn(agent, 24)
        with pytest.raises(RuntimeError, match="has died"):
            agent.envs.call("exit")
        assert learn(agent, 24).history[-1]["return"] == 15


def test_what_has_no_python_environments_is_refused():
    with pytest.raises(ValueError, match="'cartpole' is a bundled task"):
        canter.make("cartpole").get_attr("gravity")
    with pytest.raises(ValueError, match="no separate environments"):
        canter.make(gymnasium.make_vec("CartPole-v1", 2)).get_attr("gravity")


@pytest.mark.parametrize("n_envs", [None, 2])
@pytest.mark.parametrize("algorithm", [canter.A2C, partial(canter.DQN, learning_starts=50)])
def test_a_run_goes_on_in_other_environments(algorithm, n_envs, tmp_path):
    agent = learn(algorithm(canter.make("CartPole-v1", 4, max_steps=5), diagnose=False))
    before, updates = agent.parameters(), agent.history[-1]["updates"]
    agent.set_env("cartpole", n_envs)
    np.testing.assert_equal(agent.parameters(), before)
    assert agent.envs.n_envs == (n_envs or 4) and agent.steps == 200
    agent.checkpoint(tmp_path / "run")
    report = learn(agent).history[-1]
    assert (report["steps"], report["length"]) == (400, 5) and report["updates"] > updates
    assert same_weights(learn(canter.load(tmp_path / "run")), agent)


def test_environments_that_do_not_fit_are_refused():
    agent = canter.A2C("cartpole", encoder=torch.nn.Linear(4, 8))
    envs = agent.envs
    with pytest.raises(ValueError, match="Box"):
        agent.set_env("acrobot")
    with pytest.raises(ValueError, match=r"load\(path, env, encoder"):
        agent.set_env("cartpole", 2)
    with pytest.raises(RuntimeError, match="while it learns"):
        agent.learn(80, progress=False, callback=lambda run: run.agent.set_env("cartpole"))
    assert agent.envs is envs


@pytest.mark.parametrize("algorithm", [canter.A2C, partial(canter.DQN, engine="libtorch")])
def test_parameters_are_set_whole_or_not_at_all(algorithm):
    agent, same, other = (algorithm("cartpole", seed=seed) for seed in (0, 0, 1))
    weights = other.parameters()
    last = max(weights)
    for wrong, message in [
        ({name: x for name, x in weights.items() if name != last}, f"'{last}' is missing"),
        (weights | {last + "s": weights[last]}, "unknown parameter"),
        (weights | {last: weights[last][..., None]}, "has the shape"),
        (weights | {last: weights[last] * np.nan}, "NaN"),
        (weights | {last: "text"}, "real numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            agent.set_parameters(wrong)
        assert same_weights(agent, same)
    agent.set_parameters({name: torch.tensor(x) for name, x in weights.items()})
    assert same_weights(agent, other)
    assert same_weights(learn(agent, 1200), learn(same.copy_from(other), 1200))


def test_what_is_logged_is_everywhere(tmp_path):
    class Last(canter.Callback):
        def on_end(self, run):
            run.log("last", np.float32(7))

    logs = [canter.CsvLog(tmp_path / "csv", 80), canter.JsonLinesLog(tmp_path / "json", 80)]
    logs += [canter.TextLog(to=tmp_path / "text"), canter.TensorBoardLog(tmp_path / "board")]
    level = canter.Every(80, lambda run: run.log("level", run.steps))
    agent = canter.A2C("cartpole").learn(160, progress=False, callback=[*logs, level, Last()])

    rows = list(csv.DictReader((tmp_path / "csv").read_text().splitlines()))
    lines = list(map(json.loads, (tmp_path / "json").read_text().splitlines()))
    for reports in rows, lines, [x for x in agent.history if x["steps"] % 80 == 0]:
        assert all(report["level"] == report["steps"] for report in reports)
        assert float(reports[-1]["last"]) == 7
    assert (tmp_path / "text").read_text().endswith("level 160, last 7\n")
    assert b"level" in next((tmp_path / "board").iterdir()).read_bytes()
    for name, value, error in [("return", 1, ValueError), ("a", "1", TypeError)]:
        with pytest.raises(error, match="log"):
            agent.learn(
                80, progress=False, callback=partial(canter.Run.log, name=name, value=value)
            )


def test_monitors_can_be_derived_from_and_copied(tmp_path):
    class Counting(canter.Checkpoints):
        written = ()

        def on_interval(self, run):
            super().on_interval(run)
            self.written += (run.steps,)

    saving, best = Counting(tmp_path / "run", 80), canter.KeepBest(tmp_path / "best", 80)
    agent = canter.A2C("cartpole").learn(200, progress=False, callback=[saving, best])
    assert saving.written == (80, 160, 200)
    assert pickle.loads(pickle.dumps(best)).best == max(best.scores.values())

    agent.learn(36, progress=False, callback=saving)  # 4 too many, which the file must know
    assert learn(canter.load(tmp_path / "run"), 4).steps == 240
