"""Canter's own exceptions. A wrong option, shape or space is a plain ValueError."""


class NumericError(ValueError):
    """A NaN or an infinity in an observation, a reward or a loss."""


class FileError(OSError):
    """A file that cannot be read or written, or that does not hold what was asked for."""


class NeedsLibtorch(ValueError):
    """A network with images or memory was asked of the dense engine."""
