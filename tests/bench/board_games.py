"""Self-play on Rung and on PettingZoo's own board games, for learning.py."""

import numpy as np
from pettingzoo.classic.tictactoe import tictactoe

import canter
from from_examples import example


def completes_four(own, row, column):
    def run(down, across):
        y, x = row + down, column + across
        length = 0
        while 0 <= y < 6 and 0 <= x < 7 and own[y, x]:
            length, y, x = length + 1, y + down, x + across
        return length

    return any(run(y, x) + run(-y, -x) >= 3 for y, x in [(0, 1), (1, 0), (1, 1), (1, -1)])


class WinsAndBlocks(canter.Policy):
    """Takes a win, or else blocks a loss, or else moves at random."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def act(self, batch, rows, deterministic):
        boards = batch.observations(rows)["observation"]
        return list(map(self.move, boards, batch.masks(rows)))

    def move(self, board, mask):
        legal = np.flatnonzero(mask)
        landing = 5 - board.sum(axis=(0, 2)).astype(int)
        for side in (0, 1):
            for column in legal:
                if completes_four(board[..., side], landing[column], column):
                    return column
        return self.random.choice(legal)


def tic_tac_toe(seed):
    agent = canter.PPO(tictactoe.env, seed=seed).learn(300_000, progress=False)
    first, second = agent.evaluate(4000, opponent="random").by_team
    return [1 - seat.losses / seat.games for seat in (first, second)]


def four_in_a_row(seed):
    agent = example("connect_four").make_agent(2_000_000, seed)
    agent.learn(2_000_000, progress=False)
    return [agent.evaluate(2000, opponent=x).win_rate for x in ("random", WinsAndBlocks(seed))]


def rung(encoding, steps, seed):
    """The settings of examples/rung.cpp."""
    agent = canter.PPO(
        canter.make("rung", 256, reward="shaped", encoding=encoding),
        learning_rate=canter.Schedule(2e-3, 0, steps),
        ent_coef=canter.Schedule(0.02, 0.002, steps),
        n_steps=256,
        batch_size=4096,
        n_epochs=2,
        gamma=1,
        gae_lambda=0.6,
        hidden=[128, 128],
        activation="relu",
        seed=seed,
    ).learn(steps, progress=False)
    return [
        agent.evaluate(10_000, opponent=x).win_rate for x in ("random", canter.RungRulePlayer())
    ]
