"""Experience as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from canter import _actions, _core, _spaces
from canter._learners.interfaces import as_policy, native_policy
from canter._play.evaluation import playing
from canter._spaces import Json


@dataclass(eq=False)
class Trajectory:
    """One agent's decisions in one episode, or in a stretch of one."""

    observations: Any = field(repr=False)
    """One for each action, and then what the last led to, which a termination need not have. They
    are an array, a list, or arrays nested as a Dict or Tuple space is."""
    actions: Any = field(repr=False)
    """Likewise nested, for a Dict or a Tuple."""
    rewards: ArrayLike = field(repr=False)
    """All that the agent earned from each action to its next."""
    terminated: bool
    """Whether it ends in an ending. If it merely stops, it did not terminate."""
    _: KW_ONLY
    masks: ArrayLike | None = field(default=None, repr=False)
    log_probs: ArrayLike | None = field(default=None, repr=False)
    """Of the actions, under the policy that took them."""
    agent: int | str = 0
    slips: Sequence[int] = field(default=(), repr=False)
    """The steps whose actions were mistakes. As a demonstration, they are not imitated."""


def record(
    player: Any,
    env: Any,
    episodes: int = 20,
    *,
    deterministic: bool = False,
    seed: int | None = None,
) -> list[Trajectory]:
    """Plays as `evaluate` does, and returns a trajectory for each agent in each episode.

    `player` is a Policy, an Agent or "random". With no `seed`, each call plays other episodes.
    An action that A2C or PPO sampled is kept as it was sampled, which may be outside a Box.
    """
    policy = as_policy(player)
    if seed is None:
        seed = int(np.random.default_rng().integers(2**63))
    options = {"episodes": episodes, "deterministic": deterministic, "seed": seed}
    with playing([policy], env) as envs:
        natives = _core.record(native_policy(policy), envs._native, options, True, 0)
    return [from_native(native, envs._spec) for native in natives]


def from_native(native: _core.Trajectory, spec: Json) -> Trajectory:
    """A copy, with actions in their space's shape."""
    arrays = native.arrays()
    space = _spaces.from_json(spec["agents"][arrays["agent"]]["action"])
    actions = _actions.nest(space, (x for _, x in _actions.split(space, arrays["actions"])))
    return Trajectory(**{**arrays, "actions": actions})


def to_native(trajectories: Iterable[Trajectory], spec: Json) -> list[_core.Trajectory]:
    """Copies, in the spaces of `spec`."""
    natives = []
    for number, trajectory in enumerate(trajectories):
        if not isinstance(trajectory, Trajectory):
            raise TypeError(f"episode {number} is not a canter.Trajectory, but {trajectory!r}")
        try:
            natives.append(_convert(trajectory, spec))
        except ValueError as error:
            raise ValueError(f"episode {number}: {error}") from None
    return natives


def step_numbers(slips: Iterable[Any]) -> list[int]:
    numbers = list(slips)
    if not all(
        isinstance(x, Integral) and not isinstance(x, bool) and abs(int(x)) < 2**31 for x in numbers
    ):
        raise ValueError("slips must be the numbers of steps, and not a flag for each")
    return numbers


def _convert(trajectory: Trajectory, spec: Json) -> _core.Trajectory:
    names = [agent["name"] for agent in spec["agents"]]
    number = _spaces.agent_number(trajectory.agent, names)
    agent = spec["agents"][number]
    split = _spaces.splitter(_spaces.from_json(agent["observation"]))
    fields, masks = _spaces.stacked(split, trajectory.observations)
    masks = masks if trajectory.masks is None else trajectory.masks

    if np.ndim(trajectory.terminated) != 0 or trajectory.terminated not in (0, 1):
        raise ValueError("`terminated` is one flag, for the end of the whole trajectory")
    actions = _action_rows(trajectory.actions, _spaces.from_json(agent["action"]))
    legal = None if masks is None else np.atleast_2d(masks)
    if legal is not None and len(legal) < len(actions):
        raise ValueError(f"there are {len(actions)} actions, but {len(legal)} masks")
    log_probs: ArrayLike = [] if trajectory.log_probs is None else trajectory.log_probs
    rest = {
        "actions": actions,
        "rewards": np.asarray(trajectory.rewards, np.float64).ravel(),
        "log_probs": np.asarray(log_probs, np.float32).ravel(),
        "slips": np.array(step_numbers(trajectory.slips), np.int32),
        "terminated": np.array([bool(trajectory.terminated)], np.uint8),
    }
    own = {**spec, "masked": masks is not None}
    return _core.Trajectory(own, number, fields, len(fields[0]) if fields else 0, legal, rest)


def _action_rows(given: Any, space: _spaces.Space) -> np.ndarray:
    if isinstance(space, _actions.NESTED) and not isinstance(given, np.ndarray):
        fields, _ = _spaces.stacked(_spaces.splitter(space), given)
        given = np.hstack([field.reshape(len(field), -1) for field in fields])
    has_range = any(isinstance(array, Box) for array in _actions.arrays_of(space))
    actions, dtype = np.asarray(given), "float64" if has_range else "int32"
    if isinstance(space, Box) and space.dtype == np.float32:
        dtype = "float32"
    if actions.ndim == 0 or actions.dtype.kind not in "fiub":
        raise ValueError("the actions must be an array of numbers, with a row for each step")
    rows = actions.reshape(len(actions), -1) if len(actions) else actions
    with np.errstate(invalid="ignore"):
        stored = rows.astype(dtype)
    if dtype == "int32" and (wrong := np.argwhere(stored != rows)).size:
        raise ValueError(f"step {wrong[0][0]} has the action {actions[wrong[0][0]]}, not a choice")
    return stored
