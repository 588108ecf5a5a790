"""The lock that keeps two threads off one policy or one batch of environments."""

import threading
from collections.abc import Callable


class Lock:
    """A re-entrant lock that cannot deadlock.

    Two agents that evaluate against each other from their own callbacks each hold their own lock,
    and want the other's. A thread that waits, however indirectly, for this one cannot go on before
    this one does. So this one enters its lock, as safely as if it had made the call itself.
    """

    _changed = threading.Condition()
    _awaited: dict[int, "Lock"] = {}  # by thread
    _overtaken: list[int] = []  # threads whose lock another has entered

    def __init__(self) -> None:
        self._holders: list[int] = []  # threads; the last one has it now
        self.wait_for_background: Callable[[], None] | None = None
        """Set while a thread of the core's works on what this guards, to wait for that."""

    def __enter__(self) -> None:
        self.acquire()
        try:
            self._settle()
        except BaseException:
            self.release()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            self._settle()  # the thread takes up whatever has changed
        finally:
            self.release()

    def acquire(self) -> None:
        """Unlike entering it, this does not wait for the background."""
        me = threading.get_ident()
        with self._changed:
            while not self._is_free_for(me):
                self._awaited[me] = self
                try:
                    self._changed.wait()
                except KeyboardInterrupt:
                    self._changed.wait_for(lambda: me not in self._overtaken)
                    raise
                finally:
                    del self._awaited[me]
            if self._holders and self._holders[-1] != me:
                self._overtaken.append(self._holders[-1])
            self._holders.append(me)

    def release(self) -> None:
        with self._changed:
            me = self._holders.pop()
            if self._holders and self._holders[-1] != me:
                self._overtaken.remove(self._holders[-1])
            self._changed.notify_all()

    def _settle(self) -> None:
        if self.wait_for_background is not None and len(self._holders) == 1:
            self.wait_for_background()

    def _is_free_for(self, thread: int) -> bool:
        lock: Lock | None = self
        for _ in range(len(self._awaited) + 1):
            if lock is None or not lock._holders:
                return lock is self
            if lock._holders[-1] == thread:
                return True
            lock = self._awaited.get(lock._holders[-1])
        return False
