"""What the core asks of a Python environment. Each step is one call, to keep it cheap."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from canter import _spaces
from canter._spaces import Json, Space
from canter._state import Arrays, Stateful, check_stateful, pack, unpack

# An agent's: observation arrays (or None), mask (or None), must act, reward, terminated, truncated.
Row = tuple[tuple[Any, ...] | None, Any, bool, float, bool, bool]
# The agents' rows, the global state's arrays (or None), and the info.
Step = tuple[list[Row], tuple[Any, ...] | None, Mapping[str, Any]]
AgentSpaces = Mapping[str, tuple[Space, Space]]

ABSENT: Row = (None, None, False, 0.0, False, False)


def make_spec(agents: AgentSpaces, state: Space | None = None, **fields: Any) -> Json:
    """An EnvSpec, from each agent's observation and action space."""
    return {
        "agents": [
            {
                "name": name,
                "observation": _spaces.to_json(_spaces.without_mask(observation)),
                "action": _spaces.to_json(action, is_action=True),
            }
            for name, (observation, action) in agents.items()
        ],
        "state": None if state is None else _spaces.to_json(state),
        "masked": False,
        "turn_based": False,
        "max_steps": 0,
        "n_envs": 1,
        **fields,
    }


class Adapter(ABC):
    """One environment, with any number of agents."""

    spec: Json
    spaces: AgentSpaces
    max_steps: int | None = None  # the limit that the core applies, if it was given one

    def __init__(self, env: Any, global_state: bool) -> None:
        self.env = env
        self._wants_state = global_state
        # A wrapper may have state of its own, but those that gymnasium.make always adds have none.
        self._stateful: Any = env
        while isinstance(self._stateful, OrderEnforcing | PassiveEnvChecker):
            self._stateful = self._stateful.env
        check_stateful(self._stateful)

    @abstractmethod
    def reset(self, seed: int | None) -> Step: ...

    @abstractmethod
    def step(self, actions: Sequence[Any]) -> Step:
        """`actions` has one for each agent, which is None if the agent did not have to act."""

    def render(self) -> Any:
        return self.env.render() if getattr(self.env, "render_mode", None) == "rgb_array" else None

    def save_state(self) -> Arrays | None:
        state = self._stateful.save_state() if isinstance(self._stateful, Stateful) else None
        if state is None:
            return None
        generator = getattr(getattr(self.env, "np_random", None), "bit_generator", None)
        random = None if generator is None else json.dumps(generator.state, default=list)
        return pack({**state, "canter.np_random": random})

    def load_state(self, arrays: Arrays) -> bool:
        if not arrays or not isinstance(self._stateful, Stateful):
            return False
        state = unpack(arrays)
        if random := state.pop("canter.np_random"):
            self.env.np_random.bit_generator.state = json.loads(random)
        self._stateful.load_state(state)
        return True


def checked_step(result: Any, length: int, method: str) -> tuple[Any, ...]:
    """What `reset` or `step` returned, once it is known to have Gymnasium's form."""
    if isinstance(result, tuple | list) and len(result) == length:
        return tuple(result)
    wanted = "observation, " + ("reward, terminated, truncated, " if length > 2 else "") + "info"
    raise ValueError(f"the environment's {method} must return ({wanted})")


def time_limit(env: Any) -> int:
    """The `max_episode_steps` of a canter.Env, under any wrappers; 0 for none."""
    inner = env.unwrapped
    return (getattr(inner, "max_episode_steps", None) or 0) if isinstance(inner, Stateful) else 0


def as_reward(value: Any) -> float:
    """Any one number, in an array or not."""
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError):
        raise ValueError(f"a reward must be one number, not {value!r}") from None
