"""Options that change as a run goes on."""

from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Schedule:
    """A number that moves from `start` to `end` over a run's first `steps` environment steps.

    It carries its own horizon, so that `learn(n)` twice is the same as `learn(2 * n)`.
    """

    start: float
    end: float
    steps: int
    curve: Literal["linear", "cosine", "exponential"] = "linear"

    def to_json(self) -> dict[str, Any]:
        """The form that files hold."""
        return asdict(self)
