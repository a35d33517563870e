"""Each exercise refuses plausible wrong answers, and accepts a right one unlike the notebook's.

The notebooks' own answers are run by `test_answers.py`.
"""

import heapq
import json
import math
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tinyiree.course import check_answer
from tinyiree.course.bugs import lab1, lab2, lab5
from tinyiree.course.exercises.checks import CHECKS
from tinyiree.ir import Module, rewrite
from tinyiree.scheduling import Schedule

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").rglob("[0-9]*.ipynb"))
DEFAULT = tinyiree.default_pipeline()
ANSWERS = {}  # for each exercise, a function that gives a right answer and then the wrong ones


def answers(exercise):
    return lambda function: ANSWERS.setdefault(exercise, function)


def listed(exercise, *all):
    ANSWERS[exercise] = lambda folder: all


class Parts(tuple):
    """An answer of several arguments."""


def main(arguments, result, *lines):
    head = f"func.func @main({arguments}) -> {result} {{"
    return "\n".join([head, *lines, f"return %y : {result} }}"])


def as_pass(rule):
    return lambda module: rewrite(module, rule)


def scaled(name, number):
    T = "tensor<4xf32>"
    return main(
        f"%x: {T}",
        T,
        f"%c = stablehlo.constant dense<{number}> : {T}",
        f"%s = stablehlo.multiply %c, %x : {T}",
        f"%y = stablehlo.{name} %s, %x : {T}",
    )


listed(
    "1.1",
    scaled("maximum", 0.125),
    scaled("minimum", 0.125),
    scaled("maximum", 0.0),
    main("%x: T", "T", "%y = stablehlo.constant dense<[-2.0, -1.0, 0.0, 8.0]> : T").replace(
        "T", "tensor<4xf32>"
    ),
    scaled("max", 0.125),
)
listed(
    "1.2",
    DEFAULT.replace("form-dispatches", lambda module: module),
    DEFAULT,
    DEFAULT.without("simplify"),
    DEFAULT.without("form-dispatches").until("flow"),
)


@answers("1.3")
def _(folder):
    def swish(size, top="6.0"):
        lines = [
            f"%{n} = stablehlo.constant dense<{v}> : T" for n, v in enumerate(["0.0", "3.0", top])
        ]
        lines += ["%s = stablehlo.add %x, %1 : T", "%c = stablehlo.clamp %0, %s, %2 : T"]
        lines += ["%p = stablehlo.multiply %c, %x : T", "%y = stablehlo.divide %p, %2 : T"]
        return main("%x: T", "T", *lines).replace("T", f"tensor<{size}xf32>")

    compiled = [tinyiree.compile(t, device="python") for t in (swish(5), swish(7), swish(5, "5.0"))]
    return *compiled, swish(5)


def with_row(*lines):
    text = main("%rows: M, %row: V", "M", *lines).replace("M", "tensor<2x3xf32>")
    return text.replace("V", "tensor<3xf32>").replace("R", "tensor<1x3xf32>")


TWO_ROWS = """%r = stablehlo.reshape %row : (V) -> R
%two = stablehlo.concatenate %r, %r, dim = 0 : (R, R) -> M"""
listed(
    "2.1",
    with_row(TWO_ROWS, "%y = stablehlo.add %two, %rows : M"),
    with_row(TWO_ROWS, "%y = stablehlo.add %two, %two : M"),
    with_row("%y = stablehlo.add %rows, %row : M"),
    with_row("%y = stablehlo.broadcast_in_dim %row, dims = [0] : (V) -> M"),
)


def by_recursion(wrap=cache, results=slice(None), operands=slice(None)):
    def depth(function):
        @wrap
        def of(value):
            op = value.producer
            return 1 + max(map(of, op.operands[operands]), default=0) if op else 0

        return max(map(of, function.body.results[results]))

    return depth


listed(
    "2.2",
    by_recursion(),
    lambda function: len(function.body.operations),
    by_recursion(results=slice(1)),
    by_recursion(operands=slice(1)),
    by_recursion(wrap=lambda function: function),
)


