"""What the built-in algorithms' agents have in common: their keywords, and the rules for them."""

import secrets
from collections.abc import Mapping
from typing import Any, ClassVar, cast

from canter import _core
from canter._agent.agent import Agent
from canter._common.errors import warn
from canter._common.files import Path, existing
from canter._envs.making import as_vec_env
from canter._envs.source import has_own
from canter._envs.vec_env import VecEnv
from canter._learners.built_in import NativeLearner, Recipe
from canter._learners.losses import ExtraLoss, RewardBonus
from canter._learners.replay import ReplayBuffer
from canter._networks.engine import Engine, Networks
from canter._play.demonstrations import Demonstrations
from canter._spaces import Json

LEARNERS = _core.learners
_KEYWORDS = [
    "n_envs",
    "preset",
    "engine",
    "device",
    "network",
    "encoder",
    "extra_loss",
    "reward_bonus",
]
_FOR_MAKE = ["wrappers", "processes", "max_steps", "encoding", "render_mode", "symmetries"]


class BuiltInAgent(Agent):
    """An algorithm of the core's list, which a class chooses by having its name."""

    _algorithm: ClassVar[str]
    _classes: ClassVar[dict[str, type["BuiltInAgent"]]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if BuiltInAgent in cls.__bases__:  # and not a user's class, which derives from one of these
            cls._algorithm = cls.__name__
            cls._classes[cls.__name__] = cls
            cls.__doc__ = f"{cls.__doc__}\n\nArgs:\n{_help_for(cls.__name__)}"
        elif "policy_loss" in vars(cls) and cls._algorithm != "OnPolicy":
            warn(f"{cls._algorithm} never calls a policy_loss: derive from canter.OnPolicy")

    def __init__(
        self,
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
        extra_loss: ExtraLoss | None = None,
        reward_bonus: RewardBonus | None = None,
        **options: Any,
    ) -> None:
        recipe = Recipe(
            self._algorithm,
            Networks(engine, device, network, encoder),
            buffer,
            extra_loss,
            reward_bonus,
        )
        # Before the environments, which can be slow to make.
        chosen = _checked_options(recipe.name, env, preset, recipe.networks, options)
        envs = as_vec_env(env, n_envs, chosen["seed"], chosen)
        super().__init__(NativeLearner(recipe, envs._spec, chosen), envs, seed=chosen["seed"])
        if isinstance(env, Demonstrations):
            with_demonstrations(self, env)
            if not self._native.is_pretraining:
                warn("with no pretrain_updates, it learns nothing from a data set alone")
        with_demonstrations(self, demonstrations)

    @classmethod
    def _of(cls, learner: NativeLearner, envs: VecEnv | None) -> "BuiltInAgent":
        """An agent of the learner's own class."""
        agent = object.__new__(cls._classes[learner._recipe.name])
        Agent.__init__(agent, learner, envs, seed=learner.options["seed"])
        return agent


def _help_for(name: str) -> str:
    """The options' comes from their declaration in C++."""
    lines = [
        "env: Anything that `make` takes or gives, or `Demonstrations` to learn from alone.",
        "demonstrations: Kept for good, to pretrain on and to train on beside its own steps.",
        "n_envs: As for `make`.",
        "preset: The name of published settings, which the other options then change.",
        'engine: "native" or "libtorch". By default the native one, which is faster, if it can.',
        'device: Where libtorch computes, such as "cuda".',
        "network: A torch module of your own, for the whole network. See docs/networks.md.",
        "encoder: One that only turns an observation into features.",
        "extra_loss: A function from `Rows` to a torch scalar, which is added to the loss.",
        "reward_bonus: A function from observations, actions and next observations to numbers.",
        *["buffer: Your own rule for sampling."] * hasattr(LEARNERS[name], "set_buffer"),
        *(
            f"{option}: {text} Default: {default!r}."
            for option, _, default, text in LEARNERS[name].describe_options()
        ),
    ]
    return "\n".join(f"    {line}" for line in lines)


def read_options(path: Path) -> dict[str, Any]:
    """A JSON file of keywords, which may have comments, as in `PPO(env, **read_options(path))`."""
    return _core.read_options(existing(path))


def with_demonstrations(agent: BuiltInAgent, demonstrations: Demonstrations | None) -> Agent:
    """The agent, holding the demonstrations if there are any."""
    if isinstance(demonstrations, Demonstrations):
        if agent._envs is not None:
            wrappers = agent._envs._source.options.get("wrappers", {})
            demonstrations._warn_unless_under(wrappers, stacklevel=4)
        cast(NativeLearner, agent.learner)._native.add_demonstrations(demonstrations._native)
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


def _checked_options(
    name: str, env: Any, preset: str | None, networks: Networks, given: Mapping[str, Any]
) -> Json:
    known = [option[0] for option in LEARNERS[name].describe_options()]
    for option in given.keys() - known:
        if option in _FOR_MAKE or has_own(env, option):
            raise ValueError(f"'{option}' is for the environment: give it to canter.make")
        _core.fail_unknown("option", option, [*known, *_KEYWORDS])
    suited = {key: value for key, value in networks.defaults(given).items() if key in known}
    options = LEARNERS[name].check_options(_preset(name, preset) | suited, with_seed(given))
    if options["sharing"] == "selective" and options["sharing_restart"]:
        networks.check_restarts()
    if options.get("n_critics", 1) > 1:
        networks.check_critics_differ()
    return options


def with_seed(given: Mapping[str, Any]) -> Json:
    """With a fresh seed in place of None."""
    return {**given, "seed": secrets.randbits(32)} if given.get("seed", 0) is None else {**given}
