"""The learners that are written in C++."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from numpy.typing import ArrayLike

from canter import _core
from canter._core import Batch
from canter._learners.interfaces import Learner, NativePolicy
from canter._learners.replay import BufferBridge, ReplayBuffer
from canter._networks.engine import Networks
from canter._spaces import Json


@dataclass(frozen=True)
class Recipe:
    """All that makes a built-in learner but its spec and its options, which a file holds."""

    name: str
    networks: Networks
    buffer: ReplayBuffer | None = None

    def __post_init__(self) -> None:
        if self.buffer is not None:
            check_replays(self.name, "a buffer")


def check_replays(name: str, wanted: str) -> None:
    """Refuses what only a learner with a replay buffer takes."""
    able = [other for other, native in _core.learners.items() if hasattr(native, "set_buffer")]
    if name not in able:
        raise ValueError(f"only {' and '.join(able)} take {wanted}")


class NativeLearner(Learner):
    """One of them, on the engine that suits its networks."""

    policy: NativePolicy

    def __init__(
        self, recipe: Recipe, spec: Json, options: Json, is_for_loading: bool = False
    ) -> None:
        native, self._engine = recipe.networks.build(
            lambda engine: _core.learners[recipe.name](spec, options, engine, is_for_loading)
        )
        if recipe.buffer is not None:
            native.set_buffer(BufferBridge(recipe.buffer))
        self._native = native
        self._recipe = recipe
        self.options: Mapping[str, Any] = MappingProxyType(native.describe()["options"])
        self.policy = NativePolicy(native.policy, self.options["seed"])

    def act(self, batch: Batch) -> ArrayLike:
        """An action for each of `batch.acting`."""
        with self.policy._lock:
            return self._native.act(batch)

    def observe(self, batch: Batch) -> Mapping[str, float] | None:
        """Takes in the step that followed `act`, and returns the losses if it updated."""
        with self.policy._lock:
            updates = self._native.updates
            self._native.observe(batch)
            return None if self._native.updates == updates else self._native.metrics
