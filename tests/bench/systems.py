"""Trains one of the systems, evaluates it, and draws its picture in docs/images."""

import argparse
import sys

import numpy as np
from matplotlib import pyplot

import canter
import learning
import many_agents
from four_players import Minimax
from from_examples import ROOT, example
from trained import curves, policy_file


def draw_curves(axes, rows, key, title):
    """A line for each seed of each row, which `rows` maps to its label."""
    for number, (name, label) in enumerate(rows.items()):
        for seed, reports in enumerate(curves(name)):
            points = [(x["steps"], x[key]) for x in reports if key in x]
            axes.plot(
                *zip(*points, strict=True), f"C{number}", lw=1.2, label=None if seed else label
            )
    axes.set(title=title, xlabel="steps")
    axes.grid(alpha=0.3)
    axes.legend()


def draw_lap(axes):
    agent = canter.load(policy_file("kart", 0))
    env = canter.wrap("kart", noop_start=100)
    view, info = env.reset(seed=0)
    path, pictures, is_over = [], [], False
    while not is_over:
        path.append((info["x"], info["y"]))
        pictures.append(env.render())
        view, _, terminated, truncated, info = env.step(agent.act(view))
        is_over = terminated or truncated

    axes["P"].plot(*np.transpose(path), color="0.25")
    axes["P"].set(aspect="equal", title=f"{info['progress']:.0%} of a lap in {len(path)} steps")
    for number, name in enumerate("1234"):
        step = number * len(path) // 4
        axes["P"].annotate(name, path[step], ha="center", bbox={"boxstyle": "circle", "fc": "w"})
        axes[name].imshow(pictures[step])
        axes[name].text(8, 40, name, size=12)
    for name in "P1234":
        axes[name].axis("off")


def draw_game(axes):
    """The end of a game in which the policy moves first."""
    from pettingzoo.classic.connect_four import connect_four

    agent, rival = canter.load(policy_file("connect-four", 0)), Minimax(4, seed=0)
    game = connect_four.raw_env()
    game.reset(seed=0)
    heights, move = [0] * 7, 0
    while not any(game.terminations.values()):
        seen = game.last()[0]
        column = rival.move(seen["observation"]) if move % 2 else agent.act(seen)
        disc = {"boxstyle": "circle", "fc": "gold" if move % 2 else "tomato", "ec": "none"}
        axes.text(
            column,
            heights[column],
            f"{move + 1:2}",
            ha="center",
            va="center",
            bbox=disc,
            family="monospace",
            size=14,
        )
        game.step(column)
        heights[column], move = heights[column] + 1, move + 1
    axes.set(xlim=(-0.6, 6.6), ylim=(-0.6, 5.6), xticks=[], yticks=[], aspect="equal")
    axes.set(facecolor="navy", title="The policy (red) against minimax")


def draw_runs(axes, episodes=8):
    """Only where Mario went, since the game's frames are not free."""
    game, agent = example("mario"), canter.load(policy_file("dqfd-mario", 0))
    env = canter.wrap(game.make_level("1-1"), **game.wrappers())
    flags = 0
    for seed in range(episodes):
        view, info = env.reset(seed=seed)
        path, is_over = [], False
        while not is_over:
            view, _, terminated, truncated, info = env.step(agent.act(view, deterministic=False))
            path.append((info["x_pos"], info["y_pos"]))
            is_over = terminated or truncated
        flags += info["flag_get"]
        axes.plot(*np.transpose(path), "C0", lw=0.8, alpha=0.5)
        axes.plot(*path[-1], "C2>" if info["flag_get"] else "C3x")
    axes.set(title=f"Its paths through 1-1: {flags:.0f} of {episodes} reach the flag")
    axes.set(xlabel="pixels from the start", ylabel="height")


def kart(figure):
    axes = figure.subplot_mosaic("CCCPP12;CCCPP34")
    rows = {name: name for name in SYSTEMS["kart"][1]}
    draw_curves(axes["C"], rows, "info/progress", "Share of the lap, in the last 100 episodes")
    axes["C"].set(xscale="log", xlim=(2_000, None))
    draw_lap(axes)


def mario(figure):
    flags, runs = figure.subplots(1, 2, width_ratios=[2, 3])
    rows = {"dqfd-mario": "DQfD, 1-1", "dqn-mario": "DQN, 1-1", "dqfd-mario-4-1": "DQfD, 4-1"}
    draw_curves(flags, rows, "info/flag_get", "Flags in the last 100 episodes")
    flags.locator_params(axis="x", nbins=4)
    draw_runs(runs)


def games(figure):
    rung, four, board = figure.subplots(1, 3)
    rows = {"rung-full": "1,486 numbers", "rung-long": "compact"}
    draw_curves(rung, rows, "win_rate", "Rung: wins against random players")
    rows = {"connect-four": "each seed"}
    draw_curves(four, rows, "win_rate", "Connect Four: against wins-and-blocks")
    draw_game(board)


def sharing(figure):
    returns, groups = figure.subplots(1, 2)
    rows = {f"permuted-{mode}": mode for mode in many_agents.MODES}
    draw_curves(returns, rows, "return", "Return on permuted spread, with five groups of six")
    canter.load(policy_file("permuted-selective", 0)).plot_groups(groups)
    groups.set(title="The agents' embeddings, and the groups found")


def control(figure):
    plots = figure.subplots(1, 3)
    rows = {"sac-cheetah": "SAC", "td3-cheetah": "TD3", "tqc-cheetah": "SAC with quantiles"}
    draw_curves(plots[0], rows, "return", "HalfCheetah: return")
    plots[0].locator_params(axis="x", nbins=4)
    rows = {"sac-lander": "SAC", "sac-lander-shown": "with 20 demonstrations"}
    draw_curves(plots[1], rows, "return", "LunarLanderContinuous: return")
    plots[1].set(xscale="log", xlim=(1_000, None))
    rows = {"fetch-reach": "SAC with hindsight", "fetch-reach-plain": "without"}
    draw_curves(plots[2], rows, "info/is_success", "FetchReach: successes")


CONTROL = ["sac-cheetah", "td3-cheetah", "tqc-cheetah", "sac-lander", "sac-lander-shown"]
SYSTEMS = {
    "control": (control, [*CONTROL, "fetch-reach", "fetch-reach-plain"]),
    "kart": (kart, ["kart", "kart-small", "kart-steady", "kart-normalized", "kart-big"]),
    "mario": (mario, ["dqfd-mario", "dqn-mario", "dqfd-mario-4-1"]),
    "games": (games, ["rung-full", "rung-long", "connect-four"]),
    "sharing": (sharing, [f"permuted-{mode}" for mode in many_agents.MODES]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=SYSTEMS)
    parser.add_argument("--draw-only", action="store_true", help="from the runs that were kept")
    parser.add_argument("--jobs", type=int, help="runs at once; by default, one for each core")
    arguments = parser.parse_args()
    draw, rows = SYSTEMS[arguments.system]
    missed = None if arguments.draw_only else learning.report(rows, arguments.jobs)
    figure = pyplot.figure(figsize=(11.5, 3.5), layout="constrained")
    draw(figure)
    figure.savefig(ROOT / f"docs/images/{arguments.system}.png", dpi=85)
    return missed


if __name__ == "__main__":
    sys.exit(main())
