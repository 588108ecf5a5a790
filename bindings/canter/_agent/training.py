"""One call of `learn`."""

from collections.abc import Callable, Iterable
from typing import Any

from tqdm.auto import tqdm

from canter import _core
from canter._agent.base import BaseAgent
from canter._agent.callbacks import Callback, Every, NativeCallback, Run, Watcher
from canter._play.evaluation import Episode


class Training:
    """One call of `learn`: the hooks that the core calls, and the progress bar."""

    HISTORY_POINTS = 100

    def __init__(
        self,
        agent: BaseAgent,
        steps: int | None,
        until: int | None,
        watchers: Iterable[Watcher],
        bar: bool,
    ) -> None:
        if (steps is None) == (until is None):
            raise TypeError("learn needs either steps or until")
        count = _core.checked_steps(steps if until is None else until)
        self._agent = agent
        self._options = {"steps" if until is None else "until": count}
        self._steps = count if until is None else max(0, count - agent.steps)
        self._first_step = agent.steps
        self._callbacks: list[Callback] = []
        self._bar: tqdm[Any] | None = None
        self._wants_bar = bar and agent.is_first_rank
        self.periodic: list[tuple[int, Callable[[], None]]] = []
        for watcher in watchers:
            if isinstance(watcher, Every):
                self.periodic.append((watcher.steps, self._with_run(watcher.action)))
            elif isinstance(watcher, Callback):
                if not (agent.is_first_rank or watcher.is_for_every_rank):
                    continue
                self._callbacks.append(watcher)
                if watcher.every is not None:
                    timer = Every(watcher.every, watcher.on_interval)
                    self.periodic.append((timer.steps, self._with_run(timer.action)))
                elif type(watcher).on_interval is not Callback.on_interval:
                    raise ValueError(
                        f"{type(watcher).__name__} has on_interval, so set its `every`"
                    )
            elif callable(watcher) and not isinstance(watcher, type):
                self._callbacks.append(_AfterUpdate(watcher))
            else:
                raise TypeError(f"{watcher!r} is not a Callback, an Every or a function")

        # After the others, so that the history has what they log in the same step.
        self.periodic.append((max(1, self._steps // self.HISTORY_POINTS), self._record))
        self.natives = [c._native for c in self._callbacks if isinstance(c, NativeCallback)]
        self.on_start = self._hook("on_start")
        self.on_update = self._hook("on_update")
        self.on_pretraining = self._hook("on_pretraining")
        self.on_step = self._hook("on_step")
        on_episode = self._hook("on_episode")
        self.on_episode = on_episode and (lambda fields: on_episode(Episode._of(fields)))
        self._run = Run(agent)

    def train(self, learner: _core.Learner, envs: _core.VecEnv) -> None:
        """Runs to the end."""
        if self._wants_bar:
            self._bar = tqdm(total=self._steps, unit=" steps", unit_scale=True)
        try:
            self._run._native.train(self, learner, envs, self._options)
        finally:
            self.periodic.clear()  # it and the hooks refer back here, which would hold the agent
            self.on_start = self.on_update = self.on_pretraining = None
            self.on_step = self.on_episode = None
            if self._bar is not None:
                self._bar.close()

    def tick(self) -> None:
        """Ten times a second."""
        if self._agent._interruption.has_come:
            self._run.stop()
        if self._bar is None:
            return
        report = self._run.report()
        if self._run.is_pretraining:
            self._bar.set_postfix_str(f"pretraining, {report['updates']:,.0f} updates")
        elif (mean := report.get("return")) is not None:
            self._bar.set_postfix_str(f"return {mean:.5g}", refresh=False)
        self._bar.update(min(self._steps, self._agent.steps - self._first_step) - self._bar.n)

    def on_end(self) -> None:
        """When the steps are done, or a callback has stopped the run."""
        self.tick()
        self._record()
        for callback in self._callbacks:
            callback.on_end(self._run)
        for report in self._agent.history[-1:]:
            report |= self._run._native.logged()

    def _record(self) -> None:
        history = self._agent.history
        now = self._agent.steps, self._agent._native.updates
        if not history or (history[-1]["steps"], history[-1]["updates"]) != now:
            history.append(self._run.report())

    def _with_run(self, action: Callable[[Run], object]) -> Callable[[], None]:
        def call() -> None:
            action(self._run)

        return call

    def _hook(self, name: str) -> Callable[..., None] | None:
        methods = [getattr(callback, name) for callback in self._callbacks]
        inherited = getattr(Callback, name)
        used = [method for method in methods if getattr(method, "__func__", None) is not inherited]

        def call(*arguments: object) -> None:
            for method in used:
                method(self._run, *arguments)

        return call if used else None


class _AfterUpdate(Callback):
    def __init__(self, action: Callable[[Run], object]) -> None:
        self._action = action

    def on_update(self, run: Run) -> None:
        self._action(run)
