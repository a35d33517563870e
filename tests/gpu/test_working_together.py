"""`coalesce-accesses`, `stage-operands` and `reduce-in-trees`: each fires, and each stays right."""

import numpy as np
import pytest

import tinyiree
from tests.gpu import support
from tests.gpu.support import (
    WEBGPU,
    argmax,
    centre,
    check,
    einsum,
    kernels,
    matmul,
    negate,
    program,
    reduce,
    remarks,
)
from tinyiree.codegen.gpu.counting import bytes_read
from tinyiree.codegen.loops import Load

CONVOLUTION = program(
    "%x: <1x5x6x3xf32>, %w: <3x3x3x7xf32>",
    "<1x5x6x7xf32>",
    """%y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
        window = {pad = [[1, 1], [1, 1]]}
        {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : (<1x5x6x3xf32>, <3x3x3x7xf32>) -> <1x5x6x7xf32>""",
)
STAGED = {
    "whole": matmul(16, 32, 16),
    "ragged": matmul(19, 21, 18),
    "one stage": matmul(3, 5, 9),
    "i8 to i32": matmul(9, 20, 7, "i8", "i32"),
    "i8": matmul(5, 20, 20, "i8"),
    "i64": matmul(5, 20, 6, "i64"),
    "i1": matmul(5, 4, 8, "i1"),
    "transposed": einsum("bki,bjk->bji", "2x17x6xf32", "2x9x17xf32", "2x9x6xf32"),
    "convolution": CONVOLUTION,
}
TREES = {
    "rows": reduce("add", "3x64xf32", 1, "3xf32"),
    "ragged": reduce("minimum", "2x77xi32", 1, "2xi32"),
    "columns": reduce("add", "50x3xf32", 0, "3xf32"),
    "everything": reduce("add", "100xi64", 0, "i64"),
    "packed": reduce("xor", "6x40xi8", 1, "6xi8"),
    "softmax": centre(2, 70),
    "packed softmax": centre(2, 68, "i8"),
    "first argmax": argmax(3, 70),
    "last argmax": argmax(3, 70, "GT"),
    "matrix times vector": einsum("ik,k->i", "3x70xf32", "70xf32", "3xf32"),
}


def strides(kernel):
    """How many elements apart two neighbouring invocations load from global memory."""
    loads = [x for x in kernel.accesses if isinstance(x, Load) and not x.buffer.shared]
    return {dict(each.offset.unguarded().terms).get(kernel.invocation, 0) for each in loads}


def test_neighbouring_invocations_read_neighbouring_elements():
    assert strides(*kernels(negate("10x100"))) == {1}
    assert strides(*kernels(negate("10x100"), "coalesce-accesses")) == {4}
    assert strides(*kernels(centre(20, 100))) == {0, 1}  # all read one `start`
    assert strides(*kernels(centre(20, 100), "reduce-in-trees")) == {0, 100}


@pytest.mark.parametrize("without", [(), ("coalesce-accesses",)])
@pytest.mark.parametrize(
    "text", [negate("7x19"), negate("3"), negate("5x13", "i8"), STAGED["ragged"]]
)
def test_coalesced_or_not(text, without):
    check(text, *without)


@pytest.mark.parametrize("name", STAGED)
def test_a_contraction_is_staged(name):
    text = STAGED[name]
    assert [each.name for each in kernels(text)[-1].shared] == ["left", "right"]
    assert not kernels(text, "stage-operands")[-1].shared
    check(text)
    check(text, "stage-operands")


@pytest.mark.parametrize("name", TREES)
def test_a_reduction_is_a_tree(name):
    text = TREES[name]
    [tree], [serial] = kernels(text), kernels(text, "reduce-in-trees")
    assert tree.shared and not serial.shared and not serial.scratch_bytes
    assert bytes_read(tree) < 2 * bytes_read(serial)  # so no invocation does the sum again
    check(text)
    check(text, "reduce-in-trees")


