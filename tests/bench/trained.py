"""What a row of learning.py leaves of each seed, for systems.py to draw."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

import canter
from from_examples import ROOT

FOLDER = ROOT / "build/learning"


@dataclass
class Trained:
    agent: canter.Agent
    minutes: float  # of training, on one core
    score: Any = None
    curve: list = field(default_factory=list)

    def keep(self, name, seed):
        FOLDER.mkdir(parents=True, exist_ok=True)
        policy = policy_file(name, seed)
        policy.unlink(missing_ok=True)
        self.agent.save(policy)
        kept = {"score": self.score, "minutes": self.minutes, "curve": self.curve}
        policy.with_suffix(".json").write_text(json.dumps(kept))


def policy_file(name, seed):
    return FOLDER / f"{name}-{seed}.safetensors"


def train(agent, steps, callback=None):
    """Counts processor time, which other work on the machine does not lengthen."""
    start = time.process_time()
    agent.learn(steps, callback=callback, progress=False)
    return Trained(agent, (time.process_time() - start) / 60, curve=list(agent.history))


def curves(name):
    """The reports of each seed."""
    files = sorted(FOLDER.glob(f"{name}-[0-9].json"))
    return [json.loads(file.read_text())["curve"] for file in files]
