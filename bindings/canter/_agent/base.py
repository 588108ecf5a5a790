"""An agent as its callbacks see it."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from canter._agent.acting import Acting
from canter._agent.evaluating import Evaluating
from canter._agent.plots import plot_groups, plot_history
from canter._agent.weights import Weights
from canter._learners.interfaces import as_policy, native_policy
from canter._play.trajectories import Trajectory, to_native
from canter._spaces import agent_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class BaseAgent(Acting, Evaluating, Weights):
    """All of an `Agent` but `learn`, which a callback cannot call, and what goes around that."""

    @property
    def groups(self) -> list[int]:
        """A group number for each agent. Agents with the same number use the same networks."""
        with self._lock:
            if self.options.get("sharing") == "selective" and self.embeddings is None:
                warnings.warn(
                    "selective sharing has not grouped the agents yet: see sharing_warmup",
                    stacklevel=2,
                )
            return self._built_in("groups").groups

    @property
    def embeddings(self) -> np.ndarray | None:
        """What selective sharing grouped the agents by, a row each; None until it has."""
        with self._lock:
            embeddings = self._built_in("embeddings").embeddings()
        return embeddings if len(embeddings) else None

    @property
    def histograms(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The last update's counts and bin edges, as `numpy.histogram` gives them."""
        with self._lock:
            return {
                name: (np.array(counts), np.linspace(low, high, len(counts) + 1))
                for name, (low, high, counts) in self._native.histograms.items()
            }

    def plot(self, *keys: str, axes: "Axes | None" = None) -> "Axes":
        """Draws the learning curve, or other keys of `history`, on matplotlib's `Axes`."""
        return plot_history(self.history, keys or ["return"], axes)

    def plot_groups(self, axes: "Axes | None" = None) -> "Axes":
        """Draws the embeddings on their two main axes, coloured by group. It needs matplotlib."""
        if self.embeddings is None:
            raise ValueError("there are embeddings only once selective sharing's warm-up is over")
        return plot_groups(self.embeddings, self.groups, axes)

    def assign(self, seat: int | str, player: Any) -> None:
        """Says who plays a seat in training, from each environment's next game.

        `player` is a Policy, an Agent or "random"; "frozen", for this agent's own policy with
        nothing learned from that seat; or "learner", as every seat is at first.
        `evaluate` follows this only with `assigned=True`.
        """
        with self._lock:
            if self._lock.wait_for_background is not None:
                raise ValueError("an agent that learns in the background plays every seat itself")
            if getattr(getattr(player, "_lock", None), "wait_for_background", None) is not None:
                raise ValueError("that player learns in the background: assign its snapshot()")
            number = agent_number(seat, self.envs.agents)
            self._assigned.pop(self.envs.agents[number], None)
            if player == "frozen":
                self._native.freeze(number)
            elif player == "learner":
                self._native.assign(number, None)
            else:
                self._native.assign(number, native_policy(as_policy(player)))
                self._assigned[self.envs.agents[number]] = player

    def update_from(self, trajectories: Iterable[Trajectory]) -> dict[str, float]:
        """One update from experience that was gathered elsewhere. It returns the losses.

        Where a trajectory has no `log_probs`, the present policy is taken to have played it. The
        normalisers, the schedules and `steps` move as if this agent had played it all.
        """
        with self._lock:
            spec = self._built_in("update_from").describe()["env"]
            self._native.update_from(to_native(trajectories, spec))
            return self._native.metrics

    def _assign_again(self) -> None:
        """A checkpoint says which seats were assigned, but does not hold their players."""
        for seat, player in list(self._assigned.items()):
            self.assign(seat, player)
