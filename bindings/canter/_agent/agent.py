"""A learner with its environments."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from typing_extensions import Self

from canter import _core
from canter._agent import pickling
from canter._agent.base import BaseAgent
from canter._agent.callbacks import Watcher
from canter._agent.training import Training
from canter._common.files import Path
from canter._envs.making import as_vec_env, takes_n_envs
from canter._envs.source import shaping_in
from canter._envs.symmetries import with_symmetries_of
from canter._envs.vec_env import VecEnv
from canter._learners.built_in import NativeLearner
from canter._networks.engine import native_ranks, with_threads


class Agent(BaseAgent):
    """Owns a learner and its environments. `PPO` and the other algorithms derive from it.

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

    def set_env(self, env: Any, n_envs: int | None = None) -> Self:
        """Goes on with the same run in other environments that have the same spaces.

        `env` gets the wrappers and `max_steps` that training had, unless it comes from `make` or
        `wrap`, and by default there are as many as before. With another number, defaults that
        depend on it are worked out again, and `learner` and `policy` are new objects.
        """
        with self._idle("change its environments"):
            if self._is_distributed:
                raise RuntimeError("call set_env before distribute, which seeds each rank's apart")
            old = self._envs._spec if self._envs else self._native.policy.describe().get("env")
            if n_envs is None and old and takes_n_envs(env, may_copy=True):
                n_envs = old["n_envs"]
            envs = as_vec_env(env, n_envs, self._seed, self.options, shaping_in(self._notes))
            if old:
                state = old["state"] if self.options.get("central_critic") else envs._spec["state"]
                envs._native.check_can_replace(old | {"state": state})
                is_alike = all(old[key] == envs._spec[key] for key in ("n_envs", "state"))
                known = self._native.policy.describe().get("env", {}).get("symmetries", [])
                is_alike &= envs._spec.get("symmetries", known) == known
                if isinstance(self.learner, NativeLearner):
                    self.learner._take_goal_rewards(envs)
                    if not is_alike:
                        self._remake_learner(self.learner, envs)
            with envs._lock:
                envs._native.start_run(self.steps)
            self._set_envs(envs)
            self._assign_again()
        return self

    def distribute(self, group: Any = None) -> Self:
        """Trains together with the other processes of a torch.distributed group from now on.

        Every rank calls it, after any `load`. By default the group is torchrun's.
        """
        learner = self.learner
        device = learner._recipe.networks.device if isinstance(learner, NativeLearner) else "cpu"
        ranks = native_ranks(group, device)
        with self._lock:
            _core.distribute(self._native, self.envs._native, ranks)
            self._is_distributed = True
            if isinstance(learner, NativeLearner):
                learner._read_options()
        return self

    @contextmanager
    def checkpoint_on_interrupt(self, path: Path) -> Iterator[None]:
        """Within it, Ctrl-C and SIGTERM save the run, and then raise KeyboardInterrupt."""
        _core.prepared_path(path, self.steps)
        with self._interruption.saving(
            lambda: self.checkpoint(_core.prepared_path(path, self.steps)),
            must_wait=lambda: self._is_distributed and self._is_learning,  # ranks stop together
        ):
            yield

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickling.restore_state(self, state)

    def _remake_learner(self, old: NativeLearner, envs: VecEnv) -> None:
        """As `load` would for these environments, with no file."""
        if module := old._recipe.networks.module:
            raise ValueError(
                f"with your own {module}, set_env needs as many environments as before, with the "
                f"same global state: save a checkpoint, and load(path, env, {module}=...)"
            )
        run = _core.SavedFile.of_run(old._native, None)
        options = run.learner(old._recipe.name, {})
        spec = with_symmetries_of(run.description["policy"]["env"], envs._spec)
        learner = NativeLearner(old._recipe, spec, options, is_for_loading=True)
        run.resume(learner._native, None)
        learner.policy._lock = self._lock
        self._set_learner(learner)
        learner._take_goal_rewards(envs)
