"""Users' torch modules, as the libtorch engine calls them. Importing this imports torch."""

import copy
import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from canter._engine import NetworkSpec
from canter._spaces import Json


class ModuleMaker:
    """Gives a module for each network. A given one is used itself once, and after that copied."""

    def __init__(self, given: Any, device: str) -> None:
        self._given = given
        self._device = device
        self._used: list[torch.nn.Module] = []

    def __call__(self, text: str) -> "ModuleBridge":
        described = json.loads(text)
        if described["memory"] is not None:
            raise ValueError("`memory` cannot go inside your network: give the module as `encoder`")
        spec = _spec_of(described)
        module = self._module(spec)
        if not isinstance(module, torch.nn.Module):
            raise TypeError(f"the {spec.role} must be a torch.nn.Module, not {module!r}")
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):
            raise ValueError("the module has lazy layers: call it once, so that they take a shape")
        if any(module is used for used in self._used):
            module = copy.deepcopy(module)
        elif module is self._given or isinstance(self._given, Mapping):
            self._used.append(module)
        return ModuleBridge(module.to(self._device).float(), spec)

    def _module(self, spec: NetworkSpec) -> Any:
        given = self._given
        if isinstance(given, Mapping):
            if spec.role not in given:
                raise ValueError(f"there is no module for '{spec.role}' among {list(given)}")
            given = given[spec.role]
        if isinstance(given, torch.nn.Module) or not callable(given):
            return given
        try:
            inspect.signature(given).bind()
        except TypeError:
            return given(spec)
        return given()


class ModuleBridge:
    """One module, with its inputs and outputs as lists of tensors."""

    def __init__(self, module: torch.nn.Module, spec: NetworkSpec) -> None:
        self._module = module
        self._spec = spec
        self._has_run = False
        self._training: bool | None = None

    def state(self) -> Iterator[tuple[list[str], torch.Tensor, bool]]:
        """Each tensor's path, the tensor, and whether it is a parameter."""
        for name, parameter in self._module.named_parameters():
            yield name.split("."), parameter, True
        for name, buffer in self._module.named_buffers():
            yield name.split("."), buffer, False

    def forward(self, inputs: list[torch.Tensor], training: bool) -> list[torch.Tensor]:
        """One input goes as it is, and several as a dict."""
        if self._training != training or self._module.training != training:
            self._module.train(training)
            self._training = training
        # Channels that come last in memory would break the `view` that many modules flatten with.
        named = dict(
            zip(self._spec.inputs, (x.flatten().view(x.shape) for x in inputs), strict=True)
        )
        try:
            result = self._module(named if len(named) > 1 else next(iter(named.values())))
        except (RuntimeError, TypeError) as error:
            if self._has_run:
                raise
            raise ValueError(
                f"the {self._spec.role} module cannot take rows of {self._spec.inputs}: {error}"
            ) from error
        self._has_run = True
        if isinstance(result, Mapping) and result.keys() == self._spec.heads.keys():
            result = [result[head] for head in self._spec.heads]
        outputs = list(result) if isinstance(result, tuple | list) else [result]
        if not all(isinstance(output, torch.Tensor) for output in outputs):
            raise ValueError(f"the {self._spec.role} module must give tensors, not {type(result)}")
        return [output.float() for output in outputs]


def _spec_of(described: Json) -> NetworkSpec:
    def shape(given: Json) -> tuple[int, ...]:
        image = given["image"]
        return (image["channels"], image["height"], image["width"]) if image else (given["size"],)

    return NetworkSpec(
        role=described["role"],
        inputs={given["name"]: shape(given) for given in described["inputs"]},
        heads={head["name"]: head["size"] for head in described.get("heads", [])},
    )
