"""An agent's weights, in and out."""

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from canter import _core
from canter._agent.core import HOOKS, AgentCore
from canter._common.errors import warn
from canter._common.extras import require_torch
from canter._common.files import Path, existing, read_run
from canter._learners.built_in import NativeLearner
from canter._learners.interfaces import NativePolicy, Policy, as_policy, native_policy
from canter._spaces import Json

if TYPE_CHECKING:
    from canter._networks.torch_policy import TorchPolicy


class Weights(AgentCore):
    """Copies, files and exports of what an agent has learned."""

    def parameters(self) -> dict[str, np.ndarray]:
        """Copies of the networks' weights, by name, in torch's shapes."""
        with self._lock:
            return self._built_in("parameters").parameters()

    def set_parameters(self, weights: Mapping[str, ArrayLike]) -> Self:
        """Takes back all that `parameters` gives. If any is missing or wrong, nothing changes.

        Its normalisers and counts stand. Its optimisers and its rollout start afresh.
        """
        if not isinstance(weights, Mapping):
            raise TypeError(f"weights must be a dict, as parameters() gives, not {type(weights)}")
        arrays = {str(name): np.asarray(values) for name, values in weights.items()}
        for name, array in arrays.items():
            if array.dtype.kind not in "fiub":
                raise ValueError(f"the parameter '{name}' must be real numbers, not {array.dtype}")
        with self._idle("take other weights"):
            self._built_in("parameters")
            self._native.set_parameters({name: x.astype(float) for name, x in arrays.items()})
        return self

    def copy_from(self, other: AgentCore | Policy) -> Self:
        """Takes the weights and normalisers of an agent with the same spaces and networks.

        Its own counts, schedules and pool stand. Its optimisers and its rollout start afresh.
        """
        policy = as_policy(other)
        with self._idle("take other weights"), getattr(policy, "_lock", self._lock):
            self._native.copy_from(native_policy(policy))
        return self

    def load_layers(self, path: Path, layers: str | Iterable[str]) -> Self:
        """Takes some layers of a saved policy, such as "conv". The optimisers start afresh.

        A layer is named as in `parameters()`, after the role. The file may be another algorithm's.
        A layer that reads features brings its normaliser.
        """
        names = [layers] if isinstance(layers, str) else list(layers)
        with self._idle("take other weights"):
            self._native.load_layers(existing(path), names)
        return self

    def snapshot(self) -> Policy:
        """A copy of the policy that later training does not change."""
        with self._lock:
            return NativePolicy(self._native.policy.clone(), self._seed)

    def save(self, path: Path) -> None:
        """Saves the policy as safetensors. A crash never leaves half a file."""
        with self._lock:
            _core.save(path, self._native, self._file_notes)

    def checkpoint(self, path: Path) -> None:
        """Saves the whole run, so that `load` can carry it on exactly."""
        with self._lock:
            _core.checkpoint(path, self._native, self.envs._native, self._file_notes)

    def restore(self, path: Path) -> Self:
        """Loads a file into this agent, which keeps its own options. If it fails, nothing changes.

        This is how a learner of your own is loaded. For a built-in one there is also `load`.
        """
        return self._resume(read_run(path))

    def export_header(
        self, path: Path, name: str = "policy", agent: int | str | None = None
    ) -> None:
        """Writes one C++17 header that plays the policy, in the namespace `name`."""
        with self._lock:
            _core.export_header(path, self._built_in("a header"), name, self._probe.number(agent))

    def export_onnx(self, path: Path, agent: int | str | None = None) -> None:
        """Writes one agent's policy as an ONNX model. It needs torch and onnxscript."""
        require_torch("export_onnx")
        from canter._networks.onnx import onnx_model

        is_masked = self._built_in("an ONNX model").describe()["env"]["masked"]
        _core.write_whole(path, onnx_model(self.to_torch(agent), is_masked))

    def to_torch(self, agent: int | str | None = None) -> "TorchPolicy":
        """A copy of one agent's policy as a torch.nn.Module that needs no engine, as for ONNX."""
        require_torch("to_torch")
        from canter._networks.torch_policy import TorchPolicy

        with self._lock:
            return TorchPolicy(self._built_in("a torch module"), self._probe.number(agent))

    @property
    def _file_notes(self) -> Json:
        learner = self.learner
        asked = learner._recipe.networks.engine if isinstance(learner, NativeLearner) else None
        return {"asked_engine": asked, **self._notes}

    def _resume(self, file: _core.SavedFile) -> Self:
        described = file.description
        for hook in HOOKS if described["kind"] == "checkpoint" else ():
            if described.get("python", {}).get(hook) and not self._notes.get(hook):
                warn(f"the run had its own {hook}: to go on with it, give the agent {hook}=...")
        with self._idle("be restored"):
            if not file.resume(self._native, self._native_envs):
                warnings.warn(
                    "the environments' state is not in the checkpoint, so their episodes restart: "
                    "an environment of your own can keep it by save_state and load_state",
                    stacklevel=3,
                )
            self.history.clear()
        return self
