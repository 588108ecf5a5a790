"""The bundled tasks against Gymnasium's, step for step."""

import gymnasium
import numpy as np
import pytest

import canter

# Each has a player that reaches the task's ending, or its walls and speed limits.
TASKS = {
    "cartpole": ("CartPole-v1", lambda o: int(o[2] + 0.3 * o[3] + 0.03 * o[1] > 0)),
    "pendulum": ("Pendulum-v1", lambda o: np.float32([2 * np.sign(o[2])])),
    "acrobot": ("Acrobot-v1", lambda o: 2 * int(o[5] > 0)),
    "mountain_car": ("MountainCar-v0", lambda o: 2 * int(o[1] >= 0)),
}


def hidden_state(envs):
    return envs._native.save_state()["state/0/own/state"]


@pytest.mark.parametrize("name", TASKS)
def test_matches_gymnasium(name):
    gym_id, player = TASKS[name]
    theirs, ours = gymnasium.make(gym_id), canter.make(name, 1)
    assert ours.action_space == theirs.action_space
    assert ours.observation_space == theirs.observation_space
    theirs.action_space.seed(0)
    batch = ours.reset(seed=0)
    endings = set()
    for episode in range(8):
        theirs.reset()
        ended = False
        while not ended:
            # Two of the tasks are chaotic, so each step starts from the same state.
            theirs.unwrapped.state = hidden_state(ours)
            action = (
                player(batch.observations()[0]) if episode % 2 else theirs.action_space.sample()
            )
            expected, reward, terminated, truncated, _ = theirs.step(action)
            batch = ours.step([action])
            ended = terminated or truncated
            seen = batch.next_observations([0])
            np.testing.assert_allclose(seen[0], expected, rtol=1e-6, atol=1e-6)
            assert batch.rewards[0] == pytest.approx(reward, rel=1e-6)
            assert batch.terminated[0] == terminated
            assert batch.truncated[0] == (truncated and not terminated)
        endings.add(bool(terminated))
    assert endings == ({False} if name == "pendulum" else {False, True})


@pytest.mark.parametrize("name", TASKS)
def test_starts_as_gymnasium_does(name):
    theirs = gymnasium.make(TASKS[name][0])
    expected = np.array([theirs.reset(seed=seed)[0] for seed in range(3000)])
    starts = canter.make(name, 3000).reset().observations()
    quantiles = np.linspace(0, 1, 5)
    error = np.quantile(starts, quantiles, axis=0) - np.quantile(expected, quantiles, axis=0)
    assert (np.abs(error) <= 0.06 * np.ptp(expected, axis=0)).all()
