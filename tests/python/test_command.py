"""The `canter` command. test_install.py runs each subcommand of the installed program."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import canter
from canter._command.main import main
from tiny import same_weights

OWN_TASK = """
import canter, gymnasium

class Coin(canter.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def __init__(self, prize=1, seen=0):
        self.prize, self.seen = prize, seen

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        print("tossing")
        return self.seen, {}

    def step(self, action):
        return 0, self.prize * action, True, False, {}
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a line, and gives its JSON; or its message, if a status other than 0 is expected."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("coins.py").write_text(OWN_TASK)

    def run(line, *more, status=0):
        assert main([*line.split(), *more, *["--json"] * (status == 0)]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else err + out

    return run


def test_train_gives_what_python_does_from_flags_and_a_file(command):
    Path("options.json").write_text('{"n_steps": 16, "gamma": 0.5} // flags come last')
    flags = "--options options.json --gamma 0.9 --hidden 8 8 --layer-norm --n-envs 2"
    assert command(f"train ppo cartpole --steps 1e3 {flags} --csv log.csv")["steps"] == 1000
    agent = canter.PPO("cartpole", n_steps=16, gamma=0.9, hidden=[8, 8], layer_norm=True, n_envs=2)
    assert same_weights(canter.load("policy.safetensors"), agent.learn(1000, progress=False))
    assert command("evaluate policy.safetensors")["mean"] == agent.evaluate().mean
    assert "return" in Path("log.csv").read_text()


def test_train_resumes_its_own_run_and_no_other(command):
    line = "train a2c cartpole --out a.safetensors --steps"
    command(f"{line} 800")
    assert command(f"{line} 1600")["resumed_at"] == 800
    whole = canter.A2C("cartpole").learn(1600, progress=False)
    assert same_weights(canter.load("a.safetensors"), whole)
    assert "another seed" in command(f"{line} 2400 --seed 1", status=2)
    assert "another task" in command(f"{line} 2400".replace("cartpole", "acrobot"), status=2)
    assert "finished run with gamma 0.99" in command(f"{line} 1600 --gamma 0.5", status=2)
    assert command(f"{line} 80".replace("safetensors", "1"))["resumed_at"] == 0
    canter.Demonstrations.record("cartpole", lambda seen: 0, episodes=1).save("shown")
    assert "demonstrations" in command(f"{line} 2400 --demonstrations shown", status=2)
    assert "--fresh" in command(f"{line} 2400 --hidden 4", status=2)
    assert command(f"{line} 2400 --hidden 4 --fresh")["resumed_at"] == 0


def test_an_interrupted_run_is_kept(command):
    line = "train a2c cartpole --csv log.csv --steps"
    process = subprocess.Popen([sys.executable, "-m", "canter", *line.split(), "1e7"])
    while not Path("log.csv").exists() or "steps" not in Path("log.csv").read_text():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 130
    assert command("inspect policy.run.safetensors")["steps"] >= 100_000


def test_a_task_of_ones_own_is_checked_trained_and_never_imported_by_a_file(command):
    assert command("check coins:Coin") == {"fault": None}
    assert "has a fault" in command("check coins:Coin --env seen=4", status=1)
    command("train a2c coins:Coin --env prize=3 --steps 800")
    assert command("inspect policy.safetensors")["env"] == {"prize": 3}
    assert "trained on coins:Coin" in command("evaluate policy.safetensors", status=2)
    assert command("evaluate policy.safetensors coins.py:Coin --env prize=5")["mean"] == 5
    with pytest.raises(TypeError, match="NoneType"):  # a fault in that file keeps its traceback
        command("evaluate policy.safetensors coins:Coin --env prize=null")


def test_a_keyword_of_training_that_is_left_out_is_warned_of(command, capsys):
    command("train a2c coins:Coin --env prize=3 --steps 80")
    assert main(["evaluate", "policy.safetensors", "coins:Coin"]) == 0
    assert "trained with --env prize=3" in capsys.readouterr().err


def test_a_pettingzoo_game_meets_a_random_opponent(command):
    game = "pettingzoo.classic.tictactoe.tictactoe"
    command(f"train ppo {game} --steps 256 --n-steps 16")
    assert 0 <= command(f"evaluate policy.safetensors {game}")["win_rate"] <= 1


def test_play_and_export(command):
    command("train ppo CartPole-v1 --steps 256 --n-steps 16 --wrap frame_stack=2")
    frames = command("play policy.safetensors --video film.gif")["frames"]
    assert Image.open("film.gif").n_frames > 3
    assert command("play policy.safetensors --fps 1000")["frames"] == frames

    command("export policy.safetensors pole.hpp --name pole")
    assert "namespace pole" in Path("pole.hpp").read_text()
    command("export policy.safetensors pole.onnx")
    rows = np.random.default_rng(0).normal(size=(5, 2, 4)).astype(np.float32)
    actions, _ = onnxruntime.InferenceSession("pole.onnx").run(None, {"observation": rows})
    assert actions.tolist() == canter.load("policy.safetensors").act_batch(rows).tolist()


def test_inspect_says_what_each_kind_of_file_holds(command):
    command("train dqn acrobot --steps 80 --gamma 0.5")
    canter.Demonstrations.record("cartpole", lambda seen: 0, episodes=3).save("shown")
    policy = command("inspect policy.safetensors")
    assert (policy["kind"], policy["learner"], policy["task"]) == ("policy", "DQN", "acrobot")
    assert (policy["steps"], policy["options"]["gamma"]) == (80, 0.5)
    assert command("inspect policy.run.safetensors")["kind"] == "checkpoint"
    assert command("inspect shown")["episodes"] == 3


def test_compare(command):
    settings = ["--setting", "a2c learning_rate=1e-9", "--setting", "a2c hidden=[8, 8]"]
    line = "compare coins:Coin --env prize=2 --steps 800 --seeds 1 --csv table.csv --plot plot.png"
    output = subprocess.check_output(
        [sys.executable, "-m", "canter", *line.split(), *settings, "--json"]
    )
    assert json.loads(output)["table"][1]["iqm"] == 2
    assert "learning_rate=1e-9" in Path("table.csv").read_text()
    assert Image.open("plot.png").width > 100


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "'train'"),
        ("train ppoo cartpole --steps 1", "'ppo'"),
        ("train ppo CartPol-v1 --steps 1", "CartPole"),
        ("train ppo cartpol --steps 1", "'cartpole'"),
        ("train ppo coin:Coin --steps 1", "'coins'"),
        ("train ppo coins.Coin --steps 1", "'coins:Coin'"),
        ("check coins.py", "as in coins.py:MyEnv"),
        ("compare cartpole --steps 1 --setting ppo --plot a.pgn", "'.pg"),
        ("train ppo coins:Con --steps 1", "'Coin'"),
        ("train ppo pettingzoo.clasic.tictactoe_v3 --steps 1", "'classic'"),
        ("train ppo cartpole --steps 1 --gama 0.9", "'--gamma'"),
        ("train ppo cartpole --steps 1 --lr 0.1", "mean '--learning-rate'"),
        ("train ppo cartpole --steps 1 --gamma 2", "gamma"),
        ("train ppo cartpole --steps 1 --preset natrue", "'nature'"),
        ("train ppo cartpole --steps 1 --wrap frame_stak=2", "'frame_stack'"),
        ("train ppo cartpole --steps 1 --options coin.py", "'coins.py'"),
        ("train ppo cartpole --steps 1 --options coins.py", "coins.py"),
        ("train ppo cartpole --steps many", "--steps"),
        ("train ppo cartpole --steps inf", "--steps"),
        ("train ppo cartpole", "--steps"),
        ("evaluate coin.py", "'coins.py'"),
        ("inspect coins.py", "coins.py"),
        ("export coins.py policy.hp", "'.hpp'"),
        ("check coins:Coin --env prize", "NAME=VALUE"),
        ("compare cartpole --steps 1 --setting pp", "'ppo'"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_nearest(command, line, message):
    (said,) = command(line, status=2).splitlines()
    assert message in said
    assert {path.name for path in Path().iterdir()} <= {"coins.py", "__pycache__"}
