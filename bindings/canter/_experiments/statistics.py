"""The statistics of Agarwal et al. (2021), for a few runs on each of some tasks.

`scores` has an array of runs for each task. Intervals are 95% percentile intervals of a bootstrap
that draws each task's runs apart. SciPy is imported on first use, since that takes a second.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 10_000
Scores = Sequence[ArrayLike]


class Estimate(NamedTuple):
    """A value and its 95% interval, which is NaN unless each task has two runs."""

    value: float
    low: float
    high: float


def interquartile_mean(*tasks: np.ndarray, axis: int = -1) -> Any:
    """The mean of the middle half of all the runs."""
    from scipy import stats

    return stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis)


def probability_of_improvement(*tasks: np.ndarray, axis: int = -1) -> Any:
    """P(x > y) + P(x = y) / 2, averaged over tasks. Each task's x come first, and then the y."""
    from scipy import stats

    xs, ys = tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :]
    wins = (
        stats.mannwhitneyu(x, y, axis=axis, method="asymptotic").statistic
        / (x.shape[axis] * y.shape[axis])
        for x, y in zip(xs, ys, strict=True)
    )
    return sum(wins) / len(xs)


def estimate(statistic: Callable[..., Any], scores: Scores) -> Estimate:
    """The same scores always give the same interval."""
    tasks = [np.asarray(runs, float) for runs in scores]
    if not all(map(len, tasks)):
        return Estimate(math.nan, math.nan, math.nan)
    return Estimate(float(statistic(*tasks)), *map(float, interval(statistic, tasks)))


def interval(
    statistic: Callable[..., Any], tasks: Sequence[np.ndarray], resamples: int = RESAMPLES
) -> np.ndarray:
    """The low and the high end. Runs are along the last axis, and any other axes are kept."""
    from scipy import stats

    if min(runs.shape[-1] for runs in tasks) < 2:
        return np.full((2, *tasks[0].shape[:-1]), math.nan)
    drawn = stats.bootstrap(
        tasks, statistic, n_resamples=resamples, batch=1000, axis=-1, method="percentile", rng=0
    )
    return np.array(drawn.confidence_interval)
