"""A loss and a reward bonus of your own, as the core calls them. Only a loss imports torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from canter import _actions
from canter._spaces import Space

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True, eq=False)
class Rows:
    """A minibatch, as torch tensors in the environment's units. Each group of agents has its own.

    A loss reaches the networks through `outputs`, `values`, `log_probs` and `entropy`. For the
    learners that replay, the tensors from `log_probs` on are empty.
    """

    observations: Any
    """As the environment gave them, and nested as their space is."""
    masks: "Tensor | None"
    actions: Any
    """Likewise. One in a Box is as it was sampled, before any clipping."""
    outputs: "Tensor"
    """The logits and then the means, or the Q-values, before any mask."""
    values: "Tensor"
    """The critic's, or the Q-value of the action: for SAC and TD3, of the one it would take now."""
    log_probs: "Tensor"
    """Of the actions, under the policy as it is now."""
    old_log_probs: "Tensor"
    entropy: "Tensor"
    """One number: the mean over the rows."""
    advantages: "Tensor"
    """Standardised or, without `normalize_advantage`, in units of `value_unit`."""
    returns: "Tensor"
    value_unit: float
    """The unit in which the learner squares its own errors of value."""
    agent: int
    """The number of the group's first."""


ExtraLoss = Callable[[Rows], "Tensor"]
RewardBonus = Callable[[Any, Any, Any], ArrayLike]


@dataclass
class Hooks:
    """The core holds this weakly, so that a function which names its agent does not leak it."""

    action_spaces: list[Space]
    extra_loss: ExtraLoss | None = None
    reward_bonus: RewardBonus | None = None

    def gradients(self, agent: int, value_unit: float, arrays: dict[str, Any]) -> dict[str, Any]:
        import torch
        from torch.utils._pytree import tree_map

        assert self.extra_loss is not None
        space, masks = self.action_spaces[agent], arrays["masks"]
        parts = _actions.split(space, arrays["actions"])
        arrays["actions"] = _actions.nest(
            space, (x if isinstance(of, Box) else x.astype(np.int64) for of, x in parts)
        )
        arrays["masks"] = masks.astype(bool) if masks.size else None
        arrays["entropy"] = np.array(arrays["entropy"] if arrays["log_probs"].size else [], "f")
        with torch.inference_mode(False), torch.enable_grad():
            tensors = tree_map(lambda x: None if x is None else torch.from_numpy(x), arrays)
            names = ["outputs", "values", "log_probs", "entropy"]
            leaves = [tensors[name].requires_grad_() for name in names]
            loss = self.extra_loss(Rows(**tensors, value_unit=value_unit, agent=agent))
            if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
                given = tuple(loss.shape) if isinstance(loss, torch.Tensor) else repr(loss)
                raise ValueError(f"a loss must be a torch scalar, such as a mean, not {given}")
            found = loss.requires_grad and torch.autograd.grad(loss, leaves, allow_unused=True)
            pairs = list(zip(leaves, found or [None] * len(leaves), strict=True))
            if all(slope is None or not slope.numel() for _, slope in pairs) and (
                loss.requires_grad or loss.item() != 0
            ):
                usable = [name for name in names if tensors[name].numel()]
                raise ValueError(
                    f"the loss has no gradient: make it from rows.{', .'.join(usable)}"
                )
            slopes = [torch.zeros_like(leaf) if slope is None else slope for leaf, slope in pairs]
        named = dict(zip([*names, "loss"], [*slopes, loss], strict=True))
        # With a zero after them, which an empty one then reads as.
        return {
            name: np.append(x.detach().float().cpu(), np.float32(0)) for name, x in named.items()
        }

    def bonuses(self, agent: int, seen: Any, actions: np.ndarray, next_seen: Any) -> np.ndarray:
        assert self.reward_bonus is not None
        space = self.action_spaces[agent]
        taken = _actions.nest(
            space, (x.astype(of.dtype) for of, x in _actions.split(space, actions))
        )
        bonuses = np.asarray(self.reward_bonus(seen, taken, next_seen))
        if bonuses.shape != (len(actions),) or bonuses.dtype.kind not in "fiub":
            raise ValueError(
                f"reward_bonus must give a number for each of {len(actions)} rows, not "
                f"{bonuses.dtype} of the shape {bonuses.shape}"
            )
        return np.ascontiguousarray(bonuses, np.float64)
