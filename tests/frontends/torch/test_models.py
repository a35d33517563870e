"""MobileNetV3-Small and a model of YOLOS-tiny's shape, with random weights, match PyTorch.

They are cut down to a few blocks and a small image, unless TINYIREE_TEST_FULL_SIZE=1.
"""

import os

import numpy as np
import pytest

import tinyiree

torch = pytest.importorskip("torch")
nn = torch.nn

FULL_SIZE = os.environ.get("TINYIREE_TEST_FULL_SIZE") == "1"

# Window, expanded features, output features, squeeze and excite, activation, stride.
BLOCKS = [
    (3, 16, 16, True, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 2),
    (3, 88, 24, False, nn.ReLU, 1),
    (5, 96, 40, True, nn.Hardswish, 2),
    *[(5, 240, 40, True, nn.Hardswish, 1)] * 2,
    (5, 120, 48, True, nn.Hardswish, 1),
    (5, 144, 48, True, nn.Hardswish, 1),
    (5, 288, 96, True, nn.Hardswish, 2),
    *[(5, 576, 96, True, nn.Hardswish, 1)] * 2,
]


def convolution(inputs, outputs, window=1, stride=1, groups=1, activation=nn.Identity):
    layer = nn.Conv2d(inputs, outputs, window, stride, window // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs, momentum=1), activation())


class InvertedResidual(nn.Module):
    def __init__(self, inputs, window, wide, outputs, excite, activation, stride):
        super().__init__()
        self.expand = nn.Sequential(
            convolution(inputs, wide, activation=activation) if wide != inputs else nn.Identity(),
            convolution(wide, wide, window, stride, wide, activation),
        )
        narrow = nn.Conv2d(wide, wide // 4, 1), nn.ReLU(), nn.Conv2d(wide // 4, wide, 1)
        self.excite = excite and nn.Sequential(nn.AdaptiveAvgPool2d(1), *narrow, nn.Hardsigmoid())
        self.project = convolution(wide, outputs)

    def forward(self, x):
        y = self.expand(x)
        y = self.project(y * self.excite(y) if self.excite else y)
        return x + y if x.shape == y.shape else y


def mobilenet_v3(blocks):
    layers, features = [convolution(3, 16, 3, 2, activation=nn.Hardswish)], 16
    for block in blocks:
        layers.append(InvertedResidual(features, *block))
        features = block[2]
    layers += [convolution(features, 576, activation=nn.Hardswish), nn.AdaptiveAvgPool2d(1)]
    head = nn.Flatten(), nn.Linear(576, 1024), nn.Hardswish(), nn.Dropout(), nn.Linear(1024, 1000)
    return nn.Sequential(*layers, *head)


class Yolos(nn.Module):
    """A vision transformer with a hundred extra tokens, each of which detects one object."""

    def __init__(self, size, depth, width=192):
        super().__init__()
        self.patches = nn.Conv2d(3, width, 16, 16)
        self.first = nn.Parameter(torch.randn(1, 1, width))
        self.detectors = nn.Parameter(torch.randn(1, 100, width))
        self.positions = nn.Parameter(torch.randn(1, 101 + (size // 16) ** 2, width))
        options = {"activation": "gelu", "batch_first": True, "norm_first": True}
        layers = [nn.TransformerEncoderLayer(width, 3, 4 * width, **options) for _ in range(depth)]
        self.encoder = nn.Sequential(*layers, nn.LayerNorm(width))
        self.classes, self.boxes = (
            nn.Sequential(
                *(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()),
                nn.Linear(width, outputs),
            )
            for outputs in (92, 4)
        )

    def forward(self, image):
        patches = self.patches(image).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.first, patches, self.detectors], 1) + self.positions
        detections = self.encoder(tokens)[:, -100:]
        return self.classes(detections), self.boxes(detections).sigmoid()


def assert_matches(model, size):
    example, image = torch.randn(2, 1, 3, size, size)
    image += 1  # attention averages mere noise away, but not a change of brightness
    actual = tinyiree.compile(tinyiree.from_torch(model.eval(), example))(image)
    with torch.no_grad():
        expected, other = model(image), model(example)
    results = zip(actual, expected, other) if type(actual) is tuple else [(actual, expected, other)]
    for ours, theirs, unrelated in results:
        print("largest difference", np.abs(ours - theirs.numpy()).max(), "in", theirs.abs().max())
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)
        assert (theirs - unrelated).abs().max() > 1e-3  # the image reaches the result


def test_mobilenet_v3():
    torch.manual_seed(0)
    blocks, size = (BLOCKS, 224) if FULL_SIZE else (BLOCKS[3:5], 32)
    model = mobilenet_v3(blocks)
    with torch.no_grad():  # without real statistics, the signal dies out in a few layers
        model(torch.randn(4, 3, size, size))
    assert_matches(model, size)


def test_yolos_tiny():
    torch.manual_seed(0)
    size, depth = (224, 12) if FULL_SIZE else (128, 1)
    assert_matches(Yolos(size, depth), size)
