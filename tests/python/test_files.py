"""Policies and checkpoints."""

import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import canter
from canter._common import state as _state
from tiny import Walk, same_weights


@pytest.mark.parametrize("algorithm", [canter.PPO, canter.A2C])
@pytest.mark.parametrize("env", ["acrobot", "tiny.Walk"])
def test_a_new_process_carries_a_run_on_exactly(algorithm, env, tmp_path, root):
    def new_agent():
        return algorithm(Walk if env == "tiny.Walk" else env, n_envs=3, n_steps=16, seed=4)

    new_agent().learn(337, progress=False).checkpoint(tmp_path / "run")
    script = f"""
import canter, tiny
agent = canter.load({str(tmp_path / "run")!r}, {env if env == "tiny.Walk" else None})
agent.learn(337, progress=False).save({str(tmp_path / "policy")!r})
"""
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", script],
        check=True,
        cwd=root / "tests/python",
    )
    assert same_weights(canter.load(tmp_path / "policy"), new_agent().learn(674, progress=False))


def test_environments_that_cannot_be_saved_restart_and_say_so(tmp_path):
    agent = canter.PPO("CartPole-v1", n_envs=2, n_steps=16, average_weights=0)
    agent.learn(100, progress=False).checkpoint(tmp_path / "run")
    with pytest.warns(UserWarning, match="episodes restart"):
        loaded = canter.load(tmp_path / "run", learning_rate=0.0)
    assert loaded.learn(100, progress=False).steps == 200
    assert same_weights(loaded, agent)


def test_a_policy_acts_the_same_with_no_environment(tmp_path):
    agent = canter.PPO(Walk, n_steps=16).learn(500, progress=False)
    agent.save(tmp_path / "policy")
    for engine in ("dense", "libtorch"):
        loaded = canter.load(tmp_path / "policy", engine=engine)
        assert loaded.act([1.5]) == pytest.approx(agent.act([1.5]), abs=1e-6)
        assert loaded.value([1.5]) == pytest.approx(agent.value([1.5]), rel=1e-5)
    with pytest.raises(ValueError, match="no environment"):
        loaded.learn(10)
    assert canter.load(tmp_path / "policy", Walk()).evaluate().mean < 0
    with pytest.raises(ValueError, match=r"the policy observes Box\(\[1\]"):
        canter.load(tmp_path / "policy", "pendulum")


def test_the_safetensors_package_reads_and_rewrites_a_file(tmp_path):
    agent = canter.PPO("pendulum", n_steps=16).learn(200, progress=False)
    agent.checkpoint(tmp_path / "run")
    tensors = safetensors.numpy.load_file(tmp_path / "run")
    with safetensors.safe_open(tmp_path / "run", "numpy") as file:
        metadata = file.metadata()
    name = "policy/networks/0/actor/hidden.0.weight"
    assert (tensors[name] == agent.parameters()["actor.hidden.0.weight"]).all()
    assert json.loads(metadata["description"])["learner"]["options"] == agent.options

    safetensors.numpy.save_file(tensors, tmp_path / "copy", metadata)
    assert same_weights(canter.load(tmp_path / "copy"), agent)
    tensors[name][0, 0] += 1
    safetensors.numpy.save_file(tensors, tmp_path / "altered", metadata)
    with pytest.raises(canter.FileError, match="checksum"):
        canter.load(tmp_path / "altered")


def test_missing_and_foreign_files(tmp_path):
    with pytest.raises(FileNotFoundError):
        canter.load(tmp_path / "missing")
    safetensors.numpy.save_file({"x": np.zeros(1)}, tmp_path / "foreign")
    with pytest.raises(canter.FileError, match="Canter did not write it"):
        canter.load(tmp_path / "foreign")
    with pytest.raises(canter.FileError, match="cannot write"):
        canter.PPO("cartpole").save(tmp_path / "foreign" / "policy")


def test_a_users_state_comes_back_as_it_was():
    state = {
        "flags": np.array([[True], [False]]),
        "half": np.float16(0.5),
        "empty": np.zeros((0, 2), np.int8),
        "layout": {"big": 2**100, "list": [1.5, None, "é"]},
    }
    assert repr(_state.unpack(_state.pack(state))) == repr(state)
    with pytest.raises(TypeError, match="'pair' cannot be saved"):
        _state.pack({"pair": (1, 2)})
