"""Today's defaults against the first release's, on tasks that no default was chosen on.

Run this once, when a search for defaults has ended. If a result leads to a change of default, put
a new task in that one's place.
"""

import argparse
import sys
from functools import partial

import gymnasium
from mpe2 import simple_reference_v3

import canter
from from_examples import ROOT
from pixels import minatar_game
from scoreboard_peers import FIRST_RELEASE

SLIPPERY_CLIFF = partial(gymnasium.make, "CliffWalkingSlippery-v1", max_episode_steps=500)
TASKS = {
    "asterix": ("PPO", partial(minatar_game, "asterix"), 500_000),
    "simple-reference": ("PPO", simple_reference_v3.parallel_env, 200_000),
    "double-pendulum": ("PPO", "InvertedDoublePendulum-v5", 200_000),
    "lava-gap": ("A2C", "minigrid:MiniGrid-LavaGapS5-v0", 300_000),
    "slippery-cliff": ("DQN", SLIPPERY_CLIFF, 100_000),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=TASKS, help="by default, all")
    failures = 0
    for name in parser.parse_args().names or TASKS:
        learner, env, steps = TASKS[name]
        today = partial(getattr(canter, learner), env)
        settings = {"first-release": partial(today, **FIRST_RELEASE[learner]), "defaults": today}
        comparison = canter.compare(settings, steps, folder=ROOT / "build/held_out")
        failures += len(comparison.failures)
        print(f"{learner}, {name}, {steps:,} steps\n{comparison}\n")
    return f"{failures} runs failed, and are in no figure" if failures else None


if __name__ == "__main__":
    sys.exit(main())
