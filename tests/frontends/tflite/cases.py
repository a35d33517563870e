"""Small models for each builtin op, over its options and element types.

Each function yields models. Scales, zero points and weights come from its seeded generator.
"""

from itertools import product

import numpy as np

from tests.frontends.tflite.writing import (
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Graph,
    Tensor,
    constant,
    single,
    table,
    variable,
)

CASES = {}
EIGHT_BITS = "int8", "uint8"
USUAL = "float32", *EIGHT_BITS
ACTIVATIONS = NONE, RELU, RELU_N1_TO_1, RELU6
BOOL, INDEX = Tensor(dtype="bool"), Tensor(dtype="int32")


def cases(ops):
    def register(function):
        CASES.update(dict.fromkeys(ops.split(), function))
        return function

    return register


def drawn(random, dtype, shape=(), reach=4.0):
    """A tensor, which if it is quantized holds numbers up to about `reach`."""
    if dtype == "int16":
        return Tensor(shape, dtype, reach * random.uniform(0.6, 1.6) / 2**15)
    if dtype not in EIGHT_BITS:
        return Tensor(shape, dtype)
    zero = int(random.integers(-60, 60)) + 128 * (dtype == "uint8")
    scale = reach * random.uniform(0.6, 1.6) / 128
    # Round scales put many results next to a tie, where the last bit of a multiplier shows.
    return Tensor(shape, dtype, float(f"{scale:.0e}") if random.random() < 0.7 else scale, zero)


def lowest(dtype):
    return int(np.iinfo(dtype).min)


# Elementwise


@cases("CEIL COS FLOOR ROUND SIN SQRT SQUARE NEG SIGN LOG_SOFTMAX ZEROS_LIKE")
def of_floats(op, random):
    yield single(op, [Tensor((3, 40))], Tensor())
    if op in ("NEG", "SIGN", "ZEROS_LIKE"):
        yield single(op, [Tensor((9,), "int32")], INDEX)
    if op == "ROUND":
        yield single(op, [constant([-1.5, -0.5, 0.5, 1.5, 2.5], "float32")], Tensor())


@cases("ABS ELU EXP GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC RSQRT TANH")
@cases("RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1")
def activations(op, random):
    options = {
        "GELU": [("Gelu", {"approximate": x}) for x in (False, True)],
        "LEAKY_RELU": [("LeakyRelu", {"alpha": x}) for x in (0.1, 1.5, -0.3)],
    }.get(op, [(None, {})])
    dtypes = ("float32", "int8") if op in ("ABS", "ELU", "EXP", "LOG", "RSQRT") else USUAL
    dtypes += ("int16",) * (op in ("RELU", "RELU6", "LEAKY_RELU"))
    for dtype, (name, fields), reach in product(dtypes, options, (0.4, 4, 30)):
        x, y = drawn(random, dtype, (2000,), reach), drawn(random, dtype, reach=reach)
        if op in ("LOG", "RSQRT"):
            x.values = (0.1, 9) if dtype == "float32" else (x.zero + (op == "LOG"), 127)
        if op == "LOGISTIC" and y.scale:
            y.scale, y.zero = 1 / 256, lowest(dtype)
        yield single(op, [x], y, name, **fields)


@cases("PRELU")
def prelu(op, random):
    for dtype, shape in product(USUAL, [(1, 1, 8), (5, 6, 8), (8,)]):
        alpha = drawn(random, dtype, shape, 1).filled(random)
        yield single(op, [drawn(random, dtype, (2, 5, 6, 8)), alpha], drawn(random, dtype))


SHAPE_PAIRS = [((4, 30, 16),) * 2, ((2, 9, 1, 8), (1, 7, 8)), ((), (3, 50)), ((2, 5, 6, 8), (8,))]


@cases("ADD SUB MUL DIV")
def arithmetic(op, random):
    dtypes = "float32", "int32", *(EIGHT_BITS if op != "DIV" else ()), *["int16"] * (op == "MUL")
    for dtype, (shapes, activation) in product(dtypes, zip(SHAPE_PAIRS, ACTIVATIONS)):
        x, y = (drawn(random, dtype, shape) for shape in shapes)
        y.values = (1, 9) if op == "DIV" else ()
        result = drawn(random, dtype, reach=8)
        yield single(op, [x, y], result, op.title(), fused_activation_function=activation)


