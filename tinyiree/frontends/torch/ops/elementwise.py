"""Ops that work on each element alone. Their tensors come in one type, and a `Scalar` as it is."""

import math
import operator
from collections.abc import Callable
from functools import partial

from tinyiree.frontends.arrays import arithmetic
from tinyiree.frontends.arrays.arithmetic import clip, is_float, is_nan, nonzero, truncate
from tinyiree.frontends.torch.ops.table import Call, Number, elementwise, rule
from tinyiree.ir.types import I32, kind
from tinyiree.passes.decompose import notation
from tinyiree.passes.decompose.notation import (
    Tensor,
    atan2,
    broadcast_together,
    cos,
    expm1,
    join,
    log,
    maximum,
    minimum,
    sin,
    where,
)

# Ops that StableHLO has too, under this name.
SAME = {
    **{name: name for name in ("sqrt", "rsqrt", "log", "log2", "exp2", "tan", "tanh")},
    **{name: f"chlo.{name}" for name in ("asin", "acos", "atan", "sinh", "cosh", "erf", "erfc")},
    **{name: f"chlo.{name}" for name in ("asinh", "acosh", "atanh", "lgamma")},
    "bitwise_not": "not",
    "cos": "cosine",
    "erfinv": "chlo.erf_inv",
    "exp": "exponential",
    "expm1": "exponential_minus_one",
    "log1p": "log_plus_one",
    "neg": "negate",
    "sigmoid": "logistic",
    "sin": "sine",
    "special_i1e": "chlo.bessel_i1e",
}
# Likewise, but these leave an integer as it is.
ROUNDING = {"floor": "floor", "ceil": "ceil", "round": "round_nearest_even"}
# Each of these has a form for two tensors, and one for a tensor and a number.
BINARY: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(operator, name) for name in ("mul", "eq", "ne", "lt", "le", "gt", "ge")},
    "fmod": operator.mod,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
}


def _same(x: Tensor, *, name: str) -> Tensor:
    return x.apply(name)


def _rounded(x: Tensor, *, name: str) -> Tensor:
    return x.apply(name) if is_float(x) else x


for theirs, ours in SAME.items():
    elementwise(theirs)(partial(_same, name=ours))
for theirs, ours in ROUNDING.items():
    elementwise(theirs)(partial(_rounded, name=ours))
for theirs, function in BINARY.items():
    elementwise(f"{theirs}.Tensor {theirs}.Scalar")(function)

elementwise("trunc")(truncate)
elementwise("isnan")(is_nan)
elementwise("relu")(arithmetic.relu)
elementwise("maximum")(lambda x, y: maximum(x, y))
elementwise("minimum")(lambda x, y: minimum(x, y))
elementwise("fmax")(lambda x, y: where(is_nan(x), y, where(is_nan(y), x, maximum(x, y))))
elementwise("fmin")(lambda x, y: where(is_nan(x), y, where(is_nan(y), x, minimum(x, y))))
elementwise("atan2")(lambda y, x: atan2(y, x))
elementwise("reciprocal")(lambda x: 1 / x)
elementwise("log10")(lambda x: log(x) / math.log(10))
elementwise("ldexp.Tensor")(lambda x, n: x * n.apply("exp2"))
elementwise("logical_not")(lambda x: ~nonzero(x))
elementwise("logical_and")(lambda x, y: nonzero(x) & nonzero(y))
elementwise("logical_or")(lambda x, y: nonzero(x) | nonzero(y))
elementwise("logical_xor")(lambda x, y: nonzero(x) ^ nonzero(y))
elementwise("remainder.Tensor remainder.Scalar")(lambda x, y: arithmetic.modulo(x, x.like(y)))
elementwise("remainder.Scalar_Tensor")(lambda x, y: arithmetic.modulo(y.like(x), y))
elementwise("clamp clamp.Tensor hardtanh")(clip)
elementwise("leaky_relu")(arithmetic.leaky_relu)
elementwise("abs")(arithmetic.absolute)
elementwise("pow.Tensor_Tensor pow.Tensor_Scalar")(arithmetic.power)
elementwise(
    "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
    "__rshift__.Tensor __rshift__.Scalar"
)(arithmetic.shift_right)
elementwise("gelu")(lambda x, approximate: arithmetic.gelu(x, approximate == "tanh"))
elementwise("pow.Scalar")(lambda base, x: x.like(base) ** x)
elementwise("_conj _conj_physical")(notation.conjugate)


