"""Callbacks that keep a record of a run."""

import inspect
import logging
import os
import sys
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TextIO

from tqdm.auto import tqdm

from canter import _core
from canter._agent.agent import Agent
from canter._agent.callbacks import Callback, NativeCallback, Run
from canter._learners.interfaces import NativePolicy
from canter._play.evaluation import Episode, playing
from canter._play.video import Video


class _Monitor(Callback, ABC):
    """The core decides when it acts, and calls its private methods to do so."""

    @cached_property
    def _native(self) -> Any:
        return self._make_native()

    @abstractmethod
    def _make_native(self) -> "_core.Monitor": ...

    def on_start(self, run: Run) -> None:
        """Refuses what would fail later, before any time is spent."""
        self._native.on_start(self, run)

    def on_pretraining(self, run: Run) -> None:
        """Calls `on_interval` if that is due."""
        self._native.on_pretraining(self, run)

    def on_end(self, run: Run) -> None:
        """Calls `on_interval` if there has been training since it was last called."""
        self._native.on_end(self, run)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}


class KeepBest(_Monitor):
    """Evaluates every so many steps and at the end of `learn`, and saves the best policy so far.

    A policy that is in the file already is the one to beat. `evaluation` is as for
    `Agent.evaluate`, such as `episodes=10`. Where agents take turns, `opponent` is "random" unless
    it is given.
    """

    every: int
    is_for_every_rank = False

    def __init__(self, path: str | os.PathLike[str], every: int, **evaluation: Any) -> None:
        inspect.signature(Agent.evaluate).bind(None, **evaluation)
        self.scores: dict[int, float] = {}
        """Each evaluation's mean return, by the count of steps."""
        self.best: float | None = None
        """The saved policy's."""
        self._path = Path(path)
        self._evaluation = evaluation
        self.every = every

    def on_start(self, run: Run) -> None:
        """Scores the policy that is there already."""
        if _core.KeepBest.needs_opponent(run.agent.envs._native):
            self._evaluation.setdefault("opponent", "random")
        self._native.best = self.best
        super().on_start(run)
        self.best = self._native.best

    def on_interval(self, run: Run) -> None:
        """Evaluates, and saves a policy that is no worse than the best."""
        self._native.best = self.best
        self._native.on_interval(self, run)
        self.best, self.scores[run.steps] = self._native.best, self._native.latest

    def _make_native(self) -> _core.KeepBest:
        return _core.KeepBest(self._path, int(self.every))

    def _score(self, run: Run, policy: _core.Policy) -> float:
        if policy is run.agent._native.policy:
            return run.agent.evaluate(**self._evaluation).mean
        return run.agent._evaluate(NativePolicy(policy), **self._evaluation).mean

    def _save(self, run: Run, path: Path) -> None:
        run.agent.save(path)


class Checkpoints(_Monitor):
    """Saves the whole run every so many steps, and at the end of `learn`.

    "{steps}" in the path stands for their count. Without it, each replaces the last.
    """

    every: int

    def __init__(self, path: str | os.PathLike[str], every: int) -> None:
        self._path = Path(path)
        self.every = every

    def on_interval(self, run: Run) -> None:
        """Writes one."""
        self._native.on_interval(self, run)

    def _make_native(self) -> _core.Checkpoints:
        return _core.Checkpoints(self._path, int(self.every))

    def _save(self, run: Run, path: Path) -> None:
        run.agent.checkpoint(path)


class Videos(_Monitor):
    """Films an episode after every so many of training's, as "<steps>.gif". It needs Pillow.

    `filming` is as for `Agent.film`.
    """

    is_for_every_rank = False

    def __init__(
        self,
        folder: str | os.PathLike[str],
        every_episodes: int = 100,
        *,
        fps: float = 30,
        **filming: Any,
    ) -> None:
        inspect.signature(Agent.film).bind(None, **filming)
        if every_episodes < 1 or not fps > 0:
            raise ValueError(
                f"every_episodes and fps must be positive, not {every_episodes} and {fps}"
            )
        self._folder = Path(folder)
        self._episodes = every_episodes
        self._fps = fps
        self._filming = filming

    def on_episode(self, run: Run, episode: Episode) -> None:
        """Films one if that is due."""
        self._native.on_step(self, run)

    def _make_native(self) -> _core.Videos:
        return _core.Videos(int(self._episodes))

    def _check_draws(self, run: Run) -> None:
        with playing([], self._filming.get("env") or run.agent.envs._for_filming()) as envs:
            _core.check_draws(envs._native)

    def _make_video(self, run: Run, seed: int) -> None:
        frames = run.agent.film(**{"seed": seed, **self._filming})
        Video(frames, self._fps).save(self._folder / f"{run.steps}.gif")


class TextLog(NativeCallback):
    """Lines for people to read. Each level has the lines of those before it.

    Args:
        level: Each episode's return, each update's metrics, or its histograms too.
        to: A path to append to, a stream, or a Logger, which gets `info`. By default, stderr.
    """

    def __init__(
        self,
        level: Literal["episodes", "updates", "histograms"] = "episodes",
        to: str | os.PathLike[str] | TextIO | logging.Logger | None = None,
    ) -> None:
        if isinstance(to, str | os.PathLike):
            self._native = _core.text_log_file(level, to)
        elif isinstance(to, logging.Logger):
            self._native = _core.text_log(level, lambda line: to.info("%s", line))
        else:
            self._native = _core.text_log(level, lambda line: tqdm.write(line, to or sys.stderr))


class TensorBoardLog(NativeCallback):
    """Scalars and histograms, in a new file in a folder: every so many steps, and last."""

    def __init__(self, folder: str | os.PathLike[str], every: int = 10_000) -> None:
        self._native = _core.tensorboard_log(folder, _core.checked_steps(every))


class CsvLog(NativeCallback):
    """A row for each report, added to the file if it exists: every so many steps, and last."""

    def __init__(self, path: str | os.PathLike[str], every: int = 10_000) -> None:
        self._native = _core.csv_log(path, _core.checked_steps(every))


class JsonLinesLog(NativeCallback):
    """A line for each report, added to the file if it exists: every so many steps, and last."""

    def __init__(self, path: str | os.PathLike[str], every: int = 10_000) -> None:
        self._native = _core.json_lines_log(path, _core.checked_steps(every))