@cases("ATAN2 FLOOR_DIV FLOOR_MOD POW SQUARED_DIFFERENCE MAXIMUM MINIMUM ADD_N")
def binary(op, random):
    dtypes = ["float32"] + ["int32"] * (op != "ATAN2")
    dtypes += ["int8"] * (op in ("SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM"))
    for dtype, shapes in product(dtypes, SHAPE_PAIRS[: 1 if op in ("ATAN2", "ADD_N") else 4]):
        x, y = (drawn(random, dtype, shape) for shape in shapes)
        if op.startswith("FLOOR"):
            y.values = (-9, -1) if len(y.shape) % 2 else (1, 9)
        if op == "POW":
            x.values = y.values = (1, 4)
        if op.endswith("MUM"):
            yield single(op, [x, x.like(shape=y.shape)], x.like())
        else:
            yield single(op, [x, y] + [x.like()] * (op == "ADD_N"), drawn(random, dtype, reach=20))


@cases("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR")
def comparisons(op, random):
    dtypes = ["bool"] if op.startswith("LOGICAL") else [*USUAL, "int32", "int64"]
    for dtype, shapes in product(dtypes, SHAPE_PAIRS[:2]):
        yield single(op, [drawn(random, dtype, shape) for shape in shapes], BOOL)


@cases("LOGICAL_NOT")
def logical_not(op, random):
    yield single(op, [Tensor((9,), "bool")], BOOL)


@cases("SELECT SELECT_V2")
def select(op, random):
    for dtype, shape in product(("float32", "int8"), [(6, 6), (6,), ()]):
        x = drawn(random, dtype, (6, 6))
        yield single(op, [Tensor(shape, "bool"), x, x.like()], x.like())


@cases("CAST")
def cast(op, random):
    for source, target in product(["float32", "int32", "int64", "uint8", "bool"], repeat=2):
        yield single(op, [Tensor((40,), source, values=(0, 3))], Tensor(dtype=target))


@cases("QUANTIZE")
def quantize(op, random):
    for source, target in product([*USUAL, "int16"], [*EIGHT_BITS, "int16"]):
        if (source, target) not in [("uint8", "int16"), ("int16", "uint8")]:
            yield single(op, [drawn(random, source, (3000,))], drawn(random, target, reach=3))
    yield single(op, [constant(np.arange(-9, 9) / 4, "float32")], Tensor((), "int8", 0.5, 3))
    yield single(op, [Tensor((900,), "uint8", 0.1, 130)], Tensor((), "int8", 0.1, 2))


@cases("DEQUANTIZE")
def dequantize(op, random):
    for dtype in (*EIGHT_BITS, "int16", "float16"):
        yield single(op, [drawn(random, dtype, (300,)).filled(random)], Tensor())
    for axis in range(3):
        x = Tensor((4, 4, 4), "int8", random.uniform(0.1, 1, 4), np.arange(4), axis)
        yield single(op, [x], Tensor())
    halves = constant(random.integers(0, 256, 11), "uint8", scale=0.5)
    yield single(op, [halves.like(shape=(3, 7), dtype="int4", elements=halves.elements)], Tensor())


@cases("DENSIFY")
def densify(op, random):
    def compressed(segments, indices):
        return table(
            "DimensionMetadata",
            format=1,
            array_segments_type=1,
            array_segments=table("Int32Vector", values=segments),
            array_indices_type=3,
            array_indices=table("Uint8Vector", values=indices),
        )

    def dense(size):
        return table("DimensionMetadata", dense_size=size)

    for count, order, blocked, levels in [
        (4, [0, 1], [], [dense(4), compressed([0, 2, 2, 3, 4], [0, 5, 3, 1])]),
        (
            18,
            [0, 1, 2, 3],
            [0, 1],
            [dense(2), compressed([0, 1, 3], [1, 0, 1]), dense(2), dense(3)],
        ),
    ]:
        sparsity = table(
            "SparsityParameters", traversal_order=order, block_map=blocked, dim_metadata=levels
        )
        stored = random.standard_normal(count).astype(np.float32)
        yield single(op, [Tensor((4, 6), elements=stored, fields={"sparsity": sparsity})], Tensor())


# Products

# The types of an input and of its weights, and whether those have a scale for each channel.
SCHEMES = [
    ("float32", "float32", False),
    ("uint8", "uint8", False),
    ("int8", "int8", False),
    ("int8", "int8", True),
    ("float32", "int8", False),
    ("float32", "int8", True),
]


