"""The notebooks run each bug and its answer. These tests try the fixes that must not count."""

import inspect
import json
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tinyiree.course.bugs import lab1, lab1_later, lab2, lab3, lab4, lab5

LABS = [lab1, lab2, lab3, lab4, lab5]
NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks" / "labs").glob("*.ipynb"))


@pytest.mark.parametrize(("lab", "path"), list(zip(LABS, NOTEBOOKS, strict=True)))
def test_the_cell_to_fix_holds_the_planted_code(lab, path):
    cells = ["".join(cell["source"]) for cell in json.loads(path.read_text("utf-8"))["cells"]]
    assert any(cell.startswith(inspect.getsource(lab.suspect)) for cell in cells)


@pytest.mark.parametrize(
    ("lab", "refusal"),
    [
        (lab1, "ungroup-convolutions.*1x3x3x4xf32.*4x3x3x4xf32"),
        (lab1_later, "cannot prove"),
        (lab2, "spill onto the stack"),
        (lab3, "cannot prove.*0 to 15, and the buffer has 10"),
        (lab4, "%box of @main does not have memory of its own"),
        (lab5, "simplify raised BufferError"),
    ],
)
def test_only_the_planted_pass_fails(lab, refusal):
    with pytest.raises(tinyiree.Error, match=refusal):
        tinyiree.compile(lab.program, lab.pipeline(), device="python")
    assert not lab.check(lab.suspect)
    assert tinyiree.compile(lab.program, lab.base, device="python").kernel_files


def only_feature_groups(op, builder):
    return lab1.suspect(op, builder) if op.attributes.get("batch_group_count") == 1 else None


def end_to_end(buffers, results):
    return lab4.suspect([results[0], *(b for b in buffers if b not in results)], results)


def a_line_apart(buffers, results):
    return {buffer: 64 * n for n, buffer in enumerate(b for b in buffers if b not in results)}


def from_a_dense_copy(op, builder):
    if op.name == "stablehlo.slice" and (whole := op.operands[0].constant) is not None:
        cuts = map(slice, op["start_indices"], op["limit_indices"], op["strides"])
        return builder.constant(np.ascontiguousarray(whole)[tuple(cuts)])


def placing(size=lambda buffer: buffer.tensor.nbytes, stop=False):
    def place(buffers, results):
        offsets, end = {}, 0
        for buffer in buffers:
            if buffer in results:
                if stop:
                    break
                continue
            offsets[buffer] = end
            end += -(-size(buffer) // 64) * 64
        return offsets

    return place


def splitting(always_batch=False, order=list):
    def rule(op, builder):
        if op.name != "stablehlo.convolution":
            return None
        groups = max(op["batch_group_count"], op["feature_group_count"])
        is_batch = always_batch or op["batch_group_count"] > 1
        across = op["input_batch_dimension" if is_batch else "input_feature_dimension"]

        def pieces(value, dimension):
            for group in range(groups):
                edges = np.array([[0] * value.rank, value.shape])
                edges[:, dimension] = (
                    np.array([group, group + 1]) * value.shape[dimension] // groups
                )
                yield builder.slice(value, *edges)

        plain = dict(op.attributes, batch_group_count=1, feature_group_count=1)
        image, kernel = op.operands
        pairs = zip(pieces(image, across), pieces(kernel, op["kernel_output_feature_dimension"]))
        parts = [builder.op("convolution", *pair, **plain) for pair in pairs]
        return builder.op("concatenate", *order(parts), dimension=op["output_feature_dimension"])

    return rule


def folding(cut):
    def rule(op, builder):
        if op.name == "stablehlo.slice" and (whole := op.operands[0].constant) is not None:
            if not any(whole.strides):
                return builder.like(op.result, whole.flat[0])
            cuts = map(cut, op["start_indices"], op["limit_indices"], op["strides"])
            return builder.constant(whole[np.ix_(*cuts)])

    return rule


def planning(loops, tile=16):
    return lambda size: {"loops": (loops(size),), "tile": (tile,), "workgroup": (4096,)}


@pytest.mark.parametrize(
    ("lab", "fix"),
    [
        (lab1, splitting()),
        pytest.param(
            lab2,
            lambda rows, lanes, total, output: np.minimum([rows, lanes], [2, 8]),
            marks=pytest.mark.slow,
        ),
        pytest.param(lab3, planning(np.int64, tile=8), marks=pytest.mark.slow),
        (lab4, lambda buffers, results: placing()(buffers[::-1], results)),
        (lab5, folding(np.arange)),
    ],
)
def test_a_fix_need_not_be_ours(lab, fix):
    assert repr(lab.check(fix)) == "Fixed."


@pytest.mark.parametrize(
    ("lab", "fix", "complaint"),
    [
        (lab1, only_feature_groups, "still has groups"),
        (lab2, lambda rows, lanes, total, output: (1, 1), "registers almost empty"),
        (lab2, lambda rows, lanes, total, output: (4, lanes), "2048 lanes"),
        (lab2, lambda rows, lanes, total, output: None, "must return two integers"),
        (
            lab2,
            lambda rows, lanes, total, output: (4, 8) if total != output else (rows, lanes),
            "not narrowed",
        ),
        (lab1, splitting(always_batch=True), "of your code"),
        (lab1, splitting(order=reversed), "changed the results"),
        (lab3, planning(lambda size: max(size // 16 * 16, min(size, 16))), "cannot share out"),
        (lab3, lambda size: {"loops": (size,), "tiles": (16,)}, "To mend it: write tile"),
        (lab3, lambda size: {"loops": size, "tile": 16, "workgroup": 16}, "such as (16,)"),
        (lab4, placing(lambda buffer: 4 * buffer.size), "in f64"),
        (lab4, placing(lambda buffer: 8 * buffer.size), "are plenty"),
        (lab4, placing(stop=True), "a result before a temporary"),
        (lab4, lambda buffers, results: None, "return offsets"),
        (lab5, folding(lambda start, limit, stride: range(start, limit)), "with a stride"),
        (lab3, lambda size: {"loops": (size,), "tile": (1,), "workgroup": (size,)}, "wastes"),
        (lab4, end_to_end, "not 64-byte aligned"),
        (lab4, a_line_apart, "overlaps"),
        (lab4, lambda buffers, results: {}, "needs a place in the arena"),
        (lab5, lambda op, builder: None, "fold it"),
        (lab5, from_a_dense_copy, "9 copies of one number"),
    ],
)
def test_a_half_fix_is_told_what_it_lacks(lab, fix, complaint):
    verdict = lab.check(fix)
    assert not verdict and complaint in repr(verdict)


def test_a_fix_must_be_a_function():
    with pytest.raises(tinyiree.Error, match="a function like place"):
        lab4.check({})
