"""Every learner learns from demonstrations, beside its own steps or with no environment at all."""

from functools import partial

import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

import canter
from tiny import Walk, same_weights
from units import Aim, Sign, Unit

SPEED = Unit(2000, 3000)
Pump = partial(Aim, acted=SPEED)


def aim(seen):
    return SPEED.of(seen)


def backwards(seen):
    return int(seen[0] < 0)


@pytest.mark.parametrize("name", ["PPO", "A2C", "SAC", "TD3"])
def test_a_data_set_alone_teaches_ranges_in_their_own_units(name, tmp_path):
    shown = canter.Demonstrations.record(Pump, aim, 40, slip_rate=0.2)
    agent = getattr(canter, name)(shown, hidden=[32], gamma=0.5, pretrain_updates=1500)
    assert agent.learn(0, progress=False).history[-1]["updates"] == 1500
    assert agent.steps == 0
    assert agent.evaluate(20, env=Pump).mean > -0.7
    with pytest.raises(ValueError, match="a data set cannot be played in"):
        agent.learn(8, progress=False)

    agent.checkpoint(tmp_path / "run")
    assert canter.load(tmp_path / "run", Pump).learn(80, progress=False).steps == 80
    assert agent.set_env(Pump).learn(80, progress=False).steps == 80


def test_arrays_and_minari_give_the_same_run(tmp_path, monkeypatch):
    seen, actions, rewards = np.random.default_rng(0).uniform(-1, 1, (3, 21, 1))
    actions, rewards, ends = actions[1:].astype(np.float32), rewards[1:, 0], np.arange(20) == 19
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episode = EpisodeBuffer(
        observations=seen,
        actions=actions,
        rewards=rewards,
        terminations=ends,
        truncations=np.zeros(20, bool),
    )
    spaces = {"observation_space": Walk.observation_space, "action_space": Walk.action_space}
    with pytest.warns(UserWarning):  # of all the metadata that it has not been given
        minari.create_dataset_from_buffers("walk/random-v0", [episode], **spaces)

    first, second = (
        canter.TD3(shown, hidden=[8], pretrain_updates=20).learn(0, progress=False)
        for shown in (
            canter.Demonstrations.from_minari("walk/random-v0"),
            canter.Demonstrations.from_arrays(Walk, seen[:-1], actions, rewards, seen[1:], ends),
        )
    )
    assert same_weights(first, second)
    assert first.history[-1]["cloning_loss"] > 0


@pytest.mark.parametrize("name", ["PPO", "A2C", "SAC"])
def test_cloning_beside_training_holds_a_policy_for_as_long_as_its_weight_lasts(name):
    options = {"hidden": [16], "gamma": 0, "learning_rate": 3e-3, "pretrain_updates": 0}
    options |= {"learning_starts": 0, "train_freq": 8} if name == "SAC" else {"n_steps": 8}
    wrong = canter.Demonstrations.record(Sign, backwards, 5)

    def score(weight):
        agent = getattr(canter, name)(Sign, demonstrations=wrong, bc_coef=weight, **options)
        return Sign().score(agent.learn(6000, progress=False))

    assert (score(10), score(0)) == (0, 10)


@pytest.mark.parametrize("options", [{}, {"memory": "gru", "memory_size": 8}], ids=str)
def test_cloning_resumes_bit_for_bit_in_pretraining_and_after(options, tmp_path):
    shown = canter.Demonstrations.record(Walk, lambda seen: np.float32(-seen.clip(-1, 1)), 3)
    agent = canter.PPO(Walk, demonstrations=shown, pretrain_updates=150, n_steps=8, **options)
    paths = iter([tmp_path / "early"])

    class Early(canter.Callback):
        def on_update(self, run):
            for path in paths:
                agent.checkpoint(path)

    agent.learn(104, callback=Early(), progress=False).checkpoint(tmp_path / "late")
    agent.learn(until=200, progress=False)
    assert canter.load(tmp_path / "early", Walk).steps == 0
    for name in ("early", "late"):
        resumed = canter.load(tmp_path / name, Walk).learn(until=200, progress=False)
        assert same_weights(resumed, agent)


@pytest.mark.parametrize("name", ["PPO", "A2C", "SAC", "TD3"])
def test_a_data_set_of_other_spaces_is_refused(name):
    shown = canter.Demonstrations.record(Pump, aim, 1)
    with pytest.raises(ValueError, match="episode 0 observes Box"):
        getattr(canter, name)("Pendulum-v1", demonstrations=shown)
    with pytest.raises(ValueError, match="Box"):
        getattr(canter, name)(shown).set_env("Pendulum-v1")


def pushes(action, steps=50):
    """A data set with no environment, in which every action is the same."""
    seen = np.linspace(-1, 1, steps + 1)[:, None]
    where = canter.Spaces(spaces.Box(-1, 1, (1,)), spaces.Box(-1, 1, (1,)))
    taken, nothing = np.full((steps, 1), action), np.zeros(steps)
    return canter.Demonstrations.from_arrays(
        where, seen[:-1].astype(np.float32), taken, nothing, seen[1:], nothing
    )


def test_a_policy_from_a_data_set_goes_on_from_its_file_without_random_actions(tmp_path):
    agent = canter.TD3(pushes(0.8), hidden=[16], pretrain_updates=100, action_noise=0).learn(0)
    agent.set_options(pretrain_updates=600).learn(0).save(tmp_path / "policy")
    assert [report["updates"] for report in agent.history] == [100, 600]
    where = canter.Spaces(spaces.Box(-1, 1, (1,)), spaces.Box(-1, 1, (1,)))
    crowd = canter.Crowd(canter.load(tmp_path / "policy", where))
    for _ in range(5):
        crowd.observe(0, [0.5])
        assert crowd.act(0) == pytest.approx(0.8, abs=0.15)


def test_pretraining_that_would_go_wrong_is_warned_of():
    with pytest.warns(UserWarning, match="50 of the 50 demonstrated actions are outside"):
        canter.SAC(pushes(50))
    with pytest.warns(UserWarning, match="learning_rate of step 0"):
        canter.PPO(pushes(0), pretrain_updates=1, learning_rate=0).learn(0)
    with pytest.warns(UserWarning, match="no pretrain_updates"):
        canter.DQN(canter.Demonstrations.record(Sign, backwards, 1))


def test_cloning_starts_to_fade_only_with_the_updates():
    shown = canter.Demonstrations.record(Walk, canter.RandomPolicy(), 2)
    options = {"hidden": [8], "pretrain_updates": 0, "learning_starts": 12_000}
    agent = canter.TD3(Walk, demonstrations=shown, **options).learn(12_016, progress=False)
    assert agent.history[-1]["cloning_loss"] > 0


def test_observations_keep_their_digits_beside_narrower_next_ones():
    seen, nothing = 1e6 + np.arange(4)[:, None] / 1000, np.zeros(3)
    where = canter.Spaces(spaces.Box(0, 2e6, (1,), np.float64), spaces.Discrete(2))
    (episode,) = canter.Demonstrations.from_arrays(
        where, seen[:-1], [0, 1, 0], nothing, seen[1:].astype(np.float32), nothing
    )
    assert np.array_equal(episode.observations[:3], seen[:3])
