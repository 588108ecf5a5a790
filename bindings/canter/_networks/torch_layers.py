"""A built-in network's list of layers, as torch's own. Importing this imports torch."""

import numpy as np
import torch
from torch import Tensor, nn

from canter._spaces import Json

_ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh}


def _module_for(layer: Json) -> nn.Module:
    widths = layer["inputs"], layer["outputs"]
    match layer["kind"]:
        case "convolution":
            return nn.Conv2d(*widths, *layer["window"])
        case "lstm":
            return nn.LSTMCell(*widths)
        case "gru":
            return nn.GRUCell(*widths)
        case "layer_norm":
            return nn.LayerNorm(layer["outputs"])
    return nn.Linear(*widths)


class TorchLayers(nn.Module):
    """Each is under its own name, as in `conv.0.1`."""

    def __init__(self, recipe: Json, parameters: dict[str, np.ndarray]) -> None:
        super().__init__()
        self._layers, self._branches = recipe["layers"], recipe["branches"]
        self._squashed = recipe["squashed"]
        memory = recipe["network"]["memory"]
        self._state_size = memory["size"] * (1 + (memory["cell"] == "lstm")) if memory else 0
        self.memory_size = self._state_size if memory and memory["carried"] else 0
        with torch.device("meta"):  # which leaves the host's random numbers alone
            for layer in self._layers:
                *folders, name = layer["name"].split(".")
                owner: nn.Module = self
                for folder in folders:
                    if not hasattr(owner, folder):
                        owner.add_module(folder, nn.ModuleList())
                    owner = getattr(owner, folder)
                owner.add_module(name, _module_for(layer))
        state = {name.removesuffix("_l0"): torch.tensor(x) for name, x in parameters.items()}
        try:
            self.load_state_dict(state, assign=True)
        except RuntimeError:
            raise ValueError(
                "only a built-in network can be exported: yours is a module already"
            ) from None

    def _through(self, layer: Json, x: Tensor) -> Tensor:
        x = self.get_submodule(layer["name"])(x)
        return _ACTIVATIONS[layer["activation"]](x) if layer["activation"] else x

    def convolve(self, number: int, x: Tensor) -> Tensor:
        """One input's images, whose channels then come last."""
        for layer in self._layers:
            x = self._through(layer, x) if layer.get("image") == number else x
        return x.permute(0, 2, 3, 1)

    def remember(self, frames: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The output after the last frame, and the state if it is carried."""
        cell = getattr(self, "memory", None)
        if cell is None:
            return frames[:, 0], None
        if state is None or not self.memory_size:
            state = frames.new_zeros(frames.shape[0], self._state_size)
        for x in frames.unbind(1):
            is_lstm = isinstance(cell, nn.LSTMCell)
            state = torch.cat(cell(x, state.chunk(2, 1)), 1) if is_lstm else cell(x, state)
        return state[:, : cell.hidden_size], state if self.memory_size else None

    def head(self, x: Tensor) -> Tensor:
        """Through the hidden layers, to the outputs that choose an action."""
        for layer in self._layers:
            x = self._through(layer, x) if layer["kind"] in ("dense", "layer_norm") else x
        heads = [layer for layer in self._layers if layer["kind"] == "head"]
        first = self._through(heads[0], x)
        if self._squashed:
            return torch.cat([first[:, : -self._squashed], first[:, -self._squashed :].tanh()], 1)
        if heads[0]["name"] != "advantage":
            return first
        parts = torch.split(first, self._branches, 1)
        centred = torch.cat([part - part.mean(1, keepdim=True) for part in parts], 1)
        return self._through(heads[1], x) + centred
