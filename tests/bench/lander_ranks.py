"""PPO on LunarLander, as one process or as each rank of torchrun. It prints what speed.py reads."""

import os
import sys
import time

import canter

SETTINGS = {
    "given": {
        "n_steps": 256,
        "batch_size": 1024,
        "n_epochs": 4,
        "learning_rate": 3e-3,
        "gamma": 0.999,
        "gae_lambda": 0.98,
        "ent_coef": 0.01,
    },
    "defaults": {},
}

if __name__ == "__main__":
    settings, steps, seed = sys.argv[1:]
    agent = canter.PPO("LunarLander-v3", seed=int(seed), **SETTINGS[settings])
    if "RANK" in os.environ:
        agent.distribute()
    began = time.perf_counter()
    agent.learn(int(steps), progress=False)
    if agent.is_first_rank:
        print("seconds", time.perf_counter() - began)
        print("return", agent.evaluate(100).mean)