def weighing(keep=lambda array: len(np.unique(array)) > 1, size=np.size, order=sorted):
    def weights(module):
        arrays = [op["value"] for op in module.walk() if "value" in op.attributes]
        sizes = np.array(order(size(array) for array in arrays if keep(array)))
        return [sizes.sum(), sizes[-2:].sum() / sizes.sum()]

    return weights


listed("2.3", weighing(), weighing(keep=np.size), weighing(size=len), weighing(order=list))


def softplus(logarithm=lambda b, e: b.op("log_plus_one", e), cut=0):
    def decomposition(op, b):
        (x,) = op.operands
        high = b.op("add", x, logarithm(b, b.op("exponential", b.op("negate", x))))
        is_high = b.op("compare", x, cut, comparison_direction="GT")
        return b.op("select", is_high, high, logarithm(b, b.op("exponential", x)))

    return decomposition


listed(
    "3.1",
    softplus(),
    softplus(cut=np.inf),
    softplus(lambda b, e: b.op("log", b.op("add", e, 1))),
    lambda op, b: b.op("maximum", op.operands[0], 0),
)
listed("3.2", np.int8([[-128], [-1]]), (-1, -128), (-128, 1), (5, 0), (127, -1))
listed("3.3", [-(2.0**30), 2.0**30, 1], [1, 1e8, -1e8], [1e6, -1e6, 1], [0.1, 0.2, 0.7])
listed("4.1", [float("nan"), 5, 5], [-np.inf, 0, np.inf], [-0.0, 0.0, 1e-45])


def cancelling(applies, name="stablehlo.subtract"):
    def rule(op, builder):
        if op.name.startswith(name) and applies(*op.operands):
            return (
                builder.op("xor", *op.operands[:1] * 2)
                if op.result.dtype.kind in "iu"
                else builder.like(op.result, 0)
            )

    return as_pass(rule)


listed(
    "4.2",
    cancelling(lambda x, y: x is y and np.issubdtype(x.dtype, np.integer)),
    cancelling(lambda x, y: x is y),
    cancelling(lambda x, y: x is y and x.dtype.kind != "f"),
    cancelling(lambda x, y: x is y and x.dtype == np.int32),
    cancelling(lambda x, y: x.dtype.kind in "iu"),
    cancelling(lambda x, y: x is y and x.dtype.kind in "iu", "stablehlo."),
    lambda module: module,
)


def merging(pays, combine="add"):
    def rule(op, builder):
        if op.name == "stablehlo.multiply" and pays(op, builder):
            inputs = [value.producer.operands[0] for value in op.operands]
            return builder.op("exponential", builder.op(combine, *inputs))

    return as_pass(rule)


listed(
    "4.3",
    merging(lambda op, b: any(b.use_count(value) == 1 for value in op.operands)),
    merging(lambda op, b: b.use_count(op.result) == 1),
    merging(lambda op, b: all(b.use_count(value) == 0 for value in op.operands)),
    merging(lambda op, b: all(len(b.users(value)) == 1 for value in op.operands)),
    merging(lambda op, b: b.use_count(op.operands[0]) == 1, "multiply"),
)
listed(
    "5.1",
    lambda size, window, stride, low, high: math.ceil((size + low + high - window + 1) / stride),
    lambda size, window, stride, low, high: math.ceil(size / stride),  # right for all of MobileNet
    lambda size, window, stride, low, high: (size + 2 * high - window) // stride + 1,
    lambda size, window, stride, low, high: (size + low + high - window) / stride + 1,
)
listed(
    "5.2",
    lambda op: op.result.size * math.prod(op.operands[1].shape[:2]) * op.operands[0].shape[3],
    lambda op: op.result.size * math.prod(op.operands[1].shape[:3]),
    lambda op: op.result.size * math.prod(op.operands[1].shape[:3]) / op["feature_group_count"],
)


