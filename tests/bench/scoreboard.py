"""Trains every learner at its defaults, and sets each final policy beside a tuned reference.

The references are the RL Zoo's: single runs of Stable-Baselines3, tuned for each task. A normalised
score is 0 for a random policy and 1 for the reference. It goes on if it is stopped.
"""

import argparse
import json
import math
import statistics
import sys
import time
from functools import partial
from typing import NamedTuple

import canter
from from_examples import ROOT


class Task(NamedTuple):
    steps: int
    reference: float
    seeds: int = 5


BOARD = {
    "PPO": {
        "CartPole-v1": Task(100_000, 500),
        "Acrobot-v1": Task(1_000_000, -74),
        "MountainCar-v0": Task(1_000_000, -110),
        "LunarLander-v3": Task(1_000_000, 242),
        "Pendulum-v1": Task(100_000, -172),
        "BipedalWalker-v3": Task(2_000_000, 213),
        "HalfCheetah-v5": Task(1_000_000, 5_819, 3),
        "Hopper-v5": Task(1_000_000, 2_410, 3),
        "Walker2d-v5": Task(1_000_000, 3_479, 3),
        "Swimmer-v5": Task(1_000_000, 282, 3),
    },
    "A2C": {
        "CartPole-v1": Task(500_000, 500),
        "Acrobot-v1": Task(500_000, -83),
        "LunarLander-v3": Task(200_000, 156),
    },
    "DQN": {
        "CartPole-v1": Task(50_000, 500),
        "Acrobot-v1": Task(100_000, -77),
        "MountainCar-v0": Task(120_000, -101),
        "LunarLander-v3": Task(100_000, 154),
    },
    "SAC": {
        "Pendulum-v1": Task(20_000, -157, 3),
        "LunarLanderContinuous-v3": Task(300_000, 260, 3),
        "BipedalWalker-v3": Task(500_000, 298, 3),
    },
}


class TimeToReference(canter.Callback):
    """Logs the processor seconds of training until 10 episodes first score as the reference does.

    It looks each time the steps have grown by a quarter, on episodes that are not the final ones.
    """

    every = 1_000

    def __init__(self, tasks):
        self.tasks = tasks

    def on_start(self, run):
        self.reference = self.tasks[run.agent.envs.get_attr("spec")[0].id].reference
        self.start, self.next_look = time.process_time(), 0

    def on_interval(self, run):
        if run.steps < self.next_look:
            return
        now, self.next_look = time.process_time(), 1.25 * run.steps
        if run.agent.evaluate(10, seed=1).mean >= self.reference:
            run.log("seconds_to_reference", now - self.start)
            self.next_look = math.inf
        self.start += time.process_time() - now


def compared(learner, names, settings, arguments):
    tasks, trials = {name: BOARD[learner][name] for name in names}, []
    makers = {label: partial(getattr(canter, learner), **x) for label, x in settings.items()}
    for count in sorted({arguments.seeds or task.seeds for task in tasks.values()}):
        steps = {x: t.steps for x, t in tasks.items() if (arguments.seeds or t.seeds) == count}
        trials += canter.compare(
            makers,
            steps,
            range(arguments.first_seed, arguments.first_seed + count),
            tasks=list(steps),
            callback=TimeToReference(BOARD[learner]),
            folder=ROOT / "build/scoreboard",
            jobs=arguments.jobs,
        ).trials
    ends = {x: (canter.evaluate("random", x, 100).mean, t.reference) for x, t in tasks.items()}
    return canter.Comparison(trials, ends)


def rows_of(learner, comparison, setting):
    for name, (random, reference) in comparison.references.items():
        own = [x for x in comparison.trials if (x.setting, x.task) == (setting, name) and x.history]
        median = statistics.median([trial.score for trial in own] or [math.nan])
        times = [trial.history[-1].get("seconds_to_reference", math.inf) for trial in own]
        seconds = statistics.median(times or [math.nan])
        yield [
            *(learner, setting, name, f"{median:,.0f}", f"{reference:,.0f}"),
            f"{(median - random) / (reference - random):.2f}",
            "never" if math.isinf(seconds) else f"{seconds:.1f}",
            ", ".join(f"{trial.score:,.0f}" for trial in own),
        ]
    if len(comparison.references) > 1:
        pooled = "{:.2f} ({:.2f} to {:.2f})".format(*comparison.iqm(setting))
        yield [learner, setting, "interquartile mean", "", "", pooled, "", ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", choices=BOARD, help="by default, all")
    known = sorted({name for tasks in BOARD.values() for name in tasks})
    parser.add_argument("--tasks", nargs="+", choices=known, default=known, metavar="TASK")
    parser.add_argument("--also", action="append", default=[], help="options to try, as JSON")
    parser.add_argument("--seeds", type=int, help="by default 5, or 3 for MuJoCo and SAC")
    parser.add_argument("--first-seed", type=int, default=0, help="search from 100, and report 0")
    parser.add_argument("--jobs", type=int, help="runs at once; by default, one for each core")
    arguments = parser.parse_args()
    settings = {"defaults": {}} | {text: json.loads(text) for text in arguments.also}
    rows = [
        [
            "Learner",
            "Setting",
            "Task",
            "Median",
            "Reference",
            "Normalised",
            "Seconds to it",
            "Each seed",
        ],
        ["---"] * 8,
    ]
    failures = 0
    for learner in arguments.learners or BOARD:
        if names := [name for name in BOARD[learner] if name in arguments.tasks]:
            comparison = compared(learner, names, settings, arguments)
            failures += len(comparison.failures)
            rows += [row for setting in settings for row in rows_of(learner, comparison, setting)]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return f"{failures} runs failed, and are in no figure" if failures else None


if __name__ == "__main__":
    sys.exit(main())
