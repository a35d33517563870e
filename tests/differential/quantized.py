"""Random ops on quantized types. Each gives back plain tensors, which any other op can take."""

import math
from dataclasses import replace

import numpy as np

from tinyiree.ir import TensorType
from tinyiree.ir.ops.numerics import bit_width
from tinyiree.ir.types import BF16, ELEMENT_TYPES, F16, F32, F64, Quantization, integer_range

STORAGE = [ELEMENT_TYPES[name] for name in ("i4", "ui4", *["i8", "ui8"] * 2, "i16", "ui16", "i32")]
EXACT = "abs negate sign floor ceil round_nearest_even round_nearest_afz sqrt"
TABULATED = "exponential log tanh logistic rsqrt sine cbrt"  # exact only through a table


def draw_type(draft, shape, dtype, expressed, step, axis=None, symmetric=False):
    """Scales lie around `step`. Powers of two make many ties."""
    random, (low, high) = draft.random, integer_range(dtype)
    count = 1 if axis is None or not shape[axis] else shape[axis]
    numbers = np.random.default_rng(random.randrange(2**16))
    exponents = math.log2(step) + numbers.uniform(-1, 1, count)
    scales = 2.0 ** np.clip(exponents.round() if draft.chance(0.3) else exponents, -13, 13)
    middle, spread = (low + high + 1) // 2, min(high - low, 400) // 2
    zeros = numbers.integers(middle - spread, middle + spread + 1, count)
    zeros = zeros * (not symmetric and draft.chance(0.8))
    is_inside = low < zeros.min() and zeros.max() < high
    bounds = (low + 1, high - 1) if draft.chance(0.15) and is_inside else (low, high)
    axis = axis if axis is not None and shape[axis] else None
    parameters = tuple(scales.tolist()), tuple(zeros.tolist())
    return TensorType(shape, dtype, Quantization(expressed, *parameters, bounds, axis))


def draw_expressed(draft):
    return draft.random.choice([F32] * 5 + [d for d in (F16, BF16, F64) if d not in draft.missing])


def draw_axis(draft, rank):
    return draft.random.randrange(rank) if rank and draft.chance(0.4) else None


def spread_over(draft, shape, dtype):
    """Integers from all over a narrow range, since results that saturate would hide a fault."""
    low, high = integer_range(dtype)
    numbers = np.random.default_rng(draft.random.randrange(2**16))
    integers = numbers.integers(max(low, -(2**20)), min(high, 2**20) + 1, shape)
    return draft.given(np.asarray(integers).astype(dtype))


def plain(draft, value):
    if not value.type.quantization:
        return value
    if draft.chance(0.3):
        return draft.builder.op("uniform_dequantize", value)
    return draft.builder.op("bitcast_convert", value, type=TensorType(value.shape, value.dtype))


def quantized_product(draft, name, x, y, shape, terms, attributes):
    """x and y give the shapes. Sums of integers are exact, whatever the scales."""
    dtype = draft.random.choice([each for each in STORAGE if bit_width(each) <= 16])
    expressed, axis, place = draw_expressed(draft), None, None
    if name == "convolution":
        axis, place = (attributes[f"{x}output_feature_dimension"] for x in ("kernel_", ""))
    else:
        taken = [*attributes["rhs_batching_dimensions"], *attributes["rhs_contracting_dimensions"]]
        if free := [d for d in range(y.rank) if d not in taken]:
            axis, place = free[-1], len(shape) - 1
    if draft.chance(0.5) or (axis is not None and not y.shape[axis]):
        axis = place = None
    step = 4 / 2 ** bit_width(dtype)
    types = [
        draw_type(draft, x.shape, dtype, expressed, step),
        draw_type(draft, y.shape, dtype, expressed, step, axis, symmetric=name != "convolution"),
    ]
    operands = [
        draft.builder.op("bitcast_convert", spread_over(draft, type.shape, dtype), type=type)
        for type in types
    ]
    storage = draft.random.choice(STORAGE)
    step = 16 * (terms + 1) / 2 ** bit_width(storage)
    type = draw_type(draft, shape, storage, expressed, step, place if draft.chance(0.5) else None)
    return plain(draft, draft.builder.op(name, *operands, type=type, **attributes))


