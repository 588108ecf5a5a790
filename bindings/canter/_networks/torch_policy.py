"""A built-in policy as a plain torch module. Importing this imports torch."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from canter import _actions, _core, _spaces
from canter._networks.torch_layers import TorchLayers
from canter._spaces import Json


class TorchPolicy(nn.Module):
    """One agent's policy, from raw observations to its likeliest legal actions.

    `forward(observation, mask=None, memory=None)` takes a batch as the environment gives it, in any
    numeric type, and for a Dict or a Tuple space a dict or a tuple of batches. It returns the
    actions, nested as their space is, and the network's outputs, and with carried memory the
    next `memory` too, which starts as zeros of [rows, memory_size].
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
        self._field_inputs = [field["input"] for field in recipe["fields"]]
        self.fields = nn.ModuleList(
            _Image(field, self._inputs[field["input"]]) if "layout" in field else _Features(field)
            for field in recipe["fields"]
        )
        self.layers = TorchLayers(recipe, parameters)
        self._action = _spaces.from_json(agent["action"])
        self.actions = nn.ModuleList(_Action(x, recipe["outputs"]) for x in recipe["action"])
        is_precise = any(x["space"].get("dtype") == "float64" for x in recipe["action"])
        self.outputs = _Units(
            recipe["outputs"], slice(None), torch.float64 if is_precise else torch.float32
        )
        self.memory_size = self.layers.memory_size
        """The width of `memory`; 0 if it carries none."""
        self.eval()

    def forward(
        self, observation: object, mask: Tensor | None = None, memory: Tensor | None = None
    ) -> tuple[Any, ...]:
        """The actions, the outputs and, if it is carried, the memory."""
        parts: list[list[Tensor]] = [[] for _ in self._inputs]
        arrays = list(_batches(self._observation, observation))
        for field, number, array in zip(self.fields, self._field_inputs, arrays, strict=True):
            parts[number].append(field(array))
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get(_spaces.MASK_KEY)
        rows = arrays[0].shape[0]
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
        own = self.layers.head(x)
        actions = _actions.nest(self._action, (array(own, mask) for array in self.actions))
        return actions, self.outputs(own).float(), *([] if memory is None else [memory])


class _Units(nn.Module):
    """From some of a network's own outputs to the environment's units."""

    shift: Tensor
    scale: Tensor

    def __init__(self, units: Json, columns: slice, dtype: torch.dtype) -> None:
        super().__init__()
        self._columns = columns
        for name, values in units.items():
            self.register_buffer(name, torch.tensor(values[columns], dtype=dtype))

    def forward(self, own: Tensor) -> Tensor:
        return self.shift + self.scale * own[:, self._columns].to(self.scale.dtype)


class _Action(nn.Module):
    """One array of an action."""

    low: Tensor
    high: Tensor

    def __init__(self, array: Json, units: Json) -> None:
        super().__init__()
        self._space = space = array["space"]
        self.is_choice = space["kind"] != "Box"
        size = math.prod(space["shape"])
        self._counts = space.get("counts", [2 if self.is_choice else 1] * size)
        self._columns = slice(array["output"], array["output"] + sum(self._counts))
        dtype = torch.float64 if space.get("dtype") == "float64" else torch.float32
        self.means = _Units(units, self._columns, dtype)
        for name, unbounded in [("low", -math.inf), ("high", math.inf)]:
            bounds = [unbounded if x is None else x for x in space.get(name, [0])]
            self.register_buffer(name, torch.tensor(bounds, dtype=dtype))

    def forward(self, own: Tensor, mask: Tensor | None) -> Tensor:
        space, shape = self._space, (-1, *self._space["shape"])
        if not self.is_choice:
            means: Tensor = self.means(own).round() if space.get("whole") else self.means(own)
            return means.maximum(self.low).minimum(self.high).reshape(shape)
        legal = own[:, self._columns]
        if mask is not None:
            legal = legal.masked_fill(torch.as_tensor(mask)[..., self._columns] == 0, -math.inf)
        choices = torch.stack([part.argmax(1) for part in torch.split(legal, self._counts, 1)], 1)
        return (choices + choices.new_tensor(space.get("starts", 0))).reshape(shape)


def _batches(space: _spaces.Space, observation: object) -> Iterator[Tensor]:
    """Its arrays. One of another shape might broadcast, and give a likely answer."""
    split = _spaces.splitter(space)
    for array, field in zip(split(observation), split(space), strict=True):
        batch = array if isinstance(array, Tensor) else torch.as_tensor(np.asarray(array))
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
        dtype = torch.float64 if field["precise"] else torch.float32
        self.register_buffer("number", torch.tensor(field["number"]))
        for name in ("shift", "scale"):
            self.register_buffer(name, torch.tensor(field[name], dtype=dtype))

    def forward(self, array: Tensor) -> Tensor:
        x = array.reshape(array.shape[0], -1).to(self.shift.dtype)
        if self._is_one_hot:
            return (x[:, self.number] == self.shift).float()
        x = (x - self.shift) * self.scale
        return (x if self._limit is None else x.clamp(-self._limit, self._limit)).float()


class _Image(nn.Module):
    def __init__(self, field: Json, described: Json) -> None:
        super().__init__()
        self._layout, self._stretch = field["layout"], field["stretch"]
        self._image, self._is_whole = described["image"], described["dtype"] == "uint8"

    def forward(self, array: Tensor) -> Tensor:
        """[rows x frames, channels, height, width]."""
        channels, height, width = (
            self._layout["channels"],
            self._image["height"],
            self._image["width"],
        )
        if not self._layout["channels_first"]:
            array = array.reshape(-1, height, width, channels).permute(0, 3, 1, 2)
        images = array.reshape(-1, self._image["channels"], height, width).float()
        if self._stretch:
            shift, gain, low, lowest, highest = self._stretch
            images = ((images - shift) * gain + low).clamp(lowest, highest)
            images = images.floor() if self._is_whole else images
        scaled: Tensor = (images - self._image["shift"]) * self._image["scale"]
        return scaled
