"""Asking an agent about observations."""

from typing import TYPE_CHECKING, Any

import numpy as np

from canter._agent.core import AgentCore

if TYPE_CHECKING:
    pass


class Acting(AgentCore):
    """An agent's answers to observations that the caller has."""

    def act(
        self,
        observation: Any,
        mask: Any = None,
        agent: int | str | None = None,
        deterministic: bool = True,
    ) -> Any:
        """One action for one observation, as the environment takes it.

        Args:
            observation: As the environment gives it.
            mask: The legal actions, unless they are in `observation["action_mask"]`.
            agent: Whose observation it is, by name or number, if that matters.
            deterministic: Takes the likeliest action, and not a sample.
        """
        with self._lock:
            return self._probe.act(self._native.policy, observation, mask, agent, deterministic)

    def reset_memory(self) -> None:
        """Tells `act` that a new episode begins."""
        with self._lock:
            self._probe.forget()

    def value(self, observation: Any, agent: int | str | None = None, state: Any = None) -> float:
        """The discounted return that it expects, in the environment's units: for DQN, the best Q.

        A central critic needs `state`: the global state or, if there is none, every agent's
        observation, as a list or by name.
        """
        with self._lock:
            policy = self._built_in("value")
            if self.options.get("central_critic") and state is None:
                raise ValueError("a central critic needs the state, as in value(..., state=...)")
            return self._probe.value(policy, observation, agent, state)

    def outputs(self, observation: Any, agent: int | str | None = None) -> np.ndarray:
        """What it chooses by, before any mask: the logits, a Box's means, or the Q-values."""
        with self._lock:
            return self._probe.outputs(self._built_in("outputs"), observation, agent)
