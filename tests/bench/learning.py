"""Reproduces the learning results in docs/performance.md.

Each is the median, over seeds, of the mean return of evaluation episodes that training never saw.
"""

import argparse
import multiprocessing
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import canter


@dataclass
class Result:
    title: str
    run: Callable[[int], float]  # from a seed to the return
    target: float
    seeds: int = 5


def train_and_evaluate(algorithm, env, steps, options, seed):
    agent = algorithm(env, seed=seed, **options).learn(steps, progress=False)
    return agent.evaluate(100).mean


def gymnasium_result(algorithm, env, steps, target, **options):
    title = f"{algorithm.__name__}, {env}, {steps:,} steps"
    return Result(title, partial(train_and_evaluate, algorithm, env, steps, options), target)


RESULTS = {
    "cartpole": gymnasium_result(canter.PPO, "CartPole-v1", 100_000, 495),
    "acrobot": gymnasium_result(canter.PPO, "Acrobot-v1", 500_000, -90),
    "pendulum": gymnasium_result(canter.PPO, "Pendulum-v1", 300_000, -200),
    "lunar-lander": gymnasium_result(canter.PPO, "LunarLander-v3", 1_000_000, 200),
    "a2c-cartpole": gymnasium_result(canter.A2C, "CartPole-v1", 500_000, 475),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=RESULTS, help="by default, all")
    parser.add_argument("--jobs", type=int, help="runs at once; by default, one for each core")
    arguments = parser.parse_args()

    print("| Run | Median | Target | Each seed |\n|---|---|---|---|")
    missed = []
    with multiprocessing.Pool(arguments.jobs) as pool:
        chosen = [RESULTS[name] for name in arguments.names or RESULTS]
        pending = [pool.map_async(result.run, range(result.seeds), 1) for result in chosen]
        for result, runs in zip(chosen, pending, strict=True):
            median = statistics.median(runs.get())
            each = ", ".join(f"{value:.4g}" for value in runs.get())
            print(f"| {result.title} | {median:.4g} | {result.target:g} | {each} |", flush=True)
            if median < result.target:
                missed.append(f"below its target: {result.title}")
    return "\n".join(missed) or None


if __name__ == "__main__":
    sys.exit(main())
