"""The workloads with dense networks, for speed.py: as Canter runs each, and as its peers do."""

import importlib
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np

import canter
from timing import Workload, command, outside, peak_megabytes, program, timed


def lander(ranks, settings, steps):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    launcher = [*launcher, "--nproc-per-node", str(ranks)] if ranks > 1 else []
    script = Path(__file__).with_name("lander_ranks.py")
    return partial(command, [sys.executable, *launcher, script, settings, str(steps)])


def peer(package):
    """Stable-Baselines3, or SBX, which has its interface. JAX has no setting for one thread."""
    if package == "sbx":
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    return importlib.import_module(package)


def sb3_ppo(env_id, n_envs, steps, seed, package="stable_baselines3", **settings):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    envs = make_vec_env(env_id, n_envs)
    model = peer(package).PPO("MlpPolicy", envs, seed=seed, device="cpu", **settings)
    began = time.perf_counter()
    model.learn(steps)
    seconds = time.perf_counter() - began
    mean, _ = evaluate_policy(model, make_vec_env(env_id, 10, seed=1000 + seed), 100)
    return {"seconds": seconds, "return": mean}


# For each step, an actor and a critic each go forward once, and forward and back in two epochs.
# Going back takes twice the multiply-adds of going forward, but for the inputs' gradients.
FORWARD = 3 * 64 + 64 * 64 + 64
PENDULUM_GFLOP = 307_200 * 2 * (FORWARD + 2 * (3 * FORWARD - 3 * 64)) * 2 / 1e9


def sb3_pendulum(seed):
    from torch import nn

    network = {"activation_fn": nn.ReLU, "log_std_init": math.log(2)}
    settings = {"n_steps": 1024, "batch_size": 256, "n_epochs": 2, "gamma": 0.9}
    return sb3_ppo(
        "Pendulum-v1", 4, 307_200, seed, learning_rate=1e-3, policy_kwargs=network, **settings
    )


CARTPOLE = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}


def sb3_cartpole(package, seed):
    decays = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
    return sb3_ppo("CartPole-v1", 8, 100_000, seed, package, **decays, **CARTPOLE)


def canter_cartpole(seed):
    agent = canter.PPO(
        "CartPole-v1",
        n_envs=8,
        seed=seed,
        preset="ppo_plain",
        learning_rate=canter.Schedule(1e-3, 0, 100_000),
        clip_range=canter.Schedule(0.2, 0, 100_000),
        normalize_observations=False,
        normalize_rewards=False,
        **CARTPOLE,
    )
    return timed(agent, 100_000) | {"return": agent.evaluate(100).mean}


def canter_acting(is_batch, seed):
    agent = canter.PPO("CartPole-v1", seed=seed)
    rows = np.random.default_rng(seed).normal(size=(10_000, 4)).astype(np.float32)
    agent.act(rows[0])
    began = time.perf_counter()
    agent.act_batch(rows) if is_batch else [agent.act(row) for row in rows]
    return {"seconds": time.perf_counter() - began}


def plain_spread(seed):
    import plain_a2c

    return plain_a2c.train([5, 5, 5], 80_000, seed)


def canter_spread(sizes, steps, seed, **options):
    agent = canter.A2C(
        canter.make("spread", sizes=sizes), preset="multi_agent_a2c", seed=seed, **options
    )
    return timed(agent, steps) | {"return": agent.history[-1]["return"]}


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
    return timed(agent, 32_768)


DQN = {
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
}


def sb3_dqn(package, seed):
    from stable_baselines3.common.evaluation import evaluate_policy

    exploration = {"exploration_fraction": 0.16, "exploration_final_eps": 0.04}
    network = {"policy_kwargs": {"net_arch": [256, 256]}, "device": "cpu"}
    model = peer(package).DQN(
        "MlpPolicy", "CartPole-v1", seed=seed, **exploration, **network, **DQN
    )
    began = time.perf_counter()
    model.learn(50_000)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "return": evaluate_policy(model, model.get_env(), 20)[0]}


def canter_dqn(seed):
    plain = {
        "preset": "dqn_plain",
        "hidden": [256, 256],
        "double_q": False,
        "huber_delta": 1,
        "normalize_observations": False,
        "normalize_rewards": False,
    }
    epsilon = canter.Schedule(1, 0.04, 8000)
    agent = canter.DQN("CartPole-v1", n_envs=1, seed=seed, epsilon=epsilon, **plain, **DQN)
    return timed(agent, 50_000) | {"return": agent.evaluate(20).mean}


def many_poles():
    return gymnasium.make_vec("CartPole-v1", 64, vectorization_mode="sync")


VECTOR_STEPS = 16 * 128


def canter_vector(seed):
    agent = canter.PPO(many_poles(), n_steps=128, batch_size=1024, n_epochs=4, seed=seed)
    return timed(agent, 64 * VECTOR_STEPS)


def random_vector(seed):
    envs = many_poles()
    envs.reset(seed=seed)
    began = time.perf_counter()
    for _ in range(VECTOR_STEPS):
        envs.step(envs.action_space.sample())
    return {"seconds": time.perf_counter() - began}


def canter_memory(steps, seed):
    settings = {"n_steps": 64, "batch_size": 4096, "n_epochs": 1, "hidden": [16]}
    result = timed(canter.PPO("cartpole", n_envs=256, seed=seed, **settings), steps)
    return {**result, "megabytes": peak_megabytes()}


