"""Callbacks that keep a record of a run."""

import inspect
import logging
import os
import sys
from pathlib import Path
from typing import Any, Literal, TextIO

from tqdm.auto import tqdm

from canter import _core
from canter._agent.agent import Agent
from canter._agent.callbacks import Callback, NativeCallback, Run
from canter._learners.interfaces import NativePolicy
from canter._play.evaluation import Episode, playing
from canter._play.video import Video


class KeepBest(Callback):
    """Evaluates every so many steps and at the end of `learn`, and saves the best policy so far.

    A policy that is in the file already is the one to beat. `evaluation` is as for
    `Agent.evaluate`, such as `episodes=10`. Where agents take turns, `opponent` is "random" unless
    it is given.
    """

    is_for_every_rank = False

    def __init__(self, path: str | os.PathLike[str], every: int, **evaluation: Any) -> None:
        inspect.signature(Agent.evaluate).bind(None, **evaluation)
        self.scores: dict[int, float] = {}
        """Each evaluation's mean return, by the count of steps."""
        self.best: float | None = None
        """The saved policy's."""
        self._path = Path(path).expanduser()
        self._evaluation = evaluation
        self.every = every

    def on_start(self, run: Run) -> None:
        """Scores the policy that is there already."""
        agent = run.agent
        if agent.envs._spec["turn_based"] and len(agent.envs.agents) > 1:
            self._evaluation.setdefault("opponent", "random")
        _core.prepare_to_write(self._path)
        self._judged_at = -1

        def score(saved: _core.Policy) -> None:
            self.best = agent._evaluate(NativePolicy(saved), **self._evaluation).mean

        if self.best is None and self._path.exists():
            _core.with_saved_policy(self._path, agent._native, score)

    def on_interval(self, run: Run) -> None:
        """Evaluates, and saves a policy that is no worse than the best."""
        score = self.scores[run.steps] = run.agent.evaluate(**self._evaluation).mean
        self._judged_at = run.steps
        if self.best is None or score >= self.best:
            run.agent.save(self._path)
            self.best = score

    def on_pretraining(self, run: Run) -> None:
        """Judges the pretrained policy too."""
        if not run.is_pretraining:
            self.on_interval(run)

    def on_end(self, run: Run) -> None:
        """Gives the last policy its chance."""
        if run.steps != self._judged_at:
            self.on_interval(run)


class Checkpoints(Callback):
    """Saves the whole run every so many steps, and at the end of `learn`.

    "{steps}" in the path stands for their count. Without it, each replaces the last.
    """

    is_for_every_rank = False

    def __init__(self, path: str | os.PathLike[str], every: int) -> None:
        self._path = Path(path)
        self._interval = every
        self.every = every

    def on_start(self, run: Run) -> None:
        """Refuses a path that cannot be written, before any time is spent."""
        _core.prepared_path(self._path, run.steps)
        self._written_at = (-1, run.agent._native.updates)

    def on_pretraining(self, run: Run) -> None:
        """There, the interval counts updates."""
        if run.agent._native.updates - self._written_at[1] >= self._interval:
            self.on_interval(run)

    def on_interval(self, run: Run) -> None:
        """Writes one."""
        run.agent.checkpoint(_core.prepared_path(self._path, run.steps))
        self._written_at = run.steps, run.agent._native.updates

    def on_end(self, run: Run) -> None:
        """Writes one, unless it just has."""
        if self._written_at != (run.steps, run.agent._native.updates):
            self.on_interval(run)


class Videos(Callback):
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
        self._seen = 0

    def on_start(self, run: Run) -> None:
        """Refuses an environment that draws nothing, before any time is spent."""
        with playing([], self._filming.get("env") or run.agent.envs._for_filming()) as envs:
            _core.check_draws(envs._native)

    def on_episode(self, run: Run, episode: Episode) -> None:
        """Counts the episode, and films one if that is due."""
        self._seen += 1
        if self._seen % self._episodes == 0:
            frames = run.agent.film(**{"seed": self._seen, **self._filming})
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
