"""Each family of rules at its corners, against eager PyTorch. A family is one export."""

import numpy as np
import pytest

import tinyiree

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
NAN, INF = float("nan"), float("inf")

ODD = torch.tensor([[-1.0, 4.0, NAN, 0.1], [INF, -0.0, -7.5, -INF], [4.0, 4.0, NAN, NAN]])
WHOLE = torch.tensor([[-1, 4, 7, 0], [5, -6, 2, 2], [9, -9, 3, -3]])
IMAGE = torch.arange(240.0).reshape(2, 4, 5, 6).mul(1.7).sin()


def arithmetic(odd, whole, image):
    return [
        whole % 3,
        whole % -4,
        odd % 3,
        whole.fmod(3),
        whole // 4,
        odd[0] // 0.1,
        whole.div(-4, rounding_mode="trunc"),
        whole / 2,
        whole * 0.5 + odd[0, 0].double(),
        whole.int() + whole[0, 0],
        whole > 3.5,
        whole >> 1,
        (whole > 0) + (odd > 0),
        image.mul(9).byte(),
        odd.sign(),
        odd.clamp(3, 1),
        odd.fmax(image[0, 0, 0, :4]),
        2 ** whole.abs(),
        *odd.mul(1e-39).frexp(),
        odd.bfloat16() * 0.3,
        torch.polar(image, image).mul(2j).abs(),
    ]


def positions(odd, whole, image):
    index, changed = whole[1] % 3 - 2, image.clone()
    changed[:, index[:3], :, 1::2] = 5
    changed[changed < -0.5] = 0
    changed[1, :, ::2] += 1
    changed.diagonal(1, 3, 1).mul_(2)
    return [
        image[0][:, [-1], :],
        image[:, index, :, index],
        image[:, :, index[:, None], index],
        image[..., -9:-1:2],
        changed,
        image.gather(-1, whole.abs().reshape(1, 2, 3, 2) % 6),
        odd.scatter(0, whole[:1, :2] % 3, 8.0),
        whole.scatter_reduce(1, whole % 2, whole, "mean", include_self=False),
        image[0, 0].index_add(0, whole[0] % 2, image[1, 0, :4]),
        F.pad(image, (2, -1, 0, 3), "reflect"),
        F.pad(whole, (-1, 2), value=7),
        image.unfold(1, 2, 2),
        torch.bucketize(odd, torch.tensor([-1, 0, 4]), right=True),
    ]


def reductions(odd, whole, image):
    scalar, empty = image[0, 0, 0, 1], image[:, :0]
    return [
        *odd.max(1),
        *odd.sort(stable=True, descending=True),
        *odd.cummin(0),
        *odd.median(1),
        *odd.nanmedian(1),
        whole.argmin(),
        (whole > 0).sum(0, keepdim=True),
        whole.cumprod(-1),
        image.var((0, -1), correction=0),
        odd.logcumsumexp(1),
        *(scalar.softmax(0), scalar.sum(-1), scalar.cumsum(0), *scalar.topk(1)),
        *(empty.sum(1), empty.prod(), empty.mean(), empty.any(1), empty.softmax(1)),
        empty.flatten(1) @ empty.flatten(1).T,
    ]


def windows(odd, whole, image):
    kernel = image[:, :, :3, :2].reshape(4, 2, 3, 2)
    return [
        F.max_pool1d(image[0], 2, 3, ceil_mode=True),
        *F.max_pool2d(image, (3, 2), 2, 1, (1, 2), ceil_mode=True, return_indices=True),
        F.avg_pool2d(image, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(image, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        F.adaptive_avg_pool2d(image, (3, 7)),
        *F.adaptive_max_pool2d(image, (2, 4), return_indices=True),
        F.conv2d(image, kernel, odd[0, [0, 1, 3, 0]], (2, 1), (1, 0), (1, 2), groups=2),
        F.conv_transpose2d(image, kernel, None, (2, 3), (1, 0), (1, 2), 2, (2, 1)),
        F.interpolate(image, scale_factor=2),
        F.interpolate(image, (3, 11), mode="nearest-exact"),
        F.interpolate(image, scale_factor=1.7, mode="bilinear"),
        F.interpolate(image, (8, 1), mode="bicubic", align_corners=True),
        F.interpolate(image, (2, 4), mode="bilinear", antialias=True),
    ]


def layers(odd, whole, image):
    mask = (whole.sum(0)[:, None] > 0) & (image[0, 0, :4, :5] < 0.9)  # with a row that is all false
    query, key = image[:, :, :4], image[:, :2]
    return [
        F.scaled_dot_product_attention(query, key, key, mask, enable_gqa=True),
        F.scaled_dot_product_attention(query, image, image, is_causal=True, scale=2),
        F.group_norm(image, 2, image[0, :, 0, 0]),
        F.instance_norm(image),
        F.embedding_bag(whole[0] % 5, image[0, 0], torch.tensor([0, 1, 1]), mode="max"),
        torch.fft.irfft2(torch.fft.rfft2(image, norm="ortho")[..., :3], (5, 5)),
    ]


def assert_same(results, expected):
    for number, (ours, theirs) in enumerate(zip(results, expected, strict=True)):
        assert f"torch.{ours.dtype}" == str(theirs.dtype), number
        if theirs.dtype == torch.bfloat16:
            ours, theirs = ours.astype("f"), theirs.float()
        np.testing.assert_allclose(ours, theirs.detach(), 1e-5, 1e-5, err_msg=number, strict=True)


@pytest.mark.parametrize("family", [arithmetic, positions, reductions, windows, layers])
def test_the_interpreter_agrees(family):
    module = tinyiree.from_torch(family, ODD, WHOLE, IMAGE, check=True)
    assert_same(tinyiree.interpret(module, ODD, WHOLE, IMAGE), family(ODD, WHOLE, IMAGE))


@pytest.mark.slow
@pytest.mark.parametrize("family", [positions, windows])
def test_kernels_agree(family):
    program = tinyiree.compile(tinyiree.from_torch(family, ODD, WHOLE, IMAGE))
    assert_same(program(ODD, WHOLE, IMAGE), family(ODD, WHOLE, IMAGE))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(6, 4, 2, batch_first=True, bidirectional=True, proj_size=3),
        lambda: nn.GRU(6, 4, bias=False),
        lambda: nn.RNN(6, 4, nonlinearity="relu"),
    ],
)
def test_recurrent_layers_are_loops(make):
    torch.manual_seed(0)
    layer, x = make(), IMAGE[0, :2, :3]
    module = tinyiree.from_torch(layer, x)
    assert any(op.name == "stablehlo.while" for op in module.walk())
    assert_same(tinyiree.interpret(module, x), torch.utils._pytree.tree_leaves(layer(x)))
