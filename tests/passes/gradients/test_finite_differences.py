"""Gradients of random programs against finite differences, which know nothing of the rules."""

import sys
from collections import Counter
from dataclasses import dataclass, replace
from random import Random

import numpy as np

import tinyiree
from tests.differential.draft import Draft
from tests.differential.families import extend
from tinyiree.ir import Builder, Function, Module, Region, TensorType
from tinyiree.ir.builder import Names
from tinyiree.ir.types import BOOL, F64, I32, kind
from tinyiree.ir.updating import remove_dead_code
from tinyiree.passes.decompose.notation import Tensor, total

SMOOTH = "sine cosine tanh logistic chlo.erf chlo.atan chlo.asinh chlo.square".split()  # noqa: SIM905


@dataclass
class SmoothDraft(Draft):
    """The same ops, on small tensors of doubles that are never rounded to whole numbers."""

    def size(self, most=6):
        return 0 if self.chance(0.01) else self.random.randint(1, max(1, min(most, 6)))

    def dtype(self, kinds="biufc"):
        dtypes = [BOOL, I32, np.dtype("i1"), np.dtype("u1"), np.dtype("c16"), *[F64] * 12]
        return self.random.choice([each for each in dtypes if kind(each) in kinds])

    def array(self, shape, dtype, wild):
        if kind(dtype) not in "fc":
            return super().array(shape, dtype, wild=False)
        return noise(np.random.default_rng(self.random.randrange(2**16)), shape, dtype)

    def whole(self, value, most=None):
        return value

    def move(self, name, *operands, **attributes):
        if name == "clamp":  # a bound that is x itself would keep it on the kink, whatever the step
            low, high = (self.fresh(each.shape, each.dtype) for each in operands[::2])
            operands = low, operands[1], high
        return super().move(name, *operands, **attributes)


def noise(numbers, shape, dtype):
    real, imaginary = numbers.normal(size=(2, *shape))
    return np.asarray(real + 1j * imaginary if kind(dtype) == "c" else real).astype(dtype)


def weighted_sum(builder, values, numbers):
    loss = Tensor(builder, builder.full((), 0, F64))
    for value in values:
        if kind(value.dtype) in "fc":
            weights = loss.wrap(builder.constant(noise(numbers, value.shape, value.dtype)))
            loss += total((loss.wrap(value) * weights).real.astype(F64), range(value.rank))
    return loss.value


def draw(seed):
    """A program with a scalar result, its arguments, and which of them have a gradient."""
    draft, numbers = SmoothDraft(Random(seed), for_xla=False), np.random.default_rng(seed)
    first = draft.array(draft.shape(most=200), F64, wild=False)
    draft.values.append(draft.builder.value(TensorType(first.shape, F64)))
    draft.arguments[draft.values[0]] = first
    for _ in range(draft.random.randint(1, 5)):
        extend(draft, 1)
        if draft.chance(0.3):
            draft.values.append(draft.builder.op(draft.random.choice(SMOOTH), draft.any("f")))
    loss = weighted_sum(draft.builder, draft.values, numbers)
    body = Region(tuple(draft.arguments), tuple(draft.builder.operations), (loss,))
    arguments = list(draft.arguments.values())
    wrt = [n for n, x in enumerate(arguments) if x.dtype in (F64, np.complex128)]
    return Module((Function("main", remove_dead_code(body)),)), arguments, wrt


def gradient_as_loss(module, wrt, seed):
    """A weighted sum of the gradients, to be differentiated once more."""
    main = tinyiree.grad(module, wrt)["main"]
    builder = Builder(names=Names(main.body))
    loss = weighted_sum(builder, main.body.results[1:], np.random.default_rng(seed))
    body = Region(main.body.arguments, (*main.body.operations, *builder.operations), (loss,))
    return Module((replace(main, body=body),))


def difference(module, arguments, n, step):
    def at(x):
        return tinyiree.interpret(module, *arguments[:n], x, *arguments[n + 1 :])

    return (at(arguments[n] + step) - at(arguments[n] - step)) / 2


def check(seed, order=1, device=None):
    module, arguments, wrt = draw(seed)
    try:
        module = gradient_as_loss(module, wrt, seed) if order == 2 else module
        return assert_slopes(module, arguments, wrt, seed, device)
    except tinyiree.UnsupportedError as error:
        assert error.message.startswith("stablehlo.while has no gradient"), f"seed {seed}: {error}"
        return "refused"


def assert_slopes(module, arguments, wrt, seed=0, device=None):
    """Compares the slope in a random direction for each argument, and says how that went."""
    gradient = tinyiree.grad(module, wrt)
    if device:
        loss, *gradients = tinyiree.compile(gradient, device=device)(*arguments)
    else:
        loss, *gradients = tinyiree.interpret(str(gradient), *arguments)
    if not all(np.isfinite(each).all() for each in (loss, *gradients)):
        return "singular"  # such as the square root of a pad's zeros
    np.testing.assert_allclose(loss, tinyiree.interpret(module, *arguments), 1e-9, 1e-9)
    numbers = np.random.default_rng([seed, 1])
    for n, of_argument in zip(wrt, gradients, strict=True):
        direction = noise(numbers, arguments[n].shape, arguments[n].dtype)
        coarse, fine = (difference(module, arguments, n, h * direction) / h for h in (4e-6, 1e-6))
        tolerance = 1e-5 * abs(fine) + 1e-7 * (1 + abs(loss))
        if not abs(coarse - fine) <= tolerance:
            return "singular"  # a step has crossed a jump or a kink
        slope = (of_argument * direction).sum().real
        assert abs(slope - fine) <= tolerance, f"seed {seed}, argument {n}: {slope}, not {fine}"
    return "compared"


def assert_mostly_compared(seeds, **options):
    outcomes = Counter(check(seed, **options) for seed in seeds)
    assert outcomes["compared"] >= 0.75 * len(seeds), outcomes
    assert outcomes["singular"] <= 0.03 * len(seeds) + 1, outcomes


def test_first_derivatives():
    assert_mostly_compared(range(80))


def test_second_derivatives():
    assert_mostly_compared(range(150, 170), order=2)


def test_compiled():
    assert_mostly_compared(range(200, 203), device="local-task")


if __name__ == "__main__":  # a long run: python -m ... FIRST_SEED LAST_SEED ORDER [DEVICE]
    first, last, order = map(int, sys.argv[1:4])
    print(Counter(check(seed, order, *sys.argv[4:]) for seed in range(first, last)))