def _scaled(x: Tensor, alpha: Number) -> Tensor:
    return x if not isinstance(alpha, Tensor) and alpha == 1 else x * alpha


@elementwise("add.Tensor add.Scalar")
def add(x: Tensor, y: Number, alpha: Number) -> Tensor:
    return x + _scaled(x.like(y), alpha)


@elementwise("sub.Tensor sub.Scalar")
def subtract(x: Tensor, y: Number, alpha: Number) -> Tensor:
    return x - _scaled(x.like(y), alpha)


@elementwise("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode")
def divide(x: Tensor, y: Number, rounding: str | None = None) -> Tensor:
    if rounding == "floor":
        return arithmetic.floor_divide(x, x.like(y))
    return truncate(x / y) if rounding == "trunc" else x / y


@elementwise("sign")
def sign(x: Tensor) -> Tensor:
    """That of NaN is 0."""
    return where(x > 0, x.like(1), where(x < 0, x.like(-1), 0))


@elementwise("signbit")
def sign_bit(x: Tensor) -> Tensor:
    return (x.bits() & notation.sign_bit(x.dtype)) != 0 if is_float(x) else x < 0


@elementwise("copysign.Tensor copysign.Scalar")
def copy_sign(x: Tensor, y: Number) -> Tensor:
    return notation.copysign(abs(x), x.like(y))


@elementwise("isinf")
def is_infinite(x: Tensor) -> Tensor:
    if kind(x.dtype) == "c":
        return is_infinite(x.real) | is_infinite(x.imag)
    return abs(x) == math.inf if is_float(x) else x != x


@elementwise("nextafter", widens=False)
def next_after(x: Tensor, y: Tensor) -> Tensor:
    x, y = broadcast_together(x, y)
    return x.apply("chlo.next_after", y)


@elementwise("round.decimals")
def round_to_decimals(x: Tensor, decimals: int) -> Tensor:
    if decimals < 0:
        return _rounded(x / 10**-decimals, name="round_nearest_even") * 10**-decimals
    return _rounded(x * 10**decimals, name="round_nearest_even") / 10**decimals


@elementwise("hypot")
def hypotenuse(x: Tensor, y: Tensor) -> Tensor:
    return abs(join(x, y))  # which takes care that no square overflows


@elementwise("angle")
def angle(x: Tensor) -> Tensor:
    if kind(x.dtype) == "c":
        return atan2(x.imag, x.real)
    return where(is_nan(x), x, where(x < 0, x.like(math.pi), 0))


@elementwise("digamma")
def digamma(x: Tensor) -> Tensor:
    """At 0, PyTorch gives the limit from the side that the sign says."""
    return where(x == 0, -1 / x, x.apply("chlo.digamma"))


@elementwise("elu")
def elu(x: Tensor, alpha: Number, scale: Number, input_scale: Number) -> Tensor:
    return _scaled(where(x > 0, x, _scaled(expm1(_scaled(x, input_scale)), alpha)), scale)


@elementwise(
    "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Tensor __lshift__.Scalar"
)
def shift_left(x: Tensor, amount: Number) -> Tensor:
    return x << amount


@rule("where.self")
def select(call: Call, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return where(nonzero(condition).broadcast(call.shape), call.tensor(x), call.tensor(y))


@rule("complex")
def from_parts(call: Call, real: Tensor, imaginary: Tensor) -> Tensor:
    return join(real, imaginary)


@rule("polar")
def polar(call: Call, radius: Tensor, angle: Tensor) -> Tensor:
    return join(radius * cos(angle), radius * sin(angle))


@rule("frexp.Tensor", widens=True)
def mantissa_and_exponent(call: Call, x: Tensor) -> list[Tensor]:
    """Read from the bits, once a subnormal number has been scaled up to a normal one."""
    digits, lowest = x.limits.nmant, x.limits.minexp
    is_tiny, is_plain = abs(x) < x.limits.smallest_normal, (x != 0) & x.apply("is_finite")
    bits = where(is_tiny, x * 2.0**digits, x).bits()
    field = ((1 << x.limits.nexp) - 1) << digits
    exponent = ((bits & field) >> digits).astype(I32) + lowest
    mantissa = ((bits & ~bits.like(field)) | x.like(0.5).bits()).bitcast(x.dtype)
    exponent = where(is_tiny, exponent - digits, exponent)
    return [where(is_plain, mantissa, x), where(is_plain, exponent, 0)]
