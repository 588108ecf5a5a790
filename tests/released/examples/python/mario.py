"""DQfD on Super Mario Bros., from pixels and from demonstrations that it finds for itself.

It needs the package gym-super-mario-bros, which is no part of Canter.
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import canter
from mario_level import FRAMES, make_level
from mario_traces import Searcher, Way, fitness

TRACES, PRETRAIN_UPDATES, STEPS = 90, 18_000, 12_000
SETTINGS: dict[str, Any] = {
    "conv": [[16, 8, 4], [32, 4, 2], [32, 3, 1]],  # a third of the Nature network's arithmetic
    "center_images": True,
    "dueling": True,
    "prioritized": True,  # a death is rare, and must be replayed often to be learned from
    "priority_alpha": 0.6,
    "demo_priority_epsilon": 0.05,
    "gamma": 0.95,
    "train_freq": 3,
    "weight_decay": 0,
    "hidden": [256],
    "buffer_size": 50_000,
    "target_update_interval": 1_000,
}


def settings(steps: int) -> dict[str, Any]:
    return {**SETTINGS, "learning_rate": canter.Schedule(4e-4, 2e-5, max(1, steps))}


def wrappers(frame_skip: int | list[int] = FRAMES, shaping: bool = False) -> Any:
    seen = {"grey": True, "resize": [84, 84], "frame_stack": 4}
    shaped = {"info_rewards": {"coins": 5, "score": 0.015}, "reward_cap": 15} if shaping else {}
    return {"frame_skip": frame_skip, "reward_scale": 0.01, **seen, **shaped}


def without_slips(played: canter.Trajectory, slips: list[int]) -> Iterator[canter.Trajectory]:
    """A slip is nothing to imitate, but what comes after it shows how to recover."""
    actions, rewards = np.asarray(played.actions), np.asarray(played.rewards)
    for slip, end in pairwise([-1, *slips, len(actions)]):
        if (start := slip + 1) < end:
            seen = played.observations[start : end + 1]
            yield canter.Trajectory(
                seen, actions[start:end], rewards[start:end], end == len(actions)
            )


def find_demonstrations(level: str, count: int, shaping: bool = False) -> canter.Demonstrations:
    """The fittest of a family of ways, played from other starts and with slips."""
    searcher = Searcher(level, seed=0)
    family = searcher.vary(searcher.search(Way(seed=0).guide), count, mutation=0.015)
    fittest = max(family[-10:], key=lambda way: fitness(way, family))
    env = canter.wrap(make_level(level), **wrappers(shaping=shaping))
    stretches: list[canter.Trajectory] = []
    for _ in range(count):
        way = searcher.search(fittest.guide, mutation=0.015)
        with suppress(ValueError):  # after backing up, the emulator may not repeat itself exactly
            (played,) = canter.Demonstrations.from_traces(
                env, [canter.Trace(way.seed, way.actions)]
            )
            if way.wins and played.terminated:
                stretches += without_slips(played, way.slips)
    return canter.Demonstrations(env, stretches)


def training_envs(level: str, shaping: bool = False) -> canter.VecEnv:
    seen = wrappers(shaping=shaping)
    return canter.make(partial(make_level, level), 2, max_steps=1000, wrappers=seen)


def flags(agent: canter.Agent, level: str, frame_skip: int | list[int], episodes: int) -> float:
    """The share of episodes that reach the flag, with random starts and epsilon 0.01."""
    env = canter.make(partial(make_level, level), 1, wrappers=wrappers(frame_skip))
    played = agent.evaluate(episodes, env=env, deterministic=False).episodes
    return sum(episode.info["flag_get"] for episode in played) / episodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--level", default="1-1")
    parser.add_argument("--traces", type=int, default=TRACES, help="demonstrations to find")
    parser.add_argument("--pretrain-updates", type=int, default=PRETRAIN_UPDATES)
    parser.add_argument("--steps", type=int, default=STEPS, help="to play after pretraining")
    parser.add_argument("--episodes", type=int, default=30, help="to evaluate on")
    parser.add_argument("--shaping", action="store_true", help="rewards coins and points too")
    parser.add_argument("--convolutions-from", type=Path, help="a saved run to take them from")
    parser.add_argument("--resume", action="store_true", help="goes on from its checkpoint")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("mario"))
    arguments = parser.parse_args()
    level, shaping = arguments.level, arguments.shaping

    arguments.output.mkdir(parents=True, exist_ok=True)
    saved = arguments.output / f"{level}-{arguments.traces}{'-shaped' * shaping}.safetensors"
    if not saved.exists():
        find_demonstrations(level, arguments.traces, shaping).save(saved)
    demonstrations = canter.Demonstrations.load(saved)
    print(demonstrations)

    agent = canter.DQfD(
        training_envs(level, shaping),
        demonstrations=demonstrations,
        pretrain_updates=arguments.pretrain_updates,
        threads=arguments.threads,
        **settings(arguments.steps),
    )
    if arguments.convolutions_from:
        agent.load_layers(arguments.convolutions_from, "conv")
    run = arguments.output / "run.safetensors"
    if arguments.resume:
        agent.restore(run)
    with agent.checkpoint_on_interrupt(run):
        agent.learn(until=arguments.steps, callback=canter.Checkpoints(run, 10_000))
    agent.save(arguments.output / "policy.safetensors")
    print(
        f"It reaches the flag in {flags(agent, level, FRAMES, arguments.episodes):.0%} of episodes."
    )


if __name__ == "__main__":
    main()
