"""A VecEnv's Python side as bytes. The core's side is in the run's saved state."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle

from canter._envs.adapters.base import Adapter, layers_of
from canter._envs.making import build, from_adapters
from canter._envs.vec_env import VecEnv
from canter._envs.workers import Workers

_OWN_PICKLING = ("__getstate__", "__reduce__", "__reduce_ex__")


@contextmanager
def pickled(envs: VecEnv) -> Iterator[bytes]:
    """Save the run within it: environments that are in these bytes then count as saved."""
    with envs._lock:
        data, carried = _dumped(envs)
        try:
            for adapter in carried:
                adapter.is_being_pickled = True
            yield data
        finally:
            for adapter in carried:
                adapter.is_being_pickled = False


def unpickled(data: bytes) -> VecEnv:
    """The environments as they stood, or else new ones like them."""
    source, n_envs, given, processes, adapters = pickle.loads(data)
    if not adapters:
        return build(source, n_envs, given["seed"], given["threads"], processes)
    envs = from_adapters(adapters, {"max_steps": source.options["max_steps"]}, source)
    envs._given = given
    return envs


def _dumped(envs: VecEnv) -> tuple[bytes, list[Adapter]]:
    processes = any(isinstance(env, Workers) for env in envs._objects)
    recipe = envs._source, envs.n_envs, envs._given, processes
    if all(_pickles_whole(layer) for env in envs._objects for layer in layers_of(env)):
        with suppress(Exception):  # it holds a socket or a window, but perhaps can be made again
            return cloudpickle.dumps((*recipe, envs._adapters)), envs._adapters
    try:
        return cloudpickle.dumps((*recipe, [])), []
    except Exception as error:
        raise TypeError(
            f"the agent's environment cannot be pickled ({error}): give the agent an id, or a "
            "function that makes one environment"
        ) from error


def _pickles_whole(env: Any) -> bool:
    """One that has its own way, as an EzPickle has, may leave its episode behind."""
    return all(getattr(type(env), x, None) is getattr(object, x, None) for x in _OWN_PICKLING)
