"""Any environment, as a batch of them."""

import copy
import json
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, VectorEnv
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from canter import _core, _spaces
from canter._adapters import adapter_for
from canter._adapters.base import Adapter, AgentSpaces
from canter._adapters.vector import VectorAdapter
from canter._core import Batch
from canter._options import WrapOptions
from canter._spaces import Json, Space
from canter._wrappers import Wrapped

DEFAULT_N_ENVS = 8
_MAKE_OPTIONS = ("max_steps", "global_state", "wrappers")


@dataclass(frozen=True)
class Source:
    """Where a VecEnv came from, so that evaluation and `load` can have more like it."""

    env: Any
    options: dict[str, Any]
    is_fresh: bool  # whether making it again gives environments of their own

    def notes(self) -> Json:
        """For a file. Of an outside environment's arguments, it holds only the names."""
        name = self.env if isinstance(self.env, str) else None
        is_task = name is not None and is_task_name(name)
        own = {key: value for key, value in self.options.items() if is_task or key in _MAKE_OPTIONS}
        return {
            "env": name,
            "env_options": _plain(own),
            "env_arguments": sorted(self.options.keys() - own.keys()),
        }


class VecEnv:
    """Environments that step together and restart by themselves. Only `make` constructs one."""

    def __init__(self, native: _core.VecEnv, spaces: AgentSpaces | None, source: Source) -> None:
        self._native = native
        self._spec = native.spec
        self._spaces = spaces or spaces_of(self._spec)
        if source.options.get("wrappers"):
            seen = spaces_of(self._spec)
            self._spaces = {name: (seen[name][0], act) for name, (_, act) in self._spaces.items()}
        self._source = source
        self._lock = threading.RLock()
        self._given: dict[str, int | None] = {}
        self._objects: list[Any] = []  # the Python environments
        self._twins: dict[int, VecEnv] = {}
        self._is_closed = False

    @property
    def n_envs(self) -> int:
        """How many environments there are."""
        return int(self._spec["n_envs"])

    @property
    def agents(self) -> list[str]:
        """The agents' names, in the order of a batch's rows."""
        return list(self._spaces)

    @property
    def observation_space(self) -> Space:
        """Of the first agent of one environment."""
        return next(iter(self._spaces.values()))[0]

    @property
    def action_space(self) -> Space:
        """Of the first agent of one environment."""
        return next(iter(self._spaces.values()))[1]

    @property
    def steps(self) -> int:
        """Steps so far, in the run that they serve. One step is one `step` of one environment."""
        return self._native.steps

    def batch(self) -> Batch:
        """The batch to act on. It starts the environments if they are not running."""
        with self._lock:
            return self._native.batch()

    def reset(self, seed: int = 0) -> Batch:
        """Starts new episodes everywhere."""
        with self._lock:
            return self._native.reset(seed)

    def step(self, actions: ArrayLike) -> Batch:
        """Takes an action for each of `batch().acting`."""
        with self._lock:
            return self._native.step(actions)

    def __repr__(self) -> str:
        return f"<VecEnv: {self.n_envs} of {self._source.env!r}>"

    def close(self) -> None:
        """Closes the Python environments, and those that were made to evaluate in."""
        with self._lock:
            for twin in self._twins.values():
                twin.close()
            self._twins.clear()
            self._is_closed = self._is_closed or bool(self._objects)
            while self._objects:
                getattr(self._objects.pop(), "close", lambda: None)()

    def _holds(self, env: Any) -> bool:
        """Whether playing in `env` would step these very environments."""
        return env is self or any(env is own for own in self._objects)

    def _twin(self, episodes: int) -> "VecEnv":
        """Environments to evaluate in: new ones if they can be made, and otherwise these."""
        if not self._source.is_fresh or self._is_all_that_its_function_makes():
            return self
        return self._kept_twin(min(DEFAULT_N_ENVS, max(1, int(episodes))))

    def _is_all_that_its_function_makes(self) -> bool:
        """As with `lambda: env`. For more than one environment, `make` has refused that."""
        if self.n_envs > 1 or not self._objects:
            return False
        return self._kept_twin(1)._objects[0] is self._objects[0]

    def _kept_twin(self, n_envs: int) -> "VecEnv":
        if n_envs not in self._twins:
            self._twins[n_envs] = make(self._source.env, n_envs, **self._source.options)
        return self._twins[n_envs]

    def _studio(self) -> "VecEnv":
        """One environment to film in."""
        name, options = self._source.env, self._source.options
        if not isinstance(name, str) or is_task_name(name):
            return self._twin(1)
        if 0 not in self._twins:
            self._twins[0] = make(name, 1, **{**options, "render_mode": "rgb_array"})
        return self._twins[0]


def shaping_in(notes: Json) -> Json:
    """What Canter had put around an environment, from its `Source.notes`."""
    return {key: notes.get("env_options", {}).get(key) for key in ("wrappers", "max_steps")}


