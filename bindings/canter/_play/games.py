"""Matches between policies."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from canter import _core
from canter._learners.interfaces import as_policy, name_of, native_policy
from canter._play.evaluation import Evaluation, evaluation_fields, play_options, playing


@dataclass(frozen=True)
class Record:
    """Games from one player's side. A team wins if its agents' mean return is the highest."""

    wins: int
    draws: int
    losses: int

    @property
    def games(self) -> int:
        """How many were played."""
        return self._native.games()

    @property
    def win_rate(self) -> float:
        """Draws count as not won. It is NaN if there were no games."""
        return self._native.win_rate()

    @property
    def win_rate_interval(self) -> tuple[float, float]:
        """With 95% confidence."""
        return self._native.win_rate_interval()

    @property
    def _native(self) -> _core.Record:
        return _core.Record(self.wins, self.draws, self.losses)


@dataclass(frozen=True, kw_only=True)
class Match(Record, Evaluation):
    """A Record, and an Evaluation of the player's own seats. Its `episodes` have all the seats."""

    by_team: list[Record] = field(repr=False)
    """The games in which it played each team. Where there are no teams, each seat."""


@dataclass(frozen=True, kw_only=True)
class Tournament:
    """Every pair's match."""

    elo: dict[str, float]
    """With a mean of 0."""
    records: dict[str, dict[str, Record]] = field(repr=False)
    """`records[a][b]` is a's against b: the win matrix."""


def match(
    player: Any,
    opponent: Any,
    env: Any,
    games: int = 100,
    *,
    deterministic: bool = True,
    seed: int = 0,
    patience: int = 30_000,
) -> Match:
    """Plays `games` games, in an equal share of which the player takes each team's seats.

    Each side is a Policy, an Agent or "random". The rest is as for `evaluate`.
    """
    if games < 1:
        raise ValueError(f"a match needs at least 1 game, not {games}")
    options = play_options(games, deterministic, seed, patience)
    policies = as_policy(player), as_policy(opponent)
    with playing(policies, env) as envs:
        natives = native_policy(policies[0]), native_policy(policies[1])
        record, by_team, returns, is_repeated = _core.match(*natives, envs._native, options)
    if is_repeated and deterministic:
        warnings.warn(
            "every game went alike, so they count for no more than one: try deterministic=False",
            stacklevel=2,
        )
    players = " and ".join(map(name_of, policies)) + " in turn"
    return Match(
        *record.counts(),
        by_team=[Record(*team.counts()) for team in by_team],
        **evaluation_fields(returns, envs.agents, players),
    )


def tournament(
    players: Mapping[str, Any],
    env: Any,
    games: int = 100,
    *,
    deterministic: bool = True,
    seed: int = 0,
    patience: int = 30_000,
) -> Tournament:
    """A `match` between each pair of the named players, and the ratings that best explain them."""
    if not isinstance(players, Mapping):
        raise TypeError("players must be a dict, from each one's name to the player")
    options = play_options(games, deterministic, seed, patience)
    policies = [as_policy(player) for player in players.values()]
    with playing(policies, env) as envs:
        natives = [native_policy(policy) for policy in policies]
        matrix, elo = _core.tournament(natives, envs._native, options)
    records = {
        name: {
            other: Record(*x.counts())
            for other, x in zip(players, row, strict=True)
            if other != name
        }
        for name, row in zip(players, matrix, strict=True)
    }
    return Tournament(elo=dict(zip(players, elo, strict=True)), records=records)