@cache
def notebook(number, *names):
    """What the cells that define these names leave behind, without their last, showing line."""
    [path] = [each for each in NOTEBOOKS if each.name.startswith(number)]
    cells = ["".join(cell["source"]) for cell in json.loads(path.read_text("utf-8"))["cells"]]
    scope = {
        "tinyiree": tinyiree,
        "np": np,
        "pipeline": DEFAULT,
        "rewrite": rewrite,
        "Module": Module,
    }
    for name in names:
        cell = next(each for each in cells if re.search(rf"^(def )?{name}\b", each, re.MULTILINE))
        exec(cell.rpartition("\n\n\n")[0], scope)
    return scope


@answers("5.3")
def _(folder):
    names = notebook("05", "IMAGE")
    ops = "reverse %c{n}, dims = [2]", "abs %c{n}", "add %c{n}, %c{n}"
    return [names["three_layers"](f"stablehlo.{op} : {names['IMAGE']}") for op in ops]


listed("5.4", {"ReLU", "tanh"}, ["tanh"], ["tanh", "exp", "relu"], "tanh")
listed("6.1", np.array([1, 2, 1, 2]), [2, 2, 1, 2], [1, 1, 1, 1], [1, 2, 1])


def counting(measure):
    def traffic(text, pipeline):
        module = pipeline.until("outline-dispatches").run(tinyiree.parse(text))
        return measure([op for op in module["main"].body.operations if "callee" in op.attributes])

    return traffic


listed(
    "6.2",
    counting(
        lambda ops: sum(v.size * v.dtype.itemsize for op in ops for v in op.operands + op.results)
    ),
    counting(lambda ops: sum(v.size * 4 for op in ops for v in op.operands + op.results)),
    counting(lambda ops: sum(op.result.type.nbytes for op in ops)),
    counting(
        lambda ops: sum(v.type.nbytes for v in {v for op in ops for v in op.operands + op.results})
    ),
)


def flipped(before, dimension, after):
    text = main(
        "%x: T",
        "T",
        "%zero = stablehlo.constant dense<0.0> : S",
        "%e = stablehlo.exponential %x : T",
        f"%t = stablehlo.transpose %e, dims = {before} : (T) -> T",
        "%sum = stablehlo.reduce(%t init: %zero) applies stablehlo.add",
        f"  across dimensions = [{dimension}] : (T, S) -> V",
        f"%sums = stablehlo.broadcast_in_dim %sum, dims = [{1 - dimension}] : (V) -> T",
        "%s = stablehlo.divide %t, %sums : T",
        f"%y = stablehlo.transpose %s, dims = {after} : (T) -> T",
    )
    return re.sub("[TVS]", lambda m: f"tensor<{'64x' * 'SVT'.index(m[0])}f32>", text)


listed(
    "6.3",
    flipped([1, 0], 1, [1, 0]),
    flipped([1, 0], 1, [0, 1]),
    flipped([0, 1], 1, [1, 0]),
    flipped([0, 1], 0, [0, 1]),
)
listed("7.1", [3072, 0, 4096, 0], [0, 4096, 0, 4096], [0, 4096, 4096, 0], [0, 4, 0, 3])


def two_chains(*lines):
    types = {"H": "64x16", "W": "64x256", "U": "16x256", "D": "256x16"}
    dots = {
        "a": "%a = stablehlo.dot %x, %up : (H, U) -> W",
        "b": "%b = stablehlo.dot %y, %up : (H, U) -> W",
        "p": "%p = stablehlo.dot %a, %down : (W, D) -> H",
        "q": "%q = stablehlo.dot %b, %down : (W, D) -> H",
        "r": "%q = stablehlo.dot %a, %down : (W, D) -> H",
    }
    body = "\n".join(dots[line] for line in lines)
    text = f"""func.func @main(%x: H, %y: H, %up: U, %down: D) -> (H, H) {{
      {body} return %p, %q : H, H }}"""
    return re.sub("[HWUD]", lambda letter: f"tensor<{types[letter[0]]}xf32>", text)


