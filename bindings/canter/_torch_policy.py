"""A built-in policy as a plain torch module. Importing this imports torch."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from canter import _core, _spaces
from canter._spaces import Json


class TorchPolicy(nn.Module):
    """One agent's policy, from raw observations to its likeliest legal actions.

    `forward(observation, mask=None, memory=None)` takes a batch as the environment gives it, in any
    numeric type, and for a Dict or a Tuple space a dict or a tuple of batches. It returns the
    actions and the network's outputs, and with carried memory the next `memory` too, which starts
    as zeros of [rows, memory_size].
    """

    def __init__(self, policy: _core.NeuralPolicy, number: int) -> None:
        super().__init__()
        agent, recipe = policy.describe()["env"]["agents"][number], policy.recipe(number)
        network = recipe["network"]
        group = f"{recipe['group']}." if max(policy.groups) > 0 else ""
        prefix = f"{group}{network['role']}."
        parameters = {
            name.removeprefix(prefix): weights
            for name, weights in policy.parameters().items()
            if name.startswith(prefix)
        }
        self._inputs = network["inputs"]
        self._id = recipe["id"]
        self._observation = _spaces.from_json(agent["observation"])
        self._action = _spaces.from_json(agent["action"])
        self._activation = torch.relu if network["activation"] == "relu" else torch.tanh
        self._field_inputs = [field["input"] for field in recipe["fields"]]
        self.fields = nn.ModuleList(
            _Image(field["layout"], self._inputs[field["input"]]["image"])
            if "layout" in field
            else _Features(field)
            for field in recipe["fields"]
        )
        self.layers = _Layers(network, parameters)
        self.memory_size = self.layers.memory_size
        """The width of `memory`; 0 if it carries none."""
        self.eval()

    def forward(
        self, observation: object, mask: Tensor | None = None, memory: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """The actions, the outputs and, if it is carried, the memory."""
        parts: list[list[Tensor]] = [[] for _ in self._inputs]
        for field, number, array in zip(
            self.fields, self._field_inputs, _batches(self._observation, observation), strict=True
        ):
            parts[number].append(field(array))
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get(_spaces.MASK_KEY)
        rows = parts[0][0].shape[0]
        if self._id:
            own = torch.arange(self._id["size"], device=parts[0][0].device) == self._id["place"]
            parts[self._id["input"]].append(own.float().expand(rows, -1))

        inputs = []
        for number, (described, pieces) in enumerate(zip(self._inputs, parts, strict=True)):
            x = (
                self.layers.convolve(number, pieces[0])
                if described["image"]
                else torch.cat(pieces, 1)
            )
            inputs.append(x.reshape(rows, max(1, described["frames"]), -1))
        frames = max(x.shape[1] for x in inputs)
        x, memory = self.layers.remember(
            torch.cat([x.expand(-1, frames, -1) for x in inputs], 2), memory
        )
        for layer in self.layers.hidden:
            x = self._activation(layer(x))
        outputs = self.layers.head(x)
        return self._choose(outputs, mask), outputs, *([] if memory is None else [memory])

    def _choose(self, outputs: Tensor, mask: Tensor | None) -> Tensor:
        space, shape = self._action, (-1, *(self._action.shape or ()))
        if isinstance(space, spaces.Box):
            low, high = (outputs.new_tensor(bound.ravel()) for bound in (space.low, space.high))
            return outputs.maximum(low).minimum(high).reshape(shape)
        described = _spaces.to_json(space)
        counts = described.get("counts", [2] * math.prod(shape[1:]))
        legal = (
            outputs if mask is None else outputs.masked_fill(torch.as_tensor(mask) == 0, -math.inf)
        )
        choices = torch.stack(
            [part.argmax(1) for part in torch.split(legal, [*map(int, counts)], 1)], 1
        )
        return (choices + choices.new_tensor(described.get("starts", 0))).reshape(shape)


def _batches(space: _spaces.Space, observation: object) -> Iterator[Tensor]:
    """Its arrays in float32. One of another shape might broadcast, and give a likely answer."""
    split = _spaces.splitter(space)
    for array, field in zip(split(observation), split(space), strict=True):
        batch = torch.as_tensor(array).float()
        if batch.ndim == 0 or tuple(batch.shape[1:]) != field.shape:
            raise ValueError(f"a batch of {field} cannot have the shape {tuple(batch.shape)}")
        yield batch


class _Features(nn.Module):
    number: Tensor
    shift: Tensor
    scale: Tensor

    def __init__(self, field: Json) -> None:
        super().__init__()
        self._limit = field["limit"]
        self._is_one_hot = field["scale"][0] == 0
        for name in ("number", "shift", "scale"):
            self.register_buffer(name, torch.tensor(field[name]))

    def forward(self, array: Tensor) -> Tensor:
        x = array.reshape(array.shape[0], -1)
        if self._is_one_hot:
            return (x[:, self.number] == self.shift).float()
        x = (x - self.shift) * self.scale
        return x if self._limit is None else x.clamp(-self._limit, self._limit)


class _Image(nn.Module):
    def __init__(self, layout: Json, image: Json) -> None:
        super().__init__()
        self._layout, self._image = layout, image

    def forward(self, array: Tensor) -> Tensor:
        """[rows x frames, channels, height, width]."""
        channels, height, width = (
            self._layout["channels"],
            self._image["height"],
            self._image["width"],
        )
        if not self._layout["channels_first"]:
            array = array.reshape(-1, height, width, channels).permute(0, 3, 1, 2)
        images = array.reshape(-1, self._image["channels"], height, width)
        scaled: Tensor = (images - self._image["shift"]) * self._image["scale"]
        return scaled


class _Layers(nn.Module):
    """The weights, in torch's own layers."""

    def __init__(self, network: Json, parameters: dict[str, np.ndarray]) -> None:
        super().__init__()

        def linear(name: str) -> nn.Linear:
            return nn.Linear(*parameters[f"{name}.weight"].shape[::-1])

        def convolution(name: str, layer: list[int]) -> nn.Conv2d:
            channels, kernel, stride, padding = layer
            return nn.Conv2d(
                parameters[f"{name}.weight"].shape[1], channels, kernel, stride, padding
            )

        self._heads = [head["name"] for head in network["heads"]]
        memory = network["memory"]
        is_lstm = bool(memory) and memory["cell"] == "lstm"
        self.memory_size = memory["size"] * (1 + is_lstm) if memory and memory["carried"] else 0
        try:
            with torch.device("meta"):  # which leaves the host's random numbers alone
                self.conv = nn.ModuleDict(
                    {
                        str(i): nn.ModuleList(
                            convolution(f"conv.{i}.{k}", x) for k, x in enumerate(network["conv"])
                        )
                        for i, described in enumerate(network["inputs"])
                        if described["image"]
                    }
                )
                self.memory: nn.LSTMCell | nn.GRUCell | None = None
                if memory:
                    width = parameters["memory.weight_ih_l0"].shape[1]
                    self.memory = (nn.LSTMCell if is_lstm else nn.GRUCell)(width, memory["size"])
                self.hidden = nn.ModuleList(
                    linear(f"hidden.{i}") for i in range(len(network["hidden"]))
                )
                for name in self._heads:
                    self.add_module(name, linear(name))
            state = {name.removesuffix("_l0"): torch.tensor(x) for name, x in parameters.items()}
            self.load_state_dict(state, assign=True)
        except (KeyError, RuntimeError):
            raise ValueError(
                "only a built-in network can be exported: yours is a module already"
            ) from None

    def convolve(self, number: int, x: Tensor) -> Tensor:
        for layer in self.conv[str(number)].children():
            x = torch.relu(layer(x))
        return x.permute(0, 2, 3, 1)

    def remember(self, frames: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor | None]:
        cell = self.memory
        if cell is None:
            return frames[:, 0], None
        if state is None or not self.memory_size:
            state = frames.new_zeros(
                frames.shape[0], cell.hidden_size * (1 + isinstance(cell, nn.LSTMCell))
            )
        for x in frames.unbind(1):
            state = (
                torch.cat(cell(x, state.chunk(2, 1)), 1)
                if isinstance(cell, nn.LSTMCell)
                else cell(x, state)
            )
        return state[:, : cell.hidden_size], state if self.memory_size else None

    def head(self, x: Tensor) -> Tensor:
        first: Tensor = self.get_submodule(self._heads[0])(x)
        if self._heads[0] != "advantage":
            return first
        value: Tensor = self.get_submodule("value")(x)
        return first + value - first.mean(1, keepdim=True)
