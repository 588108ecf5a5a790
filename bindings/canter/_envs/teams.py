"""The ways to say who plays with whom."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from canter import _core

_GROUP = (list, tuple, set, frozenset, np.ndarray)


def team_numbers(teams: Any, names: list[str]) -> list[int]:
    """Each agent's team, from 0. Numbers keep their order, and other labels that of the agents."""
    labels = _labels(teams, names)
    if not all(isinstance(label, str | Integral) for label in labels):
        raise TypeError(f"a team's label must be a string or a whole number, unlike in {teams!r}")
    distinct = list(dict.fromkeys(labels))
    if all(isinstance(label, Integral) for label in distinct):
        distinct.sort()
    return [distinct.index(label) for label in labels]


def _labels(teams: Any, names: list[str]) -> list[Any]:
    if isinstance(teams, Mapping):
        return _by_agent(teams.items(), names)
    if not isinstance(teams, list | tuple | np.ndarray):
        raise TypeError(
            "teams must be a label for each agent, a dict of labels by name, or lists of names, "
            f"not {teams!r}. A keyword of the environment's own goes in arguments={{...}}"
        )
    if len(teams) and all(isinstance(team, _GROUP) for team in teams):
        if not all(map(len, teams)):
            raise ValueError(f"teams has a team with no agents: {teams!r}")
        return _by_agent(((name, i) for i, team in enumerate(teams) for name in team), names)
    if len(teams) != len(names):
        raise ValueError(f"teams has {len(teams)} labels, but the agents are {', '.join(names)}")
    return list(teams)


def _by_agent(members: Iterable[tuple[Any, Any]], names: list[str]) -> list[Any]:
    labels = {}
    for agent, label in members:
        if str(agent) not in names:
            _core.fail_unknown("agent in teams", str(agent), names)
        if str(agent) in labels:
            raise ValueError(f"teams has '{agent}' twice")
        labels[str(agent)] = label
    if missing := [name for name in names if name not in labels]:
        raise ValueError(f"teams leaves out {', '.join(missing)}")
    return [labels[name] for name in names]