def spaces_of(spec: Json) -> AgentSpaces:
    """Each agent's Gymnasium spaces, from the core's."""
    return {
        agent["name"]: (_spaces.from_json(agent["observation"]), _spaces.from_json(agent["action"]))
        for agent in spec["agents"]
    }


def make(
    env: Any,
    n_envs: int | None = None,
    *,
    seed: int | None = None,
    threads: int | None = None,
    max_steps: int | None = None,
    global_state: bool = True,
    wrappers: WrapOptions | None = None,
    processes: bool = False,
    **options: Any,
) -> VecEnv:
    """Makes a batch of environments.

    Args:
        env: A bundled task ("cartpole", "pendulum", "acrobot", "mountain_car", "spread",
            "rung", "kart"); a Gymnasium id, Env or VectorEnv; a PettingZoo or SMAC environment;
            or a function that makes one.
        n_envs: 8 by default. An Env object is used alone, or with deep copies if more are asked.
        seed: Seeds the episodes. By default, the agent's seed does.
        threads: For a bundled task; by default, the agent's. Python environments step on one.
        max_steps: Truncates episodes at this length, or with 0 never. It replaces the limit of a
            bundled task, an id or a `canter.Env`; a `TimeLimit` of your own still holds.
        global_state: Reads a Python environment's global state at each step, if it has one.
        wrappers: Image and reward wrappers, as the keywords of `wrap`.
        processes: Steps each Gymnasium environment in a process of its own.
        options: For a bundled task, for `gymnasium.make`, or for the function.
    """
    if n_envs is not None and (not hasattr(n_envs, "__index__") or not 1 <= n_envs <= 2**24):
        raise ValueError(f"n_envs must be a whole number from 1 to {2**24}, not {n_envs!r}")
    pool = {"seed": seed or 0, "max_steps": max_steps}
    again = {**options, "max_steps": max_steps, "global_state": global_state}
    wrapping = _plain(wrappers or {})
    if wrapping:
        again["wrappers"] = wrapping

    is_factory = isinstance(env, str) or (callable(env) and adapter_for(env) is None)
    if processes and (not is_factory or (isinstance(env, str) and is_task_name(env))):
        raise ValueError("processes needs a Gymnasium id, or a function that makes an environment")

    if isinstance(env, str) and is_task_name(env):
        pool["threads"] = 1 if threads is None else threads
        native = _core.make_bundled(env, n_envs or DEFAULT_N_ENVS, pool, options, wrapping)
        envs = VecEnv(native, None, Source(env, again, is_fresh=True))
    elif is_factory:
        options = _without_limit(env, max_steps, options)
        factory = partial(partial(gymnasium.make, env) if isinstance(env, str) else env, **options)
        build = _in_processes if processes else _from_factory
        envs = build(factory, n_envs, pool, Source(env, again, is_fresh=True))
    elif options:
        raise ValueError(f"an environment that is made already takes no {', '.join(options)}")
    else:
        envs = _from_object(env, n_envs, pool, Source(env, again, is_fresh=False))
    envs._given = {"seed": seed, "threads": threads}
    return envs


def wrap(
    env: Any,
    *,
    arguments: Json | None = None,
    max_steps: int | None = None,
    **wrappers: Unpack[WrapOptions],
) -> gymnasium.Env[Any, Any]:
    """A Gymnasium environment, an id or a bundled task's name, inside Canter's wrappers.

    `arguments` are the environment's own, and `max_steps` is as for `make`. The result is a
    Gymnasium environment. To train, `make(env, wrappers=...)` is faster.
    """
    if isinstance(env, str) and is_task_name(env):
        return Wrapped(_core.Solo.bundled(env, arguments or {}, wrappers, max_steps), None)
    inner = make_one(env, **_without_limit(env, max_steps, arguments or {}))
    return Wrapped(_core.Solo.adapted(adapter_of(inner), wrappers, max_steps), inner)


def make_like(env: Any, n_envs: int | None, shaping: Json, **options: Any) -> VecEnv:
    """With another batch's `shaping`, unless `env` is batched or wrapped already."""
    if isinstance(env, VecEnv):
        return env
    return make(env, n_envs, **options, **({} if isinstance(env, VectorEnv | Wrapped) else shaping))


def _without_limit(env: Any, max_steps: int | None, arguments: Json) -> Json:
    """An id's registered limit gives way to `max_steps`."""
    is_replaced = isinstance(env, str) and max_steps is not None
    return {"max_episode_steps": -1, **arguments} if is_replaced else arguments


def make_one(env: Any, **options: Any) -> Any:
    """A Python environment, from itself, a Gymnasium id or a function."""
    if isinstance(env, str):
        return gymnasium.make(env, **options)
    if callable(env) and adapter_for(env) is None:
        return env(**options)
    if options:
        raise ValueError(f"an environment that is made already takes no {', '.join(options)}")
    return env


