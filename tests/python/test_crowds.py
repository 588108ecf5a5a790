"""Crowds, and learning in the background."""

import subprocess
import sys
import threading

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import canter
from tiny import same_weights

CUES = canter.Spaces(spaces.Discrete(3), spaces.Discrete(3), masked=True)
QUICK = {"hidden": [16], "n_steps": 16, "learning_rate": 3e-3}


def play(crowd, rounds, ids=range(4)):
    """Each is paid for naming its cue. Returns the share that did, in the last round."""
    random = np.random.default_rng(0)
    for _ in range(rounds):
        cues = {id: random.integers(3) for id in ids}
        for id, cue in cues.items():
            crowd.observe(id, cue)
        paid = [crowd.act(id) == cue for id, cue in cues.items()]
        for id, reward in zip(ids, paid, strict=True):
            crowd.reward(id, reward)
            crowd.terminate(id)
    return np.mean(paid)


@pytest.mark.parametrize("mode", ["learn", "background"])
def test_a_crowd_learns_and_its_files_open(mode, tmp_path):
    agent = canter.PPO(CUES, n_envs=4, **QUICK)
    with canter.Crowd(agent, mode) as crowd:
        for _ in range(10):
            play(crowd, 48)
            crowd.wait()
        crowd.checkpoint(tmp_path / "run")
        assert [agent.act(cue) for cue in range(3)] == [0, 1, 2]
        report = crowd.report()
        assert (report["steps"], report["episodes"], report["updates"]) == (1920, 1920, 30)
        assert report["return"] > 0.9
        assert ("lag" in report) == (mode == "background")
        crowd.set_mode("play")
        assert play(crowd, 5) == 1
        crowd.observe(0, 1, mask=[1, 0, 0])
        assert crowd.act(0) == 0
    loaded = canter.load(tmp_path / "run")
    assert (loaded.steps, agent.steps) == (1920, 1920)
    assert same_weights(loaded, agent)
    with pytest.raises(ValueError, match="has been closed"):
        crowd.act(0)


def test_the_background_acts_with_weights_that_the_agent_is_given():
    agent = canter.PPO(CUES, **QUICK)
    weights = agent.parameters()
    weights["actor.policy.bias"][:] = [0, 0, 50]
    with canter.Crowd(agent, "background") as crowd:
        agent.set_parameters(weights)
        for id in range(8):
            crowd.observe(id, id % 3)
        assert [crowd.act(id) for id in range(8)] == [2] * 8
        with pytest.raises(ValueError, match="another crowd's background"):
            canter.Crowd(agent)


def test_kinds_of_agent_have_their_own_spaces_and_share_a_state():
    seen = {"wolf": spaces.Dict(at=spaces.Box(0, 1, (2,))), "sheep": spaces.Discrete(2)}
    acted = {"wolf": spaces.Box(-1, 1, (2,)), "sheep": spaces.Discrete(3, start=5)}
    field = canter.Spaces(seen, acted, state_space=spaces.Box(0, 1, (1,)))
    crowd = canter.Crowd(canter.A2C(field, n_envs=1, central_critic=True))
    with pytest.raises(ValueError, match="let it join"):
        crowd.observe(70, 0)
    crowd.join(70, "sheep")
    crowd.join(-3, "wolf")
    crowd.observe(70, 0)
    with pytest.raises(ValueError, match="global state"):
        crowd.act(70)
    for _ in range(11):
        crowd.observe_state(0, [0.5])
        crowd.observe(70, 1)
        crowd.observe(-3, {"at": [0.1, 0.2]})
        assert crowd.act(70) in acted["sheep"]
        assert crowd.act(-3) in acted["wolf"]
    assert crowd.report()["updates"] == 2


