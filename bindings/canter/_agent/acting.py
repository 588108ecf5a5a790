"""Asking an agent about observations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from canter._agent.core import AgentCore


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
            return self._probe.act(observation, mask, agent, deterministic)

    def act_batch(
        self,
        observations: Any,
        masks: Any = None,
        agent: int | str | None = None,
        deterministic: bool = True,
    ) -> Any:
        """As `act`, for an array or a list of observations, or a dict or a tuple of arrays.

        With memory, each row starts from a blank one, and `act`'s is left alone.
        """
        with self._lock:
            return self._probe.act_batch(observations, masks, agent, deterministic)

    def probabilities(
        self, observations: Any, masks: Any = None, agent: int | str | None = None
    ) -> np.ndarray:
        """How likely it is to sample each Discrete action, as [rows, choices].

        The rows are as for `act_batch`. DQN's are epsilon-greedy, at the lowest of its `epsilon`.
        """
        with self._lock:
            self._built_in("probabilities")
            return self._probe.probabilities(observations, masks, agent)

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
        *,
        agent: int | str | None = None,
    ) -> tuple[Any, tuple[np.ndarray, ...] | None]:
        """As Stable-Baselines3's: the actions, and the next `state`, which is None without memory.

        Args:
            observation: One, or a batch of them as for `act_batch`.
            state: What the last call returned, or None for a blank memory.
            episode_start: A flag for each row, which clears its memory.
            deterministic: Takes the likeliest action, and not a sample.
            action_masks: The legal actions, as sb3-contrib gives them.
            agent: As for `act`.
        """
        with self._lock:
            return self._probe.predict(
                observation, state, episode_start, deterministic, action_masks, agent
            )

    def reset_memory(self) -> None:
        """Tells `act` that a new episode begins."""
        with self._lock:
            self._probe.native.reset_memory()

    def value(self, observation: Any, agent: int | str | None = None, state: Any = None) -> float:
        """The discounted return that it expects, in the environment's units: for DQN, the best Q.

        A central critic needs `state`: the global state or, if there is none, every agent's
        observation, as a list or by name.
        """
        with self._lock:
            self._built_in("value")
            return self._probe.value(observation, agent, state)

    def outputs(self, observation: Any, agent: int | str | None = None) -> np.ndarray:
        """What it chooses by, before any mask: the logits, a Box's means, or the Q-values."""
        with self._lock:
            self._built_in("outputs")
            return self._probe.outputs(observation, agent)