def layer(random, scheme, input_shape, weight_shape, axis=0):
    """An input, weights, a bias and a result."""
    dtype, weight_type, per_channel = scheme
    x, weights = drawn(random, dtype, input_shape), drawn(random, weight_type, weight_shape, 1)
    features = weight_shape[axis]
    if weight_type == "int8":
        weights.zero, weights.values = 0, (-127, 127)
    if per_channel:
        weights.scale, weights.axis = weights.scale * random.uniform(0.3, 1, features), axis
    bias = Tensor((features,))
    if x.scale:
        bias = Tensor((features,), "int32", x.scale * weights.scale, values=(-9000, 9000))
    reach = 3 * (np.prod(weight_shape) / features) ** 0.5
    return x, weights.filled(random), bias.filled(random), drawn(random, dtype, reach=reach)


def sliding(padding, strides, activation, dilations=None):
    fields = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    if dilations:
        fields |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
    return fields | {"fused_activation_function": activation}


WINDOWS = [
    ((3, 3), sliding(SAME, (1, 1), NONE, (1, 1))),
    ((1, 1), sliding(SAME, (2, 2), RELU, (1, 1))),
    ((2, 4), sliding(SAME, (2, 3), RELU6, (1, 1))),
    ((3, 2), sliding(VALID, (2, 1), RELU_N1_TO_1, (1, 1))),
    ((3, 2), sliding(SAME, (1, 1), NONE, (2, 3))),
]


@cases("CONV_2D")
def convolution(op, random):
    for scheme, (size, fields) in product(SCHEMES, WINDOWS):
        *inputs, y = layer(random, scheme, (2, 9, 10, 6), (8, *size, 6))
        yield single(op, inputs, y, "Conv2D", **fields)
    yield from at_thresholds(op, random)
    for scheme in SCHEMES[:4]:  # in groups
        *inputs, y = layer(random, scheme, (1, 5, 5, 6), (4, 3, 3, 3))
        yield single(op, inputs, y, "Conv2D", **WINDOWS[0][1])


@cases("DEPTHWISE_CONV_2D")
def depthwise(op, random):
    for scheme, (n, (size, fields)) in product(SCHEMES[:4] + SCHEMES[5:], enumerate(WINDOWS)):
        depth, multiplier = [(6, 1), (3, 2), (1, 8)][n % 3]
        *inputs, y = layer(random, scheme, (2, 9, 10, depth), (1, *size, depth * multiplier), 3)
        yield single(op, inputs, y, "DepthwiseConv2D", depth_multiplier=multiplier, **fields)


@cases("TRANSPOSE_CONV")
def transposed(op, random):
    for scheme, (size, image, fields) in product(
        SCHEMES[:4] + SCHEMES[5:],
        [
            ((3, 3), (8, 10), sliding(SAME, (2, 2), NONE)),
            ((4, 2), (7, 15), sliding(SAME, (2, 3), RELU)),
            ((3, 2), (10, 6), sliding(VALID, (2, 1), RELU6)),
            ((1, 1), (8, 9), sliding(SAME, (2, 2), NONE)),
        ],
    ):
        x, weights, bias, y = layer(random, scheme, (2, 4, 5, 6), (3, *size, 6))
        inputs = [constant([2, *image, 3]), weights, x] + [bias] * (size != (4, 2))
        yield single(op, inputs, y, "TransposeConv", **fields)


@cases("FULLY_CONNECTED")
def fully_connected(op, random):
    for scheme, (n, activation) in product(SCHEMES, enumerate(ACTIVATIONS)):
        x, weights, bias, y = layer(random, scheme, (3, 20, 24), (30, 48 if n == 2 else 24))
        fields = {"keep_num_dims": n == 1, "asymmetric_quantize_inputs": n > 1}
        inputs = [x, weights, None if n == 3 else bias]
        yield single(
            op, inputs, y, "FullyConnected", fused_activation_function=activation, **fields
        )
    yield from at_thresholds(op, random)
    for dtype, ratio in product(EIGHT_BITS, (2, 6, 10)):  # many ties, and all but ties
        x, y = Tensor((900, 1), dtype, 1.0, 100), Tensor((), dtype, ratio, 20)
        yield single(op, [x, constant([[1], [3]], dtype, scale=1.0), None], y, "FullyConnected")


