"""The built-in algorithms, as agents."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from typing_extensions import Unpack

from canter import _core
from canter._agent import Agent, Path, read_file
from canter._engine import Engine, native_engine
from canter._env import VecEnv, as_vec_env, is_task_name, make
from canter._errors import FileError
from canter._learner import NativeLearner
from canter._options import A2COptions, PPOOptions
from canter._spaces import Json

LEARNERS: "dict[str, type[_core.BuiltInLearner]]" = {"A2C": _core.A2C, "PPO": _core.PPO}


# The options that a file has already taken effect on.
_SHAPE = {
    "hidden",
    "critic_hidden",
    "activation",
    "log_std_init",
    "normalize_observations",
    "sharing",
    "central_critic",
}
_RUN = {
    "seed",
    "optimizer",
    "sharing_delay",
    "sharing_repeat",
    "sharing_capacity",
    "sharing_target",
    "pool_size",
}
SETTLED = {"policy": _SHAPE, "checkpoint": _SHAPE | _RUN}


def PPO(
    env: Any,
    *,
    n_envs: int | None = None,
    engine: Engine = "dense",
    preset: str | None = None,
    **options: Unpack[PPOOptions],
) -> Agent:
    """Proximal policy optimisation."""
    return _agent("PPO", env, n_envs, engine, {**_preset("PPO", preset), **options})


def A2C(
    env: Any,
    *,
    n_envs: int | None = None,
    engine: Engine = "dense",
    preset: str | None = None,
    **options: Unpack[A2COptions],
) -> Agent:
    """Advantage actor-critic."""
    return _agent("A2C", env, n_envs, engine, {**_preset("A2C", preset), **options})


def _preset(learner: str, name: str | None) -> Json:
    presets = LEARNERS[learner].presets()
    if name is not None and name not in presets:
        _core.fail_unknown(f"preset of {learner}", str(name), list(presets))
    return {} if name is None else presets[name]


def _agent(name: str, env: Any, n_envs: int | None, engine: str, given: Mapping[str, Any]) -> Agent:
    learner_type = LEARNERS[name]
    known = [option[0] for option in learner_type.describe_options()]
    for option in given.keys() - known:
        _core.fail_unknown("option", option, [*known, "n_envs", "engine", "preset"])
    # Before the environments, which can be slow to make.
    options = learner_type.check_options(given)
    factory = native_engine(engine)
    envs = as_vec_env(env, n_envs, options["seed"], options)
    learner = NativeLearner(learner_type(envs._spec, options, factory), engine)
    return Agent(learner, envs, seed=options["seed"])


def load(path: Path, env: Any = None, *, engine: Engine | None = None, **options: Any) -> Agent:
    """Opens a policy or a checkpoint, whether Python or C++ saved it.

    From a checkpoint, `learn` carries the run on. From a policy, it starts a new run.

    Args:
        path: The file.
        env: Needed to `learn` or `evaluate`, unless the agent was made from a bundled task's name
            or a registered Gymnasium id.
        engine: By default, the one that it was trained on.
        options: Changes to how it trains, such as `learning_rate` or `threads`; or `n_envs`.
    """
    file = read_file(path)
    description = file.description
    name = description["learner"].get("name")
    if name not in LEARNERS:
        raise FileError(
            f"'{path}' was saved by {name or 'a learner'}, which is not built in: make an Agent "
            "with that learner, and call its restore(path)"
        )
    notes = description.get("python", {})
    spec = description["policy"]["env"]
    n_envs = options.pop("n_envs", None)
    saved = file.learner(name)
    if "returns" in options and "n_episodes" in description["learner"]["derived"]:
        saved["n_episodes"] = None
    chosen = LEARNERS[name].check_options({**saved, **options})
    for option in SETTLED[description["kind"]] & options.keys():
        if chosen[option] != saved[option]:
            raise ValueError(
                f"'{option}' is settled by this {description['kind']}, so it cannot change"
            )
    engine = engine or notes.get("engine", "dense")

    if env is None:
        env = _remake(notes, n_envs or spec["n_envs"])
    elif n_envs is None and _takes_n_envs(env, description["kind"]):
        n_envs = spec["n_envs"]
    envs = None if env is None else as_vec_env(env, n_envs, chosen["seed"], chosen)
    native = LEARNERS[name](envs._spec if envs else spec, chosen, native_engine(engine))
    return Agent(NativeLearner(native, engine), envs, seed=chosen["seed"])._resume(file)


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
    if name in gymnasium.registry and options.keys() <= {"max_steps", "global_state"}:
        return make(name, n_envs, **options)
    return None


def _document(function: Any) -> None:
    """The options' help comes from their declaration in C++."""
    lines = [
        "env: Anything that `make` takes or gives.",
        "n_envs: As for `make`.",
        'engine: "dense", which is the fast one on a CPU, or "libtorch".',
        "preset: The name of published settings, which the other options then change.",
        *(
            f"{name}: {text} Default: {default!r}."
            for name, _, default, text in LEARNERS[function.__name__].describe_options()
        ),
    ]
    function.__doc__ = f"{function.__doc__}\n\nArgs:\n" + "\n".join(f"    {x}" for x in lines)


_document(PPO)
_document(A2C)
