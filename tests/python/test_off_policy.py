"""SAC and TD3: what they combine with, and what they refuse."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv
from torch import nn

import canter
from tiny import Match, Walk, same_weights
from units import Aim, Unit

QUICK = {"hidden": [32], "batch_size": 32, "learning_starts": 100, "learning_rate": 3e-3}
BOTH = pytest.mark.parametrize("learner", [canter.SAC, canter.TD3])


@BOTH
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_quantiles": 5},
        {"n_critics": 1, "critic_layer_norm": False},
        {"n_critics": 4, "threads": 2},
        {"n_steps": 3, "prioritized": True},
        {"train_freq": 8, "gradient_steps": 8},
    ],
    ids=str,
)
def test_each_option_learns_the_best_action_and_its_value(learner, options):
    task = partial(Aim, paid=Unit(10, 50))
    agent = learner(task, gamma=0.5, tau=0.05, **QUICK, **options).learn(4000, progress=False)
    assert task().score(agent) > -0.7
    assert agent.value([0.3]) == pytest.approx(100, abs=4)
    assert agent.history[-1]["updates"] == pytest.approx(3900, abs=8)


@pytest.mark.filterwarnings("ignore:every reward")
@pytest.mark.parametrize("n_steps", [1, 4])
def test_every_step_of_a_return_is_paid_for_its_entropy(n_steps):
    class Idle(canter.Env):
        observation_space, action_space = spaces.Discrete(1), spaces.Discrete(4)

        def reset(self, *, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, 0.0, False, False, {}

    agent = canter.SAC(Idle, ent_coef=1, gamma=0.8, tau=0.1, n_steps=n_steps, **QUICK)
    value = agent.learn(2000, progress=False).value(0)
    assert value == pytest.approx(np.log(4) * 0.8 / (1 - 0.8), rel=0.05)


@BOTH
def test_images_are_learned_from(learner):
    def stripe(cue):
        image = np.zeros((9, 9), np.uint8)
        image[3 * cue] = 255
        return image

    seen, acted = spaces.Box(0, 255, (9, 9), np.uint8), spaces.Box(0, 2, (1,))
    task = partial(Match, seen, stripe, acted, lambda cue: 0.6 + 0.4 * cue)
    agent = learner(task, conv=[[4, 3, 2]], random_shift=1, **QUICK).learn(3000, progress=False)
    assert agent.evaluate(30).mean > 0.9


class Seesaw(ParallelEnv):
    """Both are paid if their pushes add up to a load that only the first can see."""

    possible_agents = ("seeing", "blind")

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (1 if agent == "seeing" else 2,))

    def action_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        self.random = np.random.default_rng(seed) if seed is not None else self.random
        self.agents, self.load = list(self.possible_agents), self.random.uniform(-0.7, 0.7)
        self.seen = {"seeing": np.float32([self.load]), "blind": np.zeros(2, np.float32)}
        return self.seen, {agent: {} for agent in self.agents}

    def step(self, actions):
        reward = -float((sum(actions.values())[0] - self.load) ** 2)
        self.agents = []
        return self.seen, *(dict.fromkeys(self.seen, x) for x in (reward, True, False, {}))


@BOTH
def test_a_central_critic_explains_what_an_agents_own_cannot(learner, tmp_path):
    def trained(is_central):
        agent = learner(Seesaw, central_critic=is_central, **QUICK | {"hidden": [32, 32]})
        return agent.learn(2000, progress=False)

    central, alone = trained(True), trained(False)
    assert central.evaluate(50).mean > -0.05
    assert central.history[-1]["critic_loss"] < alone.history[-1]["critic_loss"] / 2.5
    central.checkpoint(tmp_path / "run")
    with pytest.warns(UserWarning, match="episodes"):
        assert same_weights(canter.load(tmp_path / "run", Seesaw), central)
    with pytest.raises(ValueError, match="only in training"):
        central.value([0.1], agent="seeing", state=[[0.1], [0, 0]])


@pytest.mark.parametrize(
    ("learner", "env", "options"),
    [
        (canter.SAC, lambda: Walk, {"prioritized": True, "n_quantiles": 3}),
        (canter.TD3, lambda: Walk, {"engine": "libtorch", "policy_delay": 3}),
        (canter.SAC, lambda: canter.make("spread", 2, sizes=[2, 1]), {"central_critic": True}),
    ],
)
def test_a_run_resumes_bit_for_bit(learner, env, options, tmp_path):
    agent = learner(env(), buffer_size=150, **QUICK, **options).learn(200, progress=False)
    agent.checkpoint(tmp_path / "run")
    resumed = canter.load(tmp_path / "run", env()).learn(80, progress=False)
    assert not same_weights(resumed, agent)
    assert same_weights(resumed, agent.learn(80, progress=False))


@pytest.mark.parametrize(
    ("ranges", "given", "expected"),
    [
        (4, {}, 1_000),
        (5, {}, 10_000),
        (5, {"learning_starts": 0}, 0),
        (5, {"preset": "sac_paper"}, 100),
    ],
)
def test_many_ranges_lengthen_a_random_start_that_was_not_given(ranges, given, expected):
    env = partial(Match, spaces.Discrete(3), int, spaces.Box(0, 2, (ranges,)))
    assert canter.SAC(env, **given).options["learning_starts"] == expected


def test_an_extra_loss_moves_the_actor():
    def lean_right(rows):
        return 100 * (rows.outputs - 0.5).square().mean()

    agent = canter.SAC(Aim, extra_loss=lean_right, **QUICK).learn(600, progress=False)
    assert agent.act([-0.5]) == pytest.approx(0.5, abs=0.1)


@BOTH
def test_an_encoder_of_ones_own_learns(learner):
    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Linear(1, 8), nn.Tanh())
    agent = learner(Aim, encoder=encoder, gamma=0, **QUICK).learn(900, progress=False)
    assert Aim().score(agent) > -1.5


@pytest.mark.parametrize(
    ("learner", "action", "message"),
    [
        (canter.SAC, spaces.Box(-np.inf, np.inf, (2,)), "SAC needs bounds.*index 0.*-inf"),
        (canter.TD3, spaces.Box(0, np.float32([1, np.inf])), "TD3 needs bounds.*index 1"),
        (canter.TD3, spaces.Discrete(3), "TD3 needs a Box.*use SAC"),
    ],
)
def test_actions_that_cannot_be_squashed_are_refused(learner, action, message):
    with pytest.raises(ValueError, match=message):
        learner(partial(Match, spaces.Discrete(3), int, action))


def test_options_that_cannot_hold_are_refused():
    with pytest.raises(ValueError, match="must leave some of the 2 n_quantiles"):
        canter.SAC("pendulum", n_quantiles=2)
    with pytest.raises(ValueError, match="several critics need a function"):
        canter.TD3("pendulum", network={"actor": nn.Linear(3, 1), "critic": nn.Linear(4, 1)})


@pytest.mark.parametrize(
    ("learner", "options", "unused"),
    [
        (canter.SAC, {"ent_coef": 0.1, "target_entropy": -2}, "target_entropy"),
        (canter.SAC, {"ent_coef": 0.1, "ent_coef_init": 2}, "ent_coef_init"),
        (canter.TD3, {"top_quantiles_to_drop_per_net": 1}, "top_quantiles"),
        (canter.TD3, {"n_sampled_goal": 2}, "n_sampled_goal"),
    ],
)
def test_an_option_with_no_effect_is_named(learner, options, unused):
    with pytest.warns(UserWarning, match=f"{unused}.*no effect"):
        learner("pendulum", **options).learn(16, progress=False)
