"""Reproduces the learning results in docs/performance.md.

Each is the median, over seeds, of a score on evaluation episodes that training never saw.
A seed that has ended is kept in build/learning, and is not run again until the code changes.
"""

import argparse
import statistics
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import board_games
import canter
import control
import many_agents
import pixels
import q_learning
import recall
from canter._experiments import jobs
from canter._experiments.fingerprint import fingerprint
from trained import FOLDER, Trained


@dataclass
class Result:
    title: str
    run: Callable[[int], float | list[float] | Trained]  # from a seed to the score, or to several
    target: float | list[float] | None
    seeds: int = 5
    summary: Callable[[list[float]], float] = statistics.median
    takes_device: bool = False


def train_and_evaluate(algorithm, env, steps, options, seed):
    warnings.filterwarnings("ignore", module="gymnasium")  # it objects to a list of rewards
    agent = algorithm(env, seed=seed, **options).learn(steps, progress=False)
    return agent.evaluate(100).mean


def gymnasium_result(algorithm, env, steps, target, seeds=5, **options):
    title = f"{algorithm.__name__}, {env.rpartition(':')[2]}, {steps:,} steps"
    return Result(title, partial(train_and_evaluate, algorithm, env, steps, options), target, seeds)


def groups_result(name, sizes, **form):
    title = f"SePS, spread {name}: seeds with the true groups"
    finds = partial(many_agents.finds_groups, sizes, **form)
    return {f"groups-{name}": Result(title, finds, 4, summary=sum)}


def spread_results(sizes, target):
    name = "-".join(map(str, sizes))
    title = f"SePS, spread {name}, 1,000,000 steps"
    learns = Result(title, partial(many_agents.spread_return, sizes), target, seeds=3)
    return groups_result(name, sizes) | {f"spread-{name}": learns}


def sharing_results(name, title, run):
    return {
        f"{name}-{mode}": Result(title.format(mode), partial(run, sharing=mode), None, seeds=3)
        for mode in many_agents.MODES
    }


def particle_result(task, steps, target):
    title = f"PPO, {task}, {steps:,} steps: share of a random policy's penalty saved"
    return Result(title, partial(many_agents.penalty_saved, task, steps), target, seeds=3)


def rung_result(encoding, steps, target, seeds, is_long=True):
    title = (
        f"PPO, Rung, {encoding}, {steps:,} steps: games won against random, and against the rule"
    )
    return Result(title, partial(board_games.rung, encoding, steps, is_long), target, seeds)


def kart_result(preset, steps, target, seeds, **options):
    title = f"A2C, kart, {preset}, {steps:,} steps: laps finished, and return"
    run = partial(pixels.reference_kart, preset, steps, **options)
    return Result(title, run, target, seeds, takes_device=True)


def mario_result(algorithm, level, target, seeds):
    title = f"{algorithm}, Mario {level}: flags in 100 episodes"
    run = partial(q_learning.mario, algorithm, level)
    return Result(title, run, target, seeds, summary=min, takes_device=True)


def control_result(algorithm, env, steps, target, seeds=3, **options):
    run = partial(control.final_return, algorithm, env, steps, **options)
    return Result(f"{algorithm.__name__}, {env}, {steps:,} steps", run, target, seeds)


def hindsight_results(name, algorithm, env, steps):
    title = f"{algorithm.__name__}, {name}, {steps:,} steps: successes in 100 episodes"
    run = partial(control.successes, algorithm, env, steps)
    return {
        name: Result(f"{title}, with hindsight", partial(run, hindsight="future"), 0.95, 3),
        f"{name}-plain": Result(f"{title}, without", run, None, 3),
    }


def lander_result(steps, demonstrations, target):
    title = f"SAC, {control.LANDER}, {demonstrations} demonstrations, {steps:,} steps"
    run = partial(control.lander, steps, demonstrations)
    return Result(f"{title}: return, and steps to 200", run, [target, 0], 3)


def offline_result(algorithm):
    title = f"{algorithm.__name__}, {control.LANDER}, from 200 demonstrations alone"
    return Result(title, partial(control.offline, algorithm), 200, 3)


def shown(scores):
    return " and ".join(f"{score:.5g}" for score in np.atleast_1d(scores))


def measure(name, run, device, seed):
    """The seed's score, and the minutes that its training took if the row counts them."""
    result = run(seed, **({"device": device} if device else {}))
    if "torch" in sys.modules and not device:
        raise RuntimeError("the native engine should have needed no torch")
    if not isinstance(result, Trained):
        return jobs.Result({"score": np.asarray(result, float).tolist()})
    result.keep(name, seed)
    return jobs.Result({"score": result.score, "minutes": result.minutes})


def measure_all(names, at_once, device):
    """Each row's results, by seed."""
    work, keys = {}, {name: [] for name in names}
    for name in names:
        for seed in range(RESULTS[name].seeds):
            job = partial(measure, name, RESULTS[name].run, device, seed)
            keys[name].append(f"{name}-{seed}-{fingerprint(job)}")
            work[keys[name][-1]] = job
    results = jobs.run_jobs(work, FOLDER / "runs", at_once=at_once)
    return {name: [results[key] for key in keys[name]] for name in names}


