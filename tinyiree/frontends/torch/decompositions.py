"""Which ops PyTorch should take apart before we see them."""

from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.nn import functional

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
    table[aten._transformer_encoder_layer_fwd.default] = _encoder_layer
    return {op: function for op, function in table.items() if name_of(op) not in RULES}


def _encoder_layer(x: torch.Tensor, width: int, heads: int, *rest: Any) -> torch.Tensor:
    """Without gradients, `torch.compile` gets all of an `nn.TransformerEncoderLayer` as one op."""
    into, out_of, (use_gelu, norm_first, epsilon) = rest[:2], rest[2:4], rest[4:7]
    first_norm, second_norm, up, down = (rest[start : start + 2] for start in (7, 9, 11, 13))
    hidden, mask_type = (*rest[15:], None, None)[:2]
    if hidden is not None and mask_type == 1:  # of each sequence's padding
        hidden = hidden[:, None, None]

    def attend(x: torch.Tensor) -> torch.Tensor:
        parts = functional.linear(x, *into).unflatten(-1, (3, heads, -1))
        query, key, value = parts.permute(2, 0, 3, 1, 4)
        seen = None if hidden is None else hidden == 0
        y = functional.scaled_dot_product_attention(query, key, value, seen)
        return functional.linear(y.transpose(1, 2).flatten(2), *out_of)

    def feed_forward(x: torch.Tensor) -> torch.Tensor:
        activation = functional.gelu if use_gelu else functional.relu
        return functional.linear(activation(functional.linear(x, *up)), *down)

    for block, (scale, offset) in (attend, first_norm), (feed_forward, second_norm):
        if norm_first:
            x = x + block(functional.layer_norm(x, [width], scale, offset, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], scale, offset, epsilon)
    return x
