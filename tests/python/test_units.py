"""A task learns as well in any units, and what leaves Canter is in those units."""

import os
import subprocess
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import canter
from released_envs import Dim
from tiny import Match, same_weights
from units import Aim, Sign, Unit

pytestmark = pytest.mark.filterwarnings("error::canter.TrainingWarning")

# The steps, and the score that they reach in plain units.
RUNS = {
    ("PPO", Sign): (20_000, 9.99),
    ("A2C", Sign): (20_000, 9.99),
    ("DQN", Sign): (10_000, 9.99),
    ("DQfD", Sign): (2_000, 9.99),
    ("PPO", Aim): (40_000, -0.4),
    ("A2C", Aim): (200_000, -0.4),
    ("SAC", Aim): (4_000, -0.4),
    ("TD3", Aim): (8_000, -0.4),
}
PROGRAM = """
#include <cstdio>
#include "policy.hpp"
int main() {
  ACTION action;
  for (double seen; std::scanf("%lf", &seen) == 1;) {
    const bool is_valid = policy::act(&seen, &action);
    std::printf("%d %.17g\\n", is_valid, static_cast<double>(action));
  }
}
"""


def trained(learner, task, steps, **options):
    if learner == "DQfD":
        options["demonstrations"] = canter.Demonstrations.record(task, task().expert)
    return getattr(canter, learner)(task, **options).learn(steps, progress=False)


def header_actions(agent, observations, folder, *flags):
    """Whether each observation was valid, and its action."""
    agent.export_header(folder / "policy.hpp")
    (folder / "main.cpp").write_text(PROGRAM)
    kind = "int" if isinstance(agent.envs.action_space, spaces.Discrete) else "double"
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", f"-DACTION={kind}", *flags]
    subprocess.run([*compiler, "main.cpp"], cwd=folder, check=True)
    text = " ".join(f"{x:.17g}" for x in np.ravel(observations))
    done = subprocess.run(folder / "a.out", input=text, stdout=subprocess.PIPE, text=True)
    return np.array(done.stdout.split(), float).reshape(-1, 2).T


@pytest.mark.parametrize("draw", range(int(os.environ.get("CANTER_UNIT_DRAWS", 2))))
@pytest.mark.parametrize(("learner", "kind"), RUNS)
def test_every_learner_reaches_the_optimum_in_random_units(learner, kind, draw, tmp_path):
    random = np.random.default_rng([list(RUNS).index((learner, kind)), draw])
    names = ["seen", "paid", *["acted"] * (kind is Aim)]
    task = partial(kind, **{name: Unit.draw(random) for name in names})
    steps, optimum = RUNS[learner, kind]
    agent, env = trained(learner, task, steps), task()
    assert env.score(agent) >= optimum, task

    seen = np.array([env.reset(seed=seed)[0] for seed in range(20)])
    actions = np.ravel([agent.act(x) for x in seen])
    tolerance = {"rtol": 0, "atol": 1e-3 * env.acted.scale if kind is Aim else 0}
    np.testing.assert_allclose(header_actions(agent, seen, tmp_path)[1], actions, **tolerance)
    by_torch = agent.to_torch()(torch.tensor(seen))[0].detach().ravel()
    np.testing.assert_allclose(by_torch, actions, **tolerance)


@pytest.mark.parametrize(("learner", "kind"), RUNS)
def test_that_optimum_is_the_one_in_plain_units(learner, kind):
    steps, optimum = RUNS[learner, kind]
    assert kind().score(trained(learner, kind, steps)) >= optimum


@pytest.mark.parametrize("terminates", [False, True])
@pytest.mark.parametrize(
    ("learner", "kind", "units"),
    [
        ("PPO", Sign, {"seen": Unit(20, 1.7e9)}),
        ("PPO", Sign, {"seen": Unit(1e-7)}),
        ("DQN", Sign, {"paid": Unit(1e6)}),
        ("DQN", Sign, {"paid": Unit(1e-6)}),
        ("DQN", Sign, {"paid": Unit(1e-3, 1e5)}),
        ("PPO", Aim, {"acted": Unit(2000, 3000), "dtype": np.float32}),
        ("PPO", Aim, {"acted": Unit(0.001), "dtype": np.float32}),
    ],
)
def test_units_that_people_use(learner, kind, units, terminates):
    task = partial(kind, terminates=terminates, **units)
    steps, optimum = RUNS[learner, kind]
    if terminates and kind is Aim:  # whose unseen end blurs the advantages, in any units
        plain = partial(Aim, terminates=True)
        optimum = plain().score(trained(learner, plain, steps)) - 0.05
    assert task().score(trained(learner, task, steps)) >= optimum


