"""Learning, callbacks, threads and signals."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import canter
from tiny import Counter, Match, same_weights


def test_ppo_learns_gymnasiums_cartpole():
    agent = canter.PPO("CartPole-v1").learn(80_000, progress=False)
    result = agent.evaluate(episodes=10)
    assert result.mean > 300
    assert result.per_agent == {"agent": result.mean}
    assert agent.history[0]["return"] < 50 < agent.history[-1]["return"]


def test_learning_in_parts_and_evaluating_between_changes_nothing():
    whole = canter.PPO("CartPole-v1", n_envs=3, n_steps=20).learn(1000, progress=False)
    parts = canter.PPO("CartPole-v1", n_envs=3, n_steps=20)
    for _ in range(10):
        parts.learn(100, progress=False).evaluate(2, deterministic=False)
        parts.act([0, 0, 0, 0], deterministic=False)
    assert same_weights(whole, parts)


def test_the_agents_seed_reaches_a_bundled_task():
    def start(seed):
        return canter.PPO(canter.make("pendulum"), seed=seed).envs.batch().observations().tolist()

    assert start(1) == start(1) != start(2)


def test_values_are_in_the_environments_units():
    rate = canter.Schedule(1e-2, 0, steps=6000)
    agent = canter.PPO(Counter, gamma=0.5, n_steps=12, learning_rate=rate).learn(
        6000, progress=False
    )
    assert [agent.value([n]) for n in range(3)] == pytest.approx([1.75, 1.5, 1], abs=0.05)


def test_callbacks_and_the_progress_bar(capsys):
    class Tally(canter.Callback):
        def __init__(self):
            self.events = []

        def on_start(self, run):
            self.events.append("start")

        def on_episode(self, run, episode):
            self.events.append((run.steps, episode.total, episode.info["count"]))

        def on_end(self, run):
            self.events.append("end")

    tally, updates, runs = Tally(), [], []
    watchers = [
        tally,
        lambda run: updates.append(run.report()["updates"]),
        canter.Every(4, runs.append),
    ]
    agent = canter.A2C(Counter()).learn(10, callback=watchers)
    assert tally.events == ["start", (3, 3, 3), (6, 3, 3), (9, 3, 3), "end"]
    assert updates == [1, 2]
    assert len(runs) == 2
    assert "100%" in capsys.readouterr().err
    with pytest.raises(ValueError, match="this run has ended"):
        runs[0].stop()
    assert agent.learn(1000, progress=False, callback=canter.Run.stop).steps == 15
    assert capsys.readouterr().err == ""


class Mine(Exception):
    pass


def fail(*_):
    raise Mine


def test_a_users_exception_reaches_the_caller_as_itself():
    env = Counter()
    agent = canter.A2C(env)
    with pytest.raises(Mine):
        agent.learn(100, progress=False, callback=fail)
    env.step = fail
    with pytest.raises(Mine):
        agent.learn(100, progress=False)
    del env.step
    assert agent.learn(100, progress=False).history[-1]["return"] == 3


def test_an_agent_keeps_its_environment_alive_and_no_longer():
    agent = canter.PPO(Counter())
    gc.collect()
    assert agent.learn(1000, progress=False).steps == 1000
    env = weakref.ref(agent.envs._source.env)
    del agent
    gc.collect()
    assert env() is None


@pytest.mark.parametrize(
    ("env", "options"),
    [("cartpole", {}), ("CartPole-v1", {}), ("cartpole", {"n_steps": 8, "n_epochs": 30_000})],
    ids=["bundled", "python", "in an update"],
)
def test_ctrl_c(env, options, tmp_path):
    agent = canter.PPO(env, **options)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    began = time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        agent.learn(10**12, progress=False)
    assert time.monotonic() - began < 1.3
    agent.checkpoint(tmp_path / "run")
    assert agent.steps + 16 == agent.learn(16, progress=False).steps


@pytest.mark.parametrize("engine", ["dense", "libtorch"])
def test_one_thread_means_one_and_the_gil_is_released(engine):
    agent = canter.PPO("cartpole", hidden=[256, 256], batch_size=1024, engine=engine, threads=1)
    worker = threading.Thread(target=lambda: agent.learn(10_000, progress=False))
    wall, cpu, longest_wait = time.perf_counter(), time.process_time(), 0.0
    worker.start()
    while worker.is_alive():
        before = time.perf_counter()
        time.sleep(0.01)
        longest_wait = max(longest_wait, time.perf_counter() - before)
    wall = time.perf_counter() - wall
    assert agent.steps == 10_000
    assert time.process_time() - cpu <= 1.1 * wall
    assert longest_wait < wall / 5


def test_libtorch_learns_and_leaves_torchs_settings_alone():
    import torch

    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    agent = canter.A2C(lambda: Match(spaces.Discrete(3), int), engine="libtorch", ent_coef=0.1)
    assert agent.learn(2000, progress=False).evaluate().mean == 1
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before


@pytest.mark.parametrize(
    ("purpose", "use"),
    [
        (
            "engine='libtorch', unlike engine='native',",
            lambda: canter.PPO("cartpole", engine="libtorch"),
        ),
        ("device='cuda'", lambda: canter.PPO("cartpole", device="cuda")),
        ("your own encoder", lambda: canter.DQN("cartpole", encoder=object)),
        ("a loss of your own", lambda: canter.PPO("cartpole", extra_loss=sum)),
        ("distribute", lambda: canter.PPO("cartpole").distribute()),
        ("to_torch", lambda: canter.PPO("cartpole").to_torch()),
    ],
)
def test_what_needs_torch_gives_the_command_that_installs_it(monkeypatch, purpose, use):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=rf'{purpose} needs torch.* "canter\[torch\]"'):
        use()


def test_an_agent_that_is_unpickled_where_there_is_no_torch_says_so(monkeypatch):
    pickled = pickle.dumps(canter.PPO("cartpole", engine="libtorch"))
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="needs torch"):
        pickle.loads(pickled)


@pytest.mark.parametrize("device", ["auto", None, "xpu", "hpu"])
def test_a_device_that_torch_lacks_is_named(device):
    with pytest.raises(ValueError, match=f"device.*{device}"):
        canter.PPO("cartpole", device=device)


def test_an_environments_keyword_or_its_name_in_quotes_gets_the_remedy():
    for env, keyword in [("Pendulum-v1", "g"), (lambda area=1: Counter(), "area")]:
        with pytest.raises(ValueError, match=f"'{keyword}' is for the environment"):
            canter.PPO(env, **{keyword: 3})
    with pytest.raises(gymnasium.error.NameNotFound, match="import Counter from tiny"):
        canter.PPO("tiny:Counter")


def test_a_policy_loss_that_would_go_unused_is_warned_of():
    with pytest.warns(UserWarning, match="PPO never calls a policy_loss"):
        type("Mine", (canter.PPO,), {"policy_loss": print})


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_scripted_module_with_buffers_is_trained():
    import torch

    encoder = torch.jit.script(torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4)))
    canter.PPO("cartpole", encoder=encoder, n_steps=16).learn(128, progress=False)
    assert dict(encoder.named_buffers())["1.num_batches_tracked"] > 0


def test_a_torch_that_is_too_old_is_refused_and_a_newer_one_is_not(monkeypatch):
    monkeypatch.setattr("torch.__version__", "2.99.0+cpu")
    canter.PPO("cartpole", engine="libtorch")
    monkeypatch.setattr("torch.__version__", "2.5.1")
    with pytest.raises(ImportError, match=r"newer torch than 2\.5\.1"):
        canter.PPO("cartpole", engine="libtorch")


def test_the_native_engine_does_not_import_torch(root):
    script = f"""
