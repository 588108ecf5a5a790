"""Policies under labels."""

from typing import Any

from canter import _core
from canter._agent.agent import Agent
from canter._agent.base import BaseAgent
from canter._common.files import Path
from canter._runs.load import load


class Snapshots:
    """A folder with a file "<label>.safetensors" for each saved policy."""

    def __init__(self, folder: Path) -> None:
        self._native = _core.Snapshots(folder)

    @property
    def labels(self) -> list[str]:
        """Sorted."""
        return self._native.labels()

    def save(self, label: str, agent: BaseAgent) -> None:
        """Saves the agent's policy, in place of any with this label."""
        if not isinstance(agent, BaseAgent):
            raise TypeError(f"only an Agent can be saved under a label, not {type(agent).__name__}")
        agent.save(self._native.path_to_write(str(label)))

    def load(self, label: str, env: Any = None, **options: Any) -> Agent:
        """As `canter.load`. A missing label is an error that lists those there are."""
        return load(self._native.path_to_read(str(label)), env, **options)
