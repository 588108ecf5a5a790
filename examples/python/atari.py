"""Learns an Atari game from ale-py, sticky actions and all, with settings that suit a CPU."""

import argparse
from typing import Any

import canter

STEPS = 2_400_000


def make_agent(game: str, steps: int, processes: bool = False, **options: Any) -> canter.Agent:
    """With a sixth of the Nature network's arithmetic, so that the games take most of the time."""
    wrappers: Any = {"resize": [64, 64], "frame_stack": 4, "noop_start": [0, 7], "reward_clip": 1}
    return canter.PPO(
        canter.make(
            f"ale_py:ALE/{game}-v5",
            16,
            obs_type="grayscale",
            wrappers=wrappers,
            processes=processes,
        ),
        conv=[[16, 8, 4], [32, 4, 2], [32, 3, 1]],
        hidden=[256],
        layer_norm=True,
        n_steps=128,
        n_epochs=3,
        learning_rate=canter.Schedule(1e-3, 0, steps),
        ent_coef=canter.Schedule(0.01, 0.002, steps),
        gamma=0.98,
        gae_lambda=0.9,
        **options,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="Pong")
    parser.add_argument("--steps", type=int, default=STEPS, help="of four frames each")
    parser.add_argument("--episodes", type=int, default=10, help="to evaluate on")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--output", default="atari.safetensors")
    arguments = parser.parse_args()

    agent = make_agent(
        arguments.game, arguments.steps, threads=arguments.threads, device=arguments.device
    )
    with agent.checkpoint_on_interrupt("interrupted.safetensors"):
        agent.learn(arguments.steps).save(arguments.output)
    played = agent.evaluate(arguments.episodes, deterministic=False).episodes
    print("Scores:", *(f"{episode.info['raw_return']:.0f}" for episode in played))


if __name__ == "__main__":
    main()
