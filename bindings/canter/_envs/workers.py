"""Environments that step in processes of their own."""

import multiprocessing
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from multiprocessing.util import Finalize
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import (
    CloudpickleWrapper,
    batch_space,
    clear_mpi_env_vars,
    concatenate,
    create_empty_array,
    iterate,
)

# Gives an environment that never reuses an array, and what the user should be told about it.
Maker = Callable[[], tuple[gymnasium.Env[Any, Any], list[str]]]
_SECONDS_TO_CLOSE = 3


class Workers(VectorEnv[Any, Any, Any]):
    """A same-step VectorEnv whose infos are a list. After any failure, `reset` starts new workers.

    AsyncVectorEnv does not outlive an exception or Ctrl-C, and can then wait for ever to close.
    """

    autoreset_mode = AutoresetMode.SAME_STEP

    def __init__(self, maker: Maker, count: int) -> None:
        self._maker = maker
        self.num_envs = count
        self._settings: dict[str, Callable[[Any], Any]] = {}
        seen, act, self.render_mode, self.remarks = self._start()
        self.single_observation_space, self.observation_space = seen, batch_space(seen, count)
        self.single_action_space, self.action_space = act, batch_space(act, count)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self._restart_if_failed()
        seeds = [None if seed is None else seed + i for i in range(self.num_envs)]
        observations, infos = zip(*self._ask(_reset, seeds), strict=True)
        return self._stacked(observations), infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Any]:
        is_nested = isinstance(actions, tuple | dict)  # lists are quicker to send than arrays
        each = list(iterate(self.action_space, actions)) if is_nested else actions.tolist()
        answers = self._ask(_step, each)
        observations, rewards, terminated, truncated, infos = zip(*answers, strict=True)
        return self._stacked(observations), rewards, terminated, truncated, infos

    def render(self) -> Any:
        return self._ask(_render, [None])

    def apply(self, request: Callable[[Any], Any], setting: str | None = None) -> list[Any]:
        """Calls it with each environment. New workers are given the last of each `setting` too."""
        self._restart_if_failed()
        pickled = self._ask(_apply, [cloudpickle.dumps(request)] * self.num_envs)
        results, errors = zip(*map(pickle.loads, pickled), strict=True)
        for error in filter(None, errors):
            raise error
        if setting is not None:
            self._settings[setting] = request
        return list(results)

    def close_extras(self, **_: Any) -> None:
        self._stop()

    def _restart_if_failed(self) -> None:
        if not self.is_ready and not self.closed:
            self._stop()
            self._start()
            for request in self._settings.values():
                self.apply(request)

    def _start(self) -> Any:
        self._pipes: list[Any] = []
        self._processes: list[multiprocessing.Process] = []
        self._stop = Finalize(self, _stop, (self._pipes, self._processes), exitpriority=0)
        try:
            for _ in range(self.num_envs):
                ours, theirs = multiprocessing.Pipe()
                process = multiprocessing.Process(
                    target=_serve, args=(CloudpickleWrapper(self._maker), theirs, ours), daemon=True
                )
                with clear_mpi_env_vars(), theirs:
                    process.start()
                self._pipes.append(ours)
                self._processes.append(process)
            first, *others = self._answers(self.num_envs)
            if any(other[:2] != first[:2] for other in others):
                raise ValueError("the environments must all have the same spaces")
        except BaseException:
            self.is_ready = False
            self._stop()
            raise
        return first

    def _ask(self, task: Callable[[Any, Any], Any], values: Sequence[Any]) -> list[Any]:
        """Has the first so many workers do a task, each with its value."""
        if self.closed:
            raise ValueError("the environments have been closed")
        if not self.is_ready:
            raise RuntimeError("the environments' processes have failed, so they must be reset")
        self.is_ready = False  # stays so if anything, even Ctrl-C, leaves an answer unread
        for pipe, value in zip(self._pipes, values, strict=False):
            with suppress(ConnectionError):  # its answer will be missed
                _send(pipe, (task, value))
        return self._answers(len(values))

    def _answers(self, count: int) -> list[Any]:
        answers = [self._answer(number) for number in range(count)]
        self.is_ready = True
        return answers

    def _answer(self, number: int) -> Any:
        try:
            answer, trace = self._pipes[number].recv()
        except (EOFError, ConnectionError):
            self._processes[number].join(1)
            raise RuntimeError(
                f"the process of environment {number} has died, with the exit code "
                f"{self._processes[number].exitcode}"
            ) from None
        if trace is not None:
            raise answer from RuntimeError(f"in the process of environment {number}:\n{trace}")
        return answer

    def _stacked(self, observations: Sequence[Any]) -> Any:
        space = self.single_observation_space
        empty: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, observations, empty)


def _stop(pipes: list[Any], processes: list[multiprocessing.Process]) -> None:
    for pipe in pipes:
        with suppress(OSError), pipe:
            pipe.send(None)
    deadline = time.monotonic() + _SECONDS_TO_CLOSE
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
    for process in processes:
        process.join(max(0, deadline + 1 - time.monotonic()))


def _serve(maker: Maker, pipe: Any, parents_end: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends Ctrl-C to every process
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a fork has its parent's handler
    parents_end.close()
    try:
        env, remarks = maker()
        with closing(env):
            _send(pipe, ((env.observation_space, env.action_space, env.render_mode, remarks), None))
            while request := pipe.recv():
                task, value = request
                _send(pipe, (task(env, value), None))
    except Exception as error:
        with suppress(OSError):  # the parent has stopped listening
            _send(pipe, (_sendable(error), traceback.format_exc()))


def _send(pipe: Any, message: Any) -> None:
    """As `pipe.send`, which takes longer over arrays than a light environment does to step."""
    pipe.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


def _sendable(error: Exception) -> Any:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")


def _reset(env: gymnasium.Env[Any, Any], seed: int | None) -> Any:
    return env.reset(seed=seed)


def _step(env: gymnasium.Env[Any, Any], action: Any) -> Any:
    observation, reward, terminated, truncated, info = env.step(action)
    if terminated or truncated:
        final = {"final_obs": observation, "final_info": info}
        observation, info = env.reset()
        info |= final
    return observation, reward, terminated, truncated, info


def _apply(env: gymnasium.Env[Any, Any], request: bytes) -> bytes:
    """An error here leaves the episode as it was, so the worker goes on."""
    try:
        return bytes(cloudpickle.dumps((pickle.loads(request)(env), None)))
    except Exception as error:
        return pickle.dumps((None, _sendable(error)))


def _render(env: gymnasium.Env[Any, Any], _: None) -> Any:
    return env.render()