listed("7.2", *(two_chains(*order) for order in ["bqap", "abqp", "apr", "aqbp"]))
listed(
    "7.3",
    [("b", "spare"), ("a", "b"), ("spare", "a")],
    [("a", "b"), ("b", "a")],
    [("spare", "a"), ("a", "b"), ("b", "spare")],
    [("a", "spare"), ("b", "other"), ("other", "a"), ("spare", "b")],
)
listed(
    "8.1",
    lambda i, j: (1 + 2 * j) * 8 + (7 - i),
    lambda i, j: (1 + 2 * i) * 8 + (7 - j),
    lambda i, j: (1 + 2 * j) * 8 + (8 - i),
)
listed("8.2", lambda k: k - k % 4, lambda k: k - 3, lambda k: 7 - k, lambda k: 0)


@answers("8.3")
def _(folder):
    def refusal(change, size=37):
        def resize(module):
            return Module(
                f.with_attributes(loops=[size + change]) if "loops" in f.attributes else f
                for f in module.functions
            )

        text = main("%x: T", "T", "%y = stablehlo.negate %x : T").replace(
            "T", f"tensor<{size}xf32>"
        )
        with pytest.raises(tinyiree.Error) as caught:
            tinyiree.compile(text, DEFAULT.insert_after("tile-dispatches", resize), device="python")
        return caught.value

    return refusal(-1).message, refusal(+1), "it compiles"