def quantized_chain(draft):
    """Into a quantized type, through a few ops, and out again."""
    builder, choice = draft.builder, draft.random.choice
    expressed, dtype = draw_expressed(draft), choice(STORAGE)
    step = 8 / 2 ** min(bit_width(dtype), 21)

    def another(like):
        """A type that differs from that of `like` in its scales and zero points, or not at all."""
        old = like.type.quantization
        new = draw_type(draft, like.shape, dtype, expressed, step, old.axis).quantization
        zeros = tuple(np.clip(new.zero_points, *old.bounds).tolist())
        new = old if draft.chance(0.4) else replace(new, zero_points=zeros, bounds=old.bounds)
        return replace(like.type, quantization=new)

    def operand(type):
        if draft.chance(0.3):
            return builder.op("uniform_quantize", draft.of(type.shape, expressed), type=type)
        return builder.op("bitcast_convert", spread_over(draft, type.shape, dtype), type=type)

    shape = draft.any().shape
    x = operand(draw_type(draft, shape, dtype, expressed, step, draw_axis(draft, len(shape))))
    for _ in range(draft.random.randint(0, 3)):
        steps = "add transpose broadcast requantize"
        if x.type.quantization.axis is None:
            steps += " unary unary binary binary select clamp reduce pad"
        match choice(steps.split()):
            case "add":
                x = builder.op("add", x, operand(another(x)), type=another(x))
            case "transpose":
                x = builder.op("transpose", x, permutation=draft.shuffled(range(x.rank)))
            case "broadcast" if x.rank < 4 and x.size < 5000:
                type, places = TensorType((2, *x.shape), dtype), range(1, x.rank + 1)
                axis = x.type.quantization.axis
                moved = replace(x.type.quantization, axis=None if axis is None else axis + 1)
                type = replace(type, quantization=moved)
                x = builder.op("broadcast_in_dim", x, type=type, broadcast_dimensions=places)
            case "requantize":
                type = draw_type(draft, x.shape, dtype, expressed, step, draw_axis(draft, x.rank))
                x = builder.op("uniform_quantize", x, type=type)
            case "unary":
                names = f"{EXACT} {TABULATED}" if x.rank and bit_width(dtype) <= 8 else EXACT
                x = builder.op(choice(names.split()), x, type=another(x))
            case "binary":
                name = choice(["subtract", "multiply", "divide", "maximum", "minimum"])
                x = builder.op(name, x, operand(another(x)), type=another(x))
            case "select":
                y, direction = operand(another(x)), choice(["LT", "EQ", "GE"])
                type = TensorType(x.shape, bool)
                chosen = builder.op("compare", x, y, type=type, comparison_direction=direction)
                x = builder.op("select", chosen, x, y, type=another(x))
            case "clamp":
                low, high = (operand(replace(another(x), shape=())) for _ in range(2))
                x = builder.op("clamp", low, x, high, type=another(x))
            case "reduce" if x.rank and bit_width(dtype) <= 8 and expressed in (F32, F64):
                scalar, name = replace(x.type, shape=()), choice(["maximum", "minimum"])
                body = builder.region(
                    [scalar] * 2,
                    lambda inner, a, b, name=name: inner.op(name, a, b, type=a.type),
                )
                type = replace(x.type, shape=x.shape[1:])
                x = builder.op(
                    "reduce", x, operand(scalar), type=type, regions=[body], dimensions=[0]
                )
            case "pad" if x.size < 5000:
                low = [choice([0, 1]) for _ in x.shape]
                x = builder.pad(x, low, low[::-1], filler=operand(replace(x.type, shape=())))
    return plain(draft, x)
