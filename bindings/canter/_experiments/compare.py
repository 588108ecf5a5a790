"""Settings x tasks x seeds."""

import inspect
import math
import operator
import pathlib
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from canter import _core
from canter._agent.agent import Agent
from canter._agent.callbacks import Watcher
from canter._common.errors import warn
from canter._common.files import Path
from canter._experiments.comparison import Comparison, Trial
from canter._experiments.fingerprint import fingerprint
from canter._experiments.jobs import Executor, Result, run_jobs

MOST_TRIALS = 100_000
POLICY = ".safetensors"


def compare(
    settings: Mapping[Any, Callable[..., Agent]],
    steps: int | Mapping[str, int],
    seeds: int | Iterable[int] = 5,
    executor: Executor | None = None,
    *,
    tasks: Iterable[str] | Mapping[str, Any] | None = None,
    references: Mapping[str, tuple[float, float]] | None = None,
    episodes: int | None = None,
    score: Callable[[Agent], float] | None = None,
    callback: Watcher | list[Watcher] | None = None,
    folder: Path | None = "comparisons",
    jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Trains each setting from several seeds, and scores the final policies.

    Args:
        settings: For each label, a function from `seed` to an agent, or with `tasks` from the task
            and `seed`.
        steps: To train each for; or a dict of them by task.
        seeds: How many, from 0; or which.
        executor: Any `concurrent.futures` one. By default each trial has a process of its own.
        tasks: Their names, or a dict from labels to whatever the settings take.
        references: For each task, the scores that count as 0 and as 1 when tasks are pooled.
        episodes: To evaluate on, by default 100. Players who take turns meet a random opponent.
        score: In place of that evaluation's mean, a function of the trained agent.
        callback: Your own, as for `learn`. Each trial has a copy, so logs and files are refused.
        folder: Keeps each trial that ends, so that it is not run again unless its code changes.
        jobs: Processes at once, by default one for each core.
        progress: Shows a progress bar.
    """
    makers, envs = _checked_settings(settings), _checked_tasks(tasks)
    numbers = _checked_seeds(seeds)
    if len(makers) * len(envs) * len(numbers) > MOST_TRIALS:
        raise ValueError(f"a comparison has at most {MOST_TRIALS:,} trials")
    if score is not None and episodes is not None:
        raise ValueError("give `episodes` or a `score` of your own, not both")
    if executor is not None and jobs is not None:
        raise ValueError("`jobs` is for the default executor: set the size of yours on it")
    for name, count in (("jobs", jobs), ("episodes", episodes)):
        if count is not None and operator.index(count) < 1:
            raise ValueError(f"{name} must be at least 1, not {count}")
    budgets = _by_task("steps", steps, envs) if isinstance(steps, Mapping) else None
    references = None if references is None else _by_task("references", references, envs)
    for task, (low, high) in (references or {}).items():
        if not -math.inf < low < high < math.inf:
            raise ValueError(f"the references of {task} must rise, unlike {low} and {high}")

    _name_of("the callback", callback, "a trial keeps its own history and policy")
    plans = {}
    for label, make in makers.items():
        for task, env in envs.items():
            count = _core.checked_steps(budgets[task] if budgets else steps)
            arguments = () if task is None else (env,)
            by_keyword = _takes_seed_by_keyword(label, make, len(arguments))
            plan = _Plan(make, arguments, by_keyword, count, episodes or 100, score, callback)
            plans[label, task] = (
                plan,
                _name_of(f"the setting '{label}'", plan, "have it make what it needs"),
            )
    _check_differ({cell: name for cell, (_, name) in plans.items()})

    if folder is not None:
        folder = pathlib.Path(folder).expanduser().absolute()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # before any time is spent
    cells = [
        (cell, seed, f"{name}-{seed}") for seed in numbers for cell, (_, name) in plans.items()
    ]
    work = {key: _Job(plans[cell][0], seed, folder is not None) for cell, seed, key in cells}
    results = run_jobs(work, folder, executor, jobs, progress)

    trials, outcomes = [], defaultdict(list)
    for (label, task), seed, key in cells:
        result = results[key]
        outcomes[label, task].append(result)
        file = folder / f"{key}{POLICY}" if folder and not result.error else None
        found = {name: value for name, value in result.data.items() if name != "own_seed"}
        found |= {"policy": file if file and file.exists() else None, "error": result.error}
        trials.append(Trial(setting=label, task=task, seed=seed, **found))
    for (label, task), own in outcomes.items():
        _warn_of(f"'{label}' on {task}" if task else f"'{label}'", own)
    return Comparison(trials, references)


@dataclass(frozen=True)
class _Plan:
    """All that decides a trial, but for its seed."""

    make: Callable[..., Agent]
    arguments: tuple[Any, ...]
    takes_keyword: bool
    steps: int
    episodes: int
    score: Callable[[Agent], float] | None
    callback: Any

    def agent(self, seed: int) -> Agent:
        if self.takes_keyword:
            return self.make(*self.arguments, seed=seed)
        return self.make(*self.arguments, seed)

    def score_of(self, agent: Agent) -> float:
        if self.score is not None:
            return float(self.score(agent))
        opponent = "random" if _core.KeepBest.needs_opponent(agent.envs._native) else None
        return agent.evaluate(self.episodes, opponent=opponent).mean


@dataclass(frozen=True)
class _Job:
    plan: _Plan
    seed: int
    keeps_policy: bool

    def __call__(self) -> Result:
        agent = self.plan.agent(self.seed)
        if not hasattr(agent, "learn"):
            raise TypeError(f"a setting must return an agent, not {agent!r}")
        with closing(agent), tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            agent.learn(self.plan.steps, progress=False, callback=self.plan.callback)
            seconds = time.perf_counter() - start
            if not math.isfinite(score := self.plan.score_of(agent)):
                raise ValueError(f"the score is {score}")
            files = {}
            if self.keeps_policy and isinstance(agent, Agent):
                agent.save(policy := pathlib.Path(folder, "policy"))
                files[POLICY] = policy.read_bytes()
        data = {"score": score, "seconds": seconds, "history": agent.history}
        return Result(data | {"own_seed": getattr(agent, "options", {}).get("seed")}, files)


def _labelled(what: str, entries: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    labelled: dict[str, Any] = {}
    for key, value in entries:
        if not (label := str(key)).strip() or not label.isprintable():
            raise ValueError(f"the label of a {what} must be one line of text, unlike {label!r}")
        if label in labelled:
            raise ValueError(f"the {what} '{label}' is given twice")
        labelled[label] = value
    if not labelled:
        raise ValueError(f"there is no {what} to compare")
    return labelled


def _checked_settings(settings: Any) -> dict[str, Callable[..., Agent]]:
    if not isinstance(settings, Mapping) or not all(map(callable, settings.values())):
        raise TypeError('settings must be a dict of functions, as in {"PPO": lambda seed: ...}')
    return _labelled("setting", settings.items())


def _checked_tasks(tasks: Any) -> Mapping[Any, Any]:
    if tasks is None:
        return {None: None}
    if isinstance(tasks, Mapping):
        return _labelled("task", tasks.items())
    listed = [tasks] if isinstance(tasks, str) else tasks
    return _labelled("task", ((getattr(task, "__name__", task), task) for task in listed))


def _checked_seeds(seeds: int | Iterable[int]) -> list[int]:
    listed = seeds if isinstance(seeds, Iterable) else range(min(seeds, MOST_TRIALS + 1))
    numbers = list(map(operator.index, listed))
    if not numbers or len(set(numbers)) < len(numbers) or min(numbers) < 0:
        raise ValueError(f"seeds must be a count from 1, or different numbers from 0, not {seeds}")
    return numbers


def _by_task(what: str, given: Mapping[str, Any], tasks: Mapping[Any, Any]) -> dict[str, Any]:
    if None in tasks:
        raise ValueError(f"a dict of {what} needs `tasks`")
    for name in given.keys() - tasks.keys():
        _core.fail_unknown(f"task in {what}", str(name), list(tasks))
    for name in tasks.keys() - given.keys():
        raise ValueError(f"the task '{name}' is missing from {what}")
    return {name: given[name] for name in tasks}


def _takes_seed_by_keyword(label: str, make: Callable[..., Agent], before: int) -> bool:
    signature = inspect.signature(make)
    with suppress(TypeError):
        signature.bind(*[None] * before, seed=0)
        return True
    with suppress(TypeError):
        signature.bind(*[None] * before, 0)
        return False
    raise TypeError(f"the setting '{label}' must take {'the task and ' * before}the seed")


def _name_of(what: str, work: object, remedy: str) -> str:
    try:
        return fingerprint(work)
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise TypeError(f"{what} cannot be sent to another process ({error}): {remedy}") from error


def _check_differ(names: Mapping[tuple[str, str | None], str]) -> None:
    first: dict[tuple[str | None, str], str] = {}
    for (label, task), name in names.items():
        if (other := first.setdefault((task, name), label)) != label:
            raise ValueError(
                f"the settings '{other}' and '{label}' are the same. Lambdas that a loop makes all "
                "see its last value: use functools.partial, or `lambda seed, rate=rate: ...`"
            )


def _warn_of(name: str, results: list[Result]) -> None:
    for cause, count in Counter(x.error.splitlines()[-1] for x in results if x.error).items():
        warn(f"{count} of the runs of {name} failed: {cause}")
    for remark, count in Counter(remark for x in results for remark in x.remarks()).items():
        warn(f"in {count} of the runs of {name}: {remark}")
    seeds = [seed for x in results if (seed := x.data.get("own_seed")) is not None]
    if len(set(seeds)) < len(seeds):
        warn(f"runs of {name} have the same seed, so its intervals are false: pass seed=seed")