import canter, sys
canter.PPO("cartpole").learn(10)
canter.A2C("kart", memory="lstm", layer_norm=True, n_steps=2, engine="dense").learn(32).evaluate(1)
for kind in ("lstm", "gru", "pixels"):  # which were trained on libtorch
    canter.load(f"{root}/tests/files/checkpoint-{{kind}}-1.safetensors").learn(10)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_file_opens_on_libtorch_only_if_that_was_asked_for(tmp_path):
    for asked, engine in [(None, "native"), ("libtorch", "libtorch")]:
        canter.PPO("cartpole", memory="gru", engine=asked).save(tmp_path / engine)
        assert canter.load(tmp_path / engine)._engine == engine


@pytest.mark.parametrize("algorithm", [canter.PPO, canter.DQN])
def test_bfloat16_changes_an_update_or_says_that_it_cannot(algorithm):
    def trained(**options):
        return algorithm("cartpole", seed=0, **options).learn(2048, progress=False)

    assert not same_weights(trained(precision="emulated_bfloat16"), trained())
    unable = [{"engine": "libtorch"}] + [{}] * (not canter.has_bfloat16())
    for options in unable:
        with pytest.warns(canter.TrainingWarning, match="'precision' has no effect"):
            assert same_weights(trained(precision="bfloat16", **options), trained(**options))


