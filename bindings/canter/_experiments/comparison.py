"""The runs of a comparison, and what they show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from canter import _core
from canter._experiments import statistics
from canter._experiments.statistics import Estimate
from canter._experiments.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALL_TASKS = "all tasks"


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One setting, on one task, from one seed."""

    setting: str
    task: str | None
    seed: int
    score: float = math.nan
    """Of its final policy."""
    seconds: float = math.nan
    """Of training."""
    history: list[dict[str, float]] = field(default_factory=list, repr=False)
    policy: Path | None = None
    """A file for `canter.load`, unless there was no folder."""
    error: str | None = field(default=None, repr=False)
    """The traceback, if it failed."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. Trials that failed are in no statistic."""

    trials: list[Trial]
    references: Mapping[str, tuple[float, float]] | None = None
    """For each task, the scores that count as 0 and as 1."""

    @property
    def failures(self) -> list[Trial]:
        """Each has its `error`. Another call of `compare` tries them again."""
        return [trial for trial in self.trials if trial.error is not None]

    def scores(self, setting: str, task: str | None = None) -> np.ndarray:
        """By seed, in the task's own units."""
        if task is None and len(self._tasks) > 1:
            raise ValueError(f"name one of the tasks: {', '.join(map(str, self._tasks))}")
        return np.array([x.score for x in self._finished(setting, task or self._tasks[0])])

    def iqm(self, setting: str, task: str | None = None) -> Estimate:
        """The interquartile mean of a task's scores, or of all tasks' normalised ones."""
        if task is not None or len(self._tasks) == 1:
            return statistics.estimate(statistics.interquartile_mean, [self.scores(setting, task)])
        if self.references is None:
            raise ValueError("tasks have units of their own: name one, or give compare references")
        normalised = [
            (self.scores(setting, name) - low) / (high - low)
            for name, (low, high) in self.references.items()
        ]
        return statistics.estimate(statistics.interquartile_mean, normalised)

    def improvement(self, setting: str, over: str, task: str | None = None) -> Estimate:
        """The probability that a run of one setting beats one of another, averaged over tasks."""
        tasks = self._tasks if task is None else [task]
        scores = [self.scores(side, each) for side in (setting, over) for each in tasks]
        return statistics.estimate(statistics.probability_of_improvement, scores)

    def table(self, baseline: str | None = None) -> Table:
        """A row for each task and setting. `p_better` is against `baseline`, or the first."""
        baseline = self._settings[0] if baseline is None else baseline
        tasks = [*self._tasks, *[None] * (len(self._tasks) > 1)]
        rows = Table(self._row(name, task, baseline) for task in tasks for name in self._settings)
        if any(1 < row["runs"] < 5 for row in rows):
            rows._footnote = "With under five runs, the intervals are too narrow to decide by."
        return rows

    def plot(self, key: str = "return") -> "Figure":
        """For each task, the interquartile mean of a key of the history, in its 95% band."""
        from matplotlib import pyplot

        known = {name: None for x in self.trials for report in x.history for name in report}
        if key not in known:
            _core.fail_unknown("key of the history", key, list(known))
        columns = min(3, len(self._tasks))
        rows = math.ceil(len(self._tasks) / columns)
        figure = pyplot.figure(figsize=(5 * columns, 3.6 * rows), layout="constrained")
        for place, task in enumerate(self._tasks, 1):
            axes = figure.add_subplot(rows, columns, place)
            for setting in self._settings:
                steps, runs = _curves(self._finished(setting, task), key)
                middle = statistics.interquartile_mean(runs) if runs.size else []
                (line,) = axes.plot(steps, middle, label=f" {setting}")  # "_" would hide it
                band = statistics.interval(statistics.interquartile_mean, [runs], 1000)
                axes.fill_between(steps, *band, color=line.get_color(), alpha=0.2, linewidth=0)
            axes.set(title=task or "", xlabel="steps", ylabel=key)
            axes.locator_params(axis="x", nbins=5)  # so that long numbers do not overlap
            labels = axes.legend().get_texts() if place == 1 else []
            for text in (axes.title, axes.yaxis.label, *labels):
                text.set_parse_math(False)
        return figure

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    @property
    def _settings(self) -> list[str]:
        return list(dict.fromkeys(trial.setting for trial in self.trials))

    @property
    def _tasks(self) -> list[str | None]:
        return list(dict.fromkeys(trial.task for trial in self.trials))

    def _finished(self, setting: str, task: str | None) -> list[Trial]:
        if setting not in self._settings:
            _core.fail_unknown("setting", str(setting), self._settings)
        if task not in self._tasks:
            _core.fail_unknown("task", str(task), [name for name in self._tasks if name])
        own = (x for x in self.trials if (x.setting, x.task) == (setting, task))
        return [trial for trial in own if trial.error is None]

    def _row(self, setting: str, task: str | None, baseline: str) -> dict[str, Any]:
        nothing = Estimate(math.nan, math.nan, math.nan)
        is_summary = task is None and len(self._tasks) > 1
        score = nothing if is_summary and not self.references else self.iqm(setting, task)
        better = nothing if setting == baseline else self.improvement(setting, baseline, task)
        trials = [x for x in self.trials if x.setting == setting and task in (None, x.task)]
        seconds = [x.seconds for x in trials if x.error is None]
        return {
            **({"task": task or ALL_TASKS} if any(self._tasks) else {}),
            "setting": setting,
            "runs": len(seconds),
            **({"failed": len(trials) - len(seconds)} if self.failures else {}),
            **dict(zip(("iqm", "low", "high"), score, strict=True)),
            **dict(zip(("p_better", "p_low", "p_high"), better, strict=True)),
            "seconds": float(np.mean(seconds)) if seconds else math.nan,
        }


def _curves(trials: list[Trial], key: str) -> tuple[np.ndarray, np.ndarray]:
    """The steps that all of them cover, and [steps, runs]."""
    points = ([(x["steps"], x[key]) for x in trial.history if key in x] for trial in trials)
    curves = [np.transpose(own) for own in points if own]
    if not curves:
        return np.empty(0), np.empty((0, 0))
    steps = np.linspace(max(x[0, 0] for x in curves), min(x[0, -1] for x in curves), 100)
    return steps, np.stack([np.interp(steps, *curve) for curve in curves], axis=1)
