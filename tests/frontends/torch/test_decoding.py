"""A cache in a buffer is updated in place, and each of PyTorch's attentions is one kernel."""

import copy

import numpy as np
import pytest

import tinyiree

torch = pytest.importorskip("torch")
attention = torch.nn.functional.scaled_dot_product_attention


def is_one_kernel(module):
    return "tinyiree.attention" in str(tinyiree.default_pipeline().until("flow").run(module))


def by_hand(q, k, v):
    hidden = torch.ones(40, 40, dtype=torch.bool).triu(1)
    return (q @ k.mT / 3).masked_fill(hidden, -torch.inf).softmax(-1) @ v


@pytest.mark.parametrize(
    "function",
    [
        lambda q, k, v: attention(q, k, v),
        lambda q, k, v: attention(q, k, v, is_causal=True),
        lambda q, k, v: attention(q, k, v, attn_mask=q[..., :1] > k[..., 0].unsqueeze(-2) + 2),
        lambda q, k, v: attention(q, k[:, :2], v[:, :2], enable_gqa=True),
        by_hand,
    ],
    ids=["plain", "causal", "mask", "grouped", "by hand"],
)
def test_attention(function):
    tensors = torch.randn(3, 1, 4, 40, 8, generator=torch.Generator().manual_seed(0)).unbind()
    module = tinyiree.from_torch(function, *tensors)
    assert is_one_kernel(module)
    got = tinyiree.compile(module)(*(x.numpy() for x in tensors))
    np.testing.assert_allclose(got, function(*tensors), atol=1e-5)


class Cached(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(1, 2, 256, 16))
        self.register_buffer("values", torch.zeros(1, 2, 256, 16))

    def forward(self, x, position):
        self.keys.index_copy_(2, position, x * 2)
        self.values[:, :, position] = x
        return attention(x, self.keys, self.values, torch.arange(256) <= position[:, None])


def test_a_cache_is_updated_in_place_and_read_as_far_as_it_is_filled():
    model, x = Cached(), torch.randn(3, 1, 2, 1, 16, generator=torch.Generator().manual_seed(0))
    module = tinyiree.from_torch(copy.deepcopy(model), x[0], torch.tensor([0]))
    lowered, program = str(tinyiree.default_pipeline().run(module)), tinyiree.compile(module)
    assert lowered.count("stream.take") == 2 and "masked_score" in lowered
    for position, row in enumerate(x):
        wanted = model(row, torch.tensor([position]))
        np.testing.assert_allclose(program(row.numpy(), [position]), wanted, atol=1e-5)