def by_rows(x, w, rows=4, columns=16):
    y = np.zeros((len(x), w.shape[1]), np.float32)
    for i, k in np.ndindex(len(x) // rows, len(w)):
        y[i * rows : (i + 1) * rows] += np.outer(x[i * rows : (i + 1) * rows, k], w[k])
    return y


listed(
    "9.1",
    by_rows,
    lambda x, w, *tile: np.outer(x[:, -1], w[-1]),  # = for +=
    lambda x, w, *tile: x @ w,
    lambda x, w, *tile: sum(np.outer(x[:, k], w[k]) for k in range(len(w))),
)
listed("9.2", lambda r, v: 1 / r + 1 / v, lambda r, v: r * v / (r + v), lambda r, v: (r + v) / 12)
listed(
    "9.3",
    lambda flops, bandwidth, size: math.ceil(flops / 2 / (bandwidth / size)),
    lambda flops, bandwidth, size: flops / bandwidth * size,
    lambda flops, bandwidth, size: flops / bandwidth * 2,
)
listed("10.1", (2, 0, 3, 1), [2, 3, 0, 1], [1, 3, 0, 2], [0, 2, 1])
listed("10.2", "baab", "bbaa", "ab")


def with_a_heap(workgroups, speeds=(1, 1, 1, 0.25), work=24):
    free = [(0.0, number) for number in range(len(speeds))]
    for _ in range(workgroups):
        time, number = free[0]
        heapq.heapreplace(free, (time + work / workgroups / speeds[number], number))
    return max(free)[0]


listed(
    "10.3",
    with_a_heap,
    lambda workgroups, speeds=(1, 1, 1, 0.25), work=24: work / len(speeds) / min(speeds),
    lambda workgroups, speeds=(1, 1, 1, 0.25), work=24: work / sum(speeds),
    lambda workgroups, speeds=(1, 1, 1, 0.25), work=24: with_a_heap(workgroups),
)


def merging_slices(start, applies=lambda inner: True):
    def rule(op, builder):
        if op.name == "stablehlo.slice" and (inner := op.operands[0].made_by(op.name)):
            [x], both = inner.operands, (inner, op)
            strides = np.multiply(*(each["strides"] for each in both))
            starts = start(
                *(np.array(e[key]) for e in both for key in ("start_indices", "strides"))
            )
            limits = np.minimum(starts + strides * op.result.shape, x.shape)
            edges = {"start_indices": starts, "limit_indices": limits, "strides": strides}
            return builder.op("slice", x, **edges) if applies(inner) else None

    return as_pass(rule)


listed(
    "11.1",
    merging_slices(lambda a, s, b, t: a + s * b),
    merging_slices(lambda a, s, b, t: a + t * b),
    merging_slices(lambda a, s, b, t: a + b, lambda inner: max(inner["strides"]) == 1),
    lambda module: module,
)
listed("11.2", [-(2**31), 0, -1], [2**31 - 1, 2**31 - 2, 5], [-5, 3, -9], [2**31, 0, 1])


def scaling_last(allows):
    def rule(op, builder):
        if op.name == "stablehlo.maximum":
            x, c = op.operands[0].producer.operands
            if allows(c.constant):
                return builder.op("multiply", c, builder.op("maximum", x, 0))

    return as_pass(rule)


listed(
    "11.3",
    scaling_last(lambda c: c.min() >= 0),
    scaling_last(lambda c: np.any(c > 0)),
    scaling_last(lambda c: c.flat[0] > 0),
    scaling_last(lambda c: False),
)
listed("12.1", 2, 4, 0.53, 1.0)


@answers("12.2")
def _(folder):
    def saved(name):
        type = "tensor<32x20x20x1xf32>"
        text = main(f"%x: {type}", type, f"%y = stablehlo.{name} %x : {type}")
        tinyiree.compile(text, device="python").save(path := folder / f"{name}.tiree")
        return Parts([str(path), np.negative])

    return saved("negate"), saved("abs"), Parts([folder / "unsaved.tiree", np.negative])


listed(
    "12.3",
    lambda times, factors: 1 / np.average(1 / np.array(factors), weights=times),
    lambda times, factors: np.average(factors, weights=times),
    lambda times, factors: sum(np.divide(times, factors)) / sum(times),
)


@answers("lab 1.1")
def _(folder):
    def cut_to_fit(op, builder):
        whole = lab1.suspect(op, builder)
        return whole and builder.slice(whole, [0] * whole.rank, op.result.shape)

    quiet, loud = (lab1.pipeline(fix).until(lab1.replaces) for fix in (cut_to_fit, None))
    refusal = tinyiree.blame(lab1.program, pipeline=loud)
    return (
        tinyiree.shrink(lab1.program, pipeline=quiet),
        refusal,
        quiet.run(tinyiree.parse(lab1.program)),
    )


listed("lab 2.1", Parts([2**19, 128.0]), Parts([16384 * 8, 32]), Parts([2**19, 12800]))


@answers("lab 2.2")
def _(folder):
    files = tinyiree.compile(lab2.program, device="python").kernel_files
    [path] = (path for name, path in files.items() if name.startswith("matmul"))
    lines = path.read_text().splitlines()
    return [[line for line in lines if word in line][-1] for word in ("out0[", "full(", "out0:")]


listed("lab 3.1", range(64, 0, -16), [16, 32, 48], [2, 4, 8, 16, 32, 64], [])
listed("lab 3.2", range(-5, 0), [36], range(33, 37), range(5))
listed("lab 4.1", Parts([(20.0, 40.0)] * 2), Parts([[2, 4], [20, 40]]), Parts([[2, 4]] * 2))
listed("lab 4.2", ("hidden", "first"), ["%label", "%box"], ["%hidden", "%label"])


@answers("lab 5.1")
def _(folder):
    values = {op.result.name: op.result for op in tinyiree.parse(lab5.program).walk()}
    shifts = values["shifts"]
    return shifts.constant, shifts.constant.copy(), shifts, values["table"].constant


def sliced(elements, *cuts):
    lines, shape = [f"%0 = stablehlo.constant dense<{elements}> : tensor<2x3xi32>"], "2x3"
    for n, (cut, result) in enumerate(cuts):
        types = f"(tensor<{shape}xi32>) -> tensor<{(shape := result)}xi32>"
        lines.append(f"%{n + 1} = stablehlo.slice %{n} [{cut}] : {types}")
    return main("", f"tensor<{shape}xi32>", *lines).replace("%y", f"%{len(cuts)}")


COLUMNS, ROW = ("0:2, 0:2", "2x2"), ("0:1, 0:2", "1x2")
SIX = [[1, 2, 3], [4, 5, 6]]
listed("lab 5.2", sliced(SIX, COLUMNS, ROW), sliced(SIX, COLUMNS), sliced(7, COLUMNS), "\n")


def strides_by(position):
    return lambda order, k, n: {"i": [k, 0, n], "j": [0, 1, 1], "k": [1, n, 0]}[order[position]]


listed("13.1", strides_by(2), strides_by(0), strides_by(1))


def waiting(each, size=4):
    sizes = zip("ij", each.tile, each.workgroup)
    return size * math.prod(
        b if each.order.find(x) > each.order.find("k") else a for x, a, b in sizes
    )


listed("13.2", waiting, lambda each: waiting(each, 1), lambda each: 4 * math.prod(each.workgroup))
listed("13.3", *(Schedule([4, 16], each) for each in [(64, 64), (32, 128), (32, 32), (6, 64)]))


def dividing(sign, power):
    def rule(op, g, builder):
        a, b = op.operands
        slope = builder.op("divide", builder.op("multiply", a, sign), builder.op("power", b, power))
        return builder.op("divide", g, b), builder.op("multiply", g, slope)

    return rule


listed("14.1", dividing(-1, 2), dividing(1, 2), dividing(-1, 1), lambda op, g, builder: [g])


def by_counting(g, shape):
    sources = np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), g.shape)
    return np.bincount(sources.ravel(), g.ravel()).reshape(shape)


