"""The workloads with memory, pixels or bfloat16, for speed.py."""

import time
from functools import partial

import canter
from timed_pong import canter_pong, nature, sb3_pong
from timing import Workload, program, timed

RECURRENT = {"n_steps": 128, "batch_size": 256, "n_epochs": 4}
RECURRENT_STEPS = 20_480


def canter_recurrent(env, cell, engine, seed):
    agent = canter.PPO(env, n_envs=16, memory=cell, engine=engine, seed=seed, **RECURRENT)
    return timed(agent, RECURRENT_STEPS)


def sb3_recurrent(seed):
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env("CartPole-v1", 16)
    network = {"policy_kwargs": {"lstm_hidden_size": 64}, "device": "cpu"}
    model = RecurrentPPO("MlpLstmPolicy", envs, seed=seed, **network, **RECURRENT)
    began = time.perf_counter()
    model.learn(RECURRENT_STEPS)
    return {"seconds": time.perf_counter() - began}


def minatar(**options):
    from pixels import breakout_env  # it takes seconds, and each timed process imports this file

    return canter.PPO(breakout_env, n_envs=16, **RECURRENT, **options)


def kart(**options):
    envs = canter.make("kart", 1, wrappers={"frame_stack": 16, "noop_start": 100})
    return canter.A2C(envs, preset="kart_small", update_at_episode_end=False, **options)


def wide(**options):
    return canter.PPO("cartpole", n_envs=16, hidden=[256, 256], **RECURRENT, **options)


def updates(make, count, options, seed):
    """Times only the steps that update, but for the first, which also allocates."""
    agent = make(seed=seed, **options)
    learner, envs, seconds = agent.learner, agent.envs, []
    while len(seconds) <= count:
        batch = envs.step(learner.act(envs.batch()))
        began = time.perf_counter()
        if learner.observe(batch) is not None:
            seconds.append(time.perf_counter() - began)
    return {"seconds": sum(seconds[1:])}


def at_peak(multiply_adds):
    gigaflop = 2 * multiply_adds / 1e9
    return {f"its {gigaflop:.0f} GFLOP at the core's peak": program("peak", gigaflop)}


def trained(first, *rest):
    """The multiply-adds of a row forward and back, from each layer's going forward."""
    return 2 * first + 3 * sum(rest)


def recurrent_arithmetic(gates):
    layers = [4 * gates * 64, 64 * gates * 64, 2 * 64 * 64, 96]  # each of two networks'
    return at_peak(RECURRENT_STEPS * 2 * (sum(layers) + 4 * trained(*layers)))


MINATAR = [8 * 8 * 16 * 36, 1024 * 128, 128 * 4]
NATURE = [20 * 20 * 32 * 256, 9 * 9 * 64 * 512, 7 * 7 * 64 * 576, 3136 * 512, 512 * 7]
# Sixteen stacks of sixteen frames have 31 distinct ones. The critic reads one more stack.
KART_ACTOR = [30 * 40 * 32 * 16, 15 * 20 * 64 * 512, 19_200 * 512]
KART_CRITIC = [30 * 40 * 32 * 16, 38_400 * 512]
KART = 31 * (trained(*KART_ACTOR) + trained(*KART_CRITIC)) + 16 * sum(KART_CRITIC)
KART += 2 * 16 * 16 * 3 * 128 * 512


def against_libtorch(title, make, count, multiply_adds):
    peers = {"its libtorch engine": partial(updates, make, count, {"engine": "libtorch"})}
    return Workload(title, partial(updates, make, count, {}), peers | at_peak(multiply_adds))


def in_bfloat16(title, make, count, multiply_adds):
    narrow = partial(updates, make, count, {"precision": "bfloat16"})
    peers = {"float32": partial(updates, make, count, {})} | at_peak(multiply_adds)
    if not canter.has_bfloat16():
        return Workload(title, None, dict.fromkeys(peers))
    return Workload(title, narrow, peers)


def workloads():
    """By name."""
    nature_update = 1024 * 4 * trained(*NATURE)
    cells = {
        cell: Workload(
            f"PPO with {name} of 64, bundled CartPole, 20,480 steps",
            partial(canter_recurrent, "cartpole", cell, "native"),
            {"its libtorch engine": partial(canter_recurrent, "cartpole", cell, "libtorch")}
            | recurrent_arithmetic(gates),
        )
        for cell, name, gates in [("lstm", "an LSTM", 4), ("gru", "a GRU", 3)]
    }
    return cells | {
        "recurrent": Workload(
            "PPO with that LSTM, Gymnasium's CartPole-v1",
            partial(canter_recurrent, "CartPole-v1", "lstm", "native"),
            {"sb3-contrib": sb3_recurrent} | recurrent_arithmetic(4),
        ),
        "minatar": against_libtorch(
            "8 updates of PPO, MinAtar Breakout", minatar, 8, 8 * 2048 * 4 * trained(*MINATAR)
        ),
        "nature": against_libtorch("An update of PPO, Pong", nature, 1, nature_update),
        "kart_small": against_libtorch("4 updates of A2C with that preset", kart, 4, 4 * KART),
        "pong": Workload(
            "PPO, Pong, the Nature network, 4,096 steps",
            canter_pong,
            {"Stable-Baselines3": sb3_pong} | at_peak(4 * nature_update + 4096 * sum(NATURE)),
        ),
        "pong-threads": Workload(
            "The same on two threads, with the games in processes",
            partial(canter_pong, threads=2, processes=True),
            {
                "one thread": canter_pong,
                "two, with the games in turn": partial(canter_pong, threads=2),
            },
        ),
        "bfloat16-nature": in_bfloat16("`nature` in bfloat16", nature, 1, nature_update),
        "bfloat16-dense": in_bfloat16(
            "8 updates of PPO, 256-256, in bfloat16",
            wide,
            8,
            8 * 2048 * (2 * 4 * trained(4 * 256, 256 * 256, 384) + 261 * 256),
        ),
    }
