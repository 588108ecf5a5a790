"""Trains the four modes of sharing on spread, and draws docs/images/sharing.png."""

import argparse
import multiprocessing
from itertools import product

from matplotlib import pyplot

from learning import spread_agent

TASKS = [(5, 5, 5), (6, 6, 6, 6, 6)]
MODES = ["none", "full", "full+id", "selective"]
POINTS = 20


def curve(sizes, mode, steps):
    agent, _ = spread_agent(sizes, seed=0, sharing=mode)
    return [agent.learn(steps // POINTS, progress=False).evaluate(1000).mean for _ in range(POINTS)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--jobs", type=int, help="runs at once; by default, one for each core")
    parser.add_argument("--output", default="docs/images/sharing.png")
    arguments = parser.parse_args()
    runs = list(product(TASKS, MODES))
    with multiprocessing.Pool(arguments.jobs) as pool:
        results = pool.starmap(curve, [(*run, arguments.steps) for run in runs], 1)
    curves = dict(zip(runs, results, strict=True))

    print(f"| Groups | {' | '.join(MODES)} |\n{'|---' * (len(MODES) + 1)}|")
    figure, panels = pyplot.subplots(1, len(TASKS), figsize=(9, 3.4), layout="constrained")
    millions = [arguments.steps * (i + 1) / POINTS / 1e6 for i in range(POINTS)]
    for sizes, panel in zip(TASKS, panels, strict=True):
        name = "-".join(map(str, sizes))
        print(f"| {name} | {' | '.join(f'{curves[sizes, mode][-1]:.0f}' for mode in MODES)} |")
        for mode in MODES:
            panel.plot(millions, curves[sizes, mode], label=mode)
        panel.set(title=f"Spread, groups {name}", xlabel="million steps")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("evaluation return")
    panels[0].legend()
    figure.savefig(arguments.output, dpi=90)


if __name__ == "__main__":
    main()
