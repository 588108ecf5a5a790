"""What an agent says to a fixed series of observations. tests/files/answers-*.json hold these."""

import math

import numpy as np
from gymnasium import spaces


def observation(space, step):
    """Made by arithmetic alone, so that no library's generator is part of the question."""
    if isinstance(space, spaces.Dict):
        return {key: observation(entry, step) for key, entry in space.items()}
    wave = np.sin(1 + step + 1.7 * np.arange(math.prod(space.shape))).reshape(space.shape)
    if space.dtype == np.uint8:
        return np.round(5 + 5 * wave).astype(np.uint8)
    if space.dtype == np.float64:
        return [300, 0] + wave * [20, 1e-5]
    return np.clip(0.5 * wave, space.low, space.high).astype(space.dtype)


def answers_of(agent):
    """In one episode, so that a policy with memory shows what it carries."""
    answers = {"values": [], "outputs": [], "actions": []}
    for step in range(4):
        seen = observation(agent.envs.observation_space, step)
        answers["values"].append(agent.value(seen, agent=0))
        answers["outputs"].append(agent.outputs(seen, agent=0).tolist())
        answers["actions"].append(np.asarray(agent.act(seen, agent=0)).tolist())
    return answers
