"""Times Canter beside its peers, one thread each, and checks that every side learned.

Run it as ./dev bench, with nothing else running.
"""

import argparse
import math
import multiprocessing
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import canter

BUILD = Path(canter.__file__).parents[2]
# A side takes a seed, and gives "seconds" of training and, if it is to learn, the "return".
Side = Callable[[int], dict[str, float]]


def command(words, seed):
    """A program that takes a seed as its last argument, and prints lines of "name number"."""
    output = subprocess.run([*words, str(seed)], check=True, capture_output=True, text=True).stdout
    pairs = (line.split() for line in output.splitlines())
    wanted = ("seconds", "return", "megabytes")
    return {pair[0]: float(pair[1]) for pair in pairs if len(pair) == 2 and pair[0] in wanted}


def sb3_ppo(env_id, n_envs, steps, seed, **settings):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    model = PPO("MlpPolicy", make_vec_env(env_id, n_envs), seed=seed, device="cpu", **settings)
    began = time.perf_counter()
    model.learn(steps)
    seconds = time.perf_counter() - began
    mean, _ = evaluate_policy(model, make_vec_env(env_id, 10, seed=1000 + seed), 100)
    return {"seconds": seconds, "return": mean}


def sb3_pendulum(seed):
    from torch import nn

    network = {"activation_fn": nn.ReLU, "log_std_init": math.log(2)}
    settings = {"n_steps": 1024, "batch_size": 256, "n_epochs": 2, "gamma": 0.9}
    return sb3_ppo(
        "Pendulum-v1", 4, 307_200, seed, learning_rate=1e-3, policy_kwargs=network, **settings
    )


CARTPOLE = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}


def sb3_cartpole(seed):
    decays = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
    return sb3_ppo("CartPole-v1", 8, 100_000, seed, **decays, **CARTPOLE)


def canter_cartpole(seed):
    agent = canter.PPO(
        "CartPole-v1",
        n_envs=8,
        seed=seed,
        learning_rate=canter.Schedule(1e-3, 0, 100_000),
        clip_range=canter.Schedule(0.2, 0, 100_000),
        normalize_observations=False,
        normalize_rewards=False,
        **CARTPOLE,
    )
    began = time.perf_counter()
    agent.learn(100_000, progress=False)
    return {"seconds": time.perf_counter() - began, "return": agent.evaluate(100).mean}


def plain_spread(seed):
    import plain_a2c

    return plain_a2c.train([5, 5, 5], 80_000, seed)


def canter_spread(sizes, steps, seed, **options):
    agent = canter.A2C(
        canter.make("spread", sizes=sizes), preset="multi_agent_a2c", seed=seed, **options
    )
    began = time.perf_counter()
    agent.learn(steps, progress=False)
    return {"seconds": time.perf_counter() - began, "return": agent.history[-1]["return"]}


def canter_grouping(seed):
    agent = canter.A2C("spread", preset="multi_agent_a2c", sharing="selective", seed=seed)
    agent.learn(199_960, progress=False)
    began = time.perf_counter()
    agent.learn(40, progress=False)
    assert agent.embeddings is not None
    return {"seconds": time.perf_counter() - began}


def canter_rung(engine, seed):
    settings = {"hidden": [256, 256], "batch_size": 1024, "n_steps": 128, "n_epochs": 4}
    agent = canter.PPO("rung", n_envs=64, engine=engine, seed=seed, **settings)
    began = time.perf_counter()
    agent.learn(32_768, progress=False)
    return {"seconds": time.perf_counter() - began}


DQN = {
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
}


def sb3_dqn(seed):
    import stable_baselines3
    from stable_baselines3.common.evaluation import evaluate_policy

    exploration = {"exploration_fraction": 0.16, "exploration_final_eps": 0.04}
    network = {"policy_kwargs": {"net_arch": [256, 256]}, "device": "cpu"}
    model = stable_baselines3.DQN(
        "MlpPolicy", "CartPole-v1", seed=seed, **exploration, **network, **DQN
    )
    began = time.perf_counter()
    model.learn(50_000)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "return": evaluate_policy(model, model.get_env(), 20)[0]}


def canter_dqn(seed):
    plain = {
        "hidden": [256, 256],
        "double_q": False,
        "huber_delta": 1,
        "normalize_observations": False,
    }
    epsilon = canter.Schedule(1, 0.04, 8000)
    agent = canter.DQN("CartPole-v1", n_envs=1, seed=seed, epsilon=epsilon, **plain, **DQN)
    began = time.perf_counter()
    agent.learn(50_000, progress=False)
    return {"seconds": time.perf_counter() - began, "return": agent.evaluate(20).mean}


def replay(*arguments):
    return partial(command, [BUILD / "tests/bench_replay", *map(str, arguments)])


PONG_STEPS = 4096


def pong():
    """The same preprocessing for both sides, which is Gymnasium's."""
    import ale_py
    import gymnasium

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    env = gymnasium.wrappers.AtariPreprocessing(gymnasium.make("ALE/Pong-v5", frameskip=1))
    return gymnasium.wrappers.FrameStackObservation(env, 4)


def sb3_pong(seed):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    settings = {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "clip_range": 0.1}
    model = PPO(
        "CnnPolicy",
        DummyVecEnv([pong] * 8),
        2.5e-4,
        ent_coef=0.01,
        seed=seed,
        device="cpu",
        **settings,
    )
    began = time.perf_counter()
    model.learn(PONG_STEPS)
    return {"seconds": time.perf_counter() - began}


