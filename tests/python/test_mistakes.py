"""Mistakes that would otherwise lose work or give a wrong result without a word."""

import multiprocessing
import runpy

import gymnasium
import numpy as np
import pytest
import torch

import canter
from tiny import Counter, Recorder, Walk, same_weights


@pytest.fixture
def example(root):
    return runpy.run_path(str(root / "examples/python/own_learner.py"))


def test_a_policy_with_no_state_is_not_saved_as_an_empty_file(example, tmp_path):
    del example["Greedy"].save_state
    with pytest.raises(ValueError, match="no state to save"):
        canter.Agent(example["QLearning"](16, 4), "FrozenLake-v1").save(tmp_path / "policy")


def test_a_file_must_fit_a_learner_of_your_own(example, tmp_path):
    canter.Agent(example["QLearning"](16, 4), "FrozenLake-v1").save(tmp_path / "small")
    canter.PPO("FrozenLake8x8-v1").save(tmp_path / "ppo")
    agent = canter.Agent(example["QLearning"](64, 4), "FrozenLake8x8-v1")
    with pytest.raises(ValueError, match=r"observes Discrete\(16\)"):
        agent.restore(tmp_path / "small")
    with pytest.raises(ValueError, match="of the type actor_critic, not Greedy"):
        agent.restore(tmp_path / "ppo")


@pytest.mark.parametrize("n_envs", [1, 4])
def test_the_example_learner_takes_a_vector_env(example, n_envs):
    lakes = gymnasium.make_vec("FrozenLake-v1", n_envs, is_slippery=False)
    assert (
        canter.Agent(example["QLearning"](16, 4), lakes)
        .learn(5000, progress=False)
        .evaluate(4)
        .mean
        == 1
    )


def test_rows_may_be_a_mask():
    batch = canter.make("cartpole", 3).batch()
    assert (batch.observations(np.array([False, True, True])) == batch.observations([1, 2])).all()
    assert batch.next_observations(batch.truncated).shape == (0, 4)


def test_save_state_needs_load_state():
    class Half(Counter):
        def save_state(self):
            return {}

    with pytest.raises(TypeError, match="Half has a save_state, so it needs a load_state"):
        canter.PPO(Half)


def test_wrappers_keep_the_time_limit_and_plain_ones_keep_the_state(tmp_path):
    wrapped = gymnasium.wrappers.RecordEpisodeStatistics(Walk())
    assert canter.PPO(wrapped).evaluate(2).mean_length == 23

    def plain():
        return gymnasium.wrappers.OrderEnforcing(Walk())

    agent = canter.A2C(plain).learn(100, progress=False)
    agent.checkpoint(tmp_path / "run")
    loaded = canter.load(tmp_path / "run", plain)
    assert same_weights(agent.learn(100, progress=False), loaded.learn(100, progress=False))


def test_an_endless_episode_is_an_error():
    with pytest.raises(ValueError, match="not ended in 100 steps"):
        canter.PPO("CliffWalking-v1").evaluate(1, patience=100)


def test_masks_that_would_be_missed_or_misread():
    late = Counter()
    late.step = lambda _: ([0], 0.0, False, False, {"action_mask": [1, 0]})
    with pytest.raises(ValueError, match="reset must give one too"):
        canter.PPO(late).learn(10, progress=False)
    inner = Counter()
    inner.action_masks = lambda: [1, 0]
    boxed = gymnasium.Wrapper(inner)
    boxed.action_space = gymnasium.spaces.Box(0, 1)
    for env in (boxed, gymnasium.vector.SyncVectorEnv([lambda: boxed])):
        with pytest.raises(ValueError, match=r"masks need discrete actions, but .* Box"):
            canter.PPO(env)
    with pytest.warns(UserWarning, match="their mask comes from inside"):
        canter.make(gymnasium.wrappers.TransformAction(inner, lambda a: 1 - a, None))


