"""An encoder that is wholly frozen reads each observation once, and its features are kept."""

import copy
import re
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch import nn

import canter
from tiny import same_weights

N_ENVS, STEPS, LIMIT = 4, 256, 10
LEARNERS = {
    "PPO": (canter.PPO, {"n_steps": 16, "batch_size": 32}),
    "A2C": (canter.A2C, {}),
    "DQN": (canter.DQN, {"learning_starts": 0, "batch_size": 8, "buffer_size": 500}),
    "recurrent DQN": (
        canter.DQN,
        {"learning_starts": 0, "batch_size": 16, "buffer_size": 500, "memory": "gru"},
    ),
    "recurrent PPO": (canter.PPO, {"n_steps": 16, "memory": "lstm"}),
}


class Counting(nn.Module):
    rows = 0  # over all copies

    def __init__(self, seed=0, frozen=True):
        super().__init__()
        weights = torch.randn(6, 12 * 16, generator=torch.Generator().manual_seed(seed)) / 14
        self.weights = nn.Parameter(weights, requires_grad=not frozen)

    def forward(self, images):
        Counting.rows += len(images)
        return images.flatten(1) @ self.weights.T


def karts(**wrappers):
    wrappers = {"resize": [12, 16], "noop_start": 100, **wrappers}
    return canter.make("kart", N_ENVS, max_steps=LIMIT, wrappers=wrappers)


def made(name, encoder=None, **more):
    algorithm, options = LEARNERS[name]
    return algorithm(karts(), encoder=encoder or Counting(), seed=0, **options, **more)


def rows_read(agent):
    Counting.rows = 0
    agent.learn(STEPS, progress=False)
    return Counting.rows


# One for each step, the last of each episode, and each one that training stops at.
OBSERVATIONS = STEPS + N_ENVS * (STEPS // N_ENVS // LIMIT) + N_ENVS


@pytest.mark.parametrize("name", LEARNERS)
def test_it_reads_each_observation_once(name):
    assert rows_read(made(name)) == OBSERVATIONS


def test_one_that_is_trained_reads_them_in_every_epoch():
    assert rows_read(made("PPO", Counting(frozen=False))) > 11 * STEPS


def test_an_actor_and_a_critic_each_read_with_their_own():
    agent = made("PPO", {"actor": Counting(1), "critic": Counting(2)})
    assert rows_read(agent) == 2 * OBSERVATIONS


@pytest.mark.parametrize("name", LEARNERS)
def test_the_features_train_as_the_observations_would(name):
    class Unseen(nn.Module):
        """The same encoder, with no parameters to tell that it is frozen."""

        def __init__(self):
            super().__init__()
            self.register_buffer("weights", Counting().weights.detach())

        forward = Counting.forward

    kept, raw = (made(name, x, fit_ranges=False) for x in (Counting(), Unseen()))
    assert rows_read(kept) < rows_read(raw)
    for key, weights in raw.parameters().items():
        assert kept.parameters()[key] == pytest.approx(weights, abs=2e-4), key


@pytest.mark.parametrize("name", LEARNERS)
def test_a_checkpoint_holds_features_and_resumes_exactly(name, tmp_path):
    agent = made(name).learn(100, progress=False)
    agent.checkpoint(tmp_path / "run")
    saved = safetensors.numpy.load_file(tmp_path / "run")
    stored = [x for key, x in saved.items() if re.search("/(inputs|frames)/", key)]
    assert stored
    assert all(x.shape[1:] != (12 * 16,) for x in stored)

    resumed = canter.load(tmp_path / "run", karts(), encoder=Counting(seed=5))
    assert same_weights(resumed.learn(100, progress=False), agent.learn(100, progress=False))


def test_demonstrations_are_read_once_too():
    demonstrations = canter.Demonstrations.record(karts(), canter.RandomPolicy(), episodes=4)
    options = {"pretrain_updates": 20, "buffer_size": 500}
    Counting.rows = 0
    canter.DQfD(karts(), encoder=Counting(), **options)
    to_try_it_out, Counting.rows = Counting.rows, 0
    agent = canter.DQfD(karts(), demonstrations=demonstrations, encoder=Counting(), **options)
    assert Counting.rows - to_try_it_out == 4 * (LIMIT + 1)
    assert rows_read(agent) == OBSERVATIONS


def test_features_cannot_be_shifted():
    with pytest.raises(ValueError, match="'random_shift' needs images, but a frozen encoder"):
        made("PPO", random_shift=2)
    made("PPO", Counting(frozen=False), random_shift=2).learn(64, progress=False)


def test_an_extra_loss_still_sees_observations():
    shapes = set()

    def loss(rows):
        shapes.add(tuple(rows.observations.shape[1:]))
        return rows.outputs.square().mean()

    for name in ("PPO", "DQN"):
        made(name, extra_loss=loss).learn(STEPS, progress=False)
    assert shapes == {(12, 16)}


def test_the_normaliser_stands_still_once_replay_depends_on_it():
    def encoded():
        agent.outputs([0.1, 0.2, 0.1, 0.2])
        return inputs[-1]

    encoder, inputs = nn.Linear(4, 8).requires_grad_(False), []
    encoder.register_forward_pre_hook(lambda _, given: inputs.append(given[0].tolist()))
    agent = canter.DQN("cartpole", encoder=encoder, train_freq=100).learn(400, progress=False)
    early = encoded()
    agent.learn(600, progress=False)
    settled = encoded()
    agent.learn(1000, progress=False)
    assert early != settled == encoded()


def test_a_checkpoint_says_that_its_encoder_cannot_be_thawed(tmp_path):
    made("PPO").learn(100, progress=False).checkpoint(tmp_path / "run")
    with pytest.raises(ValueError, match="was frozen in the saved run"):
        canter.load(tmp_path / "run", karts(), encoder=Counting(frozen=False))


def test_replay_says_when_its_features_are_stale():
    agent = made("DQN").learn(40, progress=False)
    weights = copy.deepcopy(agent.parameters())
    weights["q.encoder.weights"] = np.zeros_like(weights["q.encoder.weights"])
    with pytest.warns(canter.TrainingWarning, match="still holds the features"):
        agent.set_parameters(weights)
        agent.learn(8, progress=False)


def test_the_example_with_a_pretrained_model_runs(root):
    example = root / "examples/python/pretrained_encoder.py"
    command = [sys.executable, example, "--steps", "512", "--episodes", "1"]
    assert "of a lap" in subprocess.check_output(command, text=True)