def test_precision_is_no_part_of_a_policy(tmp_path):
    narrow = canter.PPO("cartpole", precision="emulated_bfloat16")
    assert same_weights(canter.PPO("cartpole", seed=1).copy_from(narrow), narrow)
    narrow.checkpoint(tmp_path / "run")
    widened = canter.load(tmp_path / "run", precision="float32").learn(2048, progress=False)
    assert same_weights(widened, canter.PPO("cartpole").learn(2048, progress=False))
    with pytest.raises(ValueError, match="'precision' can change only when a file is loaded"):
        narrow.set_options(precision="float32")


def test_the_caller_may_own_the_loop():
    agent, stepped = (canter.A2C("pendulum", n_envs=2) for _ in range(2))
    learner, envs = stepped.learner, stepped.envs
    updates = [learner.observe(envs.step(learner.act(envs.batch()))) for _ in range(10)]
    assert [metrics is not None for metrics in updates] == 2 * ([False] * 4 + [True])
    assert same_weights(agent.learn(20, progress=False), stepped)


class Table(canter.Policy):
    def __init__(self):
        self.values = np.zeros((3, 3))

    def act(self, batch, rows, deterministic):
        return self.values[batch.observations(rows)].argmax(axis=1)

    def save_state(self):
        return {"values": self.values}

    def load_state(self, state):
        self.values = state["values"]


class Bandit(canter.Learner):
    def __init__(self):
        self.policy = Table()
        self.turn = 0

    def act(self, batch):
        self.turn += 1
        self.last = batch.observations(), np.full(len(batch), self.turn % 3)
        return self.last[1]

    def observe(self, batch):
        self.policy.values[self.last] = batch.rewards
        return {"best": self.policy.values.max()}

    def save_state(self):
        return {"turn": self.turn}

    def load_state(self, state):
        self.turn = state["turn"]


def test_a_learner_of_your_own_gets_everything(tmp_path):
    def new_agent():
        return canter.Agent(Bandit(), lambda: Match(spaces.Discrete(3), int))

    agent = new_agent().learn(160, progress=False)
    assert agent.evaluate().mean == 1
    assert agent.history[-1].items() >= {"updates": 20, "best": 1}.items()
    agent.save(tmp_path / "policy")
    agent.checkpoint(tmp_path / "run")
    assert new_agent().restore(tmp_path / "policy").act(2) == 2
    with pytest.warns(UserWarning, match="episodes restart"):
        assert new_agent().restore(tmp_path / "run").learner.turn == 20
    with pytest.raises(canter.FileError, match="saved by Bandit.*restore"):
        canter.load(tmp_path / "run")


def test_a_scripted_policy_is_evaluated_and_checked():
    class Push(canter.Policy):
        strength = 2

        def act(self, batch, rows, deterministic):
            return self.strength * (batch.observations(rows)[:, 1] >= 0)

    policy = Push()
    assert -125 < canter.evaluate(policy, "mountain_car", 50).mean < -115
    policy.strength = 3
    with pytest.raises(ValueError, match=r"holds 3, which is outside Discrete\(3\)"):
        canter.evaluate(policy, "mountain_car")
