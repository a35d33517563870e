"""MobileNetV3-Small in uint8, with one scale for each tensor and with random weights."""

import numpy as np

from tests.frontends.tflite.cases import sliding
from tests.frontends.tflite.writing import NONE, RELU, SAME, VALID, Graph, Tensor, constant

# For each block: the window, the features inside and after, whether it has squeeze-and-excite,
# whether its activation is hard swish, and the stride.
BLOCKS = [
    (3, 16, 16, True, False, 2),
    (3, 72, 24, False, False, 2),
    (3, 88, 24, False, False, 1),
    (5, 96, 40, True, True, 2),
    (5, 240, 40, True, True, 1),
    (5, 240, 40, True, True, 1),
    (5, 120, 48, True, True, 1),
    (5, 144, 48, True, True, 1),
    (5, 288, 96, True, True, 2),
    (5, 576, 96, True, True, 1),
    (5, 576, 96, True, True, 1),
]


def mobilenet_v3(size=224, blocks=BLOCKS, classes=1001):
    """Its results are the logits and their softmax."""
    graph, random = Graph(), np.random.default_rng(0)

    def holding(shape, low, high):
        scale = (high - low) / 255 * random.uniform(1, 1.2)
        return Tensor(shape, "uint8", scale, round(-low / scale))

    def convolve(x, features, window=1, stride=1, depthwise=False, activation=NONE, gain=1.4):
        depth = 1 if depthwise else x.shape[3]
        shape = (1, window, window, features) if depthwise else (features, window, window, depth)
        zero, spread = int(random.integers(110, 146)), gain / (window * depth**0.5)
        stored = random.normal(zero, 35, shape).round().clip(0, 255)
        weights = constant(stored, "uint8", scale=spread / 35, zero=zero)
        scale = x.scale * weights.scale
        bias = constant(random.normal(0, 0.2, features) / scale, scale=scale)
        side = -(-x.shape[1] // stride)
        y = holding((1, side, side, features), 0 if activation else -6, 6)
        fields = sliding(SAME, (stride, stride), activation)
        if depthwise:
            inputs = [x, weights, bias]
            return graph.add(
                "DEPTHWISE_CONV_2D", inputs, y, "DepthwiseConv2D", depth_multiplier=1, **fields
            )
        return graph.add("CONV_2D", [x, weights, bias], y, "Conv2D", **fields)

    def activated(x, is_swish, *args, **kwargs):
        y = convolve(x, *args, activation=NONE if is_swish else RELU, **kwargs)
        return graph.add("HARD_SWISH", [y], holding(y.shape, -0.4, 6)) if is_swish else y

    def excite(x):
        side, depth = x.shape[2:]
        fields = {"filter_height": side, "filter_width": side, **sliding(VALID, (1, 1), NONE)}
        y = graph.add("AVERAGE_POOL_2D", [x], x.like(shape=(1, 1, 1, depth)), "Pool2D", **fields)
        y = convolve(convolve(y, depth // 4, activation=RELU), depth)
        three, sixth = (constant(255, "uint8", scale=each / 255) for each in (3, 1 / 6))
        y = graph.add("ADD", [y, three], holding(y.shape, 0, 6), "Add", fused_activation_function=3)
        gate = graph.add("MUL", [y, sixth], holding(y.shape, 0, 1), "Mul")
        return graph.add("MUL", [x, gate], holding(x.shape, -0.4, 5), "Mul")

    x = activated(Tensor((1, size, size, 3), "uint8", 1 / 128, 128), True, 16, 3, 2)
    for window, inner, features, excites, is_swish, stride in blocks:
        y = x if inner == x.shape[3] else activated(x, is_swish, inner)
        y = activated(y, is_swish, inner, window, stride, depthwise=True)
        y = convolve(excite(y) if excites else y, features, gain=2)
        x = graph.add("ADD", [x, y], holding(y.shape, -8, 8), "Add") if y.shape == x.shape else y
    x = activated(x, True, 6 * x.shape[3])
    pooled = holding((1, 1, 1, x.shape[3]), -0.4, 5)
    x = graph.add("MEAN", [x, constant([1, 2])], pooled, "Reducer", keep_dims=True)
    x = convolve(activated(x, True, min(classes + 23, 1024)), classes)
    logits = graph.add("RESHAPE", [x, constant([1, classes])], x.like(shape=(1, classes)))
    shares = graph.add("SOFTMAX", [logits], logits.like(scale=1 / 256, zero=0), "Softmax", beta=1.0)
    graph.outputs = [logits, shares]
    return graph


def small_mobilenet():
    """One block of each kind."""
    return mobilenet_v3(16, [(3, 32, 16, True, True, 1)], classes=10)
