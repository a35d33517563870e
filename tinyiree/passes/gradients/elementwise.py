"""Rules for elementwise ops. At a kink or a tie, they choose the slope that JAX does."""

import math
from collections.abc import Callable

from tinyiree.ir import Operation
from tinyiree.ir.types import I64, kind
from tinyiree.passes.decompose.notation import (
    Tensor,
    conjugate,
    cos,
    exp,
    join,
    log,
    maximum,
    sin,
    total,
    where,
)
from tinyiree.passes.gradients.registry import Gradients, gradient_of, unbroadcast

ROOT_PI = math.sqrt(math.pi)

# For y = f(x): the gradient of x, from that of y.
UNARY: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "negate": lambda g, x, y: -g,
    "convert": lambda g, x, y: g,  # every gradient is converted to its value's type
    "sqrt": lambda g, x, y: g * (0.5 / y),
    "rsqrt": lambda g, x, y: g * (-0.5 * (y / x)),
    "cbrt": lambda g, x, y: g / (3 * y * y),
    "exponential": lambda g, x, y: g * y,
    "exponential_minus_one": lambda g, x, y: g * exp(x),
    "exp2": lambda g, x, y: g * (math.log(2) * y),
    "log2": lambda g, x, y: g / (math.log(2) * x),
    "log": lambda g, x, y: g / x,
    "log_plus_one": lambda g, x, y: g / (1 + x),
    "logistic": lambda g, x, y: g * (y * (1 - y)),
    "sine": lambda g, x, y: g * cos(x),
    "cosine": lambda g, x, y: -g * sin(x),
    "tan": lambda g, x, y: g * (1 + y * y),
    "tanh": lambda g, x, y: g * ((1 + y) * (1 - y)),
    "chlo.square": lambda g, x, y: g * (2 * x),
    "chlo.tan": lambda g, x, y: g * (1 + y * y),
    "chlo.asin": lambda g, x, y: g * ((1 - x) * (1 + x)).apply("rsqrt"),
    "chlo.acos": lambda g, x, y: -g * ((1 - x) * (1 + x)).apply("rsqrt"),
    "chlo.atan": lambda g, x, y: g / (1 + x * x),
    "chlo.sinh": lambda g, x, y: g * x.apply("chlo.cosh"),
    "chlo.cosh": lambda g, x, y: g * x.apply("chlo.sinh"),
    "chlo.asinh": lambda g, x, y: g * (x * x + 1).apply("rsqrt"),
    "chlo.acosh": lambda g, x, y: g * (x - 1).apply("rsqrt") * (x + 1).apply("rsqrt"),
    "chlo.atanh": lambda g, x, y: g / ((1 - x) * (1 + x)),
    "chlo.erf": lambda g, x, y: g * (2 / ROOT_PI * exp(-x * x)),
    "chlo.erfc": lambda g, x, y: g * (-2 / ROOT_PI * exp(-x * x)),
    "chlo.erf_inv": lambda g, x, y: g * (ROOT_PI / 2 * exp(y * y)),
    "chlo.lgamma": lambda g, x, y: g * x.apply("chlo.digamma"),
    "chlo.digamma": lambda g, x, y: g * x.like(1).apply("chlo.polygamma", x),
    # As in JAX, the gradient of x + iy is ∂/∂x - i ∂/∂y. Then the formulas above hold for complex
    # numbers as they stand, and only ops that tell the two parts apart need a thought.
    "real": lambda g, x, y: g,
    "imag": lambda g, x, y: join(g.like(0), -g) if kind(x.dtype) == "c" else g.like(0),
    "chlo.conj": lambda g, x, y: conjugate(g),
}