def canter_pong(seed):
    agent = canter.PPO(pong, n_envs=8, preset="nature", seed=seed)
    began = time.perf_counter()
    agent.learn(PONG_STEPS, progress=False)
    return {"seconds": time.perf_counter() - began}


@dataclass
class Workload:
    title: str
    canter: Side
    peers: dict[str, Side | None]
    least_return: float | None = None  # what a side must reach to have learned


def workloads(arguments):
    rltools = arguments.rltools and partial(command, shlex.split(arguments.rltools))
    return {
        "pendulum": Workload(
            "PPO, Pendulum, 307,200 steps",
            partial(command, [BUILD / "tests/bench_pendulum"]),
            {"RLtools": rltools, "Stable-Baselines3": sb3_pendulum},
            least_return=-300,
        ),
        "cartpole": Workload(
            "PPO, Gymnasium's CartPole-v1, 100,000 steps",
            canter_cartpole,
            {"Stable-Baselines3": sb3_cartpole},
            least_return=475,
        ),
        "spread": Workload(
            "A2C, spread 5-5-5, one network, 80,000 steps",
            partial(canter_spread, [5, 5, 5], 80_000, sharing="full"),
            {"a plain PyTorch loop": plain_spread},
            least_return=-850,  # a random policy gets -941, and one network at best about -700
        ),
        "agents": Workload(
            "A2C, spread, 3 groups, 1,200,000 agent steps by 30 agents",
            partial(canter_spread, [10] * 3, 40_000, sharing=np.repeat(range(3), 10)),
            {
                "the same by 300 agents": partial(
                    canter_spread, [100] * 3, 4_000, sharing=np.repeat(range(3), 100)
                )
            },
        ),
        "rung": Workload(
            "PPO, Rung, 256-256, batch 1,024, 4 epochs, 32,768 decisions",
            partial(canter_rung, "dense"),
            {"its libtorch engine": partial(canter_rung, "libtorch")},
        ),
        "pong": Workload(
            "PPO, Pong, the Nature network, 4,096 steps",
            canter_pong,
            {"Stable-Baselines3": sb3_pong},
        ),
        "dqn": Workload(
            "DQN, Gymnasium's CartPole-v1, 50,000 steps",
            canter_dqn,
            {"Stable-Baselines3": sb3_dqn},
            least_return=90,  # a random policy gets 22, and the last policy is often not the best
        ),
        "priorities": Workload(
            "3,200,000 prioritised draws from 100,000 entries",
            replay("sampling", 100_000),
            {"the same from 1,000,000": replay("sampling", 1_000_000)},
        ),
        "replay": Workload(
            "Storing 200,000 transitions of 4 x 84 x 84", replay("memory", 200_000), {}
        ),
        "grouping": Workload("SePS's default grouping step, spread 5-5-5", canter_grouping, {}),
    }


def measure(workload, repeats, patience):
    """Medians for each side. The sides take turns, so that a busy moment is not one's alone."""
    sides = {"Canter": workload.canter, **{k: side for k, side in workload.peers.items() if side}}
    runs = {name: [] for name in sides}
    for seed in range(repeats):
        for name, side in sides.items():
            if sum(run["seconds"] for run in runs[name]) < patience:
                with multiprocessing.get_context("spawn").Pool(1) as process:
                    runs[name].append(process.apply(side, (seed,)))
    return {
        name: {key: statistics.median(run[key] for run in done) for key in done[0]}
        for name, done in runs.items()
    }


def cell(result):
    notes = [f"return {result['return']:.0f}"] if "return" in result else []
    notes += [f"{result['megabytes']:.0f} MB"] if "megabytes" in result else []
    return f"{result['seconds']:.3g} s" + (f" ({', '.join(notes)})" if notes else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the workloads to time; by default, all")
    parser.add_argument("--rltools", metavar="COMMAND", help="see docs/performance.md")
    parser.add_argument("--repeats", type=int, default=7, help="runs of each side, a seed each")
    parser.add_argument(
        "--patience", type=float, default=30, help="seconds after which a side is not run again"
    )
    arguments = parser.parse_args()
    known = workloads(arguments)
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no workload {', '.join(unknown)}; there are {', '.join(known)}")
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

    print(f"SIMD target: {canter.simd_targets()[0]}\n")
    print("| Workload | Canter | Peer | Its time | Ratio |\n|---|---|---|---|---|")
    failures = []
    for name in arguments.names or known:
        workload = known[name]
        results = measure(workload, arguments.repeats, arguments.patience)
        ours = results["Canter"]
        if not workload.peers:
            print(f"| {workload.title} | {cell(ours)} | | | |", flush=True)
        for peer in workload.peers:
            theirs = results.get(peer)
            rest = (
                f"{cell(theirs)} | {theirs['seconds'] / ours['seconds']:.3g}"
                if theirs
                else "skipped | "
            )
            print(f"| {workload.title} | {cell(ours)} | {peer} | {rest} |", flush=True)
        if workload.least_return is not None:
            failures += [
                f"{side} did not learn {name}"
                for side, result in results.items()
                if not result.get("return", -math.inf) >= workload.least_return
            ]
    return "\n".join(failures) or None


if __name__ == "__main__":
    sys.exit(main())
