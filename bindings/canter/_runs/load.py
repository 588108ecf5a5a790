"""From a file back to an agent."""

import warnings
from typing import Any

import gymnasium

from canter._agent.agent import Agent
from canter._agent.built_in import LEARNERS, BuiltInAgent, with_demonstrations, with_seed
from canter._common.errors import FileError
from canter._common.files import Path, read_run
from canter._envs.making import as_vec_env, make, takes_n_envs
from canter._envs.source import is_task_name, shaping_in
from canter._envs.symmetries import with_symmetries_of
from canter._envs.vec_env import VecEnv
from canter._learners.built_in import NativeLearner, Recipe
from canter._learners.losses import ExtraLoss, RewardBonus
from canter._learners.replay import ReplayBuffer
from canter._networks.engine import Engine, Networks
from canter._play.demonstrations import Demonstrations
from canter._spaces import Json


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
    extra_loss: ExtraLoss | None = None,
    reward_bonus: RewardBonus | None = None,
    **options: Any,
) -> Agent:
    """Opens a policy or a checkpoint, whether Python or C++ saved it.

    From a checkpoint, `learn` carries the run on. From a policy, it starts a new run.

    Args:
        path: The file.
        env: Needed to `learn` or `evaluate`, unless the agent was made from a bundled task's name
            or a registered Gymnasium id. It gets the wrappers and `max_steps` that training had,
            unless it comes from `make` or `wrap`.
        engine: By default the native one, unless libtorch was asked for when it was made.
        device: Where it is to run, wherever it was trained.
        network: For an agent with a module of your own, a module like it, to take the weights.
        encoder: The same.
        demonstrations: For a new run from a policy. A checkpoint has its own.
        buffer: Your own ReplayBuffer, which a checkpoint of a run with one needs again.
        extra_loss: As for the agent that was saved: no file holds code.
        reward_bonus: The same.
        options: Changes to how it trains, such as `learning_rate` or `threads`; or `n_envs`.
            Defaults that follow from them are worked out again.
    """
    file = read_run(path)
    description = file.description
    if description.get("kind") == "demonstrations":
        raise FileError(f"'{path}' holds demonstrations: open it with Demonstrations.load")
    name = description["learner"].get("name")
    if name not in LEARNERS or not file.is_built_in:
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
    chosen = LEARNERS[name].check_options(file.learner(name, with_seed(options)), {})
    networks = _networks_for(notes, chosen, Networks(engine, device, network, encoder))

    if env is None or (isinstance(env, str) and env == notes.get("env")):
        remade = _remake(notes, n_envs or spec["n_envs"])
        if remade is None and env is not None and (unused := notes.get("env_arguments")):
            warnings.warn(
                f"it was trained on {env} with arguments of its own ({', '.join(unused)}), which "
                "no file holds: pass canter.make(...) with them",
                stacklevel=2,
            )
        env = remade or env
    if (
        n_envs is None
        and env is not None
        and takes_n_envs(env, may_copy=description["kind"] == "checkpoint")
    ):
        n_envs = spec["n_envs"]
    shaping = shaping_in(notes)
    envs = None if env is None else as_vec_env(env, n_envs, chosen["seed"], chosen, shaping)
    recipe = Recipe(name, networks, buffer, extra_loss, reward_bonus)
    spec = with_symmetries_of(spec, envs._spec) if envs else spec
    if envs is None and n_envs is not None:  # for a Crowd
        spec = spec | {"n_envs": n_envs}
    learner = NativeLearner(recipe, spec, chosen, is_for_loading=True)
    agent = BuiltInAgent._of(learner, envs)
    if envs is None:
        agent._notes |= {key: value for key, value in notes.items() if key.startswith("env")}
    return with_demonstrations(agent._resume(file), demonstrations)


def _networks_for(notes: Json, options: Json, given: Networks) -> Networks:
    """The file says whether the module is an encoder, and whether libtorch was asked for."""
    module = given.module and getattr(given, given.module)
    if notes.get("module") and given.module is None:
        raise ValueError(
            f"the file holds the weights of your own {notes['module']}, but not its code: pass a "
            f"module like it, as in load(path, {notes['module']}=...)"
        )
    # Format 1 names the engine that was used, which for memory or images was no one's choice.
    was_free = not (options.get("memory") or options.get("conv") is not None)
    asked = notes.get("asked_engine", notes.get("engine") if was_free else None)
    engine = given.engine or ("libtorch" if asked == "libtorch" else None)
    if (notes.get("module") or given.module) == "encoder":
        return Networks(engine, given.device, encoder=module)
    return Networks(engine, given.device, network=module)


def _remake(notes: Json, n_envs: int) -> VecEnv | None:
    """A file never makes Python import a module or hand an outside environment arguments."""
    name, options = notes.get("env"), notes.get("env_options", {})
    if name is not None and is_task_name(name):
        return make(name, n_envs, **options)
    name = name and name.rpartition(":")[2]  # "module:id" is known once that module is imported
    if name in gymnasium.registry and not notes.get("env_arguments"):
        state = options.get("global_state", True)
        return make(name, n_envs, global_state=state, **shaping_in(notes))
    return None