def at_thresholds(op, random):
    """Biases sweep the sum over each step of the result, so that every bit of a ratio counts."""
    for dtype in EIGHT_BITS:
        first, second, third = np.float32(random.uniform(0.5, 1.5, 3) * [1, 1, 4e6]).tolist()
        places = (np.arange(120) + 0.5) * third / (first * second)
        bias = constant(np.add.outer(places, np.arange(-20, 20)).ravel(), scale=first * second)
        shape = (*bias.shape, 1) if op == "FULLY_CONNECTED" else (*bias.shape, 1, 1, 1)
        inputs = [
            Tensor((1, 1, 1, 1), dtype, first),
            constant(np.zeros(shape), dtype, scale=second),
            bias,
        ]
        options = {"options": "Conv2D", **WINDOWS[0][1]} if op == "CONV_2D" else {}
        yield single(op, inputs, Tensor((), dtype, third), **options)


@cases("BATCH_MATMUL")
def batch_matmul(op, random):
    kinds = [("float32",) * 2, ("int8",) * 2, ("float32", "int8")]
    for (first, second), left, right in product(kinds, (False, True), (False, True)):
        x = drawn(random, first, (2, 1, *(12, 10)[:: -1 if left else 1]))
        y = drawn(random, second, (3, *(10, 9)[:: -1 if right else 1]))
        if first != second:
            y = y.like(zero=0, values=(-127, 127)).filled(random)
        fields = {"adj_x": left, "adj_y": right, "asymmetric_quantize_inputs": left}
        yield single(op, [x, y], drawn(random, first, reach=50), "BatchMatMul", **fields)


@cases("RFFT2D COMPLEX_ABS REAL IMAG")
def fourier(op, random):
    for lengths in [(1, 16), (4, 8), (8, 32)]:
        graph = Graph()
        spectrum = graph.add(
            "RFFT2D", [Tensor((2, 4, 12)), constant(lengths)], Tensor((), "complex64")
        )
        if op != "RFFT2D":
            graph.add(op, [spectrum], Tensor())
        yield graph


# Pooling, reductions and norms


@cases("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D")
def pooling(op, random):
    dtypes = ["float32"] if op == "L2_POOL_2D" else [*USUAL, "int16"]
    for dtype, (size, fields) in product(dtypes, WINDOWS[:4]):
        x = drawn(random, dtype, (2, 9, 10, 5))
        fields = {name: value for name, value in fields.items() if "dilation" not in name}
        yield single(
            op, [x], x.like(), "Pool2D", filter_height=size[0], filter_width=size[1], **fields
        )


@cases("MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL")
def reductions(op, random):
    dtypes = ["float32", "int32", *EIGHT_BITS * (op != "REDUCE_PROD")]
    dtypes = ["bool"] if op in ("REDUCE_ANY", "REDUCE_ALL") else dtypes
    for dtype, (axes, keep) in product(
        dtypes, [([1, 2], True), ([2, 1], False), (-1, False), ([0, 0], True)]
    ):
        x = drawn(random, dtype, (2, 3, 3, 3) if op == "REDUCE_PROD" else (3, 7, 7, 40))
        x.values = (-3, 3) if op == "REDUCE_PROD" else ()
        yield single(op, [x, constant(axes)], x.like(), "Reducer", keep_dims=keep)
        if x.scale and op in ("MEAN", "SUM"):
            y = drawn(random, dtype, reach=2 if op == "MEAN" else 60)
            yield single(op, [x, constant(axes)], y, "Reducer", keep_dims=keep)


@cases("ARG_MAX ARG_MIN")
def positions(op, random):
    for dtype, (axis, result, number) in product(USUAL, [(0, "int32", 2), (-1, "int64", 4)]):
        x = drawn(random, dtype, (9, 4, 30)).like(values=(0, 5))
        name = op.title().replace("_", "")
        yield single(op, [x, constant(axis)], Tensor((), result), name, output_type=number)


@cases("TOPK_V2")
def top_k(op, random):
    for dtype, k in product(USUAL, (1, 7)):
        x = drawn(random, dtype, (3, 20)).like(values=(0, 9))
        yield single(op, [x, constant(k)], [x.like(), INDEX])


@cases("CUMSUM")
def cumulative(op, random):
    for axis, exclusive, reverse in product((0, -1), (False, True), (False, True)):
        inputs = [Tensor((4, 5), "int32"), constant(axis)]
        yield single(op, inputs, INDEX, "Cumsum", exclusive=exclusive, reverse=reverse)


