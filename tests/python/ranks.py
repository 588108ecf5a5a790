"""What each process of test_distributed.py does. It saves its weights as <name>-<rank>.npz."""

import os
import runpy
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import canter

RANK = int(os.environ.get("RANK", 0))


class Drift(canter.Env):
    """The same steps whatever the seed and the actions, so that two runs can be compared."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, speed):
        self.speed = speed

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.array([0, self.speed]), {}

    def step(self, action):
        self.time += 1
        return np.array([self.time * self.speed, self.speed]), self.speed, self.time == 3, False, {}


def drifting(algorithm, speeds, **options):
    """After one update, on environments with these speeds."""
    left = iter(speeds)
    options |= {"n_steps": 5, "normalize_observations": False}  # which each rank moves as it acts
    options["learning_rate"] = 1e-3  # whose default follows the environments of one process
    return algorithm(lambda: Drift(next(left)), n_envs=len(speeds), **options)


def keep(name, agent):
    np.savez(f"{name}-{RANK}", steps=agent.steps, groups=agent.groups, **agent.parameters())


def many():
    own = [[1.0], [2.0, 3.0, 5.0]][RANK]
    keep("a2c", drifting(canter.A2C, own).distribute().learn(20, progress=False))
    ppo = drifting(canter.PPO, own, n_epochs=1, engine="libtorch")
    keep("ppo", ppo.distribute().learn(20, progress=False))

    unequal = {"n_envs": 1 + 3 * RANK}
    episodes = canter.PPO("cartpole", n_steps=8, n_episodes=3, n_epochs=2, **unequal).distribute()
    stop = canter.Every(400, lambda run: RANK == 1 and run.stop())
    keep("episodes", episodes.learn(10**6, progress=False, callback=stop))
    dqn = canter.DQN("cartpole", learning_starts=0, batch_size=16, train_freq=10, **unequal)
    keep(
        "dqn",
        dqn.distribute().learn(300, progress=False, callback=canter.CsvLog(f"log-{RANK}.csv")),
    )
    for learner in (canter.SAC, canter.TD3):
        agent = learner("pendulum", learning_starts=0, batch_size=16, hidden=[8], **unequal)
        keep(learner.__name__, agent.distribute().learn(200, progress=False))
    team = canter.make("spread", sizes=[2, 2])
    seps = canter.A2C(
        team, sharing="selective", sharing_warmup=400, sharing_k=2, sharing_restart=True
    )
    keep("seps", seps.distribute().learn(800, progress=False))
    seps.save(f"policy-{RANK}")

    if RANK == 0:
        seps.save("alone")
        time.sleep(1)
    seps.learn(0, progress=False).save("together")
    keep("loaded", canter.load("together"))

    straight = canter.PPO("acrobot", n_steps=16, **unequal).distribute().learn(205, progress=False)
    straight.checkpoint("exact.safetensors")
    keep("straight", straight.learn(200, progress=False))
    resumed = canter.load("exact.safetensors").distribute()
    assert resumed.envs.n_envs == unequal["n_envs"]
    keep("exact", resumed.learn(200, progress=False))

    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/python/awr.py"))
    keep("awr", example["AWR"](team, n_steps=16).distribute().learn(800, progress=False))

    agent = canter.A2C("cartpole").distribute()
    ask = canter.Every(400, lambda run: RANK == 1 and signal.raise_signal(signal.SIGTERM))
    with pytest.raises(KeyboardInterrupt), agent.checkpoint_on_interrupt("interrupted"):
        agent.learn(10**7, progress=False, callback=ask)
    keep("interrupted", agent)
    with pytest.raises(ValueError, match="and then distribute"):
        agent.restore("policy-0")


def one_each():
    keep("tree", drifting(canter.A2C, [1.0 + RANK]).distribute().learn(25, progress=False))


def fragile():
    agent = canter.load("run") if os.path.exists("run") else canter.A2C("cartpole")
    is_first_try = agent.steps == 0
    die = canter.Every(
        1000, lambda run: is_first_try and RANK == 1 and os.kill(os.getpid(), signal.SIGKILL)
    )
    agent.distribute().learn(
        until=1600, progress=False, callback=[canter.Checkpoints("run", 400), die]
    )
    keep("resumed", agent)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
