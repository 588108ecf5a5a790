"""A learner with its environments."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from typing_extensions import Self

from canter import _core
from canter._agent.base import BaseAgent
from canter._agent.callbacks import Watcher
from canter._agent.training import Training
from canter._common.files import Path
from canter._networks.engine import native_ranks, with_threads

if TYPE_CHECKING:
    pass


class Agent(BaseAgent):
    """Owns a learner and its environments. `PPO`, `A2C`, `DQN` and `DQfD` derive from it.

    Args:
        learner: A learner of your own.
        env: Anything that `make` takes or gives.
        n_envs: As for `make`.
        seed: Seeds the environments, and the samples that `act` draws.
    """

    def learn(
        self,
        steps: int | None = None,
        *,
        until: int | None = None,
        progress: bool = True,
        callback: Watcher | Iterable[Watcher] | None = None,
    ) -> Self:
        """Trains for this many environment steps, and returns the agent. A later call carries on.

        Args:
            steps: One step is one `step` of one environment.
            until: In place of `steps`: trains until the run has so many, as a resumed one should.
            progress: Shows a progress bar.
            callback: A `Callback`, an `Every`, a function of a `Run` to call after each update, or
                a list of these.
        """
        watchers = callback if isinstance(callback, Iterable) else [callback] if callback else []
        with self._lock, self.envs._lock:
            if self._is_learning:
                raise RuntimeError("learn cannot be called from one of its own callbacks")
            if self.envs._is_closed:
                raise ValueError("the environments have been closed")
            self._warn_of_missing_demonstrations()
            training = Training(self, steps, until, watchers, progress)
            self._is_learning = True
            try:
                with_threads(
                    self._engine,
                    self._threads,
                    lambda: training.train(self._native, self.envs._native),
                )
            finally:
                self._is_learning = False
            if self._is_distributed and _core.on_any_rank(
                self._native, self._interruption.has_come
            ):
                raise KeyboardInterrupt
        return self

    def distribute(self, group: Any = None) -> Self:
        """Trains together with the other processes of a torch.distributed group from now on.

        Every rank calls it, after any `load`. By default the group is torchrun's.
        """
        ranks = native_ranks(group, getattr(self.learner, "_device", "cpu"))
        with self._lock:
            _core.distribute(self._native, self.envs._native, ranks)
            self._is_distributed = True
        return self

    @contextmanager
    def checkpoint_on_interrupt(self, path: Path) -> Iterator[None]:
        """Within it, Ctrl-C and SIGTERM save the run, and then raise KeyboardInterrupt."""
        if self.is_first_rank:
            _core.prepared_path(path, self.steps)
        with self._interruption.saving(
            lambda: self.checkpoint(_core.prepared_path(path, self.steps)),
            must_wait=lambda: self._is_distributed and self._is_learning,  # ranks stop together
        ):
            yield

    def _warn_of_missing_demonstrations(self) -> None:
        is_bare = isinstance(self._native, _core.DQN) and self._native.demonstrations == 0
        if is_bare and self.steps == 0 and self.options["pretrain_updates"] > 0:
            warnings.warn("there are no demonstrations to pretrain on", stacklevel=3)
