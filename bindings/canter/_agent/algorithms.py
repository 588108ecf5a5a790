"""The built-in algorithms, as agents."""

import secrets
import warnings
from collections.abc import Mapping
from typing import Any

from typing_extensions import Unpack

from canter import _core
from canter._agent.agent import Agent
from canter._common.files import Path, existing
from canter._common.options import A2COptions, DQNOptions, PPOOptions
from canter._envs.vec_env import as_vec_env
from canter._learners.interfaces import NativeLearner
from canter._learners.replay import BufferBridge, ReplayBuffer
from canter._networks.engine import Engine, Networks
from canter._play.demonstrations import Demonstrations
from canter._spaces import Json

LEARNERS: "dict[str, type[_core.BuiltInLearner]]" = {
    "A2C": _core.A2C,
    "PPO": _core.PPO,
    "DQN": _core.DQN,
    "DQfD": _core.DQfD,
}


_KEYWORDS = ["n_envs", "preset", "engine", "device", "network", "encoder"]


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
    return with_demonstrations(with_buffer(agent, buffer), demonstrations)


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
    return with_demonstrations(with_buffer(agent, buffer), demonstrations)


def read_options(path: Path) -> dict[str, Any]:
    """A JSON file of keywords, which may have comments, as in `PPO(env, **read_options(path))`."""
    return _core.read_options(existing(path))


def _q_learner(agent: Agent, wanted: str) -> _core.DQN:
    if not isinstance(agent._native, _core.DQN):
        raise ValueError(f"only DQN and DQfD take {wanted}")
    return agent._native


def with_buffer(agent: Agent, buffer: ReplayBuffer | None) -> Agent:
    """The agent, sampling by a user's rule if there is one."""
    if buffer is not None:
        _q_learner(agent, "a buffer").set_buffer(BufferBridge(buffer))
        agent._notes["buffer"] = True
    return agent


def with_demonstrations(agent: Agent, demonstrations: Demonstrations | None) -> Agent:
    """The agent, holding the demonstrations if there are any."""
    if isinstance(demonstrations, Demonstrations):
        if agent._envs is not None:
            wrappers = agent._envs._source.options.get("wrappers", {})
            demonstrations._warn_unless_under(wrappers, stacklevel=4)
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
    # Before the environments, which can be slow to make.
    options = LEARNERS[name].check_options({**_preset(name, preset), **suited, **completed(given)})
    _warn_of_unused(name, given, options)
    if options["sharing"] == "selective" and options["sharing_restart"]:
        networks.check_restarts()
    envs = as_vec_env(env, n_envs, options["seed"], options)
    return Agent(make_learner(name, envs._spec, options, networks), envs, seed=options["seed"])


def completed(given: Mapping[str, Any]) -> Json:
    """With a fresh seed for None, and without a share of demonstrations that priorities replace."""
    implied = {"demo_share": None} if given.get("prioritized") else {}
    fresh = {"seed": secrets.randbits(32)} if given.get("seed", 0) is None else {}
    return {**implied, **given, **fresh}


def _warn_of_unused(name: str, given: Mapping[str, Any], options: Json) -> None:
    """Only of values that differ from the default, since `agent.options` has them all."""
    idle = {
        "sharing_": options["sharing"] != "selective" and "without selective sharing",
        "pool_": options["pool_size"] == 0 and "without a pool_size",
        "priority_": not options.get("prioritized") and "unless prioritized",
        "n_steps": options.get("n_episodes") and "beside n_episodes",
    }
    for option, _, default, _ in LEARNERS[name].describe_options():
        why = next((why for start, why in idle.items() if option.startswith(start)), None)
        if why and option in given and options[option] != default:
            warnings.warn(f"option '{option}' has no effect {why}", stacklevel=4)


def make_learner(
    name: str, spec: Json, options: Json, networks: Networks, is_for_loading: bool = False
) -> NativeLearner:
    """A built-in learner, on the engine that suits its networks."""
    native, engine = networks.build(
        lambda factory: LEARNERS[name](spec, options, factory, is_for_loading)
    )
    return NativeLearner(native, engine, networks.module, str(networks.device))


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
