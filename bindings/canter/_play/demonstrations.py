"""Episodes to learn from."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from canter import _core, _spaces
from canter._common.files import existing
from canter._core import Batch
from canter._envs.adapters import adapter_of, is_vector_env
from canter._envs.adapters.base import make_spec
from canter._envs.making import make
from canter._envs.source import DataSet, SpacesOnly, is_task_name, make_one
from canter._envs.vec_env import VecEnv
from canter._learners.interfaces import Policy, as_policy, native_policy
from canter._play.evaluation import playing
from canter._play.trajectories import Trajectory, from_native, step_numbers, to_native
from canter._spaces import Json


@dataclass(frozen=True)
class Trace:
    """An episode as the seed of its `reset` and its Discrete actions, as they fell due."""

    seed: int
    actions: Sequence[int]
    slips: Sequence[int] = ()
    """The places of the actions that were mistakes, which are not imitated."""


class Demonstrations(DataSet):
    """Episodes to learn from. Those that are wrong are refused, with the episode and the step.

    Args:
        env: Where they were played: anything that `make` takes or gives, or its `Spaces`.
        episodes: From arrays, as `Trajectory` describes.
    """

    def __init__(self, env: Any, episodes: Iterable[Trajectory]) -> None:
        with playing([], env) as envs:
            self._native = _core.Demonstrations(envs._spec, to_native(episodes, envs._spec))

    @classmethod
    def record(
        cls,
        env: Any,
        expert: Any,
        episodes: int = 20,
        *,
        deterministic: bool = True,
        seed: int = 0,
        slip_rate: float = 0,
    ) -> "Demonstrations":
        """Watches a Policy, an Agent, or a function from an observation to an action.

        A function that needs a second argument, or names it `mask`, gets the mask too. Where `env`
        can be made again, it plays one episode at a time, so it may remember, or ask a person.
        Other episodes need another `seed`. At a `slip_rate` of the steps a random action is taken,
        which is not imitated, so that the expert shows how to recover.
        """
        is_own = not (isinstance(env, VecEnv) or is_vector_env(env))
        envs = env if isinstance(env, VecEnv) else make(env, 1 if is_own else None)
        if callable(expert) and envs.n_envs > 1:
            envs = envs._for_evaluation(1)
        policy = _Function(expert, envs) if callable(expert) else as_policy(expert)
        options = {"episodes": episodes, "deterministic": deterministic, "seed": seed}
        with playing([policy], envs):
            natives = _core.record(
                native_policy(policy), envs._native, options, False, float(slip_rate)
            )
        if is_own and envs._source.is_fresh:
            envs.close()
        recorded = cls._of(_core.Demonstrations(envs._spec, natives))
        if isinstance(env, VecEnv | str):
            recorded._native.notes = {"wrappers": envs._source.options.get("wrappers", {})}
        return recorded

    @classmethod
    def from_traces(cls, env: Any, traces: Iterable[Trace]) -> "Demonstrations":
        """Plays each trace again, in one environment. One that merely stops is truncated."""
        if isinstance(env, VecEnv):
            raise TypeError("traces replay in one environment: give it as `wrap` does, not `make`")
        plain = []
        for number, trace in enumerate(traces):
            if not isinstance(trace, Trace) or not _is_whole(trace.seed, 0, 2**32):
                raise ValueError(
                    f"episode {number} must be a Trace(seed, actions), seeded below 2**32"
                )
            for step, action in enumerate(trace.actions):
                if not _is_whole(action, -(2**31), 2**31):
                    raise ValueError(f"episode {number}, step {step}: {action!r} is not a choice")
            plain.append((trace.seed, list(trace.actions), step_numbers(trace.slips)))
        is_bundled = isinstance(env, str) and is_task_name(env)
        return cls._of(_core.replay_traces(env if is_bundled else adapter_of(make_one(env)), plain))

    @classmethod
    def from_arrays(
        cls,
        env: Any,
        observations: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_observations: ArrayLike,
        terminated: ArrayLike,
        truncated: ArrayLike | None = None,
    ) -> "Demonstrations":
        """From a row for each step, episode after episode. The last one may merely stop.

        For masks, or Dict or Tuple observations, give the constructor a Trajectory for each.
        """
        if isinstance(observations, Mapping) or np.asarray(observations).dtype == object:
            raise ValueError("from_arrays takes plain arrays: for these, use a Trajectory each")
        flags = np.zeros(np.shape(terminated), bool) if truncated is None else truncated
        columns = [
            np.asarray(x)
            for x in (observations, actions, rewards, next_observations, terminated, flags)
        ]
        if len(lengths := {len(np.atleast_1d(column)) for column in columns}) != 1:
            raise ValueError(
                f"the arrays need a row for each step, but have {sorted(lengths)} rows"
            )
        seen, taken, earned, after, ended, cut = columns
        ended, cut = ended.ravel(), cut.ravel()
        if not np.isin([*ended, *cut], (0, 1)).all() or ended.size + cut.size != 2 * len(seen):
            raise ValueError("`terminated` and `truncated` must hold one 0 or 1 for each step")
        stops = sorted({*(np.flatnonzero(np.logical_or(ended, cut)) + 1), len(seen)} - {0})
        # Compared in the narrower type, since the other may have digits that it lacks.
        common = np.float32 if np.float32 in (seen.dtype, after.dtype) else np.float64
        episodes: list[Trajectory] = []
        for start, stop in zip([0, *stops], stops, strict=False):
            change = seen[start + 1 : stop].astype(common) - after[start : stop - 1].astype(common)
            if (gaps := np.argwhere(abs(change) > 0)).size:  # not for a NaN
                raise ValueError(
                    f"episode {len(episodes)}, step {gaps[0][0]}: the next observation is not the "
                    "next row's, so a `terminated` or a `truncated` is missing. If the steps are "
                    "in no order, set every `truncated`"
                )
            path = np.concatenate([seen[start:stop], after[stop - 1 : stop]])
            episodes.append(
                Trajectory(path, taken[start:stop], earned[start:stop], ended[stop - 1])
            )
        return cls(env, episodes)

    @classmethod
    def from_minari(cls, dataset: Any, episodes: int | None = None) -> "Demonstrations":
        """The first episodes of a local Minari dataset, or all. It is given by id, or as it is."""
        if isinstance(dataset, str):
            import minari

            dataset = minari.load_dataset(dataset)
        spec = make_spec({"agent": (dataset.observation_space, dataset.action_space)})
        trajectories = [
            Trajectory(
                episode.observations,
                episode.actions,
                episode.rewards,
                episode.terminations[-1],
                masks=_spaces.mask_in(episode.infos),
            )
            for episode in islice(dataset.iterate_episodes(), episodes)
        ]
        natives = to_native(trajectories, spec)
        spec["masked"] = bool(natives) and natives[0].arrays()["masks"] is not None
        return cls._of(_core.Demonstrations(spec, natives))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Demonstrations":
        """Opens what `save` wrote, in Python or in C++."""
        return cls._of(_core.Demonstrations.load(existing(path)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Saves them as safetensors. A crash never leaves half a file."""
        self._native.save(path)

    @property
    def returns(self) -> list[float]:
        """Each episode's, undiscounted."""
        return [sum(self._native.rewards(i)) for i in range(len(self))]

    def __len__(self) -> int:
        return len(self._native)

    def __add__(self, other: "Demonstrations") -> "Demonstrations":
        if not isinstance(other, Demonstrations):
            return NotImplemented
        joined = self._of(self._native.pick(range(len(self)), other._native))
        joined._native.notes = self._native.notes or other._native.notes
        other._warn_unless_under(self._wrappers, stacklevel=3)
        return joined

    @overload
    def __getitem__(self, episode: int) -> Trajectory: ...
    @overload
    def __getitem__(self, episode: slice) -> "Demonstrations": ...
    def __getitem__(self, episode: int | slice) -> "Trajectory | Demonstrations":
        if isinstance(episode, slice):
            part = self._of(self._native.pick(range(len(self))[episode], None))
            part._native.notes = self._native.notes
            return part
        return from_native(self._native.episode(range(len(self))[episode]), self._native.spec)

    def __iter__(self) -> Iterator[Trajectory]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"<Demonstrations: {len(self)} episodes, mean return {np.mean(self.returns):.5g}>"

    def _spaces_only(self) -> SpacesOnly:
        return SpacesOnly(self._native.spec)

    @property
    def _wrappers(self) -> Json | None:
        """That they were recorded under, if that is known."""
        notes = self._native.notes
        return notes.get("wrappers") if isinstance(notes, dict) else None

    def _warn_unless_under(self, wrappers: Json | None, stacklevel: int) -> None:
        if None not in (wrappers, self._wrappers) and wrappers != self._wrappers:
            warnings.warn(
                "the demonstrations were recorded under other wrappers", stacklevel=stacklevel
            )

    @classmethod
    def _of(cls, native: _core.Demonstrations) -> "Demonstrations":
        demonstrations = cls.__new__(cls)
        demonstrations._native = native
        return demonstrations


def _is_whole(value: Any, least: int, beyond: int) -> bool:
    return isinstance(value, Integral) and least <= int(value) < beyond


class _Function(Policy):
    def __init__(self, function: Callable[..., Any], envs: VecEnv) -> None:
        self._function = function
        self._spaces = [_spaces.without_mask(seen) for seen, _ in envs._spaces.values()]
        try:
            inspect.signature(function).bind(None)
            self._wants_mask = [*inspect.signature(function).parameters][1:2] == ["mask"]
        except TypeError:
            self._wants_mask = True

    def act(self, batch: Batch, rows: np.ndarray, deterministic: bool) -> list[Any]:
        observations, masks = batch.observations(rows, exact=True), batch.masks(rows)
        actions = []
        for i, row in enumerate(rows):
            seen = _spaces.row_of(observations, i, self._spaces[row % len(self._spaces)])
            mask = None if masks is None else masks[i]
            actions.append(self._function(seen, mask) if self._wants_mask else self._function(seen))
        return actions