BFLOAT16 = {"precision": "bfloat16" if canter.has_bfloat16() else "emulated_bfloat16"}
KEY_CORRIDOR = "minigrid:MiniGrid-KeyCorridorS3R2-v0"
RESULTS = {
    "cartpole": gymnasium_result(canter.PPO, "CartPole-v1", 100_000, 495),
    "acrobot": gymnasium_result(canter.PPO, "Acrobot-v1", 500_000, -90),
    "pendulum": gymnasium_result(canter.PPO, "Pendulum-v1", 300_000, -200),
    "lunar-lander": gymnasium_result(canter.PPO, "LunarLander-v3", 1_000_000, 200),
    "door-key": gymnasium_result(canter.PPO, "minigrid:MiniGrid-DoorKey-5x5-v0", 500_000, 0.9, 3),
    "key-corridor": gymnasium_result(canter.PPO, KEY_CORRIDOR, 600_000, 0.8, 3, curiosity=0.5),
    "key-corridor-plain": gymnasium_result(
        canter.PPO, KEY_CORRIDOR, 600_000, None, 3, curiosity_after=0
    ),
    "a2c-cartpole": gymnasium_result(canter.A2C, "CartPole-v1", 500_000, 475),
    **spread_results([5, 5, 5], -230),
    **spread_results([6, 6, 6, 6, 6], -460),
    **spread_results([3, 3, 3, 12, 9], -460),
    **groups_result("15", [15]),
    **groups_result("permuted", [5, 5, 5], permuted=True),
    **groups_result("one-goal", [5, 5, 5], permuted=True, one_goal=True),
    **groups_result("200", [10, 30, 60, 100]),
    **groups_result("200-permuted", [10, 30, 60, 100], permuted=True),
    **sharing_results(
        "permuted",
        "A2C, permuted spread 6-6-6-6-6, sharing {}, 1,000,000 steps",
        partial(many_agents.spread_return, [6] * 5, permuted=True),
    ),
    **sharing_results(
        "tag", "PPO, simple_tag, sharing {}, 100,000 steps: hunters, prey, groups", many_agents.tag
    ),
    "foraging": gymnasium_result(
        canter.PPO,
        "lbforaging:Foraging-8x8-2p-2f-coop-v3",
        1_000_000,
        0.9,
        seeds=3,
        **many_agents.FORAGING,
    ),
    "simple-spread": particle_result("simple_spread_v4", 200_000, 0.25),
    "speaker-listener": particle_result("simple_speaker_listener_v4", 200_000, 0.5),
    "tic-tac-toe": Result(
        "PPO, tic-tac-toe: games not lost to random, first and second",
        board_games.tic_tac_toe,
        [0.99, 0.99],
        3,
    ),
    "connect-four": Result(
        "PPO, Connect Four: games won against random, wins-and-blocks and a four-ply minimax",
        board_games.four_in_a_row,
        [0.95, 0.85, 0],
        3,
    ),
    "rung": rung_result("compact", 6_000_000, [0.82, 0.5], 3, is_long=False),
    "rung-full": rung_result("full", 64_000_000, [0.85, 0.5], 1),
    "rung-long": rung_result("compact", 160_000_000, [0.89, 0.73], 1),
    "kart": Result("A2C, kart, 100,000 steps: laps finished", pixels.kart, 0.9, 3),
    "kart-small": kart_result("kart_small", 400_000, None, 2),
    "kart-steady": kart_result("kart_steady", 100_000, [0.9, 0], 2),
    "kart-normalized": kart_result("kart_steady", 50_000, [0.9, 0], 2, normalize_rewards=True),
    "kart-big": kart_result("kart_big", 30_000, None, 1, normalize_rewards=True, **pixels.STEADY),
    "breakout": Result(
        "PPO, MinAtar Breakout, 1,500,000 steps", partial(pixels.breakout, "PPO", 1_500_000), 10, 3
    ),
    "a2c-breakout": Result(
        "A2C, MinAtar Breakout, 1,000,000 steps",
        partial(pixels.breakout, "A2C", 1_000_000),
        None,
        3,
    ),
    "car-racing": Result(
        "PPO, CarRacing-v3, 1,200,000 frames", pixels.car_racing, 880, 1, takes_device=True
    ),
    "pong": Result("PPO, ALE/Pong-v5, 2,400,000 steps", pixels.pong, 18, 1, takes_device=True),
    "recall-steps": Result(
        "PPO, recall, a carried LSTM", partial(recall.recall, "lstm", "steps"), 0.95, 3
    ),
    "recall-frames": Result(
        "PPO, recall, an LSTM over frames", partial(recall.recall, "lstm", "frames"), 0.95, 3
    ),
    "recall-none": Result("PPO, recall, no memory", partial(recall.recall, None, "steps"), None, 3),
    "blind-cartpole": Result(
        "Recurrent PPO, CartPole-v1 with no velocities", recall.blind_cartpole, 450, 3
    ),
    "pendulum-bfloat16": gymnasium_result(canter.PPO, "Pendulum-v1", 300_000, -200, 3, **BFLOAT16),
    "lunar-lander-bfloat16": gymnasium_result(
        canter.PPO, "LunarLander-v3", 1_000_000, 200, 3, **BFLOAT16
    ),
    "breakout-bfloat16": Result(
        "PPO, MinAtar Breakout, 1,500,000 steps",
        partial(pixels.breakout, "PPO", 1_500_000, **BFLOAT16),
        10,
        3,
    ),
    "dqn-blind-cartpole": Result(
        "Recurrent DQN, CartPole-v1 with no velocities", recall.blind_cartpole_dqn, 300, 3
    ),
    "dqn-cartpole": gymnasium_result(canter.DQN, "CartPole-v1", 100_000, 475),
    "dqn-acrobot": gymnasium_result(canter.DQN, "Acrobot-v1", 100_000, -100),
    "dqn-taxi": gymnasium_result(canter.DQN, "Taxi-v4", 200_000, 7.6),
    "dqn-frozen-lake": gymnasium_result(canter.DQN, "FrozenLake8x8-v1", 100_000, 0.7),
    "dqfd-mountain-car": Result(
        "DQfD, MountainCar-v0, 30,000 steps", partial(q_learning.dqfd, "MountainCar-v0"), -130
    ),
    "dqfd-lunar-lander": Result(
        "DQfD, LunarLander-v3, 100,000 steps", partial(q_learning.dqfd, "LunarLander-v3"), 200
    ),
    "dqfd-poor": Result(
        "DQfD, MountainCar-v0, a poor demonstrator: return, and gain over it",
        q_learning.poor_demonstrator,
        [-200, 0],
    ),
    "dqfd-mario": mario_result("DQfD", "1-1", 0.7, 2),
    "dqn-mario": mario_result("DQN", "1-1", None, 1),
    "dqfd-mario-4-1": mario_result("DQfD", "4-1", None, 1),
    "sac-pendulum": control_result(canter.SAC, "Pendulum-v1", 20_000, -170),
    "td3-pendulum": control_result(canter.TD3, "Pendulum-v1", 20_000, -170),
    "sac-cheetah": control_result(canter.SAC, "HalfCheetah-v5", 300_000, 8_000),
    "td3-cheetah": control_result(canter.TD3, "HalfCheetah-v5", 300_000, 6_500),
    "tqc-cheetah": control_result(
        canter.SAC, "HalfCheetah-v5", 300_000, None, 1, n_quantiles=25, learning_starts=1000
    ),
    "sac-lander": lander_result(300_000, 0, 260),
    "sac-lander-shown": lander_result(30_000, 20, 200),
    "sac-lander-offline": offline_result(canter.SAC),
    "td3-lander-offline": offline_result(canter.TD3),
    **hindsight_results("fetch-reach", canter.SAC, "gymnasium_robotics:FetchReach-v4", 20_000),
    **hindsight_results("bit-flipping", canter.DQN, control.BitFlipping, 50_000),
}


