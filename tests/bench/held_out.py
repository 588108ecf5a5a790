"""Today's defaults against the first release's, on four tasks that no default was chosen on.

They are of kinds that the scoreboard lacks. Run this once, when a search for defaults has ended.
"""

import argparse
import sys
from functools import partial

from mpe2 import simple_reference_v3

import canter
from from_examples import ROOT
from pixels import minatar_game
from scoreboard_peers import FIRST_RELEASE

TASKS = {
    "MinAtar Asterix": ("PPO", partial(minatar_game, "asterix"), 500_000),
    "mpe2's simple_reference_v3": ("PPO", simple_reference_v3.parallel_env, 200_000),
    "MiniGrid-LavaGapS5-v0": ("A2C", "minigrid:MiniGrid-LavaGapS5-v0", 300_000),
    "Taxi-v4": ("DQN", "Taxi-v4", 200_000),
}


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    failures = 0
    for name, (learner, env, steps) in TASKS.items():
        today = partial(getattr(canter, learner), env)
        settings = {"first-release": partial(today, **FIRST_RELEASE[learner]), "defaults": today}
        comparison = canter.compare(settings, steps, folder=ROOT / "build/held_out")
        failures += len(comparison.failures)
        print(f"{learner}, {name}, {steps:,} steps\n{comparison}\n")
    return f"{failures} runs failed, and are in no figure" if failures else None


if __name__ == "__main__":
    sys.exit(main())
