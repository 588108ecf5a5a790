"""Spaces with no environment behind them."""

from collections.abc import Callable, Mapping
from typing import Any

from gymnasium import spaces

from canter._envs.adapters.base import make_spec
from canter._envs.source import DataSet, SpacesOnly
from canter._envs.teams import team_numbers
from canter._spaces import Space


class Spaces(DataSet):
    """Stands in for an environment, for a `Crowd` or for a data set.

    Args:
        observation_space: A Gymnasium space or, for several kinds of agent, a dict of them by name.
            For an observation with several entries, use `spaces.Dict`.
        action_space: Likewise.
        masked: Whether discrete actions come with a mask of the legal ones.
        state_space: Of a global state, which only a central critic sees.
        turn_based: Whether the agents of an environment take turns.
        teams: As for `make`.
        compute_reward: For hindsight, as an environment's method of that name.
        compute_terminated: Likewise.
    """

    def __init__(
        self,
        observation_space: Space | Mapping[str, Space],
        action_space: Space | Mapping[str, Space],
        *,
        masked: bool = False,
        state_space: Space | None = None,
        turn_based: bool = False,
        teams: Any = None,
        compute_reward: Callable[..., Any] | None = None,
        compute_terminated: Callable[..., Any] | None = None,
    ) -> None:
        given = [observation_space, action_space]
        by_name = [x for x in given if isinstance(x, Mapping) and not isinstance(x, spaces.Space)]
        names = list(by_name[0]) if by_name else ["agent"]
        if any(x.keys() != set(names) for x in by_name):
            raise ValueError("the observation and the action spaces must be for the same agents")

        def own(space: Any, name: str) -> Any:
            return space[name] if any(space is x for x in by_name) else space

        agents = {name: (own(observation_space, name), own(action_space, name)) for name in names}
        spec = make_spec(agents, state_space, masked=masked, turn_based=turn_based)
        spec["teams"] = [] if teams is None else team_numbers(teams, names)
        goals = {"compute_reward": compute_reward, "compute_terminated": compute_terminated}
        self._stand_in = SpacesOnly(spec, "spaces alone", goals)

    def _spaces_only(self) -> SpacesOnly:
        return self._stand_in