def report(names, at_once=None, device=None):
    """Prints a table, and returns what fell short or failed."""
    rows = measure_all(names, at_once, device)
    print("| Name | Run | Result | Target | Each seed | Minutes |\n|---|---|---|---|---|---|")
    missed = []
    for name, runs in rows.items():
        if errors := [run.error for run in runs if run.error]:
            missed.append(f"failed: {name}\n{errors[0]}")
            continue
        for remark in dict.fromkeys(remark for run in runs for remark in run.remarks()):
            print(f"{name}: {remark}", file=sys.stderr)
        result, scores = RESULTS[name], [run.data["score"] for run in runs]
        score = [result.summary(seeds) for seeds in np.atleast_2d(np.transpose(scores))]
        target = "" if result.target is None else shown(result.target)
        each = ", ".join(map(shown, scores))
        took = ", ".join(f"{run.data['minutes']:.1f}" for run in runs if "minutes" in run.data)
        print(f"| {' | '.join([f'`{name}`', result.title, shown(score), target, each, took])} |")
        if result.target is not None and np.less(score, result.target).any():
            missed.append(f"below its target: {name}")
    return "\n".join(missed) or None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=RESULTS, help="by default, all")
    parser.add_argument("--jobs", type=int, help="runs at once; by default, one for each core")
    parser.add_argument("--device", help="such as cuda, for the large networks on pixels")
    arguments = parser.parse_args()
    able = [name for name, row in RESULTS.items() if row.takes_device or not arguments.device]
    if not set(arguments.names) <= set(able):
        parser.error(f"--device is for {', '.join(able)}")
    return report(arguments.names or able, arguments.jobs, arguments.device)


if __name__ == "__main__":
    sys.exit(main())
