"""DQfD on Super Mario Bros., from pixels and from demonstrations that it finds for itself.

It needs the package gym-super-mario-bros, which is no part of Canter.
"""

import argparse
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import canter
from mario_traces import FRAMES, Searcher, make_level

SETTINGS: dict[str, Any] = {
    "preset": "dqfd_fixed_share",
    "conv": [[16, 8, 4], [32, 4, 2]],  # a third of the Nature network's arithmetic
    "hidden": [256],
    "learning_rate": 2.5e-4,
    "buffer_size": 50_000,
    "target_update_interval": 1_000,
    "epsilon": 0.01,
}


def wrappers(frame_skip: int | list[int] = FRAMES, shaping: bool = False) -> Any:
    seen = {"grey": True, "resize": [84, 84], "frame_stack": 4}
    shaped = {"info_rewards": {"coins": 5, "score": 0.015}, "reward_cap": 15} if shaping else {}
    return {"frame_skip": frame_skip, "reward_scale": 0.01, **seen, **shaped}


def find_demonstrations(level: str, count: int, shaping: bool = False) -> canter.Demonstrations:
    """One sturdy way, with slips and their repairs. Many ways would contradict each other."""
    searcher = Searcher(level, seed=0)
    family = searcher.vary(searcher.search(lambda step, place: 0), max(1, count // 3))
    best = searcher.sturdiest(family, trials=count // 8)
    env = canter.wrap(make_level(level), **wrappers(shaping=shaping))
    found: list[canter.Demonstrations] = []
    for attempt in range(2 * count):
        way = searcher.search(best.guide, mutation=0.01 * (attempt % 4 > 0))
        with suppress(ValueError):  # after backing up, the emulator may not repeat itself exactly
            found.append(
                canter.Demonstrations.from_traces(env, [canter.Trace(way.seed, way.actions)])
            )
        if len(found) == count:
            break
    return sum(found[1:], found[0])


def flags(agent: canter.Agent, level: str, frame_skip: int | list[int], episodes: int) -> float:
    """The share of episodes that reach the flag, with random starts and epsilon 0.01."""
    env = canter.make(partial(make_level, level), 1, max_steps=1000, wrappers=wrappers(frame_skip))
    played = agent.evaluate(episodes, env=env, deterministic=False).episodes
    return sum(episode.info["flag_get"] for episode in played) / episodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--level", default="1-1")
    parser.add_argument("--traces", type=int, default=24, help="demonstrations to find")
    parser.add_argument("--pretrain-updates", type=int, default=12_000)
    parser.add_argument("--steps", type=int, default=6_000, help="to play after pretraining")
    parser.add_argument("--episodes", type=int, default=30, help="to evaluate on")
    parser.add_argument("--shaping", action="store_true", help="rewards coins and points too")
    parser.add_argument("--convolutions-from", type=Path, help="a saved run to take them from")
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

    envs = canter.make(
        partial(make_level, level), 2, max_steps=1000, wrappers=wrappers(shaping=shaping)
    )
    agent = canter.DQfD(
        envs,
        demonstrations=demonstrations,
        pretrain_updates=arguments.pretrain_updates,
        threads=arguments.threads,
        **SETTINGS,
    )
    if arguments.convolutions_from:
        agent.load_layers(arguments.convolutions_from, "conv")
    run = arguments.output / "run.safetensors"
    with agent.checkpoint_on_interrupt(run):
        agent.learn(arguments.steps, callback=canter.Checkpoints(run, 10_000))
    agent.save(arguments.output / "policy.safetensors")
    print(
        f"It reaches the flag in {flags(agent, level, FRAMES, arguments.episodes):.0%} of episodes."
    )


if __name__ == "__main__":
    main()
