"""A run never destroys more work than it has done, and what is saved comes back as it should."""

import csv
import os
import signal
import subprocess

import numpy as np
import pandas
import pytest
import safetensors

import canter
from editions import editions
from units import Aim, Sign


def small(**options):
    return canter.A2C("cartpole", hidden=[4], **options)


def interrupted(path):
    agent = small()
    with pytest.raises(KeyboardInterrupt), agent.checkpoint_on_interrupt(path):
        signal.raise_signal(signal.SIGINT)


WRITERS = {
    "Checkpoints": lambda path: small().learn(80, callback=canter.Checkpoints(path, 40)),
    "checkpoint_on_interrupt": interrupted,
    "checkpoint": lambda path: small().checkpoint(path),
    "save": lambda path: small().save(path),
    "demonstrations": lambda path: canter.Demonstrations.record("cartpole", "random").save(path),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_longer_run_survives(writer, tmp_path):
    path = tmp_path / "run.safetensors"
    for aside in ["run.20000-steps.safetensors", "run.20000-steps-2.safetensors"]:
        path.unlink(missing_ok=True)
        small().learn(20_000, progress=False).checkpoint(path)
        with pytest.warns(canter.TrainingWarning, match=f"now '.*/{aside}': to resume") as caught:
            WRITERS[writer](path)
        assert len(caught) == 1
        assert canter.load(tmp_path / aside).learn(8, progress=False).steps == 20_008
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.filterwarnings("error")
def test_a_run_replaces_its_own_checkpoints_and_a_policy_replaces_a_policy(tmp_path):
    saving = canter.Checkpoints(tmp_path / "run", 40)
    small().learn(400, progress=False, callback=saving).save(tmp_path / "policy")
    canter.load(tmp_path / "run").learn(0, progress=False, callback=saving)
    small().save(tmp_path / "policy")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["policy", "run"]


def test_a_policy_never_takes_the_place_of_a_checkpoint(tmp_path):
    agent = small().learn(80, progress=False)
    agent.checkpoint(tmp_path / "run")
    with pytest.warns(canter.TrainingWarning, match="held more work"):
        agent.learn(80, progress=False).save(tmp_path / "run")
    assert canter.load(tmp_path / "run.80-steps").steps == 80


def test_pretraining_and_demonstrations_are_work_too(tmp_path):
    shown = canter.Demonstrations.record(Sign, Sign().expert)
    shown.save(tmp_path / "run")
    with pytest.warns(canter.TrainingWarning, match="held demonstrations"):
        canter.DQfD(Sign, demonstrations=shown, pretrain_updates=9).learn(0).checkpoint(
            tmp_path / "run"
        )
    with pytest.warns(canter.TrainingWarning, match="held more work"):
        canter.DQfD(Sign, demonstrations=shown).checkpoint(tmp_path / "run")
    assert len(canter.Demonstrations.load(tmp_path / "run.demonstrations")) == 20


@editions("ppo_cartpole.cpp")
def test_a_cpp_program_keeps_a_longer_run_too(example, tmp_path):
    small(n_envs=1000).learn(2_000_000, progress=False).checkpoint(tmp_path / "run")
    program = [example, "--steps", "1000000000", "--checkpoint", "run"]
    with subprocess.Popen(program, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        process.stderr.read(1)  # the progress bar has begun
        process.send_signal(signal.SIGTERM)
        assert "held more work" in process.stderr.read()
    assert canter.load(tmp_path / "run.2000000-steps").steps == 2_000_000


def test_text_never_goes_into_a_checkpoint(tmp_path):
    agent, path = small().learn(80, progress=False), tmp_path / "run"
    agent.checkpoint(path)
    for spoil in [
        lambda: canter.TextLog(to=path),
        lambda: agent.learn(8, progress=False, callback=canter.CsvLog(path)),
        lambda: agent.export_header(path),
    ]:
        with pytest.raises(canter.FileError, match="other than text"):
            spoil()
    assert canter.load(path).steps == 80


@pytest.mark.filterwarnings("ignore:.*(episodes restart|no demonstrations|nothing has been)")
@pytest.mark.parametrize(
    ("learner", "change", "follows"),
    [
        (canter.DQN, {"tau": 0.005}, "target_update_interval"),
        (canter.DQfD, {"prioritized": True}, "demo_share"),
        (canter.PPO, {"n_envs": 2}, "n_steps"),
    ],
)
def test_what_was_worked_out_is_worked_out_again(learner, change, follows, tmp_path):
    first = learner("cartpole").learn(1200, progress=False)
    first.checkpoint(tmp_path / "run")
    canter.load(tmp_path / "run").checkpoint(tmp_path / "run")  # it lasts through generations
    loaded = canter.load(tmp_path / "run", **change)
    assert loaded.options == learner("cartpole", **change).options
    assert loaded.options[follows] != first.options[follows]
    assert loaded.learn(2400, progress=False).history[-1]["updates"] > first.history[-1]["updates"]

    given = learner("cartpole", **{follows: 1})
    given.checkpoint(tmp_path / "given")
    assert (
        follows == "demo_share" or canter.load(tmp_path / "given", **change).options[follows] == 1
    )


@pytest.mark.parametrize("kind", ["dqfd", "self-play", "sharing", "lstm", "prioritized"])
def test_every_kind_of_run_goes_on_with_other_environments(kind, root):
    path = root / f"tests/files/checkpoint-{kind}-1.safetensors"
    with pytest.warns(UserWarning, match="episodes restart"):
        agent = canter.load(path, n_envs=5)
    updates = agent.learn(0, progress=False).history[-1]["updates"]
    assert agent.steps == canter.load(path).steps
    assert agent.learn(500, progress=False).history[-1]["updates"] > updates


@pytest.mark.parametrize(("saved", "made"), [("adam", "rmsprop"), ("rmsprop", "adam")])
def test_one_optimisers_state_is_not_given_to_another(saved, made, tmp_path):
    small(optimizer=saved).learn(80, progress=False).checkpoint(tmp_path / "run")
    with pytest.raises(ValueError, match=f'optimizer "{saved}", not "{made}"'):
        small(optimizer=made).restore(tmp_path / "run")


def test_folders_are_made_and_a_tilde_is_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    agent = small()
    agent.save("new/folder/p.safetensors")
    agent.save("~/p.safetensors")
    agent.export_header("~/a/p.hpp")
    canter.Snapshots("~/b").save("v1", agent)
    watchers = [canter.CsvLog("~/c/log"), canter.TextLog(to="~/d/log")]
    watchers += [canter.KeepBest("~/e/best", 80, episodes=1), canter.Checkpoints("~/f/run", 80)]
    canter.load("~/p.safetensors").learn(80, progress=False, callback=watchers)
    assert sorted(x.name for x in tmp_path.iterdir()) == ["home", "new"]
    assert sorted(x.name for x in (tmp_path / "home").iterdir()) == [*"abcdef", "p.safetensors"]


def test_no_seed_is_a_fresh_one_which_is_saved(tmp_path):
    agent = small(seed=None).learn(80, progress=False)
    agent.save(tmp_path / "policy")
    seed = canter.load(tmp_path / "policy").options["seed"]
    assert seed == agent.options["seed"] != small(seed=None).options["seed"]
    again = small(seed=seed).learn(80, progress=False)
    assert again.outputs(np.ones(4)).tolist() == agent.outputs(np.ones(4)).tolist()


def test_a_checkpoint_of_300000_environments_opens(tmp_path):
    agent = small(n_envs=300_000, n_steps=1).learn(300_000, progress=False)
    agent.checkpoint(tmp_path / "run")
    with safetensors.safe_open(tmp_path / "run", "numpy") as file:
        assert file.get_tensor("policy/networks/0/actor/hidden.0.weight").shape == (4, 4)
    loaded = canter.load(tmp_path / "run")
    seen = [x.learn(300_000, progress=False).envs.batch().observations() for x in (agent, loaded)]
    np.testing.assert_array_equal(*seen)


def test_as_many_demonstrated_episodes_open(tmp_path):
    envs = canter.make("cartpole", 64, max_steps=1)
    shown = canter.Demonstrations.record(envs, "random", 300_000)
    shown.save(tmp_path / "shown")
    loaded = canter.Demonstrations.load(tmp_path / "shown")
    assert len(loaded) == 300_000
    np.testing.assert_array_equal(loaded[-1].observations, shown[-1].observations)


def test_a_long_csv_log_is_not_written_again(tmp_path):
    """A file that is written again is renamed into place, and so has another inode."""

    class Inventive(Sign):
        keys = 0

        def step(self, action):
            return *super().step(action)[:4], {f"key{i}": i for i in range(Inventive.keys)}

    path = tmp_path / "log.csv"
    path.write_text("steps,return\n" + "1000,5\n" * 20_000)
    agent, inodes = canter.A2C(Inventive), set()
    for Inventive.keys in [0, 0, 1, 2, 3]:
        agent.learn(80, progress=False, callback=canter.CsvLog(path))
        inodes.add(path.stat().st_ino)
        os.link(path, tmp_path / f"{agent.steps}")  # so that no inode is used twice
    assert len(inodes) == 1
    table = pandas.read_csv(path)
    assert (len(table), table["steps"][0], table["info/key2"].count()) == (20_005, 1000, 1)
    with path.open() as file:
        rows = list(csv.DictReader(file))
    assert (int(rows[0]["steps"]), rows[-1]["info/key2"]) == (1000, "2")


def test_a_learner_of_ones_own_may_have_a_built_in_name(tmp_path):
    class DQN(canter.Learner):
        def __init__(self):
            self.policy = Fixed()

        def act(self, batch):
            return self.policy.act(batch, batch.acting, True)

        def observe(self, batch):
            self.policy.choice = 1

    class Fixed(canter.Policy):
        choice = 0

        def act(self, batch, rows, deterministic):
            return [self.choice] * len(rows)

        def save_state(self):
            return {"choice": self.choice}

        def load_state(self, state):
            self.choice = state["choice"]

    canter.Agent(DQN(), "cartpole").learn(8, progress=False).checkpoint(tmp_path / "run")
    with pytest.raises(canter.FileError, match=r"not built in.*restore"):
        canter.load(tmp_path / "run")
    assert canter.Agent(DQN(), "cartpole").restore(tmp_path / "run").act(np.zeros(4)) == 1


def test_a_recorded_sample_is_kept_as_in_a_rollout():
    agent = canter.PPO(Aim, log_std_init=1.5, learning_rate=0, normalize_observations=False)
    episodes = canter.record(agent, Aim, 50, seed=0)
    actions = np.concatenate([episode.actions for episode in episodes])
    assert actions.std() == pytest.approx(np.exp(1.5), rel=0.1)
    assert not np.isin(actions, [-1, 1]).any()
    assert agent.update_from(episodes)["approx_kl"] < 1e-8
    shown = canter.Demonstrations.record(Aim, agent, deterministic=False)
    assert abs(shown[0].actions).max() == 1
