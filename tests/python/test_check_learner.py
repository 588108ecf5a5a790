"""The built-in learners conform, and each way of breaking one is named."""

import numpy as np
import pytest
from gymnasium import spaces

import canter


@pytest.mark.parametrize("algorithm", [canter.A2C, canter.PPO, canter.DQN])
def test_the_built_in_learners_conform(algorithm):
    canter.check_learner(lambda env, seed: algorithm(env, seed=seed))


def test_other_spaces_and_the_other_engine():
    def make(env, seed):
        return canter.PPO(env, seed=seed, n_steps=16, n_epochs=1, engine="libtorch")

    seen = spaces.Dict(a=spaces.Discrete(4, start=2), b=spaces.Box(-np.inf, np.inf, (2,)))
    canter.check_learner(make, 300, observation_space=seen, action_space=spaces.Box(-2, 2, (2,)))


class Greedy(canter.Policy):
    def __init__(self, random, flaw):
        self.weights = random.normal(size=(3, 3))
        self.bias = random.normal(size=3)
        self.flaw = flaw

    def values(self, observations):
        return observations @ self.weights + self.bias

    def act(self, batch, rows, deterministic):
        masks = None if self.flaw == "policy ignores masks" else batch.masks(rows)
        values = self.values(batch.observations(rows))
        return np.where(True if masks is None else masks, values, -np.inf).argmax(1)

    def save_state(self):
        bias = {} if self.flaw == "bias unsaved" else {"bias": self.bias}
        return {"weights": self.weights, **bias}

    def load_state(self, state):
        vars(self).update(state)


class LinearQ(canter.Learner):
    """Sound, but for its flaw."""

    def __init__(self, seed, flaw):
        self.random = np.random.default_rng({"unseeded": None, "one seed": 0}.get(flaw, seed))
        self.policy = Greedy(self.random, flaw)
        self.flaw = flaw

    def act(self, batch):
        masks = None if self.flaw == "training ignores masks" else batch.masks()
        self.seen = batch.observations()
        noisy = self.policy.values(self.seen) + self.random.gumbel(size=(len(batch), 3))
        self.actions = np.where(True if masks is None else masks, noisy, -np.inf).argmax(1)
        return self.actions

    def observe(self, batch):
        ended = {
            "stops at time limits": batch.terminated | batch.truncated,
            "never stops": np.zeros(len(batch), bool),
        }.get(self.flaw, batch.terminated)
        rows = np.arange(len(batch))
        future = self.policy.values(batch.next_observations(rows)).max(1) * ~ended
        errors = batch.rewards + 0.9 * future - self.policy.values(self.seen)[rows, self.actions]
        rate = 0 if self.flaw == "learns nothing" else 0.01
        np.add.at(self.policy.weights.T, self.actions, rate * errors[:, None] * self.seen)
        return None if self.flaw == "counts no update" else {"error": errors.mean()}

    def save_state(self):
        return {} if self.flaw == "generator unsaved" else self.random.bit_generator.state

    def load_state(self, state):
        if state:
            self.random.bit_generator.state = state


def check(flaw, **options):
    canter.check_learner(lambda env, seed: canter.Agent(LinearQ(seed, flaw), env), 200, **options)


def test_a_sound_learner_of_ones_own_conforms():
    check(None)
    check("stops at time limits", bootstraps=False)


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ("counts no update", "updates: it counted no update"),
        ("learns nothing", "updates: its updates change nothing"),
        ("training ignores masks", "masks: .* mask forbids"),
        ("policy ignores masks", "masks: .* mask forbids"),
        ("bias unsaved", "saving: a restored policy acts differently"),
        ("unseeded", "seeds: the same seed"),
        ("one seed", "seeds: another seed"),
        ("stops at time limits", "time limits: .* truncated"),
        ("never stops", "time limits: .* terminated"),
        ("generator unsaved", "exact resume"),
    ],
)
def test_each_flaw_is_named(flaw, message):
    with pytest.raises(ValueError, match=f"check of {message}"):
        check(flaw)


def test_make_must_give_new_agents():
    with pytest.raises(TypeError, match="must give an agent"):
        canter.check_learner(lambda env, seed: LinearQ(seed, None))
    made = []
    with pytest.raises(ValueError, match="new learner each time"):
        canter.check_learner(lambda env, seed: made.append(canter.A2C(env)) or made[0])
