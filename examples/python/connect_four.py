"""Learns PettingZoo's Connect Four by self-play, and rates its versions against each other."""

import argparse

from pettingzoo.classic.connect_four import connect_four

import canter

STEPS = 5_000_000
MIRROR = canter.Symmetry(
    observation=lambda seen: {"observation": seen["observation"][:, ::-1]},
    action=lambda column: 6 - column,
)


def make_agent(steps: int, seed: int) -> canter.Agent:
    return canter.PPO(
        canter.make(connect_four.raw_env, 64, symmetries=[MIRROR]),
        conv="board",
        n_steps=64,
        batch_size=512,
        n_epochs=3,
        learning_rate=canter.Schedule(2e-3, 1e-4, steps),
        ent_coef=canter.Schedule(0.2, 0.05, steps),
        gamma=0.9,
        gae_lambda=0.7,
        precision="bfloat16" if canter.has_bfloat16() else "float32",
        seed=seed,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=STEPS, help="moves to train on")
    parser.add_argument("--games", type=int, default=400, help="games in each match")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--snapshots", default="connect_four", help="the folder for its versions")
    arguments = parser.parse_args()

    agent = make_agent(arguments.steps, arguments.seed)
    versions = canter.Snapshots(arguments.snapshots)
    players: dict[str, object] = {"random": "random"}
    for label in ("v1", "v2", "v3", "v4"):
        with agent.checkpoint_on_interrupt("interrupted.safetensors"):
            versions.save(label, agent.learn(arguments.steps // 4))
        players[label] = agent.snapshot()
        result = canter.match(agent, "random", connect_four.raw_env, arguments.games)
        print(f"{label} wins {result.win_rate:.1%} against a random player")

    # With their likeliest moves, two networks would play one game over and over.
    table = canter.tournament(players, connect_four.raw_env, arguments.games, deterministic=False)
    for name, rating in table.elo.items():
        print(f"{name:>6}: Elo {rating:+.0f}")


if __name__ == "__main__":
    main()
