"""The keywords of the wrappers. Written by docs/generate.py."""

from collections.abc import Mapping, Sequence
from typing import TypedDict


class WrapOptions(TypedDict, total=False):
    info_rewards: Mapping[str, float]
    info_changes: Mapping[str, float]
    reward_cap: float | None
    frame_skip: int | Sequence[int]
    max_pool: bool
    grey: bool
    resize: Sequence[int]
    frame_stack: int | None
    noop_start: int | Sequence[int]
    noop_action: float
    reward_scale: float
    reward_clip: float | None
    last_action: bool
    subtract_background: bool
