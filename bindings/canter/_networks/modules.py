"""Users' torch modules, as the libtorch engine calls them. Importing this imports torch."""

import copy
import gc
import inspect
import json
import string
import warnings
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from canter import _core
from canter._networks.spec import NetworkSpec
from canter._spaces import Json

ROLES = {"actor", "critic", "actor_critic", "q"}


class ModuleMaker:
    """Gives a module for each network. One that a network has already is copied."""

    def __init__(self, given: Any, device: str) -> None:
        self._given = given
        self._device = device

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
        if self._is_taken(module):
            module = copy.deepcopy(module)
        bridge = ModuleBridge(module.to(self._device).float(), spec, self)
        ModuleBridge.in_use[id(module)] = bridge
        return bridge

    def _is_taken(self, module: torch.nn.Module) -> bool:
        def maker() -> "ModuleMaker | None":
            return getattr(ModuleBridge.in_use.get(id(module)), "maker", None)

        if maker() not in (None, self):
            gc.collect()  # its agent may be garbage already
        if maker() not in (None, self):
            warnings.warn("another agent has this module, so this one uses a copy", stacklevel=2)
        return maker() is not None

    def _module(self, spec: NetworkSpec) -> Any:
        given = self._given
        if isinstance(given, Mapping):
            for role in given.keys() - ROLES:
                _core.fail_unknown("role", str(role), sorted(ROLES))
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

    in_use: "weakref.WeakValueDictionary[int, ModuleBridge]" = weakref.WeakValueDictionary()

    def __init__(self, module: torch.nn.Module, spec: NetworkSpec, maker: ModuleMaker) -> None:
        self.maker = maker
        self._buffers = dict(module.named_buffers())
        self._module = module
        self._spec = spec
        self._has_run = False
        self._set_mode(training=False)

    def state(self) -> Iterator[tuple[list[str], torch.Tensor, bool]]:
        """Each tensor's path, the tensor, and whether it is a parameter."""
        for name, parameter in self._module.named_parameters():
            yield name.split("."), parameter, True
        for name, buffer in self._module.named_buffers():
            yield name.split("."), buffer, False

    def forward(self, inputs: tuple[torch.Tensor, ...], training: bool) -> list[torch.Tensor]:
        """One input goes as it is, and several as a dict."""
        if training or self._training or self._module.training:
            self._set_mode(training)
        # Plain copies: a module may change them, and `view` fails where channels come last.
        named = dict(
            zip(
                self._spec.inputs,
                (x.clone(memory_format=torch.contiguous_format) for x in inputs),
                strict=True,
            )
        )
        try:
            with self._frozen_cells_differentiable():
                result = self._module(named if len(named) > 1 else next(iter(named.values())))
        except (RuntimeError, TypeError) as error:
            if self._has_run:
                raise
            raise ValueError(
                f"the {self._spec.role} module cannot take rows of {self._spec.inputs}: {error}"
            ) from error
        self._has_run = True
        self._keep_buffers()
        if isinstance(result, Mapping) and result.keys() == self._spec.heads.keys():
            result = [result[head] for head in self._spec.heads]
        outputs = list(result) if isinstance(result, tuple | list) else [result]
        if not all(isinstance(output, torch.Tensor) for output in outputs):
            raise ValueError(
                f"the {self._spec.role} module must give tensors; for an RNN, see `memory`"
            )
        return [output.float() for output in outputs]

    def _set_mode(self, training: bool) -> None:
        """A part that is wholly frozen never leaves evaluation mode."""
        self._module.train(training)
        for part in self._module.modules():
            if {parameter.requires_grad for parameter in part.parameters()} == {False}:
                part.eval()
        self._training = training

    @contextmanager
    def _frozen_cells_differentiable(self) -> Iterator[None]:
        """cuDNN goes back through a recurrent layer only in training mode, which adds dropout."""
        cells = {
            part: part.dropout
            for part in (self._module.modules() if self._training else ())
            if isinstance(part, torch.nn.RNNBase) and not part.training
        }
        for cell in cells:
            cell.train().dropout = 0.0
        try:
            yield
        finally:
            for cell, dropout in cells.items():
                cell.eval().dropout = dropout

    def _keep_buffers(self) -> None:
        """The core saves the tensors that it first saw, so one that was replaced is put back."""
        present = dict(self._module.named_buffers(remove_duplicate=False)) if self._buffers else {}
        for name, first in self._buffers.items():
            if (now := present[name]) is not first:
                path, _, own = name.rpartition(".")
                setattr(self._module.get_submodule(path), own, first.copy_(now.detach()))


def _spec_of(described: Json) -> NetworkSpec:
    def shape(given: Json) -> tuple[int, ...]:
        image = given["image"]
        return (image["channels"], image["height"], image["width"]) if image else (given["size"],)

    return NetworkSpec(
        role=described["role"].rstrip(string.digits),  # SAC's critics are numbered
        inputs={given["name"]: shape(given) for given in described["inputs"]},
        heads={head["name"]: head["size"] for head in described.get("heads", [])},
    )