@pytest.mark.parametrize("learner", ["PPO", "DQN"])
@pytest.mark.parametrize("paid", [Unit(1e-6), Unit(1e6), Unit(1, -1e4)])
def test_values_are_in_the_units_of_the_rewards(learner, paid):
    plain = {"preset": "dqn_plain"} if learner == "DQN" else {}  # every action's value is a return
    agent = trained(learner, partial(Sign, paid=paid), 30_000, gamma=0.5, **plain)
    assert paid.plain(agent.value([1.0]) / 2) == pytest.approx(1, abs=0.05)
    if learner == "DQN":
        wrong, right = agent.outputs([1.0])
        assert (right - wrong) / paid.scale == pytest.approx(1, abs=0.1)
        assert paid.plain(agent.history[-1]["mean_q"] / 2) == pytest.approx(0.85, abs=0.15)
        by_torch = agent.to_torch()(torch.ones(1, 1))[1].detach()[0]
        np.testing.assert_allclose(by_torch, [wrong, right], rtol=1e-5)


def test_a_margin_that_is_given_is_in_the_units_of_the_rewards():
    task = partial(Sign, paid=Unit(1000))
    agent = trained("DQfD", task, 0, gamma=0, margin=5000, margin_coef=100, pretrain_updates=2000)
    wrong, right = agent.outputs([1.0])
    assert 4900 < right - wrong < 7500


@pytest.mark.parametrize(("given", "deviation"), [(None, 2000), (0, 1), (np.log(50), 50)])
def test_a_deviation_that_is_given_is_in_the_units_of_the_actions(given, deviation):
    agent = canter.PPO(partial(Aim, Unit(2000, 3000)), log_std_init=given)
    episodes = canter.record(agent, agent.envs, 100, seed=0)
    actions = np.concatenate([episode.actions for episode in episodes]).ravel()
    assert actions.std() == pytest.approx(deviation, rel=0.1, abs=1)
    mean = agent.outputs(episodes[0].observations[0])[0]
    density = torch.distributions.Normal(float(mean), deviation).log_prob(torch.tensor(actions[0]))
    assert episodes[0].log_probs[0] == pytest.approx(float(density), abs=1e-2)


def test_presets_work_in_the_environments_own_units():
    agent = canter.A2C(partial(Aim, Unit(2000, 3000)), preset="multi_agent_a2c")
    assert abs(agent.outputs([0.0])[0]) < 1
    options = canter.DQfD("kart", n_envs=1, preset="dqfd_paper", buffer_size=10).options
    assert (options["normalize_rewards"], options["fit_ranges"]) == (False, False)
    assert (options["margin"], options["huber_delta"]) == (0.8, 1)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(-3, 3, (2,), np.int64),
        spaces.Box(10, 16, (1,), np.uint8),
        spaces.Box(2**40, 2**40 + 6, (1,), np.int64),
        spaces.Box(1e9 + 0.1, 1e9 + 6.1, (1,), np.float64),
    ],
    ids=str,
)
def test_the_environment_gets_what_its_space_contains(space, tmp_path):
    """Match asserts that."""
    task = partial(Match, spaces.Discrete(3), int, space, lambda cue: space.low + 1 + 2 * cue)
    assert canter.evaluate("random", task, 200).mean < 0.3
    agent = canter.PPO(task).learn(30_000, progress=False)
    assert agent.evaluate().mean > 0.9
    agent.save(tmp_path / "policy")
    actions = [canter.load(tmp_path / "policy").act(cue) for cue in range(3)]
    np.testing.assert_array_equal(actions, [agent.act(cue) for cue in range(3)])
    by_torch = agent.to_torch()(torch.arange(3))[0].detach()
    np.testing.assert_allclose(by_torch, actions, rtol=0, atol=1e-4)


DIM = {
    "image": (
        spaces.Box(0, 255, (7, 7, 3), np.uint8),
        lambda cue: np.eye(7)[cue, :, None] * np.ones((7, 1, 3)),
    ),
    "floats": (spaces.Box(0, 1, (7, 7)), lambda cue: np.eye(7)[cue] * np.full((7, 1), 1e-5)),
    "bytes": (spaces.Box(0, 255, (1,), np.uint8), lambda cue: [200 + cue]),
    "shares": (spaces.Box(0, 1, (2,)), lambda cue: [1e-7 * cue, 1]),
    "ticks": (spaces.Box(0, 2**62, (1,), np.int64), lambda cue: [1_700_000_000_000 + cue]),
}


@pytest.mark.parametrize("kind", DIM)
def test_numbers_that_fill_little_of_their_declared_range_are_learned_from(kind):
    space, show = DIM[kind]
    agent = canter.PPO(partial(Match, space, show), n_steps=32).learn(8000, progress=False)
    assert agent.evaluate(300, deterministic=False).mean > 0.8
    batch = np.array([show(cue) for cue in range(3)], space.dtype)
    outputs = agent.to_torch()(torch.tensor(batch))[1].detach()
    np.testing.assert_allclose(outputs, [agent.outputs(x) for x in batch], atol=1e-4)