def test_load_refuses_what_it_cannot_change(tmp_path):
    agent = canter.PPO(Walk).learn(80, progress=False)
    agent.save(tmp_path / "policy")
    agent.checkpoint(tmp_path / "run")
    assert canter.load(tmp_path / "policy", Walk, n_envs=64, seed=1).options["n_steps"] == 32
    settled = (("seed", 1, "run"), ("hidden", [3], "policy"), ("log_std_init", -1, "policy"))
    for option, value, owner in settled:
        with pytest.raises(ValueError, match=f"'{option}' is settled by this {owner}"):
            canter.load(tmp_path / "run", **{option: value})
    alone = canter.load(tmp_path / "run")
    assert alone.steps == 80
    with pytest.raises(ValueError, match="no environment"):
        alone.checkpoint(tmp_path / "run")


def test_environments_are_reused_and_closed():
    made, closed = [], []

    def make():
        env = Counter()
        env.close = lambda: closed.append(env)
        made.append(env)
        return env

    with canter.PPO(make, n_envs=2) as agent:
        for _ in range(5):
            agent.evaluate(3)
    assert len(made) == len(closed) == 2 + 3
    only = Counter()
    assert canter.Agent(Recorder(), lambda: only, n_envs=1).evaluate().mean == 3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_go_on_with_a_threaded_agent():
    agent = canter.PPO("cartpole", n_envs=128, threads=2).learn(3000, progress=False)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: agent.learn(3000, progress=False), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_torchs_modes_do_not_matter():
    import torch

    def trained():
        return canter.A2C("pendulum", engine="libtorch").learn(80, progress=False)

    expected = trained()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            assert same_weights(trained(), expected)
    finally:
        torch.set_default_dtype(torch.float32)
    assert len(canter.make("cartpole", 2).step(torch.tensor([0, 1]))) == 2


def test_selective_sharing_is_neither_skipped_nor_waited_for_in_vain():
    team = canter.A2C(canter.make("spread", sizes=[1, 1]), sharing="selective")
    with pytest.raises(ValueError, match="steps that the learner takes itself"):
        team.update_from(canter.record(team, canter.make("spread", sizes=[1, 1]), 1))
    alone = canter.A2C("cartpole", sharing="selective", sharing_freeze=True)
    assert alone.learn(80, progress=False).history[-1]["updates"] == 2
    with pytest.raises(ValueError, match="sharing_restart needs a function"):
        canter.A2C("spread", preset="seps", encoder=torch.nn.Linear(10, 4))


def test_what_would_have_no_effect_is_warned_of():
    for option, others in [
        ("sharing_warmup", {}),
        ("pool_interval", {}),
        ("n_steps", {"n_episodes": 2}),
    ]:
        with pytest.warns(UserWarning, match=f"'{option}' has no effect"):
            canter.PPO("cartpole", **{option: 10}, **others)
    with pytest.warns(UserWarning, match="no demonstrations"):
        canter.DQfD("cartpole").learn(8, progress=False)


def test_an_update_reports_only_its_own_losses():
    shown = canter.Demonstrations.record("cartpole", "random", 2)
    agent = canter.DQfD("cartpole", demonstrations=shown, pretrain_updates=2)
    assert "margin_loss" not in agent.update_from(canter.record("random", "cartpole", 1))


def test_keywords_and_flags_that_would_be_misread_are_refused(tmp_path):
    flags = canter.Trajectory(np.zeros((3, 1)), [0, 1], [1, 1], [False, False])
    with pytest.raises(ValueError, match="one flag"):
        canter.Demonstrations(Counter, [flags])
    with pytest.raises(TypeError, match="episodes"):
        canter.match("random", "random", "rung", 100, episodes=4)
    with pytest.raises(TypeError, match="epsiode"):
        canter.Videos(tmp_path, epsiode=3)

    class Untimed(canter.Callback):
        def on_interval(self, run):
            run.stop()

    agent = canter.A2C("cartpole")
    with pytest.raises(ValueError, match="set its `every`"):
        agent.learn(8, progress=False, callback=Untimed())
    with pytest.raises(TypeError, match="assignment"):
        agent.learner.options["learning_rate"] = 0
