"""Watching and steering a run."""

from collections.abc import Callable
from typing import SupportsFloat

from canter import _core
from canter._agent.base import BaseAgent
from canter._play.evaluation import Episode


class Run:
    """A call of `Agent.learn`, as its callbacks see it. Only `learn` constructs one."""

    def __init__(self, agent: BaseAgent) -> None:
        self.agent = agent
        self._native = _core.Run()

    @property
    def steps(self) -> int:
        """Environment steps, earlier calls included."""
        return self.agent.steps

    @property
    def is_pretraining(self) -> bool:
        """Whether updates are still to come before the first step."""
        return self.agent._native.is_pretraining

    def report(self) -> dict[str, float]:
        """The counts, the speed, the latest episodes' means and the last update's losses."""
        return self._native.report()

    def log(self, name: str, value: SupportsFloat) -> None:
        """Puts a number of your own in the report, the history and every log, for this call."""
        is_number = hasattr(value, "__float__") and getattr(value, "ndim", 0) == 0
        if not isinstance(name, str) or not is_number:
            raise TypeError(f"log takes a name and one number, not {name!r} and {value!r}")
        self._native.log(name, float(value))

    def stop(self) -> None:
        """Ends the call after this step. The run can be saved, or carried on, exactly."""
        self._native.stop()


class Callback:
    """Override the hooks that you need: the others cost nothing."""

    every: int | None = None
    """The steps between calls of `on_interval`."""
    is_for_every_rank = True
    """Where several processes train together, one that only keeps a record runs on rank 0 alone."""

    def on_start(self, run: Run) -> None:
        """When `learn` begins."""

    def on_episode(self, run: Run, episode: Episode) -> None:
        """When an episode ends."""

    def on_update(self, run: Run) -> None:
        """After each update."""

    def on_pretraining(self, run: Run) -> None:
        """After `on_update`, for each stretch of updates that come before the first step."""

    def on_step(self, run: Run) -> None:
        """After each step of all the environments together."""

    def on_interval(self, run: Run) -> None:
        """Each time the count of steps passes a multiple of `every`."""

    def on_end(self, run: Run) -> None:
        """When `learn` ends, unless by an exception."""


class NativeCallback(Callback):
    """One that is written in C++."""

    _native: _core.Callback


class Every:
    """Calls `action(run)` each time the count of steps passes a multiple of `steps`."""

    def __init__(self, steps: int, action: Callable[[Run], object]) -> None:
        if steps != int(steps) or not 1 <= steps < 2**63:
            raise ValueError(f"an interval must be a whole number of steps from 1, not {steps!r}")
        self.steps = int(steps)
        self.action = action


Watcher = Callback | Every | Callable[[Run], object]
