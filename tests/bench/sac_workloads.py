"""SAC's workloads, for speed.py."""

import time
import warnings
from functools import partial

import gymnasium

import canter
from engines import at_peak, trained
from timing import Workload, outside, peak_megabytes, program, timed
from workloads import peer, with_each_package

STEPS = 10_000
UNTIMED = 200  # steps before those. They include the first updates, and so SBX's compiling
RLTOOLS = {"learning_rate": 1e-3, "buffer_size": STEPS, "batch_size": 100}
CHEETAH = "HalfCheetah-v5"


def canter_sac(env, steps, seed, **options):
    agent = canter.SAC(env, n_envs=1, preset="sac_paper", seed=seed, **options)
    agent.learn(UNTIMED + agent.options["batch_size"], progress=False)
    return timed(agent, steps) | {"return": agent.evaluate(20).mean}


def sb3_sac(env, package, seed, **settings):
    from stable_baselines3.common.evaluation import evaluate_policy

    model = peer(package).SAC("MlpPolicy", env, seed=seed, device="cpu", **settings)
    model.learn(UNTIMED + model.batch_size)
    began = time.perf_counter()
    model.learn(STEPS, reset_num_timesteps=False)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "return": evaluate_policy(model, model.get_env(), 20)[0]}


def arithmetic(steps, rows, seen, acted, width):
    """An update runs the actor and both critics twice, trains each, and goes back through both."""
    actor = [seen * width, width * width, width * 2 * acted]
    critic = [(seen + acted) * width, width * width, width]
    to_actions = [acted * width, *critic[1:]]
    update = (
        sum(actor) + trained(*actor) + 2 * (2 * sum(critic) + trained(*critic) + sum(to_actions))
    )
    return at_peak(steps * rows * update)


def stored(steps, seed):
    warnings.filterwarnings("ignore", "nothing has been learned")  # only storing is measured
    agent = canter.SAC(CHEETAH, seed=seed, learning_starts=2 * steps)
    agent.learn(8, progress=False)
    before = peak_megabytes()
    return timed(agent, steps) | {"megabytes": peak_megabytes() - before}


def bare_numbers(steps, seed):
    """An observation, an action and a reward for each step."""
    env = gymnasium.make(CHEETAH)
    each = env.observation_space.sample().nbytes + env.action_space.sample().nbytes + 8
    return {"seconds": 0, "megabytes": steps * each / 1e6}


def workloads(rltools):
    """By name. `rltools` is a command, or None."""
    small = {"hidden": [64, 64], "ent_coef_init": 0.5, **RLTOOLS}
    theirs = {"policy_kwargs": {"net_arch": [64, 64]}, "ent_coef": "auto_0.5", **RLTOOLS}
    brief = partial(canter_sac, CHEETAH, 2_000)
    return {
        "sac": Workload(
            "SAC, Pendulum, 10,000 steps",
            program("sac_pendulum"),
            {"RLtools": outside(rltools)} | arithmetic(STEPS - 100, 100, 3, 1, 64),
            least_return=-250,
        ),
        "sac-gymnasium": Workload(
            "The same on Gymnasium's Pendulum-v1",
            partial(canter_sac, "Pendulum-v1", STEPS, **small),
            with_each_package(partial(sb3_sac, "Pendulum-v1", **theirs)),
            least_return=-250,
        ),
        "sac-cheetah": Workload(
            "SAC, HalfCheetah-v5, the reference settings, 10,000 steps",
            partial(canter_sac, CHEETAH, STEPS),
            {"SBX": partial(sb3_sac, CHEETAH, "sbx")} | arithmetic(STEPS, 256, 17, 6, 256),
            least_return=-150,  # a random policy gets -280
        ),
        "sac-threads": Workload(
            "2,000 steps of that, on two threads", partial(brief, threads=2), {"one thread": brief}
        ),
        "sac-bfloat16": Workload(
            "The same on one, in bfloat16",
            partial(brief, precision="bfloat16") if canter.has_bfloat16() else None,
            {"float32": brief if canter.has_bfloat16() else None},
        ),
        "sac-replay": Workload(
            "Storing 1,000,000 transitions of HalfCheetah-v5",
            partial(stored, 1_000_000),
            {"their numbers alone": partial(bare_numbers, 1_000_000)},
            compares="megabytes",
        ),
    }