listed(
    "14.2",
    by_counting,
    lambda g, shape: g.sum(tuple(range(g.ndim - len(shape)))),
    lambda g, shape: by_counting(g, shape) * math.prod(shape) / g.size,
)
listed(
    "14.3",
    lambda x, g, count, stride: sum(n * x[p * stride :][:count] for p, n in enumerate(g)),
    lambda x, g, count, stride: np.correlate(x, g)[:count],
    lambda x, g, count, stride: np.correlate(x, g)[::stride][:count],
)


def ruler(low, high, rounding=round):
    return (high - low) / 255, rounding(255 * low / (low - high))


listed(
    "15.1",
    lambda low, high: ruler(min(low, 0), max(high, 0)),
    ruler,
    lambda low, high: ruler(min(low, 0), max(high, 0), float),
)
listed(
    "15.2",
    lambda p, x, w, zx, zw: p - zx * (w - zw).sum(0) - zw * x.sum(1)[:, None],
    lambda p, x, w, zx, zw: p - zx * w.sum(0) - zw * x.sum(1)[:, None],
    lambda p, x, w, zx, zw: p - zx * (w - zw).sum(0) - zw * x.sum(1),
)
listed(
    "15.3",
    lambda bits, total: 2 ** (total - 2 * bits + 1) - 1,
    lambda bits, total: 2 ** (total - 2 * bits + 1),
    lambda bits, total: 2 ** (total - 2 * bits),
)


def gemm(ignored):
    def rule(builder, attributes, a, b, c):
        attributes.pop(ignored, None)
        a, b = (
            builder.transpose(x, [1, 0]) if attributes.get(name) else x
            for x, name in [(a, "transA"), (b, "transB")]
        )
        a = builder.op("multiply", a, attributes.get("alpha", 1))
        c = builder.broadcast(builder.op("multiply", c, attributes.get("beta", 1)), (3, 3), [1])
        return builder.op("add", builder.op("einsum", a, b, einsum_config="ik,kj->ij"), c)

    return rule


