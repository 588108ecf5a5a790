"""DQN and DQfD, for learning.py. Run by itself, it draws docs/images/dqfd.png."""

import multiprocessing
from functools import partial

import gymnasium
import numpy as np
from gymnasium.envs.box2d.lunar_lander import heuristic

import canter
from from_examples import ROOT, example
from trained import train


def push(observation):
    return 2 if observation[1] >= 0 else 0


def pilot(observation, lander=gymnasium.make("LunarLander-v3")):  # noqa: B008
    return heuristic(lander, observation)


def clumsy(expert, actions, seed, share=0.3):
    random = np.random.default_rng(seed)
    return lambda seen: random.integers(actions) if random.random() < share else expert(seen)


TASKS = {"MountainCar-v0": (push, 30_000), "LunarLander-v3": (pilot, 100_000)}
VARIANTS = {
    "DQfD": {},
    "no margin loss": {"margin_coef": 0},
    "no n-step loss": {"n_step_coef": 0},
    "DQN": None,
}


def agent_for(env, variant, seed, expert=None):
    if VARIANTS[variant] is None:
        return canter.DQN(env, seed=seed, preset="dqn_plain")
    shown = canter.Demonstrations.record(env, expert or TASKS[env][0], episodes=20, seed=seed)
    return canter.DQfD(env, demonstrations=shown, seed=seed, **VARIANTS[variant])


def dqfd(env, seed):
    return agent_for(env, "DQfD", seed).learn(TASKS[env][1], progress=False).evaluate(100).mean


def poor_demonstrator(seed):
    """DQfD's return, and its gain over a demonstrator who acts at random three times in ten."""
    env, expert = "MountainCar-v0", clumsy(push, 3, seed)
    own = agent_for(env, "DQfD", seed, expert).learn(30_000, progress=False).evaluate(100).mean
    return [own, own - np.mean(canter.Demonstrations.record(env, expert, 100, seed=100).returns)]


def mario(algorithm, level, seed, device="cpu"):
    game = example("mario")
    options = game.settings(game.STEPS)
    if device != "cpu":
        options |= {"device": device, "precision": "float32"}
    if algorithm == "DQfD":
        options["demonstrations"] = game.find_demonstrations(level, game.TRACES)
        options["pretrain_updates"] = game.PRETRAIN_UPDATES
    else:  # it has to explore for itself
        options["epsilon"] = canter.Schedule(1, 0.01, 100_000, "exponential")
    agent = getattr(canter, algorithm)(game.training_envs(level), seed=seed, **options)
    trained = train(agent, game.STEPS)
    trained.score = game.flags(agent, level, 100)
    return trained


def curve(env, variant, seed):
    agent, tenth = agent_for(env, variant, seed), TASKS[env][1] // 10
    return [agent.learn(steps, progress=False).evaluate(8).mean for steps in [0] + [tenth] * 10]


def main():
    from matplotlib import pyplot

    figure, plots = pyplot.subplots(1, 2, figsize=(10, 3.6))
    with multiprocessing.Pool() as pool:
        for axes, (env, (expert, steps)) in zip(plots, TASKS.items(), strict=True):
            along = np.linspace(0, steps, 11)
            for variant in VARIANTS:
                curves = pool.map(partial(curve, env, variant), range(3), 1)
                axes.plot(along, np.median(curves, axis=0), label=variant)
                axes.fill_between(along, np.min(curves, axis=0), np.max(curves, axis=0), alpha=0.15)
            shown = np.mean(canter.Demonstrations.record(env, expert, 100).returns)
            axes.axhline(shown, color="0.4", linestyle=":", label="demonstrator")
            axes.set(title=env, xlabel="steps after pretraining", ylabel="evaluation return")
    plots[1].set_ylim(bottom=-400)
    plots[1].legend(loc="lower right")
    figure.tight_layout()
    figure.savefig(ROOT / "docs/images/dqfd.png", dpi=90)


if __name__ == "__main__":
    main()
