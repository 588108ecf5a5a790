"""Runs on a GPU, and on "cpu:0", which takes the same path with none."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import canter
from tiny import same_weights

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")
DEVICES = ["cpu:0", pytest.param("cuda", marks=NEEDS_GPU)]
SMALL = {"conv": [[4, 4, 2]], "hidden": [16]}


def karts(**wrappers):
    return canter.make("kart", 4, max_steps=10, wrappers={"resize": [12, 16], **wrappers})


def frozen():
    layer = nn.Linear(12 * 16, 6).requires_grad_(False)
    layer.weight.copy_(torch.linspace(-0.1, 0.1, layer.weight.numel()).view(6, -1))
    layer.bias.zero_()
    return nn.Sequential(nn.Flatten(), layer)


RUNS = {
    "pixels": (canter.PPO, karts, {"n_steps": 8, "batch_size": 16, **SMALL}),
    "frames": (
        canter.A2C,
        lambda: karts(frame_stack=3),
        {"memory": "gru", "memory_over": "frames", **SMALL},
    ),
    "replay": (
        canter.DQN,
        karts,
        {"learning_starts": 0, "memory": "lstm", "batch_size": 16, **SMALL},
    ),
    "critics": (canter.SAC, lambda: "pendulum", {"learning_starts": 0, "hidden": [16]}),
    "choices": (canter.SAC, karts, {"learning_starts": 0, "batch_size": 16, **SMALL}),
    "agents": (canter.A2C, lambda: "spread", {"central_critic": True, "layer_norm": True}),
    "frozen": (canter.PPO, karts, {"n_steps": 8, "encoder": frozen}),
}


@pytest.mark.filterwarnings("ignore:every reward")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_on_its_device_and_opens_on_the_cpu(name, device, tmp_path):
    algorithm, env, options = RUNS[name]
    module = {"encoder": options["encoder"]} if "encoder" in options else {}
    agent = algorithm(env(), device=device, **options).learn(200, progress=False)
    agent.checkpoint(tmp_path / "run")
    assert same_weights(canter.load(tmp_path / "run", env(), **module), agent)

    before = agent.parameters()
    resumed = canter.load(tmp_path / "run", env(), device=device, **module)
    expected, found = (x.learn(120, progress=False).parameters() for x in (agent, resumed))
    assert any((expected[key] != before[key]).any() for key in before)
    for key in expected:  # cuDNN's sums may differ from run to run
        np.testing.assert_allclose(found[key], expected[key], atol=1e-4 if device == "cuda" else 0)


def test_images_on_a_device_are_shifted_too():
    def trained(device, reach):
        options = {"n_steps": 8, "engine": "libtorch", "random_shift": reach, **SMALL}
        return canter.PPO(karts(), device=device, **options).learn(64, progress=False)

    assert same_weights(trained("cpu:0", 2), trained("cpu", 2))
    assert not same_weights(trained("cpu:0", 2), trained("cpu:0", 0))


RANK = """
import canter, torch
agent = canter.PPO("cartpole", device="cuda", n_steps=32).distribute().learn(1024, progress=False)
print(torch.distributed.get_backend(), agent.history[-1]["updates"])
"""


@NEEDS_GPU
def test_a_rank_on_a_gpu_meets_through_nccl(tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    done = subprocess.run(
        [sys.executable, *launcher, tmp_path / "rank.py"], capture_output=True, text=True
    )
    assert done.stdout.split()[-2:] == ["nccl", "4.0"], done.stderr
