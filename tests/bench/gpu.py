"""Checks a GPU's results against the CPU's, and times `pong` there beside Stable-Baselines3."""

import argparse
import statistics
import sys
import warnings

import numpy as np
import torch

import canter
from timed_pong import canter_pong, sb3_pong

# cuDNN multiplies in TF32, which has ten bits of fraction.
TOLERANCE = 0.01


def frames():
    return canter.make("kart", 4, wrappers={"frame_stack": 4})


CASES = {
    "PPO, dense": (canter.PPO, "cartpole", {"n_steps": 32, "n_epochs": 2}),
    "PPO, LSTM": (canter.PPO, "cartpole", {"n_steps": 32, "n_epochs": 2, "memory": "lstm"}),
    "PPO, GRU": (canter.PPO, "pendulum", {"n_steps": 32, "n_epochs": 2, "memory": "gru"}),
    "PPO, pixels": (canter.PPO, "kart", {"n_steps": 32, "n_epochs": 2, "batch_size": 32}),
    "A2C, LSTM over frames": (canter.A2C, frames, {"preset": "kart_small"}),
    "DQN, dueling": (canter.DQN, "cartpole", {"learning_starts": 0, "dueling": True}),
    "SAC": (canter.SAC, "pendulum", {"learning_starts": 0}),
    "TD3, quantiles": (canter.TD3, "pendulum", {"learning_starts": 0, "n_quantiles": 5}),
}


def first_update(algorithm, env, options, device):
    """Both devices start from the same weights, and sample with the same random numbers."""
    agent = algorithm(env() if callable(env) else env, seed=0, device=device, **options)
    with warnings.catch_warnings(action="ignore"):  # that it is too soon for an update
        while not agent.history or not agent.history[-1]["updates"]:
            agent.learn(8, progress=False)
    return agent.history[-1]["gradient_norm"]


def check(device):
    print("| Case | First gradient's norm, CPU | GPU |\n|---|---|---|")
    failures = []
    for name, case in CASES.items():
        here, there = first_update(*case, "cpu"), first_update(*case, device)
        print(f"| {name} | {here:.6g} | {there:.6g} |", flush=True)
        if not np.isclose(here, there, rtol=TOLERANCE, atol=0):
            failures.append(f"the GPU differs from the CPU: {name}")
    return failures


def time_pong(device, repeats):
    """The first run of each side is left out: it loads CUDA's kernels."""
    sides = {"Canter": canter_pong, "Stable-Baselines3": sb3_pong}
    seconds = {name: [] for name in sides}
    for seed in range(repeats + 1):
        for name, side in sides.items():
            seconds[name].append(side(seed, device=device)["seconds"])
    ours, theirs = (statistics.median(times[1:]) for times in seconds.values())
    print(f"\npong: Canter {ours:.3g} s, Stable-Baselines3 {theirs:.3g} s: {theirs / ours:.3g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if arguments.device.startswith("cuda"):
        print(torch.cuda.get_device_name(arguments.device), end="\n\n")
    failures = check(arguments.device)
    time_pong(arguments.device, arguments.repeats)
    return "\n".join(failures) or None


if __name__ == "__main__":
    sys.exit(main())
