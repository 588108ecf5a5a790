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
from collections import defaultdict
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

import canter
from from_examples import ROOT
from scoreboard_peers import FIRST_RELEASE, StableBaselines, minutes_for

FOLDER = ROOT / "build/scoreboard"
LEGEND = {
    "defaults": "Canter, untuned",
    "first-release": "its first release",
    "stable-baselines3": "Stable-Baselines3, untuned",
}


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

    It looks each time the steps have grown by a quarter, and at the end, on episodes that are not
    the final ones.
    """

    every = 1_000

    def __init__(self, tasks):
        self.tasks = tasks

    def on_start(self, run):
        self.reference = self.tasks[run.agent.envs.get_attr("spec")[0].id].reference
        self.start, self.next_look = time.process_time(), 0

    def on_interval(self, run):
        if run.steps >= self.next_look:
            self.look(run)

    def on_end(self, run):
        if self.next_look < math.inf:
            self.look(run)

    def look(self, run):
        now, self.next_look = time.process_time(), 1.25 * run.steps
        if run.agent.evaluate(10, seed=1).mean >= self.reference:
            run.log("seconds_to_reference", now - self.start)
            self.next_look = math.inf
        self.start += time.process_time() - now


def final_return(agent):
    return agent.evaluate(100).mean


def own_settings(learner, arguments):
    options = {"defaults": {}} | dict(arguments.also)
    if "first-release" in arguments.beside and learner in FIRST_RELEASE:
        options["first-release"] = FIRST_RELEASE[learner]
    return {label: partial(getattr(canter, learner), **given) for label, given in options.items()}


def trials_of(settings, tasks, arguments, callback):
    steps_by_seeds = defaultdict(dict)
    for name, task in tasks.items():
        steps_by_seeds[arguments.seeds or task.seeds][name] = task.steps
    for count, steps in steps_by_seeds.items():
        yield from canter.compare(
            settings,
            steps,
            range(arguments.first_seed, arguments.first_seed + count),
            tasks=list(steps),
            score=final_return,
            callback=callback,
            folder=arguments.folder,
            jobs=arguments.jobs,
        ).trials


def compared(learner, tasks, arguments):
    run = partial(trials_of, arguments=arguments, callback=TimeToReference(BOARD[learner]))
    trials = list(run(own_settings(learner, arguments), tasks))
    if "stable-baselines3" in arguments.beside:
        minutes = partial(minutes_for, learner, folder=arguments.folder)
        quick = {name: task for name, task in tasks.items() if minutes(name, task.steps) <= 10}
        trials += run({"stable-baselines3": partial(StableBaselines, learner)}, quick)
    ends = {x: (canter.evaluate("random", x, 100).mean, t.reference) for x, t in tasks.items()}
    return canter.Comparison(trials, ends)


def median_seconds(trials):
    seconds = statistics.median(x.history[-1].get("seconds_to_reference", math.inf) for x in trials)
    return "never" if math.isinf(seconds) else f"{seconds:.3g}"


def rows_of(comparison, setting):
    finished = [x for x in comparison.trials if x.setting == setting and x.error is None]
    for name, (random, reference) in comparison.references.items():
        if own := [trial for trial in finished if trial.task == name]:
            median = statistics.median(trial.score for trial in own)
            yield {
                "Task": name,
                "Median": f"{median:,.0f}",
                "Reference": f"{reference:,.0f}",
                "Normalised": f"{(median - random) / (reference - random):.2f}",
                "Seconds to it": median_seconds(own),
                "Each seed": ", ".join(f"{trial.score:,.0f}" for trial in own),
            }
    if len({trial.task for trial in finished}) == len(comparison.references) > 1:
        yield {
            "Task": "interquartile mean",
            "Normalised": "{:.2f} ({:.2f} to {:.2f})".format(*comparison.iqm(setting)),
            "Seconds to it": median_seconds(finished),
        }


def draw(rows, path):
    """Each task's median, with a mark for each setting."""
    from matplotlib import pyplot

    rows = [row for row in rows if "Median" in row]
    places = list(dict.fromkeys((row["Learner"], row["Task"]) for row in rows))
    figure, axes = pyplot.subplots(figsize=(8, 1.2 + 0.2 * len(places)), layout="constrained")
    axes.axvline(1, color="grey", linewidth=1)
    for setting, marker in zip(dict.fromkeys(row["Setting"] for row in rows), cycle("ox+^")):
        own = [row for row in rows if row["Setting"] == setting]
        scores = [float(row["Normalised"]) for row in own]
        heights = [places.index((row["Learner"], row["Task"])) for row in own]
        axes.plot(scores, heights, marker, label=LEGEND.get(setting, setting))
    axes.set_yticks(range(len(places)), [", ".join(place) for place in places])
    axes.set_xlabel("0 is a random policy, and 1 is the RL Zoo's, tuned for that task")
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


def json_object(text):
    """With the text as its label."""
    return text, dict(json.loads(text))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", choices=BOARD, help="by default, all")
    known = sorted({name for tasks in BOARD.values() for name in tasks})
    parser.add_argument("--tasks", nargs="+", choices=known, default=known, metavar="TASK")
    parser.add_argument(
        "--also", action="append", type=json_object, default=[], help="options to try"
    )
    peers = ["first-release", "stable-baselines3"]
    parser.add_argument("--beside", nargs="+", choices=peers, default=[], help="their defaults")
    parser.add_argument("--seeds", type=int, help="by default 5, or 3 for MuJoCo and SAC")
    parser.add_argument("--first-seed", type=int, default=0, help="search from 100, and report 0")
    parser.add_argument("--jobs", type=int, help="runs at once; by default, one for each core")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="keeps the runs")
    parser.add_argument("--chart", type=Path, metavar="PATH", help="where to draw the medians")
    arguments = parser.parse_args()

    rows, failures = [], 0
    for learner in arguments.learners or BOARD:
        if tasks := {x: task for x, task in BOARD[learner].items() if x in arguments.tasks}:
            comparison = compared(learner, tasks, arguments)
            failures += len(comparison.failures)
            for setting in dict.fromkeys(trial.setting for trial in comparison.trials):
                named = {"Learner": learner, "Setting": setting}
                rows += [named | row for row in rows_of(comparison, setting)]
    if not rows and not failures:
        parser.error("none of those learners has any of those tasks")
    print(tabulate(rows, "keys", "github", disable_numparse=True))
    if arguments.chart:
        draw(rows, arguments.chart)
    return f"{failures} runs failed, and are in no figure" if failures else None


if __name__ == "__main__":
    sys.exit(main())
