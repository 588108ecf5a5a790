import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import canter

MIRROR = canter.Symmetry(observation=lambda seen: -seen, action=lambda push: 1 - push)


class Plain(canter.Env):
    def __init__(self, observation_space=None, action_space=None):
        self.observation_space = observation_space or spaces.Box(-1, 1, (1,))
        self.action_space = action_space or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0, True, False, {}


class AlwaysRight(Plain):
    """Pays for pushing toward a light, which is never on the left."""

    symmetries = (MIRROR,)

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), float(action), True, False, {}


def lists(symmetry, *both):
    return canter.make(Plain(*both), symmetries=[symmetry])._spec["symmetries"][0]


def has_symmetries(agent):
    return "symmetries" in agent.learner._native.policy.describe()["env"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: AlwaysRight,
        lambda: gymnasium.wrappers.RecordEpisodeStatistics(AlwaysRight()),
        lambda: canter.wrap(AlwaysRight(), reward_scale=1.5),
        lambda: canter.make(AlwaysRight, 2, processes=True),
    ],
)
def test_an_environments_own_symmetry_is_learned_from(make):
    options = {"learning_starts": 0, "normalize_observations": False, "batch_size": 16}
    with canter.DQN(make(), **options).learn(600, progress=False) as agent:
        assert (agent.act([1.0]), agent.act([-1.0])) == (1, 0)
        assert agent.value([-1.0]) == pytest.approx(agent.value([1.0]), abs=0.1)


def test_functions_become_the_cores_lists():
    arms = spaces.Dict({"right": spaces.Box(-1, 1, (2,)), "left": spaces.Box(-1, 1, (2,))})
    swap = canter.Symmetry(
        lambda seen: {"left": seen["right"] * [1, -1], "right": seen["left"] * [1, -1]},
        lambda action: -action[::-1],
    )
    assert lists(swap, arms, spaces.Box(-2, 2, (2,))) == {
        "observation": [2, 3, 0, 1],
        "negated_observation": [1, 3],
        "action": [1, 0],
        "negated_action": [0, 1],
    }
    turn = canter.Symmetry(action=lambda action: (action - 4) % 3 + 5)
    assert lists(turn, None, spaces.Discrete(3, start=5))["action"] == [2, 0, 1]
    cross = canter.Symmetry(action=lambda action: np.array([1 - action[1], action[0]]))
    for space in (spaces.MultiDiscrete([2, 2]), spaces.MultiBinary(2)):
        assert lists(cross, None, space)["action"] == [3, 2, 0, 1]


@pytest.mark.parametrize(
    ("symmetry", "message"),
    [
        (canter.Symmetry(lambda seen: 2 * seen), "only move the observation's numbers"),
        (canter.Symmetry(lambda seen: seen[:0]), "must give what it takes"),
        (canter.Symmetry(action=lambda action: 0), "only move the action's numbers"),
        (canter.Symmetry(action=lambda action: 2 - action), "outside Discrete"),
        (canter.Symmetry(np.abs), "only move the observation's numbers"),
        (np.flip, "a list of canter.Symmetry"),
    ],
)
def test_what_is_no_symmetry_is_refused(symmetry, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lists(symmetry)


def test_a_function_that_changes_values_is_not_taken_for_one_that_moves_them():
    colours = canter.Symmetry(lambda board: np.where(board < 3, (3 - board) % 3, board))
    with pytest.raises(ValueError, match="only move the observation's numbers"):
        lists(colours, spaces.Box(0, 2, (3, 3), np.int8))
    parity = canter.Symmetry(action=lambda bits: np.array([bits[0], bits[0] ^ bits[1]]))
    with pytest.raises(ValueError, match="only move the action's numbers"):
        lists(parity, None, spaces.MultiBinary(2))


@pytest.mark.parametrize("declared", [MIRROR, [np.flip]])
def test_an_attribute_that_is_no_list_of_symmetries_is_refused(declared):
    with pytest.raises(TypeError, match=r"a list of canter\.Symmetry"):
        canter.make(type("Wrong", (Plain,), {"symmetries": declared}))


def test_a_run_keeps_its_symmetries(tmp_path):
    agent = canter.PPO(canter.make("cartpole", 2, symmetries=[MIRROR]), n_steps=32)
    agent.learn(100, progress=False).checkpoint(tmp_path / "run")
    copies = [canter.load(tmp_path / "run"), pickle.loads(pickle.dumps(agent))]
    expected = agent.learn(100, progress=False).parameters()
    for copy in copies:
        np.testing.assert_equal(copy.learn(100, progress=False).parameters(), expected)
    assert has_symmetries(agent.set_env("cartpole", n_envs=3))
    assert not has_symmetries(agent.set_env(canter.make("cartpole", 3, symmetries=[])))


@pytest.mark.parametrize(
    "make",
    [
        lambda: canter.make(AlwaysRight, wrappers={"frame_stack": 2}),
        lambda: canter.make(gymnasium.wrappers.FrameStackObservation(AlwaysRight(), 2)),
        lambda: canter.make(gymnasium.wrappers.TransformObservation(AlwaysRight(), abs, None)),
    ],
)
def test_symmetries_that_a_wrapper_breaks_are_left_out_with_a_warning(make):
    with pytest.warns(UserWarning, match="do not pass through"):
        envs = make()
    assert not has_symmetries(canter.PPO(envs))
    envs = canter.make(AlwaysRight, wrappers={"frame_stack": 2}, symmetries=[MIRROR])
    assert has_symmetries(canter.PPO(envs))
