"""A built-in policy as an ONNX model. Importing this imports torch."""

import re
from typing import Any

import gymnasium
import torch
from torch.utils._pytree import keystr, tree_leaves_with_path, tree_map

from canter import _spaces
from canter._networks.torch_policy import TorchPolicy


def onnx_model(module: TorchPolicy, is_masked: bool) -> bytes:
    """It takes any number of rows. Its inputs and outputs are those of the module, made flat."""
    space = module._observation
    rows = gymnasium.vector.utils.batch_space(space, 2).sample()
    inputs: dict[str, Any] = {"observation": tree_map(torch.as_tensor, rows)}
    if is_masked and _spaces.mask_in(rows) is None:
        parts: Any = module.actions
        inputs["mask"] = torch.ones(2, max(x._columns.stop for x in parts if x.is_choice))
    if module.memory_size:
        inputs["memory"] = torch.zeros(2, module.memory_size)
    paths = (path for path, _ in tree_leaves_with_path(module(**inputs)[0]))
    actions = ["_".join(["actions", *re.findall(r"\w+", keystr(path))]) for path in paths]
    program = torch.onnx.export(
        module,
        kwargs=inputs,
        output_names=[*actions, "outputs", *["next_memory"] * bool(module.memory_size)],
        dynamic_shapes=tree_map(lambda _: {0: torch.export.Dim.DYNAMIC}, inputs),
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    return bytes(program.model_proto.SerializeToString())
