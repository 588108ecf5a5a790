"""Scripted players of PettingZoo's Connect Four. A board is a bit for each square, 7 a column."""

import numpy as np

import canter

SQUARES = 1 << (7 * np.arange(7) + np.arange(5, -1, -1)[:, None])  # [row from the top, column]


def has_four(discs):
    pairs = ((discs & (discs >> step), step) for step in (1, 6, 7, 8))
    return any(two & (two >> 2 * step) for two, step in pairs)


def moves(filled):
    """Each column that has room, and the square where a disc lands there."""
    for column in range(7):
        if square := (filled + (1 << 7 * column)) & (0b111111 << 7 * column):
            yield column, square


class ScriptedPlayer(canter.Policy):
    """Takes one of its `best_columns` at random."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def act(self, batch, rows, deterministic):
        return list(map(self.move, batch.observations(rows)["observation"]))

    def move(self, board):
        own, other = (int(SQUARES[board[..., side] > 0].sum()) for side in (0, 1))
        return self.random.choice(self.best_columns(own, other))


class WinsAndBlocks(ScriptedPlayer):
    """Takes a win, or else blocks a loss, or else moves at random."""

    def best_columns(self, own, other):
        legal = dict(moves(own | other))
        for side in (own, other):
            if wins := [column for column, square in legal.items() if has_four(side | square)]:
                return wins[:1]
        return list(legal)


class Minimax(ScriptedPlayer):
    """Sees every win and loss within so many plies, and prefers a quick win and a late loss."""

    def __init__(self, plies, seed):
        super().__init__(seed)
        self.plies = plies

    def best_columns(self, own, other):
        values = {
            column: self.value(own | square, other, self.plies)
            for column, square in moves(own | other)
        }
        return [column for column, value in values.items() if value == max(values.values())]

    def value(self, mover, other, plies):
        """For the side that has just moved."""
        if has_four(mover):
            return plies
        replies = moves(mover | other) if plies > 1 else ()
        return -max((self.value(other | x, mover, plies - 1) for _, x in replies), default=0)
