"""A new algorithm in one file: tabular Q-learning, with Canter's loop, logs and evaluation."""

from typing import Any

import numpy as np

import canter


class Greedy(canter.Policy):
    def __init__(self, states: int, actions: int) -> None:
        self.q = np.ones((states, actions))  # optimism makes it explore

    def act(self, batch: canter.Batch, rows: np.ndarray, deterministic: bool) -> np.ndarray:
        return np.asarray(self.q[batch.observations(rows)].argmax(axis=1))

    def save_state(self) -> dict[str, Any]:
        return {"q": self.q}

    def load_state(self, state: dict[str, Any]) -> None:
        self.q = state["q"]


class QLearning(canter.Learner):
    policy: Greedy

    def __init__(self, states: int, actions: int, rate: float = 0.5, gamma: float = 0.95) -> None:
        self.policy = Greedy(states, actions)
        self.rate = rate
        self.gamma = gamma

    def act(self, batch: canter.Batch) -> np.ndarray:
        self.rows = batch.acting
        self.states = batch.observations(self.rows)
        self.actions = self.policy.act(batch, self.rows, deterministic=True)
        return self.actions

    def observe(self, batch: canter.Batch) -> dict[str, float]:
        q = self.policy.q
        future = q[batch.next_observations(self.rows)].max(axis=1) * ~batch.terminated[self.rows]
        targets = batch.rewards[self.rows] + self.gamma * future
        errors = targets - q[self.states, self.actions]
        q[self.states, self.actions] += self.rate * errors
        return {"td_error": float(np.abs(errors).max(initial=0))}


if __name__ == "__main__":
    lake = canter.make("FrozenLake-v1", is_slippery=False)
    agent = canter.Agent(QLearning(states=16, actions=4), lake)
    with agent.checkpoint_on_interrupt("interrupted.safetensors"):  # agent.restore opens it
        agent.learn(10_000)
    print(f"Reached the goal in {agent.evaluate().mean:.0%} of episodes")
