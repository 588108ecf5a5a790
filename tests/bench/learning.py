"""Reproduces the learning results in docs/performance.md.

Each is the median, over seeds, of a score on evaluation episodes that training never saw.
"""

import argparse
import importlib
import multiprocessing
import statistics
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import board_games
import canter
import pixels
import q_learning
import recall


@dataclass
class Result:
    title: str
    run: Callable[[int], float | list[float]]  # from a seed to the score, or to several
    target: float | list[float] | None
    seeds: int = 5
    summary: Callable[[list[float]], float] = statistics.median


def train_and_evaluate(algorithm, env, steps, options, seed):
    warnings.filterwarnings("ignore", module="gymnasium")  # it objects to a list of rewards
    agent = algorithm(env, seed=seed, **options).learn(steps, progress=False)
    return agent.evaluate(100).mean


def gymnasium_result(algorithm, env, steps, target, seeds=5, **options):
    title = f"{algorithm.__name__}, {env.rpartition(':')[2]}, {steps:,} steps"
    return Result(title, partial(train_and_evaluate, algorithm, env, steps, options), target, seeds)


def spread_agent(sizes, seed, sharing="selective"):
    """The agent, and the true groups, which are dealt to the agents in shuffled order."""
    groups = np.random.default_rng(seed).permutation(np.repeat(range(len(sizes)), sizes))
    env = canter.make("spread", groups=groups)
    return canter.A2C(env, preset="multi_agent_a2c", sharing=sharing, seed=seed), groups


def finds_groups(sizes, seed):
    agent, truth = spread_agent(sizes, seed)
    found = agent.learn(200_000, progress=False).groups
    return float(len(set(zip(truth, found, strict=True))) == len(set(truth)) == len(set(found)))


def spread_return(sizes, seed):
    return spread_agent(sizes, seed)[0].learn(1_000_000, progress=False).evaluate(1000).mean


def spread_results(sizes, target=None):
    name = "-".join(map(str, sizes))
    title = f"SePS, spread {name}"
    results = {
        f"groups-{name}": Result(
            f"{title}: seeds with the true groups", partial(finds_groups, sizes), 4, summary=sum
        )
    }
    if target:
        results[f"spread-{name}"] = Result(
            f"{title}, 1,000,000 steps", partial(spread_return, sizes), target, seeds=3
        )
    return results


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


def penalty_saved(task, steps, seed):
    """The share of a random policy's penalty that is avoided, on the same episodes."""
    env = importlib.import_module(f"mpe2.{task}").parallel_env
    agent = canter.PPO(env, seed=seed, **TEAM).learn(steps, progress=False)
    return 1 - agent.evaluate(200).mean / canter.evaluate(canter.RandomPolicy(), env, 200).mean


def particle_result(task, steps, target):
    title = f"PPO, {task}, {steps:,} steps: share of a random policy's penalty saved"
    return Result(title, partial(penalty_saved, task, steps), target, seeds=3)


def rung_result(encoding, steps, target, seeds):
    title = (
        f"PPO, Rung, {encoding}, {steps:,} steps: games won against random, and against the rule"
    )
    return Result(title, partial(board_games.rung, encoding, steps), target, seeds)


def shown(scores):
    return " and ".join(f"{score:.4g}" for score in np.atleast_1d(scores))


def without_torch(run, seed):
    score = run(seed)
    if "torch" in sys.modules:
        raise RuntimeError("the native engine should have needed no torch")
    return score


