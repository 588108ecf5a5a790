"""Canter's own exceptions and warnings. A wrong option, shape or space is a plain ValueError."""

import inspect
import warnings


class NumericError(ValueError):
    """A NaN or an infinity in an observation, a reward or a loss."""


class FileError(OSError):
    """A file that cannot be read or written, or that does not hold what was asked for."""


class TrainingWarning(UserWarning):
    """Something about an environment, a run or its files that is no error, but may be a mistake."""


def warn(*messages: str) -> None:
    """At the user's own line, however deep in Canter this is."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("canter."):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, TrainingWarning, stacklevel=level)
