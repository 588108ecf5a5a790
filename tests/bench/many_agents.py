"""Many agents and the ways that they share networks, for learning.py."""

import importlib

import numpy as np

import canter
from trained import train

MODES = ["none", "full", "full+id", "selective"]
TEAM = {
    "n_envs": 16,
    "learning_rate": 1e-3,
    "n_epochs": 4,
    "batch_size": 256,
    "gamma": 0.95,
    "ent_coef": 0.01,
    "activation": "relu",
}
FORAGING = {
    **TEAM,
    "learning_rate": canter.Schedule(2e-3, 0, 1_000_000),
    "gamma": 0.9,
    "ent_coef": 0.001,
    "normalize_advantage": False,
    "sharing": "full",
}


def spread_agent(sizes, seed, sharing="selective", **form):
    """The agent, and the true groups, which are dealt to the agents in shuffled order."""
    groups = np.random.default_rng(seed).permutation(np.repeat(range(len(sizes)), sizes))
    env = canter.make("spread", groups=groups, **form)
    return canter.A2C(env, preset="multi_agent_a2c", sharing=sharing, seed=seed), groups


def finds_groups(sizes, seed, **form):
    agent, truth = spread_agent(sizes, seed, **form)
    found = agent.learn(200_000, progress=False).groups
    return float(len(set(zip(truth, found, strict=True))) == len(set(truth)) == len(set(found)))


def spread_return(sizes, seed, sharing="selective", **form):
    trained = train(spread_agent(sizes, seed, sharing, **form)[0], 1_000_000)
    trained.score = trained.agent.evaluate(1000).mean
    return trained


def penalty_saved(task, steps, seed):
    """The share of a random policy's penalty that is avoided, on the same episodes."""
    env = importlib.import_module(f"mpe2.{task}").parallel_env
    agent = canter.PPO(env, seed=seed, **TEAM).learn(steps, progress=False)
    return 1 - agent.evaluate(200).mean / canter.evaluate(canter.RandomPolicy(), env, 200).mean


def padded_tag():
    """Padded to one space, so that nothing tells a learner that there are two kinds of agent."""
    import supersuit
    from mpe2 import simple_tag_v4

    return supersuit.pad_observations_v0(simple_tag_v4.parallel_env())


def tag(seed, sharing):
    """The hunters' return against a random prey, the prey's against random hunters, and groups."""
    warm_up = {"sharing_warmup": 10_000} if sharing == "selective" else {}
    envs = canter.make(padded_tag, TEAM["n_envs"], teams=[0, 0, 0, 1])
    trained = train(canter.PPO(envs, seed=seed, sharing=sharing, **TEAM, **warm_up), 100_000)
    returns = trained.agent.evaluate(400, opponent="random").per_agent
    trained.score = [returns["adversary_0"], returns["agent_0"], len(set(trained.agent.groups))]
    return trained
