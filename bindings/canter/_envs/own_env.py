"""For those who write an environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium

from canter import _core
from canter._common.errors import warn
from canter._common.state import Stateful
from canter._envs.adapters import adapter_of
from canter._envs.source import make_one
from canter._envs.symmetries import Symmetry


class Env(gymnasium.Env[Any, Any], Stateful):
    """An environment of your own: a Gymnasium one, whose extras are all optional.

    Set `observation_space` and `action_space`, and write `reset` and `step` as for Gymnasium. Add
    `action_masks()` to forbid actions. With `save_state` and `load_state`, a checkpoint resumes in
    the middle of an episode; `np_random` is saved for you.
    """

    max_episode_steps: int | None = None
    """Episodes are truncated at this length."""
    symmetries: Sequence[Symmetry] = ()
    """Rearrangements that leave the task as it is, which learners train on too."""


def check_env(env: Any, steps: int = 1000) -> None:
    """Plays random legal actions, and raises at the first thing that is wrong.

    It finds observations that do not fit their space, rewards that are not finite, masks with no
    legal action, a seed that does not fix the episodes, and a `save_state` that leaves state out.
    """
    adapter = adapter_of(make_one(env), global_state=True)
    warn(*adapter.remarks)
    _core.check_env(adapter, steps)
