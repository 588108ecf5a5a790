"""Training on libtorch is the same whatever the host program has set, and on whichever device."""

import signal
import threading
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn

import canter
from canter._networks import engine as _engine
from tiny import same_weights

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")
    ),
]


def trained(**options):
    return canter.PPO("cartpole", n_steps=16, n_epochs=2, **options).learn(512, progress=False)


def test_a_parameter_may_be_a_slice():
    class Encoder(nn.Module):
        def __init__(self, weight):
            super().__init__()
            self.weight = nn.Parameter(weight)

        def forward(self, x):
            return x @ self.weight.T

    big = torch.linspace(-1, 1, 80).reshape(8, 10)
    before = big.clone()
    assert same_weights(
        trained(encoder=Encoder(before[:, :4].clone())), trained(encoder=Encoder(big[:, :4]))
    )
    assert torch.equal(big[:, 4:], before[:, 4:])


@pytest.mark.parametrize("device", DEVICES)
def test_autocast_changes_nothing(device):
    with torch.autocast(device):
        inside = trained(engine="libtorch", device=device)
    assert same_weights(inside, trained(engine="libtorch", device=device))


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, torch.no_grad, lambda: torch.device("meta")]
)
def test_a_mode_of_the_hosts_changes_nothing_and_is_kept(mode):
    def modes():
        return torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.ones(1).device

    with mode():
        before = modes()
        inside = trained(engine="libtorch", memory="lstm")
        assert modes() == before
    assert same_weights(inside, trained(engine="libtorch", memory="lstm"))


@pytest.mark.parametrize("mode", [nullcontext, lambda: torch.device("cpu")])
def test_an_interruption_at_any_moment_leaves_torchs_modes_as_they_were(mode):
    agent = canter.PPO("cartpole", n_steps=8, engine="libtorch", memory="gru")
    before = torch.get_num_threads()
    for pause in np.linspace(0.01, 0.05, 8):
        with torch.no_grad(), mode():
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(pause, signal.raise_signal, [signal.SIGINT]).start()
                agent.learn(10**9, progress=False)
            assert not torch.is_grad_enabled()
    assert torch.get_num_threads() == before
    assert np.isfinite(agent.learn(64, progress=False).outputs(np.ones(4))).all()


def test_torch_learns_in_the_background():
    agent = canter.PPO("CartPole-v1", n_envs=1, n_steps=32, engine="libtorch", memory="lstm")
    with canter.Crowd(agent, "background") as crowd:
        for step in range(300):
            crowd.observe(0, np.full(4, step % 7 / 100))
            crowd.act(0)
            crowd.reward(0, 1)
            crowd.report()
        crowd.wait()
        assert crowd.report()["updates"] == 9


@pytest.mark.parametrize("memory", ["lstm", "gru"])
@pytest.mark.parametrize("has_encoder", [False, True])
def test_the_default_type_may_be_float64(memory, has_encoder):
    expected = trained(memory=memory)
    torch.set_default_dtype(torch.float64)
    try:
        agent = trained(memory=memory, encoder=nn.Linear(4, 4) if has_encoder else None)
        outputs = expected.to_torch()(torch.ones(1, 4))[1].detach()[0]
    finally:
        torch.set_default_dtype(torch.float32)
    assert agent.history[-1]["updates"] == 4
    assert has_encoder or same_weights(agent, expected)
    np.testing.assert_allclose(outputs, expected.outputs(np.ones(4)), atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_gradients_go_through_a_frozen_recurrent_layer(device):
    """cuDNN needs training mode for that, and the layer must still drop nothing."""
    modes = set()

    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.first = nn.Linear(4, 8)
            self.cell = nn.LSTM(8, 8, 2, dropout=0.5).requires_grad_(False)

        def forward(self, x):
            modes.add((torch.is_grad_enabled(), self.cell.training, self.cell.dropout))
            return self.cell(self.first(x)[None])[0][0]

    encoder = Encoder()
    before = encoder.first.weight.detach().clone()
    trained(encoder=encoder, device=device)
    assert modes == {(False, False, 0.5), (True, True, 0.0)}
    assert not torch.equal(encoder.first.weight.cpu(), before)
    assert (encoder.cell.training, encoder.cell.dropout) == (False, 0.5)


@pytest.mark.parametrize(
    ("backends", "device", "expected"),
    [
        ("cpu:gloo,cuda:nccl", "cuda:1", "cuda:1"),
        ("cpu:gloo,cuda:nccl", "cpu", "cpu"),
        ("cpu:gloo,cuda:gloo", "cuda:1", "cpu"),
        ("cuda:nccl", "cpu", "cuda"),
    ],
)
def test_ranks_meet_on_the_backend_that_serves_the_device(backends, device, expected):
    assert _engine.exchange_device(backends, device) == expected


@pytest.mark.parametrize(("gpus", "current", "expected"), [(4, 0, 3), (1, 0, 0), (4, 1, 1)])
def test_a_rank_takes_its_own_gpu(gpus, current, expected, monkeypatch):
    """No machine that the tests run on has several, so torch's count stands in for them."""
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
    assert _engine._own_gpu("cuda") == f"cuda:{expected}"
    assert _engine._own_gpu("cuda:2") == "cuda:2"