@gradient_of(" ".join(UNARY))
def unary(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    return [UNARY[op.name.removeprefix("stablehlo.")](g, x, g.wrap(op.result))]


@gradient_of("add")
def add(op: Operation, g: Tensor, x: Tensor, y: Tensor) -> Gradients:
    return g, g


@gradient_of("subtract")
def subtract(op: Operation, g: Tensor, x: Tensor, y: Tensor) -> Gradients:
    return g, -g


@gradient_of("multiply")
def multiply(op: Operation, g: Tensor, x: Tensor, y: Tensor) -> Gradients:
    return g * y, g * x


@gradient_of("fma")
def fused_multiply_add(op: Operation, g: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Gradients:
    return g * y, g * x, g


@gradient_of("divide")
def divide(op: Operation, g: Tensor, x: Tensor, y: Tensor) -> Gradients:
    of_x = g / y
    return of_x, -of_x * g.wrap(op.result)


@gradient_of("remainder")
def remainder(op: Operation, g: Tensor, x: Tensor, y: Tensor) -> Gradients:
    whole_times = ((x - g.wrap(op.result)) / y).apply("round_nearest_even")
    return g, -g * whole_times


@gradient_of("power")
def power(op: Operation, g: Tensor, x: Tensor, y: Tensor) -> Gradients:
    lowered = y - 1
    conversion = unbroadcast(y.value).made_by("stablehlo.convert")
    if conversion and kind(conversion.operands[0].dtype) in "iu":
        # A polynomial's term x ** 0 has the slope 0 even at 0, where 0 * x ** -1 is NaN.
        lowered = where(y == 0, 0, lowered).astype(I64).astype(y.dtype)
    return g * (y * x**lowered), g * (log(where(x == 0, 1, x)) * g.wrap(op.result))


@gradient_of("atan2")
def atan2(op: Operation, g: Tensor, y: Tensor, x: Tensor) -> Gradients:
    square = x * x + y * y
    return g * (x / square), g * (-y / square)


@gradient_of("chlo.polygamma")
def polygamma(op: Operation, g: Tensor, n: Tensor, x: Tensor) -> Gradients:
    return None, g * (n + 1).apply("chlo.polygamma", x)


@gradient_of("chlo.zeta")
def zeta(op: Operation, g: Tensor, s: Tensor, q: Tensor) -> Gradients:
    return None, -g * s * (s + 1).apply("chlo.zeta", q)


@gradient_of("complex")
def complex_(op: Operation, g: Tensor, x: Tensor, y: Tensor) -> Gradients:
    return g.real, -g.imag


@gradient_of("abs")
def absolute(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    if kind(x.dtype) == "c":
        size = g.wrap(op.result)
        return [conjugate(x) * (g / where(size == 0, 1, size)).astype(x.dtype)]
    return [where(x >= 0, g, -g)]


@gradient_of("maximum minimum")
def extremum(op: Operation, g: Tensor, x: Tensor, y: Tensor) -> Gradients:
    result, share = g.wrap(op.result), where(x == y, 0.5 * g, g)
    return where(x == result, share, 0), where(y == result, share, 0)


@gradient_of("clamp")
def clamp(op: Operation, g: Tensor, low: Tensor, x: Tensor, high: Tensor) -> Gradients:
    floor, ceiling = low.broadcast(x.shape), high.broadcast(x.shape)
    chosen = (
        (x < floor) & (floor < ceiling),
        (floor < x) & (x < ceiling),
        ceiling < maximum(x, floor),
    )
    gradients = zip((where(each, g, 0) for each in chosen), (low, x, high))
    return [each if of.rank == x.rank else total(each, range(x.rank)) for each, of in gradients]


@gradient_of("select")
def select(op: Operation, g: Tensor, condition: Tensor, x: Tensor, y: Tensor) -> Gradients:
    return None, where(condition, g, 0), where(condition, 0, g)


@gradient_of("reduce_precision")
def reduce_precision(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    """It stands for a conversion to a narrower float and back, which rounds the gradient too."""
    return [g.apply(op.name, **op.attributes)]


@gradient_of("bitcast_convert")
def bitcast(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    return [g] if x.dtype == g.dtype else None