@cases("SOFTMAX")
def softmax(op, random):
    for dtype, (shape, beta, reach) in product(
        USUAL,
        [
            ((200, 3), 1.0, 4),
            ((2, 40, 12), 0.7, 30),
            ((3, 1001), 1.0, 12),
            ((90, 2), 2.0, 0.1),
            ((99, 5), 1.0, 300),
        ],
    ):
        x = drawn(random, dtype, shape, reach)
        y = Tensor((), dtype, 1 / 256, lowest(dtype)) if x.scale else Tensor()
        yield single(op, [x], y, "Softmax", beta=beta)
    y = Tensor((), "int16", 1 / 65536, lowest("int16"))
    yield single(op, [drawn(random, "int8", (50, 6))], y, "Softmax", beta=1.0)


@cases("L2_NORMALIZATION")
def l2_normalization(op, random):
    for dtype, shape in product(USUAL, [(300, 1), (200, 3), (2, 5, 700)]):
        x = drawn(random, dtype, shape)
        y = Tensor((), dtype, 1 / 128, lowest(dtype) + 128) if x.scale else Tensor()
        yield single(op, [x], y, "L2Norm")


@cases("LOCAL_RESPONSE_NORMALIZATION")
def local_response(op, random):
    for radius, beta in [(0, 1.0), (2, 0.75), (20, 0.5)]:
        fields = {"radius": radius, "bias": 2.0, "alpha": 0.3, "beta": beta}
        yield single(op, [Tensor((1, 2, 3, 9))], Tensor(), "LocalResponseNormalization", **fields)


