"""PPO on several processes: torchrun --nproc-per-node 2 distributed.py

Run it again after a crash, and it goes on from its checkpoint.
"""

import argparse
from pathlib import Path

import canter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=150_000, help="of all processes together")
    parser.add_argument("--checkpoint", type=Path, default=Path("distributed.safetensors"))
    arguments = parser.parse_args()

    if arguments.checkpoint.exists():
        agent = canter.load(arguments.checkpoint)
    else:
        decay = canter.Schedule(1e-3, 0, arguments.steps)
        agent = canter.PPO(
            "cartpole",
            n_envs=32,
            n_steps=32,
            batch_size=512,
            learning_rate=decay,
            gamma=0.98,
            gae_lambda=0.8,
        )
    agent.distribute()
    with agent.checkpoint_on_interrupt(arguments.checkpoint):
        agent.learn(
            until=arguments.steps,
            callback=canter.Checkpoints(arguments.checkpoint, 20_000),
        )
    if agent.is_first_rank:
        print(f"Mean return: {agent.evaluate().mean:.0f}")


if __name__ == "__main__":
    main()
