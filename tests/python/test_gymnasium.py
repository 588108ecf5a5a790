"""Gymnasium's environments, spaces and masks, as they come."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import canter
from tiny import Counter, Match, Recorder, same_weights

QUICK = {"learning_rate": 0.01, "n_steps": 16, "hidden": [16]}


def recorded(env, steps=30):
    return canter.Agent(Recorder(), env).learn(steps, progress=False)


@pytest.mark.parametrize("terminates", [True, False])
@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_exactly_the_real_transitions_are_seen(mode, terminates):
    counter = partial(Counter, terminates)
    env = SyncVectorEnv([counter] * 2, copy=False, autoreset_mode=mode) if mode else counter()
    SyncVectorEnv([Counter])  # another instance, with another mode, must not matter
    agent = recorded(env)
    episode = [(0, 1, False, False), (1, 2, False, False), (2, 3, terminates, not terminates)]
    assert sorted(agent.learner.transitions) == sorted(episode * 10)
    assert agent.history[-1].items() >= {"return": 3, "length": 3, "info/count": 3}.items()


@pytest.mark.parametrize("mode", ["sync", "async", "vector_entry_point"])
def test_vector_environments_learn(mode):
    envs = gymnasium.make_vec("CartPole-v1", 4, vectorization_mode=mode)
    agent = canter.PPO(envs, learning_rate=2e-3, n_steps=128).learn(12_000, progress=False)
    assert agent.evaluate(8).mean > 150
    envs.close()


OBSERVATIONS = {
    "discrete": (spaces.Discrete(3, start=-5), lambda cue: cue - 5),
    "multi-discrete": (spaces.MultiDiscrete([[2, 3]], start=[[1, 1]]), lambda c: [[1, c + 1]]),
    "multi-binary": (spaces.MultiBinary(3), lambda cue: np.eye(3, dtype=np.int8)[cue]),
    "scalar": (spaces.Box(0, 2000, ()), lambda cue: 1000.0 * cue),
    "image": (spaces.Box(0, 255, (3, 1, 1), np.uint8), lambda c: 255 * np.eye(3, dtype="B")[c]),
    "nested": (
        spaces.Dict(z=spaces.Discrete(2), a=spaces.Tuple([spaces.Box(0, 1), spaces.Discrete(3)])),
        lambda cue: {"a": ([0.5], cue), "z": 1},
    ),
}


@pytest.mark.parametrize("kind", OBSERVATIONS)
def test_each_kind_of_observation_is_learned(kind, tmp_path):
    space, show = OBSERVATIONS[kind]
    agent = canter.PPO(lambda: Match(space, show), **QUICK).learn(3000, progress=False)
    agent.save(tmp_path / "policy")
    for player in (agent, canter.load(tmp_path / "policy")):
        assert [player.act(show(cue)) for cue in range(3)] == [0, 1, 2]


ACTIONS = {
    "discrete": (spaces.Discrete(3, start=10), lambda cue: cue + 10),
    "multi-discrete": (spaces.MultiDiscrete([[3], [4]], np.int16), lambda cue: [[cue], [3 - cue]]),
    "multi-binary": (spaces.MultiBinary(2), lambda cue: [cue % 2, cue // 2]),
    "float64": (spaces.Box(-0.1, 0.7, (2, 1), np.float64), lambda cue: [[0.3 * cue], [0.7]]),
}


@pytest.mark.parametrize("kind", ACTIONS)
def test_each_kind_of_action_is_learned_and_is_in_its_space(kind):
    space, answer = ACTIONS[kind]
    agent = canter.PPO(lambda: Match(spaces.Discrete(3), int, space, answer), **QUICK)
    assert agent.learn(5000, progress=False).evaluate().mean > 0.93
    assert space.contains(agent.act(1))
    assert space.contains(agent.act(1, deterministic=False))


def test_the_type_and_layout_of_an_observation_do_not_matter():
    space = spaces.Box(-1, 1, (2, 3))

    def trained(convert):
        env = partial(Match, space, lambda cue: convert(np.eye(3, dtype=np.float32)[[cue, 0]]))
        return canter.PPO(env, **QUICK).learn(300, progress=False)

    clean = trained(np.asarray)
    for convert in (
        *(partial(np.asarray, dtype=dtype) for dtype in ("f8", "f2", ">f4", "i8", "u1", bool)),
        np.asfortranarray,
        lambda array: np.repeat(array, 2, axis=1)[:, ::2],
        np.ndarray.tolist,
    ):
        assert same_weights(clean, trained(convert))


def test_the_order_of_a_dicts_keys_does_not_matter():
    def trained(space_keys, observation_keys):
        space = spaces.Dict([(key, spaces.Discrete(3)) for key in space_keys])
        env = partial(Match, space, lambda cue: {k: cue * (k == "a") for k in observation_keys})
        return canter.PPO(env, **QUICK).learn(300, progress=False)

    assert same_weights(trained("ab", "ab"), trained("ba", "ab"))
    assert same_weights(trained("ab", "ab"), trained("ab", "ba"))


class Masked(canter.Env):
    """Each choice has one legal option, which it gives in one of the usual places."""

    action_space = spaces.MultiDiscrete([3, 4])

    def __init__(self, place):
        self.place = place
        self.observation_space = spaces.Dict(seen=spaces.Box(0, 1))
        if place == "observation":
            self.observation_space["action_mask"] = spaces.MultiBinary(7)
        if place == "method":
            self.action_masks = lambda: np.concatenate(self.masks).astype(bool).tolist()

    def draw(self):
        self.legal = self.np_random.integers([3, 4])
        self.masks = tuple(np.eye(n, dtype=np.int8)[self.legal[n - 3]] for n in (3, 4))
        observation = {"seen": np.zeros(1, np.float32)}
        if self.place == "observation":
            observation["action_mask"] = np.concatenate(self.masks)
        return observation, {"action_mask": self.masks} if self.place == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.draw()

    def step(self, action):
        assert (action == self.legal).all()
        observation, info = self.draw()
        return observation, 1.0, bool(self.np_random.random() < 0.3), False, info


@pytest.mark.parametrize("place", ["info", "observation", "method"])
@pytest.mark.parametrize("mode", [None, "async", *AutoresetMode])
def test_masks_are_found_and_obeyed(place, mode):
    env = partial(Masked, place)
    if mode:
        env = (
            AsyncVectorEnv([env] * 2)
            if mode == "async"
            else SyncVectorEnv([env] * 3, autoreset_mode=mode)
        )
    agent = canter.A2C(env).learn(200, progress=False)
    assert agent.history[-1]["entropy"] == 0
    assert agent.act({"seen": [0]}, mask=([0, 0, 1], [0, 1, 0, 0])).tolist() == [2, 1]
    assert agent.act({"seen": [0], "action_mask": [1, 0, 0, 0, 0, 0, 1]}).tolist() == [0, 3]


def test_real_environments_with_other_spaces_run():
    for name in ("FrozenLake-v1", "Blackjack-v1", "MountainCarContinuous-v0"):
        agent = canter.PPO(name, n_envs=2, n_steps=32).learn(200, progress=False)
        env = gymnasium.make(name)
        assert env.action_space.contains(agent.act(env.reset()[0]))
        canter.check_env(env, steps=100)


def test_an_env_object_is_used_alone_or_copied():
    assert canter.PPO(Counter()).envs.n_envs == 1
    agent = canter.PPO(gymnasium.make("CartPole-v1"), n_envs=3)
    assert len(np.unique(agent.envs.batch().observations(), axis=0)) == 3
    assert canter.evaluate(agent.policy, canter.make("CartPole-v1", max_steps=4)).mean == 4
