"""An executor that gives each call a new Python, so that a crash costs that call alone.

Unlike multiprocessing, it neither forks nor runs the caller's script again.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any


class FreshProcesses:
    """At most `jobs` run at once. All end when it is closed, or when this process dies."""

    def __init__(self, jobs: int) -> None:
        self._threads = ThreadPoolExecutor(jobs)
        self._children: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._is_closed = False

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:
        """The function must be one that can be imported."""
        return self._threads.submit(self._call, pickle.dumps((function, arguments)))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for child in self._children:
                child.kill()
        self._threads.shutdown(cancel_futures=True)

    def _call(self, call: bytes) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "call")
            file.write_bytes(call)
            start = f"from {__name__} import serve; serve()"
            paths = os.pathsep.join(map(os.path.abspath, sys.path))
            with self._lock:
                if self._is_closed:
                    raise RuntimeError("the pool has been closed")
                child = subprocess.Popen(
                    [sys.executable, "-c", start, file],
                    stdin=subprocess.PIPE,
                    stdout=sys.__stderr__,  # the caller's output is its own
                    env=os.environ | {"PYTHONPATH": paths},
                    start_new_session=True,  # Ctrl-C is for the caller to deal with
                )
                self._children.add(child)
            with child:
                status = child.wait()
            with self._lock:
                self._children.remove(child)
            if not file.with_name("result").exists():
                raise ChildProcessError(f"its process ended with the status {status}")
            return pickle.loads(file.with_name("result").read_bytes())


def serve() -> None:
    """The child's side."""

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    file = Path(sys.argv[1])
    function, arguments = pickle.loads(file.read_bytes())
    file.write_bytes(pickle.dumps(function(*arguments)))
    file.replace(file.with_name("result"))