def test_fitted_ranges_are_resumed_and_follow_their_layers(tmp_path):
    def new_agent():
        return canter.PPO(Dim, n_envs=2, n_steps=8, conv=[[2, 3, 2]], hidden=[4], diagnose=False)

    new_agent().learn(42, progress=False).checkpoint(tmp_path / "run")
    resumed = canter.load(tmp_path / "run", Dim)
    layers = new_agent().load_layers(tmp_path / "run", ["conv", "hidden", "policy"])
    seen = Dim().reset(seed=0)[0]
    np.testing.assert_array_equal(layers.outputs(seen), resumed.outputs(seen))
    assert same_weights(resumed.learn(42, progress=False), new_agent().learn(84, progress=False))


def test_float64_is_exact_through_wrappers_and_for_who_asks():
    task = partial(Sign, Unit(20, 1.7e9))
    assert abs(canter.wrap(task(), frame_skip=2).reset(seed=0)[0][0] - 1.7e9) == 20
    batch = canter.make(task).batch()
    assert batch.observations().dtype == np.float32
    assert (abs(batch.observations(exact=True) - 1.7e9) == 20).all()


class Earlier(Sign):
    """Pays for the sign of the cue before this one, once there has been one."""

    def observe(self):
        self.earlier = getattr(self, "cue", 0) if self.time else 0
        return super().observe()

    def pay(self, action):
        return float(self.time == 0 or action == (self.earlier > 0))


def test_the_padding_of_a_frame_stack_is_no_reading():
    task = partial(Earlier, Unit(50, 101_325))
    agent = canter.PPO(canter.make(task, wrappers={"frame_stack": 4})).learn(20_000, progress=False)
    assert agent.evaluate().mean == 10


def test_a_stack_of_float64_is_no_image():
    task = partial(
        Match, spaces.Box(0, 200, (2, 1), np.float64), lambda cue: [[100], [100 + 1e-6 * cue]]
    )
    assert canter.PPO(task, n_steps=32).learn(4000, progress=False).evaluate().mean == 1


class Glitch(gymnasium.Wrapper):
    """One step alone gives a wild observation or reward."""

    def __init__(self, at=1000, observation=None, reward=None):
        super().__init__(gymnasium.make("CartPole-v1"))
        self.left, self.observation, self.reward = at, observation, reward

    def step(self, action):
        seen, reward, *rest = self.env.step(action)
        self.left -= 1
        if self.left == 0 and self.observation:
            seen = np.float32([*seen[:2], self.observation, seen[3]])
        return seen, self.reward if self.left == 0 and self.reward else reward, *rest


@pytest.mark.parametrize(
    ("wild", "named"),
    [
        ({"observation": 1e6}, r"step 1000 \(8000 .*index 2 of the observation was 1e\+06"),
        ({"reward": -1e9}, r"step 1000 .*the reward was -1e\+09"),
        ({"at": 1, "observation": 1e30, "reward": 1e30}, r"step 1 .* was 1e\+30"),
    ],
)
def test_one_wild_reading_is_told_of_and_does_no_harm(wild, named):
    with pytest.warns(canter.TrainingWarning, match=named) as caught:
        agent = canter.PPO(partial(Glitch, **wild)).learn(100_000, progress=False)
    assert len(caught) == len(wild.keys() - {"at"})
    assert caught[0].filename == __file__
    assert agent.evaluate(env="CartPole-v1").mean >= 475


@pytest.mark.parametrize("options", [{}, {"prioritized": True}, {"normalize_rewards": False}])
def test_a_huge_reward_leaves_dqn_as_it_would_be(options):
    with pytest.warns(canter.TrainingWarning, match=r"the reward was 3e\+38"):
        agent = canter.DQN(partial(Glitch, 150, reward=3e38), **options).learn(6000, progress=False)
    assert 1 < agent.value(np.zeros(4)) < 100


@pytest.mark.parametrize("flags", [["-O2"], ["-O2", "-ffast-math"]])
@pytest.mark.parametrize("task", [Sign, partial(Aim, Unit(2000, 3000))])
def test_a_header_refuses_what_is_not_finite(task, flags, tmp_path):
    agent = canter.A2C(task).learn(80, progress=False)
    valid, actions = header_actions(agent, [0.5, np.nan, np.inf, 1e300], tmp_path, *flags)
    assert list(valid) == [1, 0, 0, 0]
    assert task is Sign or list(actions[1:]) == [3000] * 3
