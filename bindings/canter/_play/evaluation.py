"""Playing a policy to measure it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from canter import _core
from canter._envs.making import make_like
from canter._envs.vec_env import VecEnv
from canter._learners.interfaces import NativePolicy, Policy, as_policy, name_of, native_policy
from canter._spaces import Json


@dataclass(frozen=True, kw_only=True)
class Episode:
    """One whole episode of one environment."""

    env: int
    length: int
    returns: list[float]
    """Of each agent, undiscounted."""
    info: dict[str, float]
    """The numbers in its last step's info."""

    @classmethod
    def _of(cls, fields: tuple[Any, ...]) -> "Episode":
        env, length, returns, info = fields
        return cls(env=env, length=length, returns=returns, info=info)

    @property
    def total(self) -> float:
        """The return, summed over agents."""
        return sum(self.returns)


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The returns of some episodes."""

    mean: float
    """Of the return, summed over agents."""
    std: float
    mean_length: float
    per_agent: dict[str, float] = field(repr=False)
    """Each agent's mean return."""
    episodes: list[Episode] = field(repr=False)
    players: dict[str, str] = field(default_factory=dict, repr=False)
    """Who played each seat: "policy" for one that was trained, "random", or a class's name."""


@contextmanager
def playing(policies: Iterable[Policy], env: Any, shaping: Json | None = None) -> Iterator[VecEnv]:
    """Keeps other threads off the policies and environments, and closes any that it had to make."""
    envs = make_like(env, None, shaping or {})
    with ExitStack() as stack:
        if envs is not env and envs._source.is_fresh:
            stack.callback(envs.close)
        for lock in (*(p._lock for p in policies if isinstance(p, NativePolicy)), envs._lock):
            stack.enter_context(lock)
        yield envs


def evaluate(
    player: Any,
    env: Any,
    episodes: int = 20,
    *,
    deterministic: bool = True,
    seed: int = 0,
    patience: int = 30_000,
) -> Evaluation:
    """Plays a Policy, an Agent or "random" in anything that `make` takes or gives, which is reset.

    The episodes depend on `seed` alone, and are never those that training sees. It fails after
    `patience` steps in which no episode ends.
    """
    options = play_options(episodes, deterministic, seed, patience)
    policy = as_policy(player)
    with playing([policy], env) as envs:
        result = _core.evaluate(native_policy(policy), envs._native, options)
    return Evaluation(**evaluation_fields(result, envs.agents, name_of(policy)))


def play_options(episodes: int, deterministic: bool, seed: int, patience: int) -> Json:
    return {
        "episodes": episodes,
        "deterministic": deterministic,
        "seed": seed,
        "patience": patience,
    }


def evaluation_fields(result: Json, agents: list[str], player: str) -> Json:
    """From the core's, which has NaN for a seat that the player never took."""
    means = zip(agents, result["per_agent"], strict=True)
    return result | {
        "per_agent": {agent: mean for agent, mean in means if not math.isnan(mean)},
        "episodes": [Episode._of(fields) for fields in result["episodes"]],
        "players": dict.fromkeys(agents, player),
    }
