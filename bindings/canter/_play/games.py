"""Matches between policies."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean, pstdev
from typing import Any

from canter import _core
from canter._learners.interfaces import as_policy, name_of, native_policy
from canter._play.evaluation import Episode, Evaluation, playing


@dataclass(frozen=True)
class Record:
    """Games from one player's side. A team wins if its agents' mean return is the highest."""

    wins: int
    draws: int
    losses: int

    @property
    def games(self) -> int:
        """How many were played."""
        return self.wins + self.draws + self.losses

    @property
    def win_rate(self) -> float:
        """Draws count as not won. It is NaN if there were no games."""
        return self.wins / self.games if self.games else math.nan

    @property
    def win_rate_interval(self) -> tuple[float, float]:
        """With 95% confidence."""
        return _core.wilson_interval(self.wins, self.games)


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
    options = {
        "episodes": games,
        "deterministic": deterministic,
        "seed": seed,
        "patience": patience,
    }
    policies = as_policy(player), as_policy(opponent)
    with playing(policies, env) as envs:
        natives = native_policy(policies[0]), native_policy(policies[1])
        results = _core.match(*natives, envs._native, options)
    teams = envs._spec["teams"] or range(len(envs.agents))
    played = [[Episode._of(fields) for fields in episodes] for _, episodes in results]
    distinct = {(team, e.length, *e.returns) for team, some in enumerate(played) for e in some}
    if games >= 20 and len(distinct) == len(played) and deterministic:
        warnings.warn(
            "every game went alike, so they count for no more than one: try deterministic=False",
            stacklevel=2,
        )
    own = [
        sum(earned for earned, of in zip(episode.returns, teams, strict=True) if of == team)
        for team, episodes in enumerate(played)
        for episode in episodes
    ]
    everything = [episode for episodes in played for episode in episodes]
    wins, draws, losses = map(sum, zip(*(record for record, _ in results), strict=True))
    return Match(
        mean=fmean(own),
        std=pstdev(own),
        mean_length=fmean(episode.length for episode in everything),
        per_agent={
            name: fmean(episode.returns[agent] for episode in played[teams[agent]])
            for agent, name in enumerate(envs.agents)
            if played[teams[agent]]
        },
        episodes=everything,
        players=dict.fromkeys(envs.agents, " and ".join(map(name_of, policies)) + " in turn"),
        wins=wins,
        draws=draws,
        losses=losses,
        by_team=[Record(*record) for record, _ in results],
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
    options = {
        "episodes": games,
        "deterministic": deterministic,
        "seed": seed,
        "patience": patience,
    }
    policies = [as_policy(player) for player in players.values()]
    with playing(policies, env) as envs:
        natives = [native_policy(policy) for policy in policies]
        flat, elo = _core.tournament(natives, envs._native, options)
    records = {
        name: {
            other: Record(*flat[i * len(players) + j]) for j, other in enumerate(players) if j != i
        }
        for i, name in enumerate(players)
    }
    return Tournament(elo=dict(zip(players, elo, strict=True)), records=records)
