"""Pictures of an agent. matplotlib is imported only here, and only when one is drawn."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from canter import _core

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_history(
    history: Sequence[Mapping[str, float]], keys: Sequence[str], axes: "Axes | None"
) -> "Axes":
    """A line for each key, against the steps."""
    from matplotlib import pyplot

    known = list(dict.fromkeys(key for report in history for key in report))
    if not known:
        raise ValueError("there is no history to plot until the agent has learned")
    for key in set(keys) - set(known):
        _core.fail_unknown("key of the history", key, known)
    if axes is None:
        _, axes = pyplot.subplots()
    lines = [
        axes.plot(*zip(*((x["steps"], x[key]) for x in history if key in x), strict=True))[0]
        for key in keys
    ]
    axes.set_xlabel("steps")
    for label in axes.legend(lines, [f" {key}" for key in keys]).get_texts():  # "_" would hide one
        label.set_parse_math(False)
    return axes


def plot_groups(embeddings: np.ndarray, groups: Sequence[int], axes: "Axes | None") -> "Axes":
    """The first two principal components, with the agents' numbers in the legend."""
    from matplotlib import pyplot

    if axes is None:
        _, axes = pyplot.subplots()
    left, spreads, _ = np.linalg.svd(embeddings - embeddings.mean(axis=0), full_matrices=False)
    points = np.pad(left * spreads, [(0, 0), (0, 1)])  # there may be only one component
    for group in sorted(set(groups)):
        members = np.flatnonzero(np.equal(groups, group))
        names = ", ".join(map(str, members[:12])) + (", ..." if len(members) > 12 else "")
        axes.scatter(points[members, 0], points[members, 1], alpha=0.6, label=f"{group}: {names}")
    axes.set(xlabel="first principal component", ylabel="second principal component")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(title="group: agents")
    return axes
