"""Stopping a run, and going on with it."""

import json
import signal

import pytest

import canter


def small(env="cartpole", **options):
    return canter.A2C(env, hidden=[4], **options)


def test_until_counts_the_steps_that_a_run_has(tmp_path):
    small(n_envs=32).learn(1000, progress=False).checkpoint(tmp_path / "run")
    agent = canter.load(tmp_path / "run").learn(until=2000, progress=False)
    assert agent.steps == 2016
    assert agent.learn(until=5, progress=False).learn(32, progress=False).steps == 2048


def test_a_callback_serves_one_agent_after_another(tmp_path):
    best = canter.KeepBest(tmp_path / "best", 1000, episodes=1)
    shared = [
        canter.Checkpoints(tmp_path / "run", 1000),
        canter.JsonLinesLog(tmp_path / "log"),
        best,
    ]
    for seed in range(3):
        agent = small(seed=seed).learn(80, progress=False, callback=shared)
        assert best.scores[80] == agent.evaluate(1).mean
    assert canter.load(tmp_path / "run").options["seed"] == 2
    assert [json.loads(x)["steps"] for x in (tmp_path / "log").read_text().splitlines()] == [80] * 3


def test_a_path_is_tried_before_any_training(tmp_path):
    agent = small()
    with (
        pytest.raises(canter.FileError, match="regular file"),
        agent.checkpoint_on_interrupt(tmp_path),
    ):
        agent.learn(8, progress=False)
    for path, message in [
        (tmp_path, "regular file"),
        (tmp_path / "{steps:08d}", "a plain {steps}"),
    ]:
        with pytest.raises((OSError, ValueError), match=message):
            agent.learn(8, progress=False, callback=canter.Checkpoints(path, 1000))
    assert agent.steps == 0
    agent.learn(16, progress=False, callback=canter.Checkpoints(tmp_path / "{steps}/run", 8))
    assert [canter.load(tmp_path / f"{steps}/run").steps for steps in (8, 16)] == [8, 16]


def test_a_second_signal_does_not_stop_the_saving(tmp_path, monkeypatch):
    agent = small()
    save = agent.checkpoint
    monkeypatch.setattr(
        agent, "checkpoint", lambda x: (signal.raise_signal(signal.SIGINT), save(x))
    )
    with pytest.raises(KeyboardInterrupt), agent.checkpoint_on_interrupt(tmp_path / "new/run"):
        agent.learn(800, progress=False, callback=lambda run: signal.raise_signal(signal.SIGTERM))
    assert canter.load(tmp_path / "new/run").steps == 40


def test_an_environment_that_is_named_again_is_made_as_it_was(tmp_path):
    small(canter.make("cartpole", max_steps=5)).learn(80, progress=False).checkpoint(
        tmp_path / "run"
    )
    assert canter.load(tmp_path / "run", "cartpole").evaluate().mean == 5
    with pytest.warns(UserWarning, match="episodes restart"):
        canter.load(tmp_path / "run", "CartPole-v1")


def test_logs_leave_no_false_row_and_spoil_no_other_file(tmp_path):
    agent, path = small(), tmp_path / "log.csv"
    path.write_text("steps,return\n1000,5\n20")
    agent.learn(8, progress=False, callback=canter.CsvLog(path))
    assert [row.split(",")[0] for row in path.read_text().split()] == ["steps", "1000", "8"]
    agent.learn(
        8,
        progress=False,
        callback=[canter.Every(8, lambda run: path.unlink()), canter.CsvLog(path)],
    )
    assert path.read_text().startswith("steps,")
    agent.checkpoint(tmp_path / "run")
    with pytest.raises(canter.FileError, match="not a log"):
        agent.learn(8, progress=False, callback=canter.JsonLinesLog(tmp_path / "run"))
    assert canter.load(tmp_path / "run").steps == 16
