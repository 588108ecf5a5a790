"""An agent as pickle takes it: its Python objects, and a checkpoint that stays in memory."""

import io
import pickle
from contextlib import nullcontext
from typing import Any

import cloudpickle

from canter import _core
from canter._agent.base import BaseAgent
from canter._envs.making import as_vec_env
from canter._envs.pickling import pickled, unpickled
from canter._learners.built_in import NativeLearner, Recipe

_REMADE = {"learner", "_native", "_envs", "_probe", "_lock", "_interruption"}


def _dumps(agent: BaseAgent, part: Any) -> bytes:
    """A loss or a bonus may name its own agent, which is left for `_loads` to fill in."""

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> str | None:
            return "agent" if value is agent else None

    Pickler(file := io.BytesIO()).dump(part)
    return file.getvalue()


def _loads(agent: BaseAgent, data: bytes) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: Any) -> BaseAgent:
            return agent

    return Unpickler(io.BytesIO(data)).load()


def state_of(agent: BaseAgent) -> dict[str, Any]:
    """With the attributes that a subclass has added."""
    learner: Any = agent.learner
    with agent._lock, nullcontext() if agent._envs is None else pickled(agent._envs) as envs:
        return {
            "run": _core.SavedFile.of_run(agent._native, agent._native_envs),
            "envs": envs,
            "learner": _dumps(
                agent, learner._recipe if isinstance(learner, NativeLearner) else learner
            ),
            "attributes": {name: x for name, x in vars(agent).items() if name not in _REMADE},
        }


def restore_state(agent: BaseAgent, state: dict[str, Any]) -> None:
    """Into an agent whose `__init__` has not run."""
    run, learner = state["run"], _loads(agent, state["learner"])
    envs = None if state["envs"] is None else unpickled(state["envs"])
    if isinstance(learner, Recipe):
        spec = run.description["policy"]["env"]
        learner = NativeLearner(learner, spec, run.learner(learner.name, {}), is_for_loading=True)
    vars(agent).update(state["attributes"], history=[], _envs=envs)
    agent._set_learner(learner)
    if envs is not None:
        as_vec_env(envs, None, None, agent.options)  # for its threads
    agent._resume(run)
    agent.history = list(state["attributes"]["history"])
    agent._notes, agent._assigned = dict(agent._notes), dict(agent._assigned)
    agent._assign_again()