@cases("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def resizing(op, random):
    modes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    for dtype, mode, size in product([*USUAL, "int16"], modes, [(12, 14), (17, 3), (1, 23)]):
        x = drawn(random, dtype, (2, 6, 7, 5))
        yield single(op, [x, constant(size)], x.like(), op.title().replace("_", ""), **mode)


# Moving elements: for each op, the input's shape, its other operands, and its options.

MOVES = {
    "RESHAPE": [
        ((2, 6), [[3, -1]], {}),
        ((2, 6), [], {"new_shape": [4, 3]}),
        ((1,), [], {"new_shape": [0]}),
    ],
    "SQUEEZE": [((1, 3, 1), [], {}), ((1, 3, 1), [], {"squeeze_dims": [-1]})],
    "EXPAND_DIMS": [((2, 3), [axis], {}) for axis in (0, -1, [1])],
    "TRANSPOSE": [((2, 3, 4), [order], {}) for order in ([2, 0, 1], [0, -1, 1])],
    "REVERSE_V2": [((2, 3, 4), [axes], {}) for axes in ([0], [-1], [1, 2])],
    "BROADCAST_TO": [((3, 1), [[2, 3, 4]], {})],
    "TILE": [((2, 3), [[2, 3]], {})],
    "PAD": [
        ((2, 3), [[[1, 0], [2, 3]]], {}),
        ((1, 3, 3, 2), [[[0, 0], [0, 1], [1, 1], [0, 4]]], {}),
    ],
    "MIRROR_PAD": [((3, 4), [[[2, 0], [1, 3 + mode]]], {"mode": mode}) for mode in (0, 1)],
    "SPACE_TO_DEPTH": [((2, 6, 12, 2), [], {"block_size": n}) for n in (2, 3)],
    "DEPTH_TO_SPACE": [((2, 2, 3, 36), [], {"block_size": n}) for n in (2, 3)],
    "SPACE_TO_BATCH_ND": [
        ((2, 5, 4, 2), [[2, 3], [[1, 0], [0, 2]]], {}),
        ((2, 5, 3), [[3], [[0, 1]]], {}),
    ],
    "BATCH_TO_SPACE_ND": [
        ((12, 3, 2, 2), [[2, 3], [[1, 0], [0, 2]]], {}),
        ((6, 2, 3), [[3], [[0, 1]]], {}),
    ],
    "SLICE": [((4, 5, 6), [[1, 0, 2], [2, -1, -1]], {})],
    "STRIDED_SLICE": [
        ((4, 5, 6), [[1, -1, 0], [9, 0, -1], [2, -2, 3]], {}),
        ((4, 5, 6), [[1, 2, 3], [2, 3, 4], [1, -1, 1]], {"begin_mask": 5, "end_mask": 2}),
        ((4, 5, 6), [[-1, 1], [0, 4], [1, 1]], {"shrink_axis_mask": 1}),
        ((4, 5, 6), [[0, 2], [0, 3], [1, 1]], {"ellipsis_mask": 1, "shrink_axis_mask": 2}),
        ((4, 5), [[1, 0, 1], [3, 0, 4], [1, 1, 1]], {"new_axis_mask": 2}),
        ((4, 5), [[1, 1], [2, 3], [1, 1]], {"offset": True}),
        ((4, 5), [[3, 1], [2, 3], [1, 1]], {}),
    ],
}


@cases(" ".join(MOVES))
def moves(op, random):
    for dtype, (shape, others, fields) in product(("float32", "uint8"), MOVES[op]):
        x, name = drawn(random, dtype, shape), op.title().replace("_", "") if fields else None
        yield single(op, [x, *map(constant, others)], x.like(shape=()), name, **fields)


@cases("PADV2")
def pad_with(op, random):
    for dtype in USUAL:
        x = drawn(random, dtype, (2, 3))
        yield single(op, [x, constant([[1, 0], [2, 1]]), x.like(shape=(1,))], x.like())


@cases("CONCATENATION PACK")
def joining(op, random):
    for dtype, axis in product(USUAL, (0, 1, -1)):
        x, fields = drawn(random, dtype, (20, 30)), {"values_count": 3} if op == "PACK" else {}
        yield single(op, [x, x.like(), x.like()], x.like(), op.title(), axis=axis, **fields)
    if op == "CONCATENATION":
        *parts, y = (drawn(random, "uint8", (n, 400)) for n in range(1, 5))
        yield single(op, parts, y, "Concatenation")


@cases("UNPACK SPLIT SPLIT_V")
def splitting(op, random):
    for dtype, axis in product(("float32", "int8"), (0, -1)):
        x = drawn(random, dtype, (3, 2, 3) if op == "UNPACK" else (6, 2, 6))
        results = [x.like(), x.like(), x.like()]
        if op == "UNPACK":
            yield single(op, [x], results, "Unpack", num=3, axis=axis)
        elif op == "SPLIT":
            yield single(op, [constant(axis), x], results, "Split", num_splits=3)
        else:
            yield single(
                op, [x, constant([1, -1, 2]), constant(axis)], results, "SplitV", num_splits=3
            )


@cases("SHAPE RANK FILL RANGE BROADCAST_ARGS")
def shapes(op, random):
    yield from {
        "SHAPE": [single(op, [Tensor((2, 3))], INDEX, "Shape", out_type=2)],
        "RANK": [single(op, [Tensor((2, 3))], INDEX)],
        "FILL": [single(op, [constant([2, 3]), Tensor()], Tensor())],
        "RANGE": [
            single(op, [constant(x, dtype) for x in ends], Tensor((), dtype))
            for dtype, ends in [
                ("int32", (2, 9, 3)),
                ("int32", (5, -2, -2)),
                ("float32", (0, 1, 0.3)),
            ]
        ],
        "BROADCAST_ARGS": [single(op, [constant([3, 1]), constant([2, 1, 4])], INDEX)],
    }[op]


def index(shape, size):
    return Tensor(shape, "int32", values=(0, size - 1))


@cases("GATHER")
def gather(op, random):
    for dtype, (shape, axis, batch) in product(
        ("float32", "int8"),
        [((), 0, 0), ((2, 5), 1, 0), ((6,), -1, 0), ((3, 2), 2, 1), ((3, 4, 2), 2, -1)],
    ):
        x = drawn(random, dtype, (3, 4, 5))
        yield single(op, [x, index(shape, 3)], x.like(), "Gather", axis=axis, batch_dims=batch)


@cases("GATHER_ND")
def gather_nd(op, random):
    for shape in [(2,), (5, 1), (2, 4, 3)]:
        yield single(op, [Tensor((3, 4, 5)), index(shape, 3)], Tensor())


@cases("EMBEDDING_LOOKUP")
def embedding(op, random):
    for scale in (None, 0.3, random.uniform(0.1, 1, 7)):
        rows = Tensor((7, 2, 4), "float32" if scale is None else "int8", scale).filled(random)
        yield single(op, [index((5,), 7), rows], Tensor())


@cases("ONE_HOT")
def one_hot(op, random):
    for axis in (-1, 0, 1):
        inputs = [index((2, 3), 6), constant(4), Tensor(), Tensor()]
        yield single(op, inputs, Tensor(), "OneHot", axis=axis)


@cases("DYNAMIC_UPDATE_SLICE")
def update(op, random):
    yield single(op, [Tensor((5, 6)), Tensor((2, 3)), index((2,), 6)], Tensor())


# State and control flow. A tuple holds a model's graphs.


def weights(random, dtype, *shape):
    if dtype == "float32":
        return Tensor(shape, values=(-0.5, 0.5)).filled(random)
    return Tensor(shape, dtype, random.uniform(0.3, 0.6) / 127, values=(-127, 127)).filled(random)


def steps(op, time_major, *features):
    """The shape of a batch of 2."""
    return (((5, 2) if time_major else (2, 5)) if "SEQUENCE" in op else (2,)) + features


@cases("RNN UNIDIRECTIONAL_SEQUENCE_RNN")
def plain_recurrent(op, random):
    for dtype, (activation, flag) in product(("float32", "int8"), [(TANH, False), (RELU, True)]):
        matrices = weights(random, dtype, 4, 3), weights(random, dtype, 4, 4)
        inputs = [
            Tensor(steps(op, flag, 3)),
            *matrices,
            weights(random, "float32", 4),
            variable((2, 4)),
        ]
        fields = {"fused_activation_function": activation, "asymmetric_quantize_inputs": flag}
        fields |= {} if op == "RNN" else {"time_major": flag}
        yield single(op, inputs, Tensor(), "RNN" if op == "RNN" else "SequenceRNN", **fields)


@cases("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(op, random):
    name = "LSTM" if op == "LSTM" else "UnidirectionalSequenceLSTM"

    def gates(traits, make, count=4):
        return [None if "coupled" in traits and n == 0 else make() for n in range(count)]

    def options(traits):
        fields = {"fused_activation_function": RELU6 if "relu" in traits else TANH}
        fields |= {"cell_clip": 0.6, "proj_clip": 0.2} if "clip" in traits else {}
        return fields | ({} if op == "LSTM" else {"time_major": "time" in traits})

    for dtype, traits in product(
        ("float32", "int8"),
        ["", "coupled time relu", "peephole clip projection", "norm coupled peephole"],
    ):
        size = 3 if "projection" in traits else 4

        def matrix(*shape, dtype=dtype):
            return lambda: weights(random, dtype, *shape)

        vector = matrix(4, dtype="float32")
        inputs = [
            Tensor(steps(op, "time" in traits, 6)),
            *gates(traits, matrix(4, 6)),
            *gates(traits, matrix(4, size)),
        ]
        inputs += gates(traits, matrix(4), 3) if "peephole" in traits else [None] * 3
        inputs += gates(traits, vector)
        inputs += [matrix(3, 4)(), weights(random, "float32", 3)] if size == 3 else [None] * 2
        inputs += [variable((2, size)), variable((2, 4))]
        inputs += gates(traits, vector) if "norm" in traits else []
        yield single(op, inputs, Tensor(), name, **options(traits))

    for traits, exponent in [("", -11), ("coupled time", -13), ("clip", -15)]:
        x, y = drawn(random, "int8", steps(op, "time" in traits, 6)), drawn(random, "int8", reach=1)
        inputs = [x, *gates(traits, lambda: weights(random, "int8", 40, 6))]
        inputs += [*gates(traits, lambda: weights(random, "int8", 40, 40)), None, None, None]
        inputs += gates(traits, lambda: constant(random.integers(-3000, 3000, 40), scale=1e-4))
        inputs += [None, None, variable((2, 40), "int8", scale=y.scale, zero=y.zero)]
        inputs += [variable((2, 40), "int16", scale=2.0**exponent), *[None] * 4]
        graph = single(op, inputs, y, name, **options(traits))
        graph.nodes[0].intermediates = [
            *(Tensor((0,), "int16", 2**-12) for _ in range(4)),
            y.like(shape=(0,)),
        ]
        yield graph


@cases("SVDF")
def svdf(op, random):
    for dtype, rank in product(("float32", "int8"), (1, 2)):
        matrices = weights(random, dtype, 6, 5), weights(random, dtype, 6, 3)
        inputs = [
            Tensor((2, 5)),
            *matrices,
            weights(random, "float32", 6 // rank),
            variable((2, 18)),
        ]
        yield single(op, inputs, Tensor(), "SVDF", rank=rank, fused_activation_function=rank - 1)
    for rank in (1, 2):
        on_time = Tensor((60, 3), "int16", 2**-15, values=(-9000, 9000)).filled(random)
        bias = constant(random.integers(-(2**26), 2**26, 60 // rank), scale=2**-27)
        inputs = [drawn(random, "int8", (2, 5)), weights(random, "int8", 60, 5), on_time, bias]
        inputs += [variable((2, 180), "int16", scale=2**-12)]
        yield single(
            op,
            inputs,
            drawn(random, "int8", reach=2),
            "SVDF",
            rank=rank,
            fused_activation_function=RELU,
        )


@cases("IF")
def branch(op, random):
    for truth in (False, True):
        inputs = [constant([truth], "bool"), Tensor((3,)), Tensor((3,))]
        main = single(op, inputs, Tensor((3,)), "If", then_subgraph_index=1, else_subgraph_index=2)
        yield main, *(single(x, [Tensor((3,)), Tensor((3,))], Tensor((3,))) for x in ("ADD", "MUL"))


@cases("WHILE")
def loop(op, random):
    """Adds up the first rows of a matrix, which it takes out in two ways."""

    def state():
        return [Tensor((1,), "int32", values=(0, 3)), Tensor((5, 3)), Tensor((3,))]

    main = single(op, state(), state(), "While", cond_subgraph_index=1, body_subgraph_index=2)
    condition, body = Graph(inputs=state()), Graph(inputs=state())
    condition.add("LESS", [condition.inputs[0], constant([5])], BOOL.like(shape=(1,)))
    count, rows, total = body.inputs
    after = body.add("ADD", [count, constant([1])], count.like())
    row = body.add(
        "STRIDED_SLICE",
        [rows, count, after, constant([1])],
        total.like(),
        "StridedSlice",
        shrink_axis_mask=1,
    )
    corner = body.add(
        "CONCATENATION", [count, constant([0])], INDEX.like(shape=(2,)), "Concatenation"
    )
    piece = body.add("SLICE", [rows, corner, constant([1, 3])], Tensor((1, 3)))
    again = body.add("RESHAPE", [piece, constant([3])], total.like())
    body.outputs = [after, rows, body.add("ADD_N", [total, row, again], total.like())]
    yield main, condition, body

    # Keras replaces row n of its outputs by joining what lies before and after it.
    start = [constant([0]), *state()[1:]]
    main = single(op, start, state(), "While", cond_subgraph_index=1, body_subgraph_index=2)
    body = Graph(inputs=state())
    count, rows, total = body.inputs
    after = body.add("ADD", [count, constant([1])], count.like())
    size, corner = (
        body.add("CONCATENATION", [x, constant([n])], INDEX.like(shape=(2,)), "Concatenation")
        for x, n in [(count, -1), (after, 0)]
    )
    total = body.add("SIN", [total], total.like())
    parts = [
        body.add("SLICE", [rows, constant([0, 0]), size], Tensor()),
        body.add("EXPAND_DIMS", [total, constant(0)], Tensor((1, 3))),
        body.add("SLICE", [rows, corner, constant([-1, -1])], Tensor()),
    ]
    body.outputs = [after, body.add("CONCATENATION", parts, rows.like(), "Concatenation"), total]
    yield main, condition, body


@cases("CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE")
def resources(op, random):
    """A streaming model's buffer, which keeps the last few inputs."""
    for dtype in ("float32", "int8"):
        x, main, start = drawn(random, dtype, (1, 3)), Graph(), Graph(outputs=[])
        main.add("CALL_ONCE", [], [], "CallOnce", init_subgraph_index=1)
        first, second = (
            graph.add(
                "VAR_HANDLE", [], Tensor((), "resource"), "VarHandle", shared_name="stream/states"
            )
            for graph in (start, main)
        )
        start.add("ASSIGN_VARIABLE", [first, x.like(shape=(2, 3)).filled(random)], [])
        old = main.add("READ_VARIABLE", [second], x.like(shape=(2, 3)))
        both = main.add("CONCATENATION", [old, x], x.like(shape=(3, 3)), "Concatenation")
        new = main.add("SLICE", [both, constant([1, 0]), constant([2, 3])], old.like())
        main.add("ASSIGN_VARIABLE", [second, new], [])
        main.outputs = [both]
        yield main, start