def test_python_runs_on_the_learners_thread_and_its_errors_come_back():
    threads = set()

    def loss(rows):
        threads.add(threading.get_ident())
        if len(threads) == 1:
            threads.add(None)
            raise KeyError("of the loss")
        return 0 * rows.outputs.sum()

    encoder = torch.nn.Linear(3, 8)
    agent = canter.PPO(CUES, n_envs=4, n_steps=4, n_epochs=1, encoder=encoder, extra_loss=loss)
    with canter.Crowd(agent, "background") as crowd:
        play(crowd, 4)
        with pytest.raises(KeyError, match="of the loss"):
            crowd.wait()
        play(crowd, 8)
        crowd.wait()
        assert crowd.report()["updates"] >= 2
    assert threading.get_ident() not in threads


def test_hindsight_takes_its_rewards_from_the_spaces():
    place = spaces.Box(-1, 1, (1,))
    goals = spaces.Dict(achieved_goal=place, desired_goal=place)
    with pytest.raises(ValueError, match="give it to Spaces"):
        canter.SAC(canter.Spaces(goals, place), hindsight="future")
    sizes = []

    def reward(achieved, desired, info):
        sizes.append(len(achieved))
        return np.zeros(len(achieved))

    where = canter.Spaces(goals, place, compute_reward=reward)
    crowd = canter.Crowd(canter.SAC(where, hindsight="future", learning_starts=0, batch_size=20))
    for _ in range(30):
        crowd.observe(0, goals.sample())
        crowd.act(0)
    assert max(sizes) > 10


def test_an_agent_goes_between_its_environments_and_a_crowd():
    agent, env = canter.PPO("CartPole-v1", **QUICK), gymnasium.make("CartPole-v1")
    crowd = canter.Crowd(agent)
    seen, _ = env.reset(seed=0)
    for _ in range(2):
        agent.learn(128, progress=False)
        for _ in range(3):
            crowd.observe(0, seen)
            seen, reward, *_ = env.step(crowd.act(0))
            crowd.reward(0, reward)
    assert agent.steps == 2 * (128 + 2)


def test_python_exits_cleanly_while_the_background_calls_it(tmp_path):
    script = """
import canter, numpy as np
agent = canter.PPO("pendulum", n_steps=2, reward_bonus=lambda seen, *_: np.zeros(len(seen)))
crowd = canter.Crowd(agent, "background")
for _ in range(300):
    crowd.observe(0, [0, 1, 0])
    crowd.act(0)
crowd.checkpoint("policy")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=60)
    assert canter.load(tmp_path / "policy").steps == 299


def test_a_restored_agent_explores_by_its_own_count_of_steps(tmp_path):
    options = {"hidden": [8], "epsilon": canter.Schedule(1, 0, steps=100), "n_envs": 4}
    trained = canter.DQN(CUES, **options)
    with canter.Crowd(trained) as crowd:
        play(crowd, 50)
        crowd.checkpoint(tmp_path / "run")
    agent = canter.DQN(CUES, **options)
    with canter.Crowd(agent, "background") as crowd:
        play(crowd, 2)
        with pytest.warns(UserWarning, match="episodes"):
            agent.restore(tmp_path / "run")
        greedy = agent.act(1)
        for _ in range(20):
            crowd.observe(0, 1)
            assert crowd.act(0) == greedy
        crowd.wait()
        assert crowd.report()["steps"] == agent.steps == 219
        with pytest.raises(ValueError, match="plays every seat itself"):
            agent.assign(0, "random")
    roomier = canter.Crowd(canter.load(tmp_path / "run", n_envs=9), "play")
    play(roomier, 1, ids=range(9))


def test_a_crowd_may_be_collected_on_its_own_thread():
    script = """
import canter, gc, numpy as np, threading
is_dropped, is_collected = threading.Event(), threading.Event()

def bonus(seen, *_):
    is_dropped.wait()
    gc.collect()
    is_collected.set()
    return np.zeros(len(seen))

gc.disable()
cycle = [canter.Crowd(agent := canter.PPO("pendulum", reward_bonus=bonus), "background")]
cycle.append(cycle)
for _ in range(2):
    cycle[0].observe(0, [0, 1, 0])
    cycle[0].act(0)
del cycle
is_dropped.set()
is_collected.wait()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
