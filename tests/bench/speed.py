"""Times Canter beside its peers, and checks that those that should have learned did.

Run it as ./dev bench, with nothing else running.
"""

import argparse
import math
import multiprocessing
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor

import canter
import engines
import sac_workloads
from workloads import workloads

HEADLINES = {
    ("pendulum", "Stable-Baselines3"): "PPO, Pendulum in C++: Stable-Baselines3",
    ("cartpole", "Stable-Baselines3"): "PPO, Gymnasium's CartPole: Stable-Baselines3",
    ("spread", "a plain PyTorch loop"): "A2C, 15 agents in C++: plain PyTorch and NumPy",
    ("dqn", "Stable-Baselines3"): "DQN, Gymnasium's CartPole: Stable-Baselines3",
    ("pendulum", "RLtools"): "PPO, Pendulum in C++: RLtools",
    ("pong", "Stable-Baselines3"): "PPO, Pong from pixels: Stable-Baselines3",
}


def measure(workload, repeats, patience):
    """Medians for each side. The sides take turns, so that a busy moment is not one's alone."""
    sides = {k: side for k, side in {"Canter": workload.canter, **workload.peers}.items() if side}
    runs = {name: [] for name in sides}
    for seed in range(repeats):
        for name, side in sides.items():
            is_due = name == "Canter" and seed < workload.least_runs
            if is_due or sum(run["seconds"] for run in runs[name]) < patience:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    runs[name].append(process.submit(side, seed).result())
    return {
        name: {key: statistics.median(run[key] for run in done) for key in done[0]} | {"runs": done}
        for name, done in runs.items()
    }


def cell(result):
    if result is None:
        return "skipped"
    shown = result["runs"] if len(result["runs"]) <= 3 else [result]
    notes = (
        ["return " + ", ".join(f"{x['return']:.0f}" for x in shown)] if "return" in result else []
    )
    notes += [f"{result['megabytes']:.1f} MB"] if "megabytes" in result else []
    return f"{result['seconds']:.3g} s" + (f" ({', '.join(notes)})" if notes else "")


def draw(ratios, path):
    from matplotlib import pyplot

    shown = {label: ratios[key] for key, label in HEADLINES.items() if key in ratios}
    figure, axes = pyplot.subplots(figsize=(8, 2.3), layout="constrained")
    bars = axes.barh(list(shown), [ratio - 1 for ratio in shown.values()], 0.65, left=1)
    axes.bar_label(bars, [f"{ratio:.{ratio < 20:d}f} times" for ratio in shown.values()], padding=4)
    axes.set(xscale="log", xlim=(1, 2.2 * max(shown.values())), xlabel="as fast, on one core")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the workloads to time; by default, all")
    parser.add_argument("--rltools", metavar="COMMAND", help="see docs/performance.md")
    parser.add_argument("--rltools-avx2", metavar="COMMAND", help="the same, built for AVX2")
    parser.add_argument("--rltools-sac", metavar="COMMAND", help="the same, for SAC")
    parser.add_argument("--repeats", type=int, default=7, help="runs of each side, a seed each")
    parser.add_argument(
        "--patience", type=float, default=30, help="seconds after which a side is not run again"
    )
    parser.add_argument("--skip", metavar="PEER", action="append", default=[], help="a slow one")
    parser.add_argument("--chart", metavar="PATH", help="where to draw the headline ratios")
    arguments = parser.parse_args()
    known = workloads(arguments.rltools, arguments.rltools_avx2) | engines.workloads()
    known |= sac_workloads.workloads(arguments.rltools_sac)
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no workload {', '.join(unknown)}; there are {', '.join(known)}")
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

    print(f"SIMD target: {canter.simd_targets()[0]}\n")
    print("| Name | Workload | Canter | Peer | Its time | Ratio |\n|---|---|---|---|---|---|")
    ratios, failures = {}, []
    for name in arguments.names or known:
        workload = known[name]
        workload.peers |= dict.fromkeys(workload.peers.keys() & arguments.skip)
        results = measure(workload, arguments.repeats, arguments.patience)
        ours = results.get("Canter")
        first_cells = f"`{name}` | {workload.title} | {cell(ours)}"
        for peer in workload.peers or [""]:
            theirs, ratio = results.get(peer), ""
            if ours and theirs:
                ratios[name, peer] = theirs[workload.compares] / ours[workload.compares]
                ratio = f"{ratios[name, peer]:.3g}"
            print(f"| {first_cells} | {peer} | {peer and cell(theirs)} | {ratio} |", flush=True)
            first_cells = "| |"
        if workload.least_return is not None:
            failures += [
                f"{side} did not learn {name}"
                for side, result in results.items()
                if not side.endswith("peak")
                and not result.get("return", -math.inf) >= workload.least_return
            ]
    if arguments.chart and ratios.keys() & HEADLINES.keys():
        draw(ratios, arguments.chart)
    return "\n".join(failures) or None


if __name__ == "__main__":
    sys.exit(main())
