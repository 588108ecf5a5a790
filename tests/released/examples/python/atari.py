"""Learns an Atari game from ale-py with PPO's published settings. That takes millions of steps."""

import argparse

import canter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="Pong")
    parser.add_argument("--steps", type=int, default=10_000_000, help="of four frames each")
    parser.add_argument("--episodes", type=int, default=10, help="to evaluate on")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--output", default="atari.safetensors")
    arguments = parser.parse_args()

    envs = canter.make(
        f"ale_py:ALE/{arguments.game}-v5",
        frameskip=1,
        wrappers={
            "frame_skip": 4,
            "max_pool": True,
            "grey": True,
            "resize": [84, 84],
            "frame_stack": 4,
            "noop_start": [0, 7],
            "reward_clip": 1,
        },
    )
    agent = canter.PPO(
        envs,
        preset="nature",
        learning_rate=canter.Schedule(2.5e-4, 0, arguments.steps),
        threads=arguments.threads,
        device=arguments.device,
    )
    with agent.checkpoint_on_interrupt("interrupted.safetensors"):
        agent.learn(arguments.steps).save(arguments.output)
    played = agent.evaluate(arguments.episodes, deterministic=False).episodes
    print("Scores:", *(f"{episode.info['raw_return']:.0f}" for episode in played))


if __name__ == "__main__":
    main()
