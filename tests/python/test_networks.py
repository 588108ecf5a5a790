"""Memory, users' own modules, and devices."""

import copy
import gc

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo.classic.tictactoe import tictactoe
from torch import nn

import canter
from tiny import Match, same_weights

QUICK = {"n_steps": 32, "learning_rate": 1e-2, "n_epochs": 4}


def cues():
    return Match(spaces.Discrete(3), int)


class Delayed(canter.Env):
    """Shows a cue, then nothing twice, and pays 1 for naming the cue."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = self.np_random.integers(2), 0
        return 1 + self.cue, {}

    def step(self, action):
        self.time += 1
        return 0, float(self.time == 3 and action == self.cue), self.time == 3, False, {}


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8, momentum=0.5), nn.Tanh())
        self.policy, self.value = nn.Linear(8, 3), nn.Linear(8, 1)

    def forward(self, x):
        x = self.body(x)
        return self.policy(x), self.value(x).squeeze(1)


@pytest.mark.parametrize("algorithm", [canter.PPO, canter.A2C])
@pytest.mark.parametrize(
    ("memory", "over"), [("lstm", "steps"), ("gru", "steps"), ("lstm", "frames")]
)
def test_memory_learns_what_no_one_observation_shows(algorithm, memory, over):
    env = canter.make(Delayed, wrappers={"frame_stack": 3} if over == "frames" else None)
    options = {"memory": memory, "memory_over": over, "memory_size": 16, "hidden": []}
    agent = algorithm(env, n_steps=12, learning_rate=5e-3, ent_coef=0.01, **options)
    assert agent.learn(5000, progress=False).evaluate(50).mean == 1


def test_act_remembers_until_it_is_told_to_forget(tmp_path):
    trained = canter.PPO(Delayed, memory="gru", memory_size=8, hidden=[], **QUICK)
    trained.learn(4000, progress=False).save(tmp_path / "policy")
    agent = canter.load(tmp_path / "policy", Delayed)
    start = agent.value(1)
    for cue in (0, 1, 0):
        agent.reset_memory()
        assert agent.value(1) == start
        agent.act(1 + cue)
        agent.evaluate(1)  # which has a memory of its own
        agent.act(0)
        assert agent.act(0) == cue


def test_memory_with_many_agents_turns_and_outside_batches():
    team = canter.A2C(canter.make("spread", 2, sizes=[1, 1]), memory="lstm", central_critic=True)
    assert team.learn(128, progress=False).history[-1]["updates"] == 2

    player = canter.PPO(tictactoe.env, memory="gru", n_epochs=1, batch_size=10_000)
    games = canter.record(player, tictactoe.env, 10)
    assert player.update_from(games)["approx_kl"] < 1e-6


def test_frames_need_a_stack():
    with pytest.raises(ValueError, match="frame_stack"):
        canter.PPO("cartpole", memory="lstm", memory_over="frames")


def test_a_whole_network_is_trained_in_place_and_reopened(tmp_path):
    module = TwoHeads()
    before = copy.deepcopy(module.state_dict())
    agent = canter.PPO(cues, network=module, **QUICK)
    assert agent.learn(2000, progress=False).evaluate().mean == 1
    assert not any(torch.equal(before[name], now) for name, now in module.state_dict().items())
    assert module.eval()(torch.eye(3))[0].argmax(1).tolist() == [0, 1, 2]

    agent.checkpoint(tmp_path / "run")
    with pytest.raises(ValueError, match=r"load\(path, network="):
        canter.load(tmp_path / "run")
    twin = TwoHeads()
    assert same_weights(canter.load(tmp_path / "run", network=twin), agent)
    assert torch.equal(twin.body[1].running_mean, module.body[1].running_mean)


def test_modules_from_a_function_are_seeded_and_outlive_it():
    def make(spec):
        return nn.Linear(*spec.inputs["features"], sum(spec.heads.values()))

    state = torch.get_rng_state()
    first, second = (canter.A2C(cues, network=make, shared_torso=False) for _ in range(2))
    del make
    gc.collect()
    assert same_weights(first.learn(200, progress=False), second.learn(200, progress=False))
    assert torch.equal(state, torch.get_rng_state())


def test_an_actor_and_a_critic_of_ones_own_play_a_pool():
    modules = {"actor": nn.Linear(18, 9), "critic": nn.Linear(18, 1)}
    agent = canter.PPO(tictactoe.env, network=modules, pool_size=2, pool_interval=100, n_steps=16)
    frozen = agent.snapshot()
    agent.learn(300, progress=False)
    assert np.array_equal(agent.parameters()["actor.weight"], modules["actor"].weight.detach())
    assert not same_weights(frozen._native, agent)


def test_an_encoder_reads_scaled_images_frame_by_frame(tmp_path):
    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(1, 2, 3)
            self.seen = set()

        def forward(self, images):
            self.seen.add((images.shape[1:], 0 <= images.min() <= images.max() <= 1))
            return self.conv(images).view(len(images), -1)

    encoder = Encoder()
    before = encoder.conv.weight.clone()
    envs = canter.make("kart", 2, wrappers={"resize": [8, 8], "frame_stack": 3})
    agent = canter.A2C(envs, encoder=encoder, memory="gru", memory_over="frames")
    agent.learn(20, progress=False).save(tmp_path / "policy")
    assert {(shape, bool(scaled)) for shape, scaled in encoder.seen} == {((1, 8, 8), True)}
    assert not torch.equal(before, encoder.conv.weight)
    assert same_weights(canter.load(tmp_path / "policy", network=Encoder()), agent)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        (
            {"network": nn.Linear(3, 3)},
            r"shape \[2, 3\], but \[2, 4\] is needed, for policy and value",
        ),
        ({"network": nn.Linear(5, 4)}, r"cannot take rows of \{'features': \(3,\)\}"),
        ({"encoder": nn.Flatten(0)}, r"\[rows, features\]"),
        ({"network": nn.LazyLinear(4)}, "lazy"),
        ({"network": {"actor": nn.Linear(3, 3)}}, "no module for 'critic'"),
        ({"network": nn.Linear(3, 4), "memory": "lstm"}, "as `encoder`"),
        ({"network": nn.Linear(3, 4), "engine": "dense"}, "only built-in"),
    ],
)
def test_a_wrong_module_is_refused_before_training(keywords, message):
    with pytest.raises(ValueError, match=message):
        canter.PPO(cues, **keywords)


def test_an_exception_in_a_module_arrives_as_itself():
    class Fragile(nn.Linear):
        def forward(self, x):
            if self.training:
                raise KeyError("mine")
            return super().forward(x)

    with pytest.raises(KeyError, match="mine"):
        canter.A2C(cues, network=Fragile(3, 4)).learn(100, progress=False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_refused_before_training():
    with pytest.raises(ValueError, match="finds no GPU"):
        canter.PPO("kart", device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")
@pytest.mark.parametrize("keywords", [{"memory": "lstm"}, {"network": TwoHeads}])
def test_a_gpu_trains_and_the_cpu_opens_the_result(keywords, tmp_path):
    agent = canter.PPO(cues, device="cuda", **QUICK, **keywords).learn(3000, progress=False)
    agent.save(tmp_path / "policy")
    assert (
        canter.load(tmp_path / "policy", cues, network=keywords.get("network")).evaluate().mean == 1
    )


def test_a_module_stays_trained_whatever_its_owner_does():
    module = nn.Linear(3, 4)
    agent = canter.A2C(cues, network=lambda: module)
    agent.snapshot()
    module.zero_grad()
    with pytest.warns(UserWarning, match="uses a copy"):
        other = canter.A2C(cues, network=module)
    before = module.weight.clone()
    agent.learn(40, progress=False)
    assert not torch.equal(before, module.weight)
    assert np.array_equal(other.parameters()["actor_critic.weight"], before.detach())
    module.bias.requires_grad_(False)
    with pytest.raises(ValueError, match="frozen or unfrozen"):
        agent.learn(40, progress=False)


def test_frozen_parts_stay_frozen_and_replaced_buffers_are_saved():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.BatchNorm1d(3).requires_grad_(False)
            self.scale = nn.Parameter(torch.ones(3))
            self.register_buffer("calls", torch.zeros(1))

        def forward(self, x):
            self.calls = self.calls + 1
            x *= 2
            return self.scale * self.norm(x)

    encoder = Counting()
    saved = canter.A2C(cues, encoder=encoder).learn(40, progress=False).parameters()
    assert not encoder.norm.running_mean.any()
    assert saved["actor_critic.encoder.calls"] == encoder.calls.item() > 5


def test_each_players_memory_must_be_named():
    with pytest.raises(ValueError, match="say which agent"):
        canter.PPO("rung", memory="gru", memory_size=2, hidden=[]).act(np.zeros(1486))
