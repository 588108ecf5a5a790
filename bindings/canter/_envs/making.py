"""From anything that stands for an environment to a batch of them."""

from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
from typing_extensions import Unpack

from canter import _core
from canter._common.errors import warn
from canter._envs.adapters import adapter_of, adapter_type, is_vector_env
from canter._envs.adapters.base import Adapter
from canter._envs.adapters.vector import VectorAdapter
from canter._envs.copies import copies_of
from canter._envs.keywords import WrapOptions
from canter._envs.registry import registered
from canter._envs.source import (
    Source,
    SpacesOnly,
    has_own,
    is_task,
    joined,
    more_from,
    one_from,
    source_of,
)
from canter._envs.symmetries import declared_by, described
from canter._envs.teams import team_numbers
from canter._envs.time_limits import shorter_limits
from canter._envs.vec_env import DEFAULT_N_ENVS, VecEnv
from canter._envs.workers import Workers
from canter._envs.wrappers import Wrapped
from canter._spaces import Json

_NOT_GIVEN: Any = object()  # an environment's own keyword may be given None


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
    teams: Any = _NOT_GIVEN,
    symmetries: Any = _NOT_GIVEN,
    arguments: Any = _NOT_GIVEN,
    **options: Any,
) -> VecEnv:
    """Makes a batch of environments.

    Args:
        env: A bundled task ("cartpole", "pendulum", "acrobot", "mountain_car", "spread",
            "rung", "kart"); a Gymnasium id, Env or VectorEnv; a PettingZoo or SMAC environment;
            a Stable-Baselines3 VecEnv; or a function that makes one.
        n_envs: 8 by default. An Env object is used alone, or with deep copies if more are asked.
            A function is called again for evaluation: if only one can exist, pass the object.
        seed: Seeds the episodes. By default, the agent's seed does.
        threads: For a bundled task; by default, the agent's. Python environments step on one.
        max_steps: Truncates episodes at this length, or with 0 never. It replaces the limit of a
            bundled task, an id or a `canter.Env`; any other limit holds, with a warning.
        global_state: Reads a Python environment's global state at each step, if it has one.
        wrappers: Image and reward wrappers, as the keywords of `wrap`.
        processes: Steps each Gymnasium environment in a process of its own.
        teams: Who plays with whom in a Python environment: a label for each agent, a dict of
            labels by name, or lists of names.
        symmetries: A list of `Symmetry`, for the observations that the wrappers give, in place of
            any that the environment has in its attribute `symmetries`.
        arguments: The environment's own keywords as a dict, for those whose names `make` has too.
        options: For a bundled task, for `gymnasium.make`, or for the function. So are `teams`,
            `symmetries` and `arguments`, if the function or the constructor has such a parameter.
    """
    if arguments is not _NOT_GIVEN and has_own(env, "arguments"):
        options["arguments"] = arguments
    elif arguments is not _NOT_GIVEN:
        options = joined(options, arguments)
    if teams is not _NOT_GIVEN and "teams" not in options and has_own(env, "teams"):
        options["teams"], teams = teams, None
    teams = None if teams is _NOT_GIVEN else teams
    if symmetries is not _NOT_GIVEN and "symmetries" not in options and has_own(env, "symmetries"):
        options["symmetries"], symmetries = symmetries, None
    source = source_of(env, options, max_steps, global_state, wrappers, teams)
    source = replace(source, symmetries=None if symmetries is _NOT_GIVEN else symmetries)
    envs = build(source, n_envs, seed, threads, processes)
    warn(*envs._remarks)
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
    if is_task(env):
        return Wrapped(_core.Solo.bundled(env, arguments or {}, wrappers, max_steps), None)
    wrapped, remarks = _wrapped(source_of(env, joined({}, arguments), max_steps, False, wrappers))
    warn(*remarks)
    return wrapped


def make_like(
    env: Any,
    n_envs: int | None,
    shaping: Json,
    seed: int | None = None,
    threads: int | None = None,
    global_state: bool = True,
) -> VecEnv:
    """With another batch's `shaping`, unless `env` is batched or wrapped already."""
    if isinstance(env, VecEnv):
        return env
    own = {} if is_vector_env(env) or isinstance(env, Wrapped) else shaping
    return build(source_of(env, {}, global_state=global_state, **own), n_envs, seed, threads)


