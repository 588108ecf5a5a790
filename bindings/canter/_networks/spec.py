"""What Canter asks of a user's module."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class NetworkSpec:
    """What a module of your own is to take and give."""

    role: str
    """One of "actor", "critic", "actor_critic" and "q"."""
    inputs: dict[str, tuple[int, ...]]
    """The shape of one row of each. An image's is (channels, height, width)."""
    heads: dict[str, int]
    """The width of each output, in order. An encoder has none."""
