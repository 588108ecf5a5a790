"""The processes of a user's own AsyncVectorEnv or SubprocVecEnv, which nothing can restart."""

from typing import Any

from canter._envs.adapters.base import layers_of

REMEDY = "make a new one, or use canter.make(..., processes=True), which restarts its workers"


def is_broken(innermost: Any) -> bool:
    """Whether a worker has gone, or a call to the workers was left unfinished."""
    own = vars(innermost)
    if own.get("closed") or not ("parent_pipes" in own or "remotes" in own):
        return False
    is_waiting = own.get("waiting") or getattr(own.get("_state"), "value", "default") != "default"
    is_lost = has_passed_on_an_error(innermost)
    return is_waiting or is_lost or not all(each.is_alive() for each in own.get("processes", ()))


def has_passed_on_an_error(innermost: Any) -> bool:
    """AsyncVectorEnv raises a worker's exception, and drops that worker."""
    return None in vars(innermost).get("parent_pipes", ())


def close(envs: Any) -> None:
    """A broken one would fail to close, or wait for ever on its workers."""
    *_, innermost = layers_of(envs)
    if is_broken(innermost):
        for process in innermost.processes:
            process.kill()
            process.join(1)
        innermost.closed = True
    envs.close()
