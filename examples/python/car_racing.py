"""Learns Gymnasium's CarRacing-v3 from pixels, with each car in a process of its own."""

import argparse
from pathlib import Path
from typing import Any

import canter

STEPS = 300_000
WRAPPERS: Any = {"frame_skip": 4, "grey": True, "resize": [64, 64], "frame_stack": 3}


def make_agent(envs: canter.VecEnv, steps: int, **options: Any) -> canter.Agent:
    return canter.PPO(
        envs,
        n_steps=128,
        batch_size=128,
        n_epochs=5,
        learning_rate=canter.Schedule(4e-4, 0, steps),
        gamma=0.97,
        gae_lambda=0.9,
        center_images=True,
        **options,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=STEPS, help="of four frames each")
    parser.add_argument("--cars", type=int, default=8)
    parser.add_argument("--episodes", type=int, default=4, help="in each evaluation")
    parser.add_argument("--max-steps", type=int, default=250, help="in an episode")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--output", type=Path, default=Path("car_racing"))
    arguments = parser.parse_args()

    envs = canter.make(
        "CarRacing-v3",
        arguments.cars,
        continuous=False,
        max_steps=arguments.max_steps,
        wrappers=WRAPPERS,
        processes=True,
    )
    arguments.output.mkdir(parents=True, exist_ok=True)
    best = canter.KeepBest(
        arguments.output / "best.safetensors", 25_000, episodes=arguments.episodes
    )
    with (
        make_agent(envs, arguments.steps, device=arguments.device) as agent,
        agent.checkpoint_on_interrupt(arguments.output / "interrupted.safetensors"),
    ):
        agent.learn(arguments.steps, callback=[best, canter.Videos(arguments.output, fps=12.5)])
    print(f"The best policy scores {best.best:.0f}")


if __name__ == "__main__":
    main()