BFLOAT16 = {"precision": "bfloat16" if canter.has_bfloat16() else "emulated_bfloat16"}
RESULTS = {
    "cartpole": gymnasium_result(canter.PPO, "CartPole-v1", 100_000, 495),
    "acrobot": gymnasium_result(canter.PPO, "Acrobot-v1", 500_000, -90),
    "pendulum": gymnasium_result(canter.PPO, "Pendulum-v1", 300_000, -200),
    "lunar-lander": gymnasium_result(canter.PPO, "LunarLander-v3", 1_000_000, 200),
    "door-key": gymnasium_result(canter.PPO, "minigrid:MiniGrid-DoorKey-5x5-v0", 500_000, 0.9, 3),
    "a2c-cartpole": gymnasium_result(canter.A2C, "CartPole-v1", 500_000, 475),
    **spread_results([5, 5, 5], -230),
    **spread_results([6, 6, 6, 6, 6], -460),
    **spread_results([3, 3, 3, 12, 9], -460),
    **spread_results([15]),
    "foraging": gymnasium_result(
        canter.PPO, "lbforaging:Foraging-8x8-2p-2f-coop-v3", 1_000_000, 0.9, seeds=3, **FORAGING
    ),
    "simple-spread": particle_result("simple_spread_v4", 200_000, 0.25),
    "speaker-listener": particle_result("simple_speaker_listener_v4", 200_000, 0.5),
    "tic-tac-toe": Result(
        "PPO, tic-tac-toe: games not lost to random, first and second",
        board_games.tic_tac_toe,
        [0.99, 0.99],
        3,
    ),
    "connect-four": Result(
        "PPO, Connect Four: games won against random, and against wins-and-blocks",
        board_games.four_in_a_row,
        [0.95, 0.5],
        3,
    ),
    "rung": rung_result("compact", 6_000_000, [0.82, 0.5], 3),
    "rung-full": rung_result("full", 6_000_000, None, 1),
    "rung-long": rung_result("compact", 60_000_000, [0.88, 0.5], 1),
    "kart": Result("A2C, kart, 100,000 steps: laps finished", pixels.kart, 0.9, 3),
    "breakout": Result(
        "PPO, MinAtar Breakout, 1,500,000 steps", partial(pixels.breakout, "PPO", 1_500_000), 10, 3
    ),
    "a2c-breakout": Result(
        "A2C, MinAtar Breakout, 1,000,000 steps",
        partial(pixels.breakout, "A2C", 1_000_000),
        None,
        3,
    ),
    "car-racing": Result("PPO, CarRacing-v3, 240,000 frames", pixels.car_racing, 300, 1),
    "recall-steps": Result(
        "PPO, recall, a carried LSTM", partial(recall.recall, "lstm", "steps"), 0.95, 3
    ),
    "recall-frames": Result(
        "PPO, recall, an LSTM over frames", partial(recall.recall, "lstm", "frames"), 0.95, 3
    ),
    "recall-none": Result("PPO, recall, no memory", partial(recall.recall, None, "steps"), None, 3),
    "blind-cartpole": Result(
        "Recurrent PPO, CartPole-v1 with no velocities", recall.blind_cartpole, 450, 3
    ),
    "pendulum-bfloat16": gymnasium_result(canter.PPO, "Pendulum-v1", 300_000, -200, 3, **BFLOAT16),
    "lunar-lander-bfloat16": gymnasium_result(
        canter.PPO, "LunarLander-v3", 1_000_000, 200, 3, **BFLOAT16
    ),
    "breakout-bfloat16": Result(
        "PPO, MinAtar Breakout, 1,500,000 steps",
        partial(pixels.breakout, "PPO", 1_500_000, **BFLOAT16),
        10,
        3,
    ),
    "dqn-blind-cartpole": Result(
        "Recurrent DQN, CartPole-v1 with no velocities", recall.blind_cartpole_dqn, 300, 3
    ),
    "dqn-cartpole": Result(
        "DQN, CartPole-v1, the best of 100,000 steps",
        partial(q_learning.best_of_dqn, "CartPole-v1"),
        475,
    ),
    "dqn-acrobot": Result(
        "DQN, Acrobot-v1, the best of 100,000 steps",
        partial(q_learning.best_of_dqn, "Acrobot-v1"),
        -100,
    ),
    "dqfd-mountain-car": Result(
        "DQfD, MountainCar-v0, 30,000 steps", partial(q_learning.dqfd, "MountainCar-v0"), -130
    ),
    "dqfd-lunar-lander": Result(
        "DQfD, LunarLander-v3, 100,000 steps", partial(q_learning.dqfd, "LunarLander-v3"), 200
    ),
    "dqfd-poor": Result(
        "DQfD, MountainCar-v0, a poor demonstrator: return, and gain over it",
        q_learning.poor_demonstrator,
        [-200, 0],
    ),
    "dqfd-mario": Result(
        "DQfD, Mario 1-1: flags, with fixed and random frame skip",
        partial(q_learning.mario, "DQfD"),
        [0.5, 0],
        1,
    ),
    "dqn-mario": Result(
        "DQN, Mario 1-1, as many updates: the same", partial(q_learning.mario, "DQN"), None, 1
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=RESULTS, help="by default, all")
    parser.add_argument("--jobs", type=int, help="runs at once; by default, one for each core")
    arguments = parser.parse_args()

    print("| Name | Run | Result | Target | Each seed |\n|---|---|---|---|---|")
    missed = []
    with multiprocessing.Pool(arguments.jobs) as pool:
        chosen = {name: RESULTS[name] for name in arguments.names or RESULTS}
        pending = [
            pool.map_async(partial(without_torch, x.run), range(x.seeds), 1)
            for x in chosen.values()
        ]
        for (name, result), runs in zip(chosen.items(), pending, strict=True):
            score = [result.summary(seeds) for seeds in np.atleast_2d(np.transpose(runs.get()))]
            each = ", ".join(map(shown, runs.get()))
            target = "" if result.target is None else shown(result.target)
            print(
                f"| `{name}` | {result.title} | {shown(score)} | {target} | {each} |",
                flush=True,
            )
            if result.target is not None and np.less(score, result.target).any():
                missed.append(f"below its target: {name}")
    return "\n".join(missed) or None


if __name__ == "__main__":
    sys.exit(main())
