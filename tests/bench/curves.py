"""Draws the learning curve on each algorithm's page: its defaults, on bundled tasks."""

import canter
from from_examples import ROOT

STEPS = {
    canter.PPO: {"cartpole": 100_000, "acrobot": 200_000, "pendulum": 300_000},
    canter.A2C: {"cartpole": 300_000, "acrobot": 300_000},
    canter.DQN: {"cartpole": 50_000, "acrobot": 100_000},
}

if __name__ == "__main__":
    for learner, steps in STEPS.items():
        name = learner.__name__
        result = canter.compare({name: learner}, steps, tasks=list(steps), folder=None)
        result.plot().savefig(ROOT / f"docs/images/{name.lower()}.png", dpi=70)
