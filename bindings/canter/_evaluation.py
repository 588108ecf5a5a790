"""Playing a policy to measure it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from statistics import fmean, pstdev
from typing import Any

from canter import _core
from canter._env import VecEnv, make
from canter._learner import NativePolicy, Policy, native_policy


@dataclass(frozen=True)
class Episode:
    """One whole episode of one environment."""

    env: int
    length: int
    returns: list[float]
    """Of each agent, undiscounted."""
    info: dict[str, float]
    """The numbers in its last step's info."""

    @property
    def total(self) -> float:
        """The return, summed over agents."""
        return sum(self.returns)


@dataclass(frozen=True)
class Evaluation:
    """The returns of some episodes."""

    mean: float
    """Of the return, summed over agents."""
    std: float
    mean_length: float
    per_agent: dict[str, float] = field(repr=False)
    """Each agent's mean return."""
    episodes: list[Episode] = field(repr=False)


@contextmanager
def playing(policies: Iterable[Policy], env: Any) -> Iterator[VecEnv]:
    """Keeps other threads off the policies and environments, and closes any that it had to make."""
    envs = env if isinstance(env, VecEnv) else make(env)
    with ExitStack() as stack:
        if envs is not env and envs._source.is_fresh:
            stack.callback(envs.close)
        for lock in (*(p._lock for p in policies if isinstance(p, NativePolicy)), envs._lock):
            stack.enter_context(lock)
        yield envs


def evaluate(
    policy: Policy,
    env: Any,
    episodes: int = 20,
    *,
    deterministic: bool = True,
    seed: int = 0,
    patience: int = 30_000,
) -> Evaluation:
    """Plays any policy in `env`, which is anything that `make` takes or gives, and is reset.

    The episodes depend on `seed` alone, and are never those that training sees. It fails after
    `patience` steps in which no episode ends.
    """
    options = {
        "episodes": episodes,
        "deterministic": deterministic,
        "seed": seed,
        "patience": patience,
    }
    with playing([policy], env) as envs:
        results = _core.evaluate(native_policy(policy), envs._native, options)
    played = [Episode(*fields) for fields in results]
    totals = [episode.total for episode in played]
    return Evaluation(
        mean=fmean(totals),
        std=pstdev(totals),
        mean_length=fmean(episode.length for episode in played),
        per_agent={
            name: fmean(episode.returns[agent] for episode in played)
            for agent, name in enumerate(envs.agents)
        },
        episodes=played,
    )