listed("16.1", *map(gemm, [None, "transA", "beta"]))
listed(
    "16.2",
    lambda n: next(size for k in range(40) if (size := int(16 * 1.22**k)) >= n),
    lambda n: n,
    lambda n: 1 << (n - 1).bit_length(),
)
listed(
    "16.3",
    lambda x, mask: x.mean(1, where=mask),
    lambda x, mask: (x * mask).sum(1) / mask.sum(1),
    lambda x, mask: np.nanmean(x, 1),
)
listed(
    "17.1",
    lambda n, r, c: 4 * n**3 * (1 / r + 1 / c),
    lambda n, r, c: 8 * n**2,
    lambda n, r, c: 8 * n**3 / r,
)
listed(
    "17.2",
    Schedule((8, 8), invocations=(16, 16), staged=8),
    Schedule((8, 8), staged=0),
    Schedule((8, 8), staged=32),
    Schedule((16, 16), invocations=(8, 8)),
)
listed("17.3", lambda stride: min(max(stride, 1), 32), lambda stride: stride, lambda stride: 32)
listed(
    "18.1",
    lambda array: bytes(np.ascontiguousarray(array, "<f4")),
    lambda array: array.tobytes(),
    lambda array: array.astype("<f4").tobytes("A"),
)
listed(
    "18.2", {8: (2, 2), 14: (3, 3), 16: (4, 3), 32: (5, 5)}.get, lambda n: (4, 4), lambda n: (2, 2)
)


def flash_and(ram):
    return lambda widths: (np.dot(widths[1:], widths[:-1]), ram(widths))


listed("18.3", *map(flash_and, [lambda x: max(np.add(x[1:], x[:-1])), sum, lambda x: 2 * max(x)]))
listed("19.1", *(lambda *sizes, n=n: n * math.prod(sizes) for n in (8, 4, 2)))
listed(
    "19.2",
    lambda weights, bits, cache, rate: 8 * rate / (weights * bits + 8 * cache),
    lambda weights, bits, cache, rate: 8 * rate / (weights * bits),
    lambda weights, bits, cache, rate: rate / (weights * bits + cache),
)


def merging(base):
    def merge(*parts):
        factors = [np.exp(most - base(parts[0][0], parts[1][0])) for most, _, _ in parts]
        total, mix = (sum(f * part[n] for f, part in zip(factors, parts)) for n in (1, 2))
        return mix / total

    return merge


listed("19.3", *map(merging, [np.logaddexp, lambda a, b: 0, lambda a, b: a]))


@pytest.mark.parametrize("exercise", CHECKS)
def test_it_tells_right_from_wrong(exercise, tmp_path):
    right, *wrong = (
        check_answer(exercise, *(answer if isinstance(answer, Parts) else [answer]))
        for answer in ANSWERS[exercise](tmp_path)
    )
    print(right, *wrong, sep="\n")
    assert repr(right) == "Right."
    assert len(wrong) >= 2 and not any(wrong)
    assert all(len(repr(each).splitlines()) < 10 for each in wrong)
    # They were judged, and not just turned away for their form.
    assert sum("The answer is" not in repr(each) for each in wrong) >= 1 + ("lab" not in exercise)


def test_every_exercise_of_the_notebooks_calls_its_check():
    found = []
    for path in NOTEBOOKS:
        text = "\n".join(
            "".join(cell["source"]) for cell in json.loads(path.read_text("utf-8"))["cells"]
        )
        exercises = re.split(r"^\*\*\d\.", text.partition("## Exercise")[2], flags=re.MULTILINE)
        for number, exercise in enumerate(exercises[1:] or exercises, 1):
            lab = "lab " * (path.parent.name == "labs")
            name = f"{lab}{int(path.name.partition('_')[0])}.{number}"
            question, _, answer = exercise.partition("<details>")
            assert (
                f'check_answer("{name}"' in question and f'assert check_answer("{name}"' in answer
            )
            found.append(name)
    assert sorted(found) == sorted(CHECKS)


def test_a_slip_in_an_answer_is_told_at_its_line():
    def depth(function):
        return max(op.shape for op in function.body.operations)

    verdict = repr(check_answer("2.2", depth))
    assert re.search(
        r"See line \d+ of your code.*op.shape for.*\nTo mend it: .*op.result.shape", verdict
    )
    assert "The answer is three numbers" in repr(check_answer("3.3", ...))
    with pytest.raises(tinyiree.Error, match="there is no exercise"):
        check_answer("13.7", 1)
