"""Playing an agent in environments."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from canter import _core
from canter._agent.core import AgentCore
from canter._envs.source import shaping_in
from canter._envs.vec_env import VecEnv
from canter._learners.interfaces import NativePolicy, Policy, as_policy, name_of, native_policy
from canter._networks.engine import with_threads
from canter._play.evaluation import Evaluation, evaluate, playing
from canter._play.games import match
from canter._play.video import Video
from canter._spaces import Json


class Evaluating(AgentCore):
    """An agent's episodes outside training."""

    def evaluate(
        self,
        episodes: int = 20,
        *,
        deterministic: bool = True,
        seed: int = 0,
        patience: int = 30_000,
        env: Any = None,
        opponent: Any = None,
        assigned: bool = False,
    ) -> Evaluation:
        """Plays episodes that training never sees, in `env` or in new environments like its own.

        It changes nothing in the run, unless the agent was given an environment object and not a
        way to make one: then it borrows that object, and training's episodes restart.

        `env` gets the wrappers and `max_steps` that training has, unless it comes from `make` or
        `wrap`. With an `opponent` it plays a `match`, and returns that. Otherwise its policy plays
        every seat, but with `assigned` those that `assign` has given to others. The result's
        `players` says who played each.
        """
        options: Json = {"deterministic": deterministic, "seed": seed, "patience": patience}
        return self._evaluate(self.policy, episodes, env, opponent, assigned, **options)

    def film(
        self, *, deterministic: bool = True, seed: int = 0, env: Any = None, max_frames: int = 2000
    ) -> np.ndarray:
        """One episode's pictures, as uint8 [frames, height, width, 3].

        It plays where `evaluate` would, and asks a Gymnasium id for `render_mode="rgb_array"`.
        """
        options = {"deterministic": deterministic, "seed": seed}
        with (
            self._playing_in(env, lambda: self.envs._for_filming()) as at,
            playing([self.policy], at) as envs,
        ):
            return _core.film(native_policy(self.policy), envs._native, options, max_frames)

    def play(self, *, fps: float = 30, **filming: Any) -> Video:
        """One episode, as `film` takes it, to show in a notebook or to save. It needs Pillow."""
        return Video(self.film(**filming), fps)

    @contextmanager
    def _playing_in(self, env: Any, by_default: Callable[[], VecEnv]) -> Iterator[VecEnv]:
        """Where to evaluate or film."""
        if env is None or (self._envs is not None and self._envs._holds(env)):
            yield by_default()
        else:
            with playing([], env, shaping_in(self._notes)) as envs:
                yield envs

    def _evaluate(
        self,
        policy: Policy,
        episodes: int = 20,
        env: Any = None,
        opponent: Any = None,
        assigned: bool = False,
        **rest: Any,
    ) -> Evaluation:
        if assigned and opponent is not None:
            raise ValueError("a match seats its own players: give `assigned` or an `opponent`")
        with (
            self._lock,
            self._playing_in(env, lambda: self.envs._for_evaluation(episodes)) as envs,
        ):
            if assigned:
                policy = NativePolicy(self._native.lineup(native_policy(policy)))
            play = (
                partial(evaluate, policy) if opponent is None else partial(match, policy, opponent)
            )
            result = with_threads(self._engine, self._threads, lambda: play(envs, episodes, **rest))
        others = {seat: name_of(as_policy(player)) for seat, player in self._assigned.items()}
        return replace(result, players=result.players | others) if assigned else result
