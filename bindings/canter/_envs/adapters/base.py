"""What the core asks of a Python environment. Each step is one call, to keep it cheap."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from canter import _actions, _spaces
from canter._common.state import Arrays, Stateful, check_stateful, pack, unpack
from canter._spaces import Json, Space

# An agent's: observation arrays (or None), mask (or None), must act, reward, terminated, truncated.
Row = tuple[tuple[Any, ...] | None, Any, bool, float, bool, bool]
# The agents' rows, the global state's arrays (or None), and the info.
Step = tuple[list[Row], tuple[Any, ...] | None, Mapping[str, Any]]
AgentSpaces = Mapping[str, tuple[Space, Space]]
Converters = list[Callable[[Any], Any]]

ABSENT: Row = (None, None, False, 0.0, False, False)
# For the reset that shows what an environment gives. It can leave a trace, as in a normaliser.
FIRST_SEED = 0
_PICKLED = "pickled"


def make_spec(agents: AgentSpaces, state: Space | None = None, **fields: Any) -> Json:
    """An EnvSpec, from each agent's observation and action space."""
    return {
        "agents": [
            {
                "name": name,
                "observation": _spaces.to_json(_spaces.without_mask(observation)),
                "action": _spaces.to_json(action, is_action=True),
            }
            for name, (observation, action) in readable(agents)[0].items()
        ],
        "state": None if state is None else _spaces.to_json(state),
        "masked": False,
        "turn_based": False,
        "max_steps": 0,
        "n_envs": 1,
        **fields,
    }


def readable(agents: AgentSpaces) -> tuple[AgentSpaces, list[str]]:
    """The spaces less the entries that no network can read, and a remark if there were any."""
    kept, dropped = {}, set[str]()
    for name, (observation, action) in agents.items():
        if (rest := _spaces.readable(observation)) is None:
            raise ValueError(
                f"the observation space {observation!r} is not supported: a network reads only "
                "Gymnasium's Box, Discrete, MultiDiscrete and MultiBinary, alone or in a Tuple or "
                "a Dict"
            )
        kept[name] = rest, action
        dropped.update(_spaces.left_out(observation))
    remark = f"left out, since no network can read it: {', '.join(sorted(dropped))}"
    return kept, [remark] if dropped else []


def codecs(agents: AgentSpaces) -> tuple[Converters, Converters, Converters]:
    """Each agent's function to split an observation, to cast an action, and to read a mask."""
    return (
        [_spaces.splitter(_spaces.without_mask(seen)) for seen, _ in agents.values()],
        [_actions.caster(action) for _, action in agents.values()],
        _actions.mask_readers(action for _, action in agents.values()),
    )


class Adapter(ABC):
    """One environment, with any number of agents."""

    spec: Json
    spaces: AgentSpaces
    remarks: list[str]  # what the user is to be told, once for all its copies
    max_steps: int | None = None  # the limit that the core applies, if it was given one
    is_being_pickled = False  # with its environment, whose state then needs no saving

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
        if self.is_being_pickled:
            return {_PICKLED: np.ones(1, np.uint8)}
        state = self._stateful.save_state() if isinstance(self._stateful, Stateful) else None
        if state is None:
            return None
        generator = getattr(getattr(self.env, "np_random", None), "bit_generator", None)
        random = None if generator is None else json.dumps(generator.state, default=list)
        return pack({**state, "canter.np_random": random})

    def load_state(self, arrays: Arrays) -> bool:
        if _PICKLED in arrays:
            return True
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


def layers_of(env: Any) -> Iterator[Any]:
    """An environment and all that it wraps, outermost first, whichever package's it is."""
    while env is not None:
        yield env
        if getattr(type(env), "unwrapped", None) is None or env.unwrapped is env:
            return
        own = getattr(env, "__dict__", {})
        env = next((own[name] for name in ("env", "aec_env", "venv") if name in own), env.unwrapped)


def comes_from(env: Any, package: str) -> bool:
    """Whether its class is that package's, or derives from one that is."""
    return any(base.__module__.partition(".")[0] == package for base in type(env).__mro__)


def method_of(env: Any, name: str) -> Any:
    """A Gymnasium environment's method, under any wrappers, or None."""
    found = env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None
    return found if callable(found) else None


def mask_method(env: Any) -> Any:
    """A Gymnasium environment's `action_masks`, which may be an attribute that it keeps current."""
    if not env.has_wrapper_attr("action_masks"):
        return None
    return method_of(env, "action_masks") or (lambda: env.get_wrapper_attr("action_masks"))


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
