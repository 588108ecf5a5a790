"""Callbacks that keep a record of a run."""

import logging
import os
import sys
from pathlib import Path
from typing import Any, Literal

from tqdm.auto import tqdm

from canter import _core
from canter._callbacks import Callback, NativeCallback, Run
from canter._evaluation import Episode


class KeepBest(Callback):
    """Evaluates every so many steps and at the end of `learn`, and saves the best policy so far.

    `evaluation` is as for `Agent.evaluate`, such as `episodes=10` or `env=...`.
    """

    def __init__(self, path: str | os.PathLike[str], steps: int, **evaluation: Any) -> None:
        self.scores: dict[int, float] = {}
        """Each evaluation's mean return, by the count of steps."""
        self._path = path
        self._evaluation = evaluation
        self.every = steps

    @property
    def best(self) -> float | None:
        """The saved policy's mean return."""
        return max(self.scores.values(), default=None)

    def on_interval(self, run: Run) -> None:
        """Evaluates, and saves a policy that is no worse than the best."""
        score = run.agent.evaluate(**self._evaluation).mean
        if self.best is None or score >= self.best:
            run.agent.save(self._path)
        self.scores[run.steps] = score

    def on_end(self, run: Run) -> None:
        """Gives the last policy its chance."""
        if run.steps not in self.scores:
            self.on_interval(run)


class Videos(Callback):
    """Films an episode after every so many of training's, as "<steps>.gif". It needs Pillow.

    `filming` is as for `Agent.film`.
    """

    def __init__(
        self, folder: str | os.PathLike[str], episodes: int = 100, fps: float = 30, **filming: Any
    ) -> None:
        if episodes < 1 or not fps > 0:
            raise ValueError(f"episodes and fps must be positive, not {episodes} and {fps}")
        self._folder = Path(folder)
        self._episodes = episodes
        self._fps = fps
        self._filming = filming
        self._seen = 0

    def on_episode(self, run: Run, episode: Episode) -> None:
        """Counts the episode, and films one if that is due."""
        from PIL import Image

        self._seen += 1
        if self._seen % self._episodes:
            return
        first, *rest = map(Image.fromarray, run.agent.film(**{"seed": self._seen, **self._filming}))
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f".{run.steps}.gif"
        first.save(draft, save_all=True, append_images=rest, duration=1000 / self._fps, loop=0)
        draft.replace(self._folder / f"{run.steps}.gif")


class TextLog(NativeCallback):
    """Lines for people to read. Each level has the lines of those before it.

    Args:
        to: A file to append to, or a Logger, which gets each line as `info`. By default, stderr.
        level: Each episode's return, each update's metrics, or its histograms too.
    """

    def __init__(
        self,
        to: str | os.PathLike[str] | logging.Logger | None = None,
        level: Literal["episodes", "updates", "histograms"] = "episodes",
    ) -> None:
        if to is None:
            self._native = _core.text_log(level, lambda line: tqdm.write(line, file=sys.stderr))
        elif isinstance(to, logging.Logger):
            self._native = _core.text_log(level, lambda line: to.info("%s", line))
        else:
            self._native = _core.text_log_file(level, to)
