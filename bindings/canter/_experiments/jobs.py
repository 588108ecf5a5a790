"""Runs jobs on an executor, and keeps each result, so that none is run twice."""

import json
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import cloudpickle
import gymnasium
from gymnasium.envs.registration import load_env_creator
from tqdm.auto import tqdm

from canter import _core
from canter._experiments import own_modules
from canter._experiments.processes import FreshProcesses
from canter._spaces import Json

FORMAT = 1
_KEPT = ("data", "warnings", "checksums", "constants")


class Executor(Protocol):
    """As `concurrent.futures.Executor`. A future needs `done`, `result` and `cancel`."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any: ...


@dataclass(frozen=True)
class Result:
    """What a job gives: plain data, and files by their suffix. Or else why it failed."""

    data: Json = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    error: str | None = None

    # run_jobs fills these in.
    warnings: list[str] = field(default_factory=list)
    checksums: Mapping[str, str | None] = field(default_factory=dict)
    constants: own_modules.Constants = field(default_factory=dict)

    def remarks(self) -> list[str]:
        """What whoever asked for it should be told, each time."""
        return [*self.warnings, *own_modules.differences(self.constants)]


Job = Callable[[], Result]


def run_jobs(
    jobs: Mapping[str, Job],
    folder: Path | None,
    executor: Executor | None = None,
    at_once: int | None = None,
    progress: bool = True,
) -> dict[str, Result]:
    """Each job's result, without its files. Its name in the folder is its key."""
    results = {key: kept for key in jobs if folder and (kept := _read(folder, key))}
    waiting = {key: job for key, job in jobs.items() if key not in results}
    failures = 0
    with ExitStack() as stack:
        bar = stack.enter_context(
            tqdm(total=len(jobs), initial=len(results), unit=" runs", disable=not progress)
        )
        if results:
            bar.set_description(f"{len(results)} kept in {folder}")
        if executor is None:
            executor = FreshProcesses(at_once or _core.usable_cores())
            stack.callback(executor.close)
        for key, result in _as_they_end(waiting, executor, stack):
            if folder and result.error is None:
                _write(folder, key, result)
            results[key] = replace(result, files={})
            if failures := failures + (result.error is not None):
                bar.set_postfix_str(f"{failures} failed", refresh=False)
            bar.update()
    return results


def _as_they_end(
    jobs: Mapping[str, Job], executor: Executor, stack: ExitStack
) -> Iterator[tuple[str, Result]]:
    """It polls, since a cluster's futures need not be those of the standard library."""
    registered = _registered_envs() if jobs else []
    futures: dict[str, Any] = {}
    stack.callback(lambda: [future.cancel() for future in futures.values()])
    for key, job in jobs.items():
        futures[key] = executor.submit(_do, cloudpickle.dumps(job), registered)
    while futures:
        time.sleep(0.02)
        for key in [key for key, future in futures.items() if future.done()]:
            try:
                result = futures.pop(key).result()
            except Exception as error:  # of the executor, such as a process that has died
                result = Result(error=f"{type(error).__name__}: {error}")
            yield key, result


def _do(job: bytes, registered: list[bytes]) -> Result:
    try:
        work = cloudpickle.loads(job)
        for pickled in registered:
            with suppress(ImportError):  # then it is not one that the job can use anyway
                spec = cloudpickle.loads(pickled)
                gymnasium.registry.setdefault(spec.id, spec)
        constants = own_modules.constants()
        # Catching warnings is not safe beside other threads.
        is_alone = threading.current_thread() is threading.main_thread()
        with warnings.catch_warnings(record=True) if is_alone else nullcontext() as caught:
            result: Result = work()
    except Exception:
        return Result(error=traceback.format_exc().strip())
    said = list(dict.fromkeys(str(warning.message) for warning in caught or ()))
    return replace(result, warnings=said, checksums=own_modules.checksums(), constants=constants)


def _registered_envs() -> list[bytes]:
    """Those that a script, a notebook or their imports have added to Gymnasium's."""
    pickled = []
    for spec in gymnasium.registry.values():
        start: Any = spec.entry_point
        if isinstance(start, str) and start.startswith("gymnasium."):
            continue
        with suppress(Exception):  # an id that cannot be sent is unknown to a job that asks for it
            if isinstance(start, str) and start.startswith("__main__:"):
                start = load_env_creator(start)
            pickled.append(cloudpickle.dumps(replace(spec, entry_point=start)))
    return pickled


def _read(folder: Path, key: str) -> Result | None:
    """One that is damaged, or whose modules have changed, counts as missing."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        kept = json.loads((folder / f"{key}.json").read_bytes())
        if kept["format"] == FORMAT and own_modules.are_unchanged(kept["checksums"]):
            return Result(**{name: kept[name] for name in _KEPT})
    return None


def _write(folder: Path, key: str, result: Result) -> None:
    for suffix, contents in result.files.items():
        _core.write_whole(folder / f"{key}{suffix}", contents)
    text = json.dumps({"format": FORMAT, **{x: getattr(result, x) for x in _KEPT}}).encode()
    _core.write_whole(folder / f"{key}.json", text)  # last, since it says that the job is done