@pytest.mark.parametrize("direction", ["GE", "GT"])
def test_an_argmax_of_terms_that_tie_with_its_start(direction):
    text, x = argmax(2, 65, direction), np.full((2, 65), -np.inf, np.float32)
    found = tinyiree.compile(text, support.pipeline(), "python")(x)
    assert found.tolist() == [{"GE": 0, "GT": 64}[direction]] * 2


@pytest.mark.parametrize("text", [matmul(66, 5, 60), centre(1, 1030)])
def test_with_whole_workgroups(text):
    assert kernels(text, target=WEBGPU)[0].invocations >= 240
    check(text, target=WEBGPU)


@pytest.mark.parametrize(
    ("name", "text", "remark"),
    [
        ("coalesce-accesses", negate("100"), "coalesced: the invocations of @negate_100"),
        ("coalesce-accesses", negate("100", "i8"), "must write whole words of %y"),
        ("coalesce-accesses", negate("4"), "has no tiles side by side"),
        ("stage-operands", matmul(8, 40, 8), "loads 16 terms at a time"),
        ("stage-operands", matmul(8, 3, 8), "3 terms are not worth it"),
        ("stage-operands", matmul(1, 8, 8), "no product of two matrices"),
        ("stage-operands", matmul(4, 8, 4), "no two invocations read the same element"),
        ("stage-operands", matmul(8, 8, 7, "i8"), "not blocks of rows and columns"),
        ("reduce-in-trees", centre(2, 32), "8 invocations share each sum"),
        ("reduce-in-trees", centre(2, 31), "31 terms are not worth the barriers"),
        ("reduce-in-trees", centre(2, 33, "i8"), "the rows of %y are not whole words"),
        ("reduce-in-trees", reduce("subtract", "40xf32", 0, "f32"), "one after another"),
        ("reduce-in-trees", reduce("add", "32x40xf32", 0, "40xf32"), "neighbouring sums read"),
    ],
    ids=lambda each: each[:30],
)
def test_each_choice_has_a_remark_and_is_right(name, text, remark):
    assert remark in remarks(name, text)
    check(text)


def test_no_border_is_left_to_one_invocation():
    body = """%0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (T, T) -> T
        %y = stablehlo.pad %0, %start, low = [1, 1], high = [1, 1], interior = [0, 0]
            : (T, <f32>) -> <10x10xf32>""".replace("T", "<8x8xf32>")
    text = program("%x: <8x8xf32>, %start: <f32>", "<10x10xf32>", body)
    assert [kernel.invocations for kernel in kernels(text)] == [4, 16]
    assert "fill the whole border" in remarks("form-dispatches", text)
    check(text)


def test_the_bytes_that_a_matmul_reads():
    """The figures of docs/performance.md. Each side of a square reads all its terms once."""
    n, text = 1024, matmul(1024, 1024, 1024)
    [staged], [plain] = kernels(text, target=WEBGPU), kernels(text, "stage-operands", target=WEBGPU)
    assert bytes_read(plain) == (n // 4) ** 2 * (4 + 4) * n * 4 == 2_147_483_648
    assert bytes_read(staged) == (n // 64) ** 2 * (64 + 64) * n * 4 == 134_217_728
    assert (plain.shared_bytes, staged.shared_bytes) == (0, 8192)


@pytest.mark.parametrize("options", [{}, {"device": "local-sync"}, {"sanitize": True}])
def test_a_cpu_refuses_a_kernel_for_a_gpu(options):
    with pytest.raises(tinyiree.UnsupportedError, match="planned for a GPU; use the device webgpu"):
        tinyiree.compile(centre(2, 64), support.pipeline(), **options)


def test_the_plans_print_and_parse():
    for text in STAGED["ragged"], TREES["softmax"]:
        lowered = support.pipeline().run(tinyiree.parse(text))
        assert "invocations = " in str(lowered) == str(tinyiree.parse(str(lowered)))
