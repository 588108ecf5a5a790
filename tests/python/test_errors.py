"""Bad input gets an error that names the cause."""

import numpy as np
import pytest
from gymnasium import spaces

import canter
from tiny import Counter, Match


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learning_rat": 1e-3}, "unknown option 'learning_rat'; did you mean 'learning_rate'"),
        ({"nenvs": 2}, "did you mean 'n_envs'"),
        ({"gamma": 1.5}, "option 'gamma': it must be from 0 to 1, not 1.5"),
        ({"gamma": float("nan")}, "option 'gamma': it must be finite"),
        ({"seed": 10**30}, "option 'seed'"),
        ({"learning_rate": lambda _: 1e-3}, "'learning_rate': it must be a number or a schedule"),
        ({"hidden": 64}, "option 'hidden': it must be a list"),
        ({"activation": "tan"}, "did you mean 'tanh'"),
        ({"engine": "libtorc"}, "did you mean 'libtorch'"),
        ({"n_envs": 0}, "n_envs must be"),
        ({"hidden": [60_000] * 9}, "GB"),
    ],
)
def test_a_wrong_option(options, message):
    with pytest.raises(ValueError, match=message):
        canter.PPO("cartpole", **options)


def test_numpy_numbers_are_fine_as_options():
    agent = canter.PPO("cartpole", n_steps=np.int64(8), gamma=np.float32(0.5), hidden=np.array([4]))
    assert agent.options.items() >= {"n_steps": 8, "gamma": 0.5, "hidden": [4]}.items()
    assert agent.learn(1e2, progress=False).steps == 104


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: canter.make("cartpol"), ValueError, "did you mean 'cartpole'"),
        (lambda: canter.make("cartpole", gravity=1), ValueError, "unknown option 'gravity'"),
        (lambda: canter.make(42), TypeError, "42 is not an environment"),
        (lambda: canter.make(Match(spaces.Text(5), str)), ValueError, "Text.* is not supported"),
        (
            lambda: canter.make(Match(spaces.Discrete(3), int, spaces.Dict(a=spaces.Text(2)))),
            ValueError,
            r"the action space Text.* is not supported",
        ),
        (lambda: canter.PPO("cartpole").learn(-1), ValueError, "option 'steps'"),
        (lambda: canter.PPO("cartpole").evaluate(0), ValueError, "option 'episodes'"),
        (lambda: canter.make("cartpole", 2).step([0]), ValueError, "2 rows must act"),
        (lambda: canter.make("cartpole", 1).step([2]), ValueError, "outside Discrete"),
        (lambda: canter.make("cartpole").batch().observations([8]), IndexError, "index 8 is out"),
    ],
)
def test_a_wrong_argument(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (spaces.Box(0, 1, (2, 3)), np.zeros((3, 2)), r"shape \[3, 2\], but its space has \[2, 3\]"),
        (
            spaces.Box(0, 1, (2,)),
            [0, np.nan],
            "NaN at index 1 .environment 0, agent 'agent', step 0",
        ),
        (spaces.Box(0, 1, (1,)), [1e300], "infinity"),
        (spaces.Box(0, 1, (1,)), None, "must be numbers, not NoneType"),
        (spaces.Box(0, 255, (1,), np.uint8), [256], "cannot hold 256"),
        (spaces.Discrete(3), 3, r"holds 3, which is outside Discrete\(3\)"),
        (spaces.Dict(a=spaces.Discrete(2)), {"b": 0}, "no entry 'a'"),
        (spaces.Dict(a=spaces.Box(0, 1)), {"a": [0, 0]}, "entry 'a' has the shape"),
    ],
)
def test_a_wrong_observation(space, observation, message):
    env = Match(space, lambda _: observation)
    with pytest.raises(ValueError, match=message):
        canter.PPO(env).learn(10, progress=False)
    with pytest.raises(ValueError, match=message):
        canter.check_env(env)
    with pytest.raises(ValueError, match=message.partition(", step")[0]):
        canter.PPO(env).act(observation)


@pytest.mark.parametrize(
    ("result", "error", "message"),
    [
        (([0], np.nan, False, False, {}), canter.NumericError, "the reward is NaN"),
        (([0], [1, 2], False, False, {}), ValueError, "a reward must be one number"),
        (([0], 1.0, False, {}), ValueError, "must return .observation, reward, terminated"),
    ],
)
def test_a_wrong_step(result, error, message):
    env = Counter()
    env.step = lambda _: result
    with pytest.raises(error, match=message):
        canter.A2C(env).learn(10, progress=False)


def test_a_wrong_mask():
    agent = canter.PPO("cartpole")
    assert [agent.act([0] * 4, mask=mask) for mask in ([0, 1], [True, False])] == [1, 0]
    with pytest.raises(ValueError, match="no legal action"):
        agent.act([0] * 4, mask=[0, 0])
    with pytest.raises(ValueError, match=r"the action mask has the shape \[3\]"):
        agent.act([0] * 4, mask=[1, 1, 1])
