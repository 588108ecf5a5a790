"""The scoreboard's workings, on a budget and a reference that are far below its own."""

import importlib

import pytest

import canter
from editions import ROOT


@pytest.fixture
def scoreboard(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/bench")
    return importlib.import_module("scoreboard")


def test_a_reference_that_is_reached_after_the_last_look_counts(scoreboard):
    timer = scoreboard.TimeToReference({"CartPole-v1": scoreboard.Task(steps=64, reference=1)})
    agent = canter.PPO("CartPole-v1", n_steps=16)
    agent.learn(timer.every // 2, progress=False, callback=timer)
    assert agent.history[-1]["seconds_to_reference"] > 0


def test_the_defaults_are_set_beside_their_peers(scoreboard, monkeypatch, capsys, tmp_path):
    task = scoreboard.Task(steps=4_096, reference=40, seeds=1)
    monkeypatch.setitem(scoreboard.BOARD, "PPO", {"CartPole-v1": task})
    peers = ["first-release", "stable-baselines3"]
    frozen = '{"learning_rate": 0, "hidden": []}'
    flags = ["PPO", "--also", frozen, "--folder", str(tmp_path), "--beside", *peers]
    monkeypatch.setattr("sys.argv", ["scoreboard.py", *flags, "--chart", str(tmp_path / "a.png")])
    assert scoreboard.main() is None
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")

    header, _, *lines = (
        [cell.strip() for cell in line.split("|")] for line in capsys.readouterr().out.splitlines()
    )
    rows = {cells[2]: dict(zip(header, cells, strict=True)) for cells in lines}
    assert list(rows) == ["defaults", frozen, *peers]
    assert rows[frozen]["Seconds to it"] == "never"
    for setting in ["defaults", *peers]:
        row = rows[setting]
        assert float(row["Seconds to it"]) > 0
        random = 22
        expected = (float(row["Median"]) - random) / (task.reference - random)
        assert float(row["Normalised"]) == pytest.approx(expected, rel=0.2)
