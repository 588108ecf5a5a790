"""The built-in algorithms, as agents."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
from typing_extensions import Unpack

from canter import _core
from canter._agent import Agent, Path, read_file
from canter._demonstrations import Demonstrations
from canter._engine import Engine, Networks
from canter._env import VecEnv, as_vec_env, is_task_name, make
from canter._errors import FileError
from canter._learner import NativeLearner
from canter._options import A2COptions, DQNOptions, PPOOptions
from canter._replay import BufferBridge, ReplayBuffer
from canter._spaces import Json

LEARNERS: "dict[str, type[_core.BuiltInLearner]]" = {
    "A2C": _core.A2C,
    "PPO": _core.PPO,
    "DQN": _core.DQN,
    "DQfD": _core.DQfD,
}


_KEYWORDS = ["n_envs", "preset", "engine", "device", "network", "encoder"]
# Beside the policy's own, the options that a checkpoint has already taken effect on.
_RUN = {
    "seed",
    "optimizer",
    "sharing_delay",
    "sharing_repeat",
    "sharing_capacity",
    "sharing_target",
    "pool_size",
    "buffer_size",
    "prioritized",
}


def PPO(
    env: Any,
    *,
    n_envs: int | None = None,
    preset: str | None = None,
    engine: Engine | None = None,
    device: str = "cpu",
    network: Any = None,
    encoder: Any = None,
    **options: Unpack[PPOOptions],
) -> Agent:
    """Proximal policy optimisation."""
    return _agent("PPO", env, n_envs, preset, Networks(engine, device, network, encoder), options)


def A2C(
    env: Any,
    *,
    n_envs: int | None = None,
    preset: str | None = None,
    engine: Engine | None = None,
    device: str = "cpu",
    network: Any = None,
    encoder: Any = None,
    **options: Unpack[A2COptions],
) -> Agent:
    """Advantage actor-critic."""
    return _agent("A2C", env, n_envs, preset, Networks(engine, device, network, encoder), options)


def DQN(
    env: Any,
    *,
    demonstrations: Demonstrations | None = None,
    buffer: ReplayBuffer | None = None,
    n_envs: int | None = None,
    preset: str | None = None,
    engine: Engine | None = None,
    device: str = "cpu",
    network: Any = None,
    encoder: Any = None,
    **options: Unpack[DQNOptions],
) -> Agent:
    """Deep Q-learning."""
    agent = _agent("DQN", env, n_envs, preset, Networks(engine, device, network, encoder), options)
    return _with_demonstrations(_with_buffer(agent, buffer), demonstrations)


def DQfD(
    env: Any,
    *,
    demonstrations: Demonstrations | None = None,
    buffer: ReplayBuffer | None = None,
    n_envs: int | None = None,
    preset: str | None = None,
    engine: Engine | None = None,
    device: str = "cpu",
    network: Any = None,
    encoder: Any = None,
    **options: Unpack[DQNOptions],
) -> Agent:
    """Deep Q-learning from demonstrations. The first `learn` pretrains on them."""
    agent = _agent("DQfD", env, n_envs, preset, Networks(engine, device, network, encoder), options)
    return _with_demonstrations(_with_buffer(agent, buffer), demonstrations)


def read_options(path: Path) -> dict[str, Any]:
    """A JSON file of keywords, which may have comments, as in `PPO(env, **read_options(path))`."""
    os.stat(path)  # so that a missing one is a FileNotFoundError
    return _core.read_options(path)


def _q_learner(agent: Agent, wanted: str) -> _core.DQN:
    if not isinstance(agent._native, _core.DQN):
        raise ValueError(f"only DQN and DQfD take {wanted}")
    return agent._native


def _with_buffer(agent: Agent, buffer: ReplayBuffer | None) -> Agent:
    if buffer is not None:
        _q_learner(agent, "a buffer").set_buffer(BufferBridge(buffer))
        agent._notes["buffer"] = True
    return agent


def _with_demonstrations(agent: Agent, demonstrations: Demonstrations | None) -> Agent:
    if isinstance(demonstrations, Demonstrations):
        own = agent._envs and agent._envs._source.options.get("wrappers", {})
        if None not in (own, demonstrations._wrappers) and own != demonstrations._wrappers:
            warnings.warn("the demonstrations were recorded under other wrappers", stacklevel=3)
        _q_learner(agent, "demonstrations").add_demonstrations(demonstrations._native)
    elif demonstrations is not None:
        raise TypeError(
            f"demonstrations must be a canter.Demonstrations, not {type(demonstrations)}"
        )
    return agent


def _preset(learner: str, name: str | None) -> Json:
    presets = LEARNERS[learner].presets()
    if name is not None and name not in presets:
        _core.fail_unknown(f"preset of {learner}", str(name), list(presets))
    return {} if name is None else presets[name]


def _agent(
    name: str,
    env: Any,
    n_envs: int | None,
    preset: str | None,
    networks: Networks,
    given: Mapping[str, Any],
) -> Agent:
    known = [option[0] for option in LEARNERS[name].describe_options()]
    for option in given.keys() - known:
        if option in ("wrappers", "processes", "max_steps", "encoding", "render_mode"):
            raise ValueError(f"'{option}' is for the environment: give it to canter.make")
        _core.fail_unknown("option", option, [*known, *_KEYWORDS])
    suited = {key: value for key, value in networks.defaults(given).items() if key in known}
    suited |= {"demo_share": None} if given.get("prioritized") else {}
    # Before the environments, which can be slow to make.
    options = LEARNERS[name].check_options({**_preset(name, preset), **suited, **given})
    envs = as_vec_env(env, n_envs, options["seed"], options)
    return Agent(_learner(name, envs._spec, options, networks), envs, seed=options["seed"])


def _learner(name: str, spec: Json, options: Json, networks: Networks) -> NativeLearner:
    native, engine = networks.build(lambda factory: LEARNERS[name](spec, options, factory))
    return NativeLearner(native, engine, networks.module, str(networks.device))


def load(
    path: Path,
    env: Any = None,
    *,
    engine: Engine | None = None,
    device: str = "cpu",
    network: Any = None,
    encoder: Any = None,
    demonstrations: Demonstrations | None = None,
    buffer: ReplayBuffer | None = None,
    **options: Any,
) -> Agent:
    """Opens a policy or a checkpoint, whether Python or C++ saved it.

    From a checkpoint, `learn` carries the run on. From a policy, it starts a new run.

    Args:
        path: The file.
        env: Needed to `learn` or `evaluate`, unless the agent was made from a bundled task's name
            or a registered Gymnasium id.
        engine: By default, the one that it was trained on.
        device: Where it is to run, wherever it was trained.
        network: For an agent with a module of your own, a module like it, to take the weights.
        encoder: The same.
        demonstrations: For a new run of DQfD from a policy. A checkpoint has its own.
        buffer: Your own ReplayBuffer, which a checkpoint of a run with one needs again.
        options: Changes to how it trains, such as `learning_rate` or `threads`; or `n_envs`.
    """
    file = read_file(path)
    description = file.description
    if description.get("kind") == "demonstrations":
        raise FileError(f"'{path}' holds demonstrations: open it with Demonstrations.load")
    name = description["learner"].get("name")
    if name not in LEARNERS:
        raise FileError(
            f"'{path}' was saved by {name or 'a learner'}, which is not built in: make an Agent "
            "with that learner, and call its restore(path)"
        )
    notes = description.get("python", {})
    if description["kind"] == "checkpoint" and demonstrations is not None:
        raise ValueError("a checkpoint has its own demonstrations: new ones need a policy file")
    if description["kind"] == "checkpoint" and notes.get("buffer") and buffer is None:
        raise ValueError("the run has a buffer of your own: pass one, as in load(path, buffer=...)")
    spec = description["policy"]["env"]
    n_envs = options.pop("n_envs", None)
    saved = file.learner(name)
    if "returns" in options and "n_episodes" in description["learner"]["derived"]:
        saved["n_episodes"] = None
    chosen = LEARNERS[name].check_options({**saved, **options})
    settled = {
        *description["policy"]["options"],
        *(_RUN if description["kind"] != "policy" else ()),
    }
    for option in settled & options.keys():
        if chosen[option] != saved[option]:
            raise ValueError(
                f"'{option}' is settled by this {description['kind']}, so it cannot change"
            )
    networks = _networks_for(notes, Networks(engine, device, network, encoder))

    if env is None:
        env = _remake(notes, n_envs or spec["n_envs"])
    elif isinstance(env, str) and (wrappers := notes.get("env_options", {}).get("wrappers")):
        env = make(env, n_envs or spec["n_envs"], wrappers=wrappers)
    elif n_envs is None and _takes_n_envs(env, description["kind"]):
        n_envs = spec["n_envs"]
    envs = None if env is None else as_vec_env(env, n_envs, chosen["seed"], chosen)
    learner = _learner(name, envs._spec if envs else spec, chosen, networks)
    agent = _with_buffer(Agent(learner, envs, seed=chosen["seed"]), buffer)
    return _with_demonstrations(agent._resume(file), demonstrations)


def _networks_for(notes: Json, given: Networks) -> Networks:
    """The file says whether the module is an encoder, and which engine trained it."""
    module = given.module and getattr(given, given.module)
    if notes.get("module") and given.module is None:
        raise ValueError(
            f"the file holds the weights of your own {notes['module']}, but not its code: pass a "
            "module like it, as in load(path, network=...)"
        )
    engine = given.engine or ("libtorch" if notes.get("engine") == "libtorch" else None)
    if (notes.get("module") or given.module) == "encoder":
        return Networks(engine, given.device, encoder=module)
    return Networks(engine, given.device, network=module)


def _takes_n_envs(env: Any, kind: str) -> bool:
    """A checkpoint needs as many as it had. A policy copies no environment object unasked."""
    if isinstance(env, VecEnv | gymnasium.vector.VectorEnv):
        return False
    return kind == "checkpoint" or isinstance(env, str) or callable(env)


def _remake(notes: Json, n_envs: int) -> VecEnv | None:
    """A file never makes Python import a module or hand an outside environment arguments."""
    name, options = notes.get("env"), notes.get("env_options", {})
    if name is not None and is_task_name(name):
        return make(name, n_envs, **options)
    name = name and name.rpartition(":")[2]  # "module:id" is known once that module is imported
    if name in gymnasium.registry and options.keys() <= {"max_steps", "global_state", "wrappers"}:
        return make(name, n_envs, **options)
    return None


def _document(function: Any) -> None:
    """The options' help comes from their declaration in C++."""
    lines = [
        "env: Anything that `make` takes or gives.",
        "n_envs: As for `make`.",
        "preset: The name of published settings, which the other options then change.",
        'engine: "dense" or "libtorch". By default the dense one, which is faster, if it can.',
        'device: Where libtorch computes, such as "cuda".',
        "network: A torch module of your own, for the whole network. See docs/networks.md.",
        "encoder: One that only turns an observation into features.",
        *(
            ["demonstrations: Kept for good.", "buffer: Your own rule for sampling."]
            if "buffer" in function.__annotations__
            else []
        ),
        *(
            f"{name}: {text} Default: {default!r}."
            for name, _, default, text in LEARNERS[function.__name__].describe_options()
        ),
    ]
    function.__doc__ = f"{function.__doc__}\n\nArgs:\n" + "\n".join(f"    {x}" for x in lines)


_document(PPO)
_document(A2C)
_document(DQN)
_document(DQfD)
