"""The baseline for many agents: A2C as a plain PyTorch loop over a NumPy spread.

All agents of all environments go through one actor and one critic as one batch.
"""

import time

import numpy as np
import torch
from torch import nn

N_ENVS, N_STEPS, GAMMA = 8, 5, 0.99
FORCES = np.float32([[0, 0], [-5, 0], [5, 0], [0, -5], [0, 5]])


class Spread:
    def __init__(self, sizes, seed):
        self.groups = np.repeat(range(len(sizes)), sizes)
        self.random = np.random.default_rng(seed)
        self.reset()

    def reset(self):
        self.time = 0
        self.position = self.random.uniform(-1, 1, (N_ENVS, len(self.groups), 2)).astype("f")
        self.velocity = np.zeros_like(self.position)
        self.landmarks = self.random.uniform(-3, 3, (N_ENVS, self.groups[-1] + 1, 2)).astype("f")

    def observe(self):
        offsets = self.landmarks[:, None] - self.position[:, :, None]
        offsets = offsets.reshape(N_ENVS, len(self.groups), -1)
        return torch.from_numpy(np.concatenate([self.velocity, self.position, offsets], axis=2))

    def step(self, actions):
        self.time += 1
        self.velocity = 0.75 * self.velocity + 0.1 * FORCES[actions]
        self.position = self.position + 0.1 * self.velocity
        distances = np.linalg.norm(self.position - self.landmarks[:, self.groups], axis=2)
        return torch.from_numpy(-0.5 * distances)


def network(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


def train(sizes, steps, seed):
    """Gives the seconds that training took, and the mean return of its last 100 episodes."""
    torch.manual_seed(seed)
    env = Spread(sizes, seed)
    actor, critic = (network(4 + 2 * len(sizes), outputs) for outputs in (5, 1))
    parameters = [*actor.parameters(), *critic.parameters()]
    optimizer = torch.optim.Adam(parameters, 3e-4, eps=1e-5)
    earned = []

    began = time.perf_counter()
    for _ in range(steps // (N_ENVS * N_STEPS)):
        observations, actions, rewards = [], [], []
        with torch.no_grad():
            for _ in range(N_STEPS):
                observations.append(env.observe())
                probabilities = actor(observations[-1]).softmax(-1).view(-1, 5)
                actions.append(torch.multinomial(probabilities, 1).view(N_ENVS, -1))
                rewards.append(env.step(actions[-1].numpy()))
            returns = [critic(env.observe()).squeeze(-1)]  # episodes end only between rollouts
            for reward in reversed(rewards):
                returns.append(reward + GAMMA * returns[-1])
        earned.append(rewards)
        if env.time == 50:
            env.reset()

        seen = torch.stack(observations)
        advantages = torch.stack(returns[:0:-1]) - critic(seen).squeeze(-1)
        logs = actor(seen).log_softmax(-1)
        chosen = logs.gather(-1, torch.stack(actions)[..., None]).squeeze(-1)
        entropy = -(logs.exp() * logs).sum(-1)
        losses = -chosen * advantages.detach() + 0.5 * advantages**2 - 0.01 * entropy
        optimizer.zero_grad()
        losses.sum(-1).mean().backward()
        nn.utils.clip_grad_norm_(parameters, 0.5)
        optimizer.step()
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "return": 50 * np.array(earned[-125:]).sum(-1).mean().item()}
