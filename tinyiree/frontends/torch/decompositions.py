"""Which ops PyTorch should take apart before we see them."""

from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

from tinyiree.frontends.torch.ops import RULES, name_of

aten = torch.ops.aten

# Core ATen keeps these, or leaves them to each back end. PyTorch can write them in simpler ops.
ALSO = [
    aten.col2im,
    aten.embedding_dense_backward,
    aten.grid_sampler_2d,
    aten.native_batch_norm_backward,
    aten.native_group_norm_backward,
    aten.native_layer_norm_backward,
    aten.reflection_pad1d_backward,
    aten.reflection_pad2d_backward,
    aten.reflection_pad3d_backward,
]


def decompositions() -> dict[Any, Callable[..., Any]]:
    """An op that has a rule stays whole. So an LSTM is not unrolled, nor attention cut up."""
    table = torch.export.default_decompositions().materialize() | get_decompositions(ALSO)
    return {op: function for op, function in table.items() if name_of(op) not in RULES}
