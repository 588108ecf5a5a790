"""Your own rule for sampling stored transitions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from canter._common.state import StateBridge, Stateful, check_stateful


@dataclass(frozen=True, kw_only=True, eq=False)
class Added:
    """Transitions that have been stored, oldest first, with an entry in each array."""

    slots: np.ndarray
    agents: np.ndarray
    rewards: np.ndarray
    is_demonstration: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Draw:
    """A minibatch to choose."""

    count: int
    """Of slots, for all the agents together."""
    random: np.random.Generator
    """Draw from this, so that a run can be repeated."""
    steps: int
    """The run's, for a schedule."""


class ReplayBuffer(Stateful, ABC):
    """Chooses which transitions DQN trains on. Canter stores them, and this knows them by slot.

    Slots come in order from 0, the demonstrations' first, and those are never used again. Once
    `buffer_size` of the agent's own are stored, a new one takes the slot of the oldest.
    """

    @abstractmethod
    def add(self, added: Added) -> None:
        """Takes note of the transitions that are new since the last call."""

    @abstractmethod
    def sample(self, draw: Draw) -> ArrayLike | tuple[ArrayLike, ArrayLike]:
        """`draw.count` slots, or a tuple of them and each one's weight in the loss."""

    def update_priorities(self, slots: np.ndarray, errors: np.ndarray) -> None:
        """Follows each `sample`, with the size of each one's TD error."""

    @abstractmethod
    def clear(self) -> None:
        """Forgets every slot. It is called first, and before a file's are added again."""


class BufferBridge(StateBridge):
    """A ReplayBuffer, as the core calls it."""

    def __init__(self, buffer: ReplayBuffer) -> None:
        if not isinstance(buffer, ReplayBuffer):
            raise TypeError(f"{buffer!r} is not a canter.ReplayBuffer")
        check_stateful(buffer)
        super().__init__(buffer)
        self.update_priorities = buffer.update_priorities
        self.clear = buffer.clear

    def add(self, rows: list[tuple[int, int, float, bool]]) -> None:
        slots, agents, rewards, shown = map(np.array, zip(*rows, strict=True))
        self.owner.add(Added(slots=slots, agents=agents, rewards=rewards, is_demonstration=shown))

    def sample(self, count: int, seed: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
        drawn = self.owner.sample(
            Draw(count=count, random=np.random.default_rng(seed), steps=steps)
        )
        slots, weights = map(
            np.asarray, drawn if isinstance(drawn, tuple) else (drawn, [1] * count)
        )
        if slots.shape != (count,) or weights.shape != (count,) or slots.dtype.kind not in "iu":
            raise ValueError(
                f"a buffer's sample must give {count} whole slots, or as many weights too"
            )
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("a buffer's weights must be finite, and not negative")
        return slots.clip(-1, 2**31 - 1).astype(np.int32), weights.astype(np.float32)