def canter_defaults(threads, busy, seed):
    """With `busy`, beside a spinning process for each core."""
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0) if busy]
    try:
        return timed(canter.PPO("cartpole", threads=threads, seed=seed), 200_000)
    finally:
        for process in others:
            process.kill()


def canter_wide(is_loaded, seed):
    def made():
        return canter.PPO("cartpole", hidden=[2048, 2048], seed=seed)

    with tempfile.TemporaryDirectory() as folder:
        made().save(Path(folder, "policy"))
        began = time.perf_counter()
        canter.load(Path(folder, "policy")) if is_loaded else made()
        return {"seconds": time.perf_counter() - began}


def with_each_package(side):
    return {"Stable-Baselines3": partial(side, "stable_baselines3"), "SBX": partial(side, "sbx")}


def workloads(rltools, rltools_avx2):
    """By name. Each peer that is no package is a command, or None."""
    has_avx2 = "AVX2" in canter.simd_targets()
    return {
        "pendulum": Workload(
            "PPO, Pendulum, 307,200 steps",
            program("pendulum", ""),
            {"RLtools": outside(rltools), "Stable-Baselines3": sb3_pendulum},
            least_return=-300,
        ),
        "peak": Workload(
            "The same",
            program("pendulum", ""),
            {"its 37 GFLOP at the core's peak": program("peak", PENDULUM_GFLOP)},
        ),
        "avx2": Workload(
            "The same, held to AVX2",
            program("pendulum", "AVX2") if has_avx2 else None,
            {"RLtools built for AVX2": outside(rltools_avx2)},
            least_return=-300,
        ),
        "threads": Workload(
            "PPO, 256 bundled CartPoles, 983,040 steps, on two threads",
            program("cartpole", 256, 2),
            {"the same on one": program("cartpole", 256, 1)},
            least_return=200,
        ),
        "ranks": Workload(
            "PPO, LunarLander-v3, 1,500,000 steps in all, on two ranks",
            lander(2, "given", 1_500_000),
            {"one process": lander(1, "given", 1_500_000)},
            least_return=200,
        ),
        "ranks-defaults": Workload(
            "The same at the defaults, for 1,000,000 steps",
            lander(2, "defaults", 1_000_000),
            {"one process": lander(1, "defaults", 1_000_000)},
            least_return=200,
        ),
        "spare-threads": Workload(
            "PPO at its defaults, CartPole, 200,000 steps, threads=1",
            partial(canter_defaults, 1, False),
            {"threads=16": partial(canter_defaults, 16, False)},
        ),
        "busy": Workload(
            "The same, with every core busy",
            partial(canter_defaults, 1, True),
            {"threads=2": partial(canter_defaults, 2, True)},
        ),
        "environments": Workload(
            "The same steps on one thread, in 256 environments",
            program("cartpole", 256, 1),
            {"in 2,560": program("cartpole", 2560, 1)},
        ),
        "vector": Workload(
            "PPO, a SyncVectorEnv of 64 CartPole-v1, 131,072 steps",
            canter_vector,
            {"stepping it with random actions": random_vector},
        ),
        "cartpole": Workload(
            "PPO, Gymnasium's CartPole-v1, 100,000 steps",
            canter_cartpole,
            with_each_package(sb3_cartpole),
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
        "ids": Workload(
            "The same with one network and ids, by 300 agents",
            partial(canter_spread, [100] * 3, 4_000, sharing="full+id"),
            {"by 3,000": partial(canter_spread, [1000] * 3, 400, sharing="full+id")},
        ),
        "act_batch": Workload(
            "`act_batch` on 10,000 rows of CartPole-v1",
            partial(canter_acting, True),
            {"a loop of `act`": partial(canter_acting, False)},
        ),
        "wide": Workload(
            "Making PPO with hidden=[2048, 2048]",
            partial(canter_wide, False),
            {"loading it": partial(canter_wide, True)},
        ),
        "rung": Workload(
            "PPO, Rung, 256-256, batch 1,024, 4 epochs, 32,768 decisions",
            partial(canter_rung, "native"),
            {"its libtorch engine": partial(canter_rung, "libtorch")},
        ),
        "dqn": Workload(
            "DQN, Gymnasium's CartPole-v1, 50,000 steps",
            canter_dqn,
            with_each_package(sb3_dqn),
            least_return=90,  # a random policy gets 22, and the last policy is often not the best
            least_runs=3,  # Canter's time depends on how many of the ReLUs are zero
        ),
        "priorities": Workload(
            "3,200,000 prioritised draws from 100,000 entries",
            program("replay", "sampling", 100_000),
            {"the same from 1,000,000": program("replay", "sampling", 1_000_000)},
        ),
        "replay": Workload(
            "Storing 200,000 transitions of 4 x 84 x 84", program("replay", "memory", 200_000), {}
        ),
        "memory": Workload(
            "PPO from Python, 10,000,000 steps",
            partial(canter_memory, 10_000_000),
            {"100,000,000 steps": partial(canter_memory, 100_000_000)},
            compares="megabytes",
        ),
        "grouping": Workload("SePS's default grouping step, spread 5-5-5", canter_grouping, {}),
    }
