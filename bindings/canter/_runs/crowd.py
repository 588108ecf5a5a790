"""Agents that come and go, in a loop that the caller owns."""

import threading
import weakref
from collections.abc import Callable
from operator import index
from typing import Any, Literal, TypeVar

from typing_extensions import Self

from canter import _core, _spaces
from canter._agent.agent import Agent
from canter._common.files import Path
from canter._common.locks import Lock
from canter._envs.adapters.base import codecs
from canter._envs.vec_env import spaces_of

Mode = Literal["learn", "background", "play", "sample"]
T = TypeVar("T")


class Crowd:
    """Agents that decide at their own times, as a game's characters do. Each has a whole-number id.

    All who have been observed decide together, in one pass, at the next `act`. There is a place for
    each agent of each of `n_envs` environments.

    Args:
        agent: What they act by, and what learns from them.
        mode: It learns within `act`, or in the "background"; or only plays, with its likeliest
            actions or with samples. A method of the agent waits for the background to catch up.
        max_lag: The most passes that the background may be behind.
    """

    def __init__(self, agent: Agent, mode: Mode = "learn", *, max_lag: int | None = None) -> None:
        if not isinstance(agent, Agent):
            raise TypeError(f"a crowd needs an Agent, such as canter.PPO(...), not {agent!r}")
        with agent._idle("have a crowd"):
            _check_has_no_background(agent._lock)
            spec = agent._native.policy.describe().get("env") or agent.envs._spec
            self._natives = [_core.Crowd(agent._native, spec, {})]
        self._agent, self._learner, self._lock = agent, agent._native, agent._lock
        spaces = spaces_of(spec) if agent._envs is None else agent._envs._spaces
        self._names = list(spaces)
        self._splitters, self._casters, self._mask_readers = codecs(spaces)
        self._split_state = spec["state"] and _spaces.splitter(_spaces.from_json(spec["state"]))
        # Also when Python exits, which a thread that calls it must not outlive.
        weakref.finalize(self, _end_unattended, self._natives, self._lock)
        self.set_mode(mode, max_lag=max_lag)

    def set_mode(self, mode: Mode, *, max_lag: int | None = None) -> None:
        """Everyone keeps their place. To the learner, their next observations start episodes."""

        def change(native: _core.Crowd) -> None:
            native.set_options({"mode": mode, "max_lag": max_lag})
            self._lock.wait_for_background = native.wait if mode == "background" else None

        self._call(change)

    def join(self, id: int, agent: int | str = 0, env: int | None = None) -> None:
        """Gives an id the place of an agent, by name or number, in one environment or in any.

        Where there is one agent, `observe` does it.
        """
        number = _spaces.agent_number(agent, self._names)
        self._call(lambda native: native.join(index(id), number, env))

    def leave(self, id: int) -> None:
        """Frees the place. If its episode has not ended, its last decision is not learned from."""
        self._call(lambda native: native.leave(index(id)))

    def observe(self, id: int, observation: Any, mask: Any = None) -> None:
        """What it sees now, and its legal actions unless they are `observation["action_mask"]`."""

        def write(native: _core.Crowd) -> None:
            number = native.agent(index(id)) if len(self._names) > 1 else 0
            legal = _spaces.mask_in(observation) if mask is None else mask
            fields = self._splitters[number](observation)
            native.observe(index(id), fields, self._mask_readers[number](legal))

        self._call(write)

    def observe_state(self, env: int, state: Any) -> None:
        """An environment's global state, for a central critic. It holds until it is given again."""
        fields = self._split_state(state) if self._split_state else ()
        self._call(lambda native: native.observe_state(index(env), fields))

    def act(self, id: int) -> Any:
        """Its answer to the last observation."""
        return self._call(
            lambda native: self._casters[native.agent(index(id))](native.act(index(id)))
        )

    def reward(self, id: int, amount: float) -> None:
        """Adds to what its last action has earned."""
        self._call(lambda native: native.reward(index(id), amount))

    def terminate(self, id: int) -> None:
        """Its episode has reached an ending. Its next observation starts another."""
        self._call(lambda native: native.terminate(index(id)))

    def truncate(self, id: int) -> None:
        """Its episode is cut off, and could have gone on. Observe it first, in place of acting."""
        self._call(lambda native: native.truncate(index(id)))

    def save(self, path: Path) -> None:
        """Saves the policy. In the background it returns at once."""
        self._call(lambda native: native.write(path, False, self._agent._file_notes))

    def checkpoint(self, path: Path) -> None:
        """Likewise the whole run, which will go on with new episodes."""
        self._call(lambda native: native.write(path, True, self._agent._file_notes))

    def wait(self) -> None:
        """Until the learner has taken in all that has happened, and every file is written."""
        self._call(lambda native: native.wait())

    def report(self) -> dict[str, float]:
        """The counts, the latest episodes' means, the last update's losses and any lag."""
        return self._call(lambda native: native.report())

    def close(self) -> None:
        """Waits, and ends any background, as leaving a `with` block does."""
        try:
            if self._natives and self._agent._native is self._learner:
                self.wait()
        finally:
            _end(self._natives, self._lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self.close() if kind is None else _end(self._natives, self._lock)

    def _call(self, work: Callable[[_core.Crowd], T]) -> T:
        self._lock.acquire()
        try:
            if not self._natives:
                raise ValueError("the crowd has been closed")
            if self._agent._native is not self._learner:
                raise ValueError("set_env has given the agent another learner: make a new crowd")
            if self._lock.wait_for_background not in (None, self._natives[0].wait):
                _check_has_no_background(self._lock)
            return work(self._natives[0])
        finally:
            self._lock.release()


def _check_has_no_background(lock: Lock) -> None:
    if lock.wait_for_background is not None:
        raise ValueError("the agent learns in another crowd's background: close that first")


def _end(natives: list[_core.Crowd], lock: Lock) -> None:
    lock.acquire()
    try:
        if natives and lock.wait_for_background == natives[0].wait:
            lock.wait_for_background = None
        natives.clear()
    finally:
        lock.release()


def _end_unattended(natives: list[_core.Crowd], lock: Lock) -> None:
    """The garbage collector may run on the learner's thread, which cannot wait for itself."""
    if natives and threading.current_thread() is not threading.main_thread():
        threading.Thread(target=_end, args=(natives, lock)).start()
    elif natives:
        _end(natives, lock)
