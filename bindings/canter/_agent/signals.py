"""Ctrl-C and SIGTERM."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Interruption:
    """Turns the first signal into a KeyboardInterrupt, and lets no later one cut saving short."""

    has_come = False

    @contextmanager
    def saving(self, save: Callable[[], None], must_wait: Callable[[], bool]) -> Iterator[None]:
        """While `must_wait()`, a signal only sets `has_come`, and the caller raises when it can."""

        def interrupt(*_: object) -> None:
            is_repeated, self.has_come = self.has_come, True
            if not is_repeated and not must_wait():
                raise KeyboardInterrupt

        previous = {x: signal.signal(x, interrupt) for x in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        except KeyboardInterrupt:
            self.has_come = True
            save()
            raise
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
            self.has_come = False