def adapter_of(env: Any, global_state: bool = False) -> Adapter:
    """A Python environment, as the core can step it."""
    return _adapter_type(env)(env, global_state)


def _plain(options: Mapping[str, Any]) -> Json:
    """With lists for tuples and arrays, as a file holds them."""
    if not isinstance(options, Mapping):
        raise TypeError(f"wrappers must be a dict of wrap's keywords, not {options!r}")
    plain: Json = json.loads(json.dumps(dict(options), default=lambda x: np.asarray(x).tolist()))
    return plain


def is_task_name(name: str) -> bool:
    """Gymnasium's ids have capitals or a version, and the bundled tasks' names have neither."""
    return re.fullmatch("[a-z_]*", name) is not None and name not in gymnasium.registry


def _in_processes(
    factory: Callable[[], Any], n_envs: int | None, pool: Json, source: Source
) -> VecEnv:
    def make_worker() -> gymnasium.Env[Any, Any]:
        return wrap(factory(), max_steps=pool["max_steps"], **source.options.get("wrappers", {}))

    workers = [make_worker] * (n_envs or DEFAULT_N_ENVS)
    vector = AsyncVectorEnv(workers, autoreset_mode=AutoresetMode.SAME_STEP)
    return _from_vector(vector, pool, source)


def _from_factory(
    factory: Callable[[], Any], n_envs: int | None, pool: Json, source: Source
) -> VecEnv:
    first = factory()
    if isinstance(first, VectorEnv):
        return _from_object(first, n_envs, pool, Source(first, source.options, is_fresh=False))
    others = [factory() for _ in range((n_envs or DEFAULT_N_ENVS) - 1)]
    if any(other is first for other in others):
        raise ValueError("the function must make a new environment each time, or n_envs be 1")
    return _from_list([first, *others], pool, source)


def _from_object(env: Any, n_envs: int | None, pool: Json, source: Source) -> VecEnv:
    if not isinstance(env, VectorEnv):
        _adapter_type(env)
        try:
            copies = [copy.deepcopy(env) for _ in range((n_envs or 1) - 1)]
        except Exception as error:
            raise ValueError(
                f"the environment cannot be copied ({error}): pass a function that makes one"
            ) from error
        return _from_list([env, *copies], pool, source)
    if n_envs not in (None, env.num_envs):
        raise ValueError(f"n_envs is {n_envs}, but the VectorEnv has {env.num_envs}")
    if pool["max_steps"] is not None:
        raise ValueError("max_steps cannot be added to a VectorEnv: limit its environments")
    if source.options.get("wrappers"):
        raise ValueError("wrappers cannot be added to a VectorEnv: `wrap` each of its environments")
    return _from_vector(env, pool, source)


def _from_vector(env: VectorEnv[Any, Any, Any], pool: Json, source: Source) -> VecEnv:
    adapter = VectorAdapter(env)
    native = _core.make_adapted_vector(adapter)
    native.set_seed(pool["seed"])
    envs = VecEnv(native, adapter.spaces, source)
    envs._objects.append(env)
    return envs


def _from_list(envs: list[Any], pool: Json, source: Source) -> VecEnv:
    adapters = [adapter_of(env, source.options["global_state"]) for env in envs]
    for adapter in adapters:
        adapter.max_steps = pool["max_steps"]
    batched = VecEnv(
        _core.make_adapted(adapters, pool, source.options.get("wrappers", {})),
        adapters[0].spaces,
        source,
    )
    batched._objects.extend(envs)
    return batched


def _adapter_type(env: Any) -> type[Adapter]:
    adapter = adapter_for(env)
    if adapter is None:
        raise TypeError(
            f"{env!r} is not an environment: pass a bundled task's name, a Gymnasium id, Env or "
            "VectorEnv, a PettingZoo environment, or a function that makes one"
        )
    return adapter


def as_vec_env(
    env: Any, n_envs: int | None, seed: int | None, options: Json, shaping: Json | None = None
) -> VecEnv:
    """`env` as an agent's environments, with its seed and threads unless they have their own."""
    threads = options.get("threads", 1)
    if not isinstance(env, VecEnv):
        wants_state = options.get("central_critic", True)  # it can cost as much as a step
        return make_like(
            env, n_envs, shaping or {}, seed=seed, threads=threads, global_state=wants_state
        )
    if n_envs not in (None, env.n_envs):
        raise ValueError(f"n_envs is {n_envs}, but the VecEnv has {env.n_envs}")
    if seed is not None and env._given["seed"] is None:
        env._native.set_seed(seed)
    name = env._source.env
    if env._given["threads"] is None and isinstance(name, str) and is_task_name(name):
        env._native.set_threads(threads)
    return env