def build(
    source: Source,
    n_envs: int | None,
    seed: int | None = None,
    threads: int | None = None,
    processes: bool = False,
) -> VecEnv:
    if n_envs is not None and (not hasattr(n_envs, "__index__") or not 1 <= n_envs <= 2**24):
        raise ValueError(f"n_envs must be a whole number from 1 to {2**24}, not {n_envs!r}")
    is_bundled = is_task(source.env)
    if processes and (is_bundled or not source.is_fresh):
        raise ValueError("processes needs a Gymnasium id, or a function that makes an environment")
    if "teams" in source.options and (is_bundled or processes):
        raise ValueError("teams are for a Python environment with several agents, in this process")
    max_steps, wrappers = source.shaping
    pool = {"seed": seed or 0, "max_steps": max_steps}
    count = n_envs or DEFAULT_N_ENVS

    if is_bundled:
        pool["threads"] = 1 if threads is None else threads
        native = _core.make_bundled(source.env, count, pool, source.arguments, wrappers)
        envs = VecEnv(native, None, source, build)
    elif isinstance(source.env, SpacesOnly):
        if wrappers:
            raise ValueError("wrappers cannot be added to a data set: record it under them")
        envs = VecEnv(
            _core.make_spaces_only(source.env.spec | {"n_envs": count}), None, source, build
        )
    elif processes:
        if isinstance(source.env, str):
            registered(source.env)  # imports its module once, for every fork and for `load`
        workers = Workers(partial(_wrapped, source), count)
        envs = _from_vector(workers, pool, source)
        envs._remarks = workers.remarks
    elif is_vector_env(first := one_from(source)):
        _check_vector(first, n_envs, source.options)
        envs = _from_vector(first, pool, replace(source, env=first))
    else:
        adapter_type(first)
        others = (
            more_from(source, first, count)
            if source.is_fresh
            else copies_of(first, (n_envs or 1) - 1)
        )
        envs = _from_list([first, *others], pool, source)
    envs._given = {"seed": seed, "threads": threads}
    _add_symmetries(envs)
    return envs


def _add_symmetries(envs: VecEnv) -> None:
    symmetries = envs._source.symmetries
    if symmetries is None and envs._objects:
        first, find = envs._objects[0], partial(declared_by, wrappers=envs._source.shaping[1])
        symmetries, remarks = (
            first.apply(declared_by)[0] if isinstance(first, Workers) else find(first)
        )
        envs._remarks = envs._remarks + remarks
    if symmetries or envs._source.symmetries is not None:
        envs._spec["symmetries"] = described(symmetries, envs._spec)


def _wrapped(source: Source) -> tuple[Wrapped, list[str]]:
    max_steps, wrappers = source.shaping
    inner = one_from(source)
    adapter = adapter_of(inner)
    wrapped = Wrapped(_core.Solo.adapted(adapter, wrappers, max_steps), inner)
    wrapped.symmetries, lost = (
        declared_by(inner, wrappers) if source.symmetries is None else ([], [])
    )
    return wrapped, adapter.remarks + lost + shorter_limits(inner, max_steps, wrappers)


def _check_vector(env: Any, n_envs: int | None, options: Json) -> None:
    if n_envs not in (None, env.num_envs):
        raise ValueError(f"n_envs is {n_envs}, but the VectorEnv has {env.num_envs}")
    if options["max_steps"] is not None:
        raise ValueError("max_steps cannot be added to a VectorEnv: limit its environments")
    if "wrappers" in options:
        raise ValueError("wrappers cannot be added to a VectorEnv: `wrap` each of its environments")
    if "teams" in options:
        raise ValueError("teams cannot be added to a VectorEnv, whose environments have one agent")


def _from_vector(env: Any, pool: Json, source: Source) -> VecEnv:
    adapter = VectorAdapter(env)
    native = _core.make_adapted_vector(adapter)
    native.set_seed(pool["seed"])
    envs = VecEnv(native, adapter.spaces, source, build)
    envs._objects.append(env)
    envs._remarks = adapter.remarks
    return envs


def _from_list(envs: list[Any], pool: Json, source: Source) -> VecEnv:
    adapters = [adapter_of(env, source.options["global_state"]) for env in envs]
    if "teams" in source.options:
        numbers = team_numbers(source.options["teams"], list(adapters[0].spaces))
        source = replace(source, options=source.options | {"teams": numbers})
    for adapter in adapters:
        adapter.max_steps = source.options["max_steps"]
        adapter.spec["teams"] = source.options.get("teams", [])
    batched = from_adapters(adapters, pool, source)
    batched._remarks = adapters[0].remarks + shorter_limits(envs[0], *source.shaping)
    return batched


def from_adapters(adapters: list[Adapter], pool: Json, source: Source) -> VecEnv:
    """Python environments, which are left as they stand."""
    _, wrappers = source.shaping
    envs = VecEnv(_core.make_adapted(adapters, pool, wrappers), adapters[0].spaces, source, build)
    envs._adapters = adapters
    envs._objects = [adapter.env for adapter in adapters]
    return envs


def as_vec_env(
    env: Any, n_envs: int | None, seed: int | None, options: Json, shaping: Json | None = None
) -> VecEnv:
    """`env` as an agent's environments, with its seed and threads unless they have their own."""
    threads = options.get("threads", 1)
    if not isinstance(env, VecEnv):
        wants_state = options.get("central_critic", True)  # it can cost as much as a step
        envs = make_like(env, n_envs, shaping or {}, seed, threads, wants_state)
        warn(*envs._remarks)
        return envs
    if n_envs not in (None, env.n_envs):
        raise ValueError(f"n_envs is {n_envs}, but the VecEnv has {env.n_envs}")
    if seed is not None and env._given["seed"] is None:
        env._native.set_seed(seed)
    if env._given["threads"] is None and is_task(env._source.env):
        env._native.set_threads(threads)
    return env


def takes_n_envs(env: Any, may_copy: bool) -> bool:
    """Whether any number can be had of it. Those of an environment object would be copies."""
    if isinstance(env, VecEnv) or is_vector_env(env):
        return False
    return may_copy or isinstance(env, str) or callable(env)
