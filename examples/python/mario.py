"""DQfD on Super Mario Bros., from pixels and from demonstrations that it finds for itself.

It needs the package gym-super-mario-bros, which is no part of Canter.
"""

import argparse
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import trange

import canter
from mario_level import FRAMES, LEVELS, make_level
from mario_traces import Searcher, Way, fitness

TRACES, PRETRAIN_UPDATES, STEPS = 50, 5_000, 200_000
RUN, LEVEL = "run.safetensors", "level.txt"  # a checkpoint does not say which level it is of


def settings(steps: int) -> dict[str, Any]:
    """DQN takes them too."""
    return {
        "conv": [[16, 6, 3], [32, 4, 2], [32, 3, 1]],
        "hidden": [256],
        "layer_norm": True,
        "center_images": True,
        "dueling": True,
        "random_shift": 1,
        "precision": "bfloat16" if canter.has_bfloat16() else "float32",
        "learning_rate": canter.Schedule(3e-4, 1e-5, max(1, steps), "cosine"),
        "epsilon": canter.Schedule(0.04, 0.01, 100_000),
        "gamma": 0.95,
        "n_steps": 5,
        "train_freq": 3,
        "target_update_interval": 600,
        "double_q": False,
        "weight_decay": 0,
        "huber_delta": 2,  # as large as a death's error, or a risk of one would be ignored
        "prioritized": True,  # a death is rare, and must be replayed often to be learned from
        "priority_alpha": 0.6,
        "demo_priority_epsilon": 0.005,
        "margin_coef": canter.Schedule(1, 0, 5_000),  # the search kept its lucky jumps
    }


def wrappers(shaping: bool = False) -> Any:
    """In grey, Mario is as bright as the sky. And no frame shows that the button is still down."""
    seen = {"resize": [64, 64], "frame_stack": 3, "last_action": True}
    shaped = {"info_rewards": {"coins": 5, "score": 0.015}, "reward_cap": 15} if shaping else {}
    return {"frame_skip": FRAMES, "reward_scale": 0.01, **seen, **shaped}


def find_demonstrations(level: str, count: int, shaping: bool = False) -> canter.Demonstrations:
    """The fittest of a family of ways, played from other starts and with slips."""
    searcher = Searcher(level, seed=0)
    family = searcher.vary(searcher.search(Way(seed=0).guide), min(count, 20), mutation=0.015)
    fittest = max(family[-10:], key=lambda way: fitness(way, family))
    if not any(way.wins for way in family):
        raise ValueError(f"the search found no way through level {level} by running and jumping")
    env = canter.wrap(make_level(level), **wrappers(shaping))
    wins: list[canter.Trajectory] = []
    for _ in trange(count, desc="Recording", disable=None):
        way = searcher.search(fittest.guide, mutation=0.015)
        with suppress(ValueError):  # after backing up, the emulator may not repeat itself exactly
            trace = canter.Trace(way.seed, way.actions, way.slips)
            (played,) = canter.Demonstrations.from_traces(env, [trace])
            if way.wins and played.terminated:
                wins.append(played)
    return canter.Demonstrations(env, wins)


def training_envs(level: str, shaping: bool = False) -> canter.VecEnv:
    return canter.make(partial(make_level, level), 2, max_steps=600, wrappers=wrappers(shaping))


def flags(agent: canter.Agent, level: str, episodes: int) -> float:
    """The share of episodes that reach the flag, with random starts and epsilon 0.01."""
    env = canter.make(partial(make_level, level), 1, wrappers=wrappers())
    played = agent.evaluate(episodes, env=env, deterministic=False).episodes
    return sum(episode.info["flag_get"] for episode in played) / episodes


def parse_arguments() -> argparse.Namespace:
    """Refuses what it can now, since the search takes minutes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--level", default="1-1", choices=LEVELS, metavar="WORLD-STAGE")
    parser.add_argument("--traces", type=int, default=TRACES, help="demonstrations to try for")
    parser.add_argument("--pretrain-updates", type=int, default=PRETRAIN_UPDATES)
    parser.add_argument("--steps", type=int, default=STEPS, help="to play after pretraining")
    parser.add_argument("--episodes", type=int, default=100, help="to evaluate on")
    parser.add_argument("--shaping", action="store_true", help="pays more for coins and points")
    parser.add_argument("--convolutions-from", type=Path, help="a saved run to take them from")
    parser.add_argument("--resume", action="store_true", help="goes on from its checkpoint")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("mario"))
    arguments = parser.parse_args()
    least = {"traces": 1, "pretrain_updates": 0, "steps": 0, "episodes": 1, "threads": 1}
    for name, low in least.items():
        if getattr(arguments, name) < low:
            parser.error(f"--{name.replace('_', '-')} must be at least {low}")
    run, its_level = arguments.output / RUN, arguments.output / LEVEL
    for needed in (arguments.convolutions_from, arguments.resume and run):
        if needed and not needed.is_file():
            parser.error(f"there is no file {needed}")
    if arguments.resume and its_level.exists() and its_level.read_text() != arguments.level:
        parser.error(f"{run} is of level {its_level.read_text()}, not {arguments.level}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    level, shaping = arguments.level, arguments.shaping

    arguments.output.mkdir(parents=True, exist_ok=True)
    saved = arguments.output / f"{level}-{arguments.traces}{'-shaped' * shaping}.safetensors"
    if not saved.exists():
        print(f"Searching for a way through level {level}.", flush=True)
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
    run = arguments.output / RUN
    if arguments.resume:
        agent.restore(run)
    (arguments.output / LEVEL).write_text(level)
    with agent.checkpoint_on_interrupt(run):
        agent.learn(until=arguments.steps, callback=canter.Checkpoints(run, 10_000))
    agent.save(arguments.output / "policy.safetensors")
    print(f"It reaches the flag in {flags(agent, level, arguments.episodes):.0%} of episodes.")


if __name__ == "__main__":
    main()
