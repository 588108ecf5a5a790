"""For those who write a learner."""

from collections.abc import Callable

from gymnasium import spaces

from canter import _core, _spaces
from canter._agent.agent import Agent
from canter._envs.making import build
from canter._envs.source import source_of
from canter._envs.vec_env import VecEnv
from canter._spaces import Space


def check_learner(
    make: Callable[[VecEnv, int], Agent],
    steps: int = 5000,
    *,
    observation_space: Space | None = None,
    action_space: Space | None = None,
    bootstraps: bool = True,
) -> None:
    """Trains several agents on a tiny task, and raises a ValueError at the first breach, by name.

    It checks that the learner updates, obeys masks, can be saved, follows its own seed, tells a
    time limit from an ending, and resumes exactly.

    Args:
        make: Gives a new agent, as `lambda env, seed: canter.PPO(env, seed=seed)` does.
        steps: Of each run. The learner must update in the first half.
        observation_space: By default, a Box of three numbers.
        action_space: By default, Discrete(3). Discrete actions come with masks.
        bootstraps: Whether it learns from the last observation of a truncated episode.
    """

    agents: list[Agent] = []  # the core holds only their learners

    def make_learner(envs: _core.VecEnv, seed: int) -> _core.Learner:
        agent = make(VecEnv(envs, None, source_of(None, {}), build), seed)
        if not isinstance(agent, Agent):
            raise TypeError(f"make must give an agent, such as Agent(learner, env), not {agent!r}")
        agents.append(agent)
        return agent._native

    seen = spaces.Box(-1, 1, (3,)) if observation_space is None else observation_space
    taken = spaces.Discrete(3) if action_space is None else action_space
    described = _spaces.to_json(seen), _spaces.to_json(taken, is_action=True)
    _core.check_learner(make_learner, *described, _core.checked_steps(steps), bootstraps)
