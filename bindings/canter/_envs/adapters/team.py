"""Environments whose agents all act at every step, in a fixed order."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from canter import _actions, _spaces
from canter._envs.adapters.base import (
    ABSENT,
    FIRST_SEED,
    Adapter,
    AgentSpaces,
    Row,
    Step,
    as_reward,
    checked_step,
    codecs,
    comes_from,
    make_spec,
    mask_method,
    method_of,
    readable,
    time_limit,
)

SIGNS_OF_A_TEAM = ("n_agents", "get_avail_actions")


class TeamAdapter(Adapter):
    """Masks and the global state come from SMAC's two methods, where the environment has them."""

    def _set_up(self, agents: AgentSpaces, methods: Any, observations: Any, info: Any) -> None:
        self.spaces, self.remarks = readable(agents)
        # An action for each agent that has ended, which still needs one.
        self._idle: dict[int, Any] = {}
        self._splitters, self._casters, self._mask_readers = codecs(self.spaces)
        self._get_masks = methods("get_avail_actions")
        self._get_state = methods("get_state") if self._wants_state else None
        state = _spaces.unbounded_like(self._get_state()) if self._get_state else None
        masked = any(mask is not None for mask in self._masks(observations, info))
        self.spec = make_spec(agents, state, masked=masked)

    def _cast(self, actions: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(
            self._idle[agent] if action is None else cast(action)
            for agent, (cast, action) in enumerate(zip(self._casters, actions, strict=True))
        )

    def _each(self, value: Any, what: str) -> Sequence[Any]:
        """One value for each agent, from as many or from one for the whole team."""
        if not isinstance(value, list | tuple) and np.ndim(value) == 0:
            return [value] * len(self.spaces)
        if len(value) != len(self.spaces):
            raise ValueError(f"{len(self.spaces)} agents were given {len(value)} {what}")
        return list(value)

    def _masks(self, observations: Any, info: Any) -> Sequence[Any]:
        masks = self._get_masks() if self._get_masks else _spaces.mask_in(info)
        if masks is None:
            masks = [_spaces.mask_in(seen) for seen in self._each(observations, "observations")]
        pairs = zip(self._mask_readers, self._each(masks, "masks"), strict=True)
        return [read(mask) for read, mask in pairs]

    def _rows(
        self, observations: Any, rewards: Any, terminated: Any, truncated: Any, info: Any
    ) -> Step:
        columns = zip(
            self._each(observations, "observations"),
            self._masks(observations, info),
            self._each(rewards, "rewards"),
            self._each(terminated, "flags"),
            self._each(truncated, "flags"),
            strict=True,
        )
        rows: list[Row] = []
        for agent, (seen, mask, reward, ended, cut) in enumerate(columns):
            acts = not (ended or cut)
            row = (
                self._splitters[agent](seen),
                mask,
                acts,
                as_reward(reward),
                bool(ended),
                bool(cut),
            )
            rows.append(ABSENT if agent in self._idle else row)
            if not acts or agent in self._idle:
                self._idle[agent] = _any_action(self.spaces[f"agent_{agent}"][1], mask)
        return rows, (self._get_state(),) if self._get_state else None, info


def _any_action(space: _spaces.Space, mask: Any) -> Any:
    if isinstance(space, _actions.NESTED):
        return _actions.nest(space, (_any_action(x, None) for x in _actions.arrays_of(space)))
    if isinstance(space, spaces.Discrete):
        return int(space.start) + (0 if mask is None else int(np.argmax(mask)))
    zeros = np.zeros(space.shape or (), space.dtype)
    return (
        np.clip(zeros, space.low, space.high)
        if isinstance(space, spaces.Box)
        else zeros + getattr(space, "start", 0)
    )


def has_tuples(observation: _spaces.Space, action: _spaces.Space) -> bool:
    """Whether these could be the spaces of a team."""
    return isinstance(observation, spaces.Tuple) and isinstance(action, spaces.Tuple)


def is_team(env: Any) -> bool:
    """Whether a Gymnasium environment's Tuples are of agents. It may take a step to find out."""
    if not has_tuples(env.observation_space, env.action_space):
        return False
    if any(map(env.has_wrapper_attr, SIGNS_OF_A_TEAM)):
        return True
    observations, info = checked_step(env.reset(seed=FIRST_SEED), 2, "reset")
    ask = mask_method(env)
    masks = ask() if ask else _spaces.mask_in(info)
    if masks is None and any(_spaces.mask_in(seen) is not None for seen in observations):
        return True  # one agent's mask would not lie within a part of its observation
    result = env.step(_trial_action(env.action_space, masks))
    _, *outcome, _ = checked_step(result, 5, "step")
    return any(isinstance(each, list | tuple) or np.size(each) > 1 for each in outcome)


def _trial_action(space: Any, masks: Any) -> Any:
    """A legal one, whether the masks are one agent's, flat, or come for each part."""
    random = np.random.default_rng(FIRST_SEED)
    if masks is not None and not any(map(np.iterable, masks)) and len(masks) != len(space):
        return _actions.caster(space)(_actions.random_action(space, masks, random))
    each = [None] * len(space) if masks is None else masks
    return tuple(
        _actions.caster(part)(_actions.random_action(part, read(mask), random))
        for part, read, mask in zip(space, _actions.mask_readers(space), each, strict=False)
    )


class TupleAdapter(TeamAdapter):
    """A Gymnasium environment with a Tuple of agents, as lbforaging, rware and SMAClite are."""

    def __init__(self, env: Any, global_state: bool) -> None:
        super().__init__(env, global_state)
        if len(env.observation_space) != len(env.action_space):
            raise ValueError(
                f"a Tuple of {len(env.action_space)} actions means as many agents, but there are "
                f"{len(env.observation_space)} observations"
            )
        pairs = zip(env.observation_space, env.action_space, strict=True)
        self._set_up(
            {f"agent_{i}": pair for i, pair in enumerate(pairs)},
            partial(method_of, env),
            *checked_step(env.reset(seed=FIRST_SEED), 2, "reset"),
        )
        self.spec["max_steps"] = time_limit(env)

    def reset(self, seed: int | None) -> Step:
        observations, info = checked_step(self.env.reset(seed=seed), 2, "reset")
        self._idle.clear()
        return self._rows(observations, 0.0, False, False, info)

    def step(self, actions: Sequence[Any]) -> Step:
        result = checked_step(self.env.step(self._cast(actions)), 5, "step")
        observations, rewards, terminated, truncated, info = result
        if np.ndim(terminated) == 0 and terminated and _ran_out_of_time(self.env.unwrapped):
            terminated, truncated = False, True
        return self._rows(observations, rewards, terminated, truncated, info)


def _ran_out_of_time(env: Any) -> bool:
    """lbforaging and rware report their time limit as a termination."""
    if comes_from(env, "lbforaging"):
        return bool(env.field.any())  # its only other ending is that the food is gone
    return comes_from(env, "rware") and bool(env.max_steps) and env._cur_steps >= env.max_steps


class SmacAdapter(TeamAdapter):
    """SMAC's own interface, where `step` gives the team's reward, one flag and an info."""

    def __init__(self, env: Any, global_state: bool) -> None:
        super().__init__(env, global_state)
        about = env.get_env_info()
        self._limit = about.get("episode_limit")
        self._steps = 0
        env.reset()
        observations = env.get_obs()
        pair = _spaces.unbounded_like(observations[0]), spaces.Discrete(about["n_actions"])
        agents = {f"agent_{i}": pair for i in range(about["n_agents"])}
        self._set_up(agents, lambda name: getattr(env, name, None), observations, {})

    def reset(self, seed: int | None) -> Step:
        self.env.reset()  # SMAC takes its seed when it is made
        self._steps = 0
        self._idle.clear()
        return self._rows(self.env.get_obs(), 0.0, False, False, {})

    def step(self, actions: Sequence[Any]) -> Step:
        reward, ended, info = self.env.step(list(self._cast(actions)))
        self._steps += 1
        at_limit = self._steps == self._limit and not info.get("battle_won")
        truncated = bool(ended and info.get("episode_limit", at_limit))
        return self._rows(self.env.get_obs(), reward, ended and not truncated, truncated, info)
