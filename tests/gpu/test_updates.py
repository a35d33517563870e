"""Scatters, updates and sorts: shared out, cut into kernels, or refused."""

from dataclasses import replace

import pytest

import tinyiree
from tests.gpu.support import SMALL, WEBGPU, check, kernels, program, reduce, remarks
from tinyiree.codegen.gpu.counting import loop_trips
from tinyiree.passes.gpu import split_updates


def update(shape, part, element="f32"):
    x, u = f"<{shape}x{element}>", f"<{part}x{element}>"
    body = f"%y = stablehlo.dynamic_update_slice %x, %u, %i, %j : ({x}, {u}, <i32>, <i32>) -> {x}"
    return program(f"%x: {x}, %u: {u}, %i: <i32>, %j: <i32>", x, body)


def scatter(rows, columns, count, element="i32"):
    """Rows are added to twice what is there, so the order of those that collide matters."""
    x, u, one = (
        f"<{shape}{element}>" for shape in (f"{rows}x{columns}x", f"{count}x{columns}x", "")
    )
    body = f"""%y = "stablehlo.scatter"(%x, %i, %u) ({{ ^bb0(%a: {one}, %b: {one}):
            %twice = stablehlo.add %a, %a : {one}
            %c = stablehlo.add %twice, %b : {one}
            stablehlo.return %c : {one}
        }}) {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
            inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}
        : ({x}, <{count}xi32>, {u}) -> {x}"""
    return program(f"%x: {x}, %i: <{count}xi32>, %u: {u}", x, body)


def sort(shape, dimension):
    """By keys with many ties, so that the values show whether it is stable."""
    keys, values = f"<{shape}xi8>", f"<{shape}xf32>"
    body = f"""%sorted, %y = "stablehlo.sort"(%keys, %values) ({{
          ^bb0(%a: <i8>, %b: <i8>, %c: <f32>, %d: <f32>):
            %before = stablehlo.compare LT, %a, %b : (<i8>, <i8>) -> <i1>
            stablehlo.return %before : <i1>
        }}) {{dimension = {dimension} : i64, is_stable = true}}
        : ({keys}, {values}) -> ({keys}, {values})"""
    return program(f"%keys: {keys}, %values: {values}", values, body)


def pooling_gradient(images, side):
    x, source = (f"<{images}x{n}x{n}x3xf32>" for n in (side, side // 2 + 1))
    body = f"""%y = "stablehlo.select_and_scatter"(%x, %source, %start) ({{
          ^bb0(%a: <f32>, %b: <f32>):
            %stays = stablehlo.compare GE, %a, %b : (<f32>, <f32>) -> <i1>
            stablehlo.return %stays : <i1>
        }}, {{ ^bb0(%a: <f32>, %b: <f32>):
            %c = stablehlo.add %a, %b : <f32>
            stablehlo.return %c : <f32>
        }}) {{window_dimensions = array<i64: 1, 3, 3, 1>, window_strides = array<i64: 1, 2, 2, 1>,
            padding = dense<[[0, 0], [3, 0], [1, 2], [0, 0]]> : <4x2xi64>}}
        : ({x}, {source}, <f32>) -> {x}"""
    return program(f"%x: {x}, %source: {source}, %start: <f32>", x, body)


SHARED_OUT = {
    "row": update("6x20", "1x20"),
    "block": update("9x21", "5x3"),
    "packed block": update("9x7", "4x5", "i8"),
    "scatter": scatter(3, 18, 12),
    "packed scatter": scatter(9, 6, 12, "i16"),
    "pooling gradient": pooling_gradient(2, 4),
}


@pytest.mark.parametrize("name", SHARED_OUT)
def test_invocations_share_an_update(name):
    assert kernels(SHARED_OUT[name])[-1].invocations > 1
    check(SHARED_OUT[name], low=-1, high=5)


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (scatter(3, 2, 27), "gets its updates in 4 parts"),
        (scatter(5, 7, 3, "i8"), "is updated in 32 bits"),
        (update("5x7", "2x3", "i1"), "is updated in 32 bits"),
        (sort("21", 0), "is sorted in 15 steps"),
        (sort("2x7x3", 1), "is sorted in 6 steps"),
    ],
    ids=["scatter", "packed scatter", "packed update", "row", "middle"],
)
def test_a_long_one_is_split(text, remark, monkeypatch):
    assert remarks("split-updates", text) == ""
    check(text)
    monkeypatch.setattr(split_updates, "MOST_UPDATES", 8)
    monkeypatch.setattr(split_updates, "MOST_COMPARISONS", 8)
    assert remark in remarks("split-updates", text)
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        update("3000x3000", "2000x2000"),
        update("3x9000001", "2x5000001", "i8"),
        scatter(50000, 64, 200000),
        sort("70000", 0),
        pooling_gradient(32, 112),
    ],
    ids=["update", "packed update", "scatter", "sort", "pooling gradient"],
)
def test_a_huge_one_has_few_kernels_and_short_loops(text):
    found = kernels(text, target=WEBGPU)
    assert len(found) < 50 and max(map(loop_trips, found)) < 10000


@pytest.mark.parametrize(
    ("text", "without"),
    [
        (sort("70000", 0), ["split-updates"]),
        (scatter(10, 4, 70000), ["split-updates"]),
        (reduce("subtract", "70000xf32", 0, "f32"), []),
    ],
    ids=["sort", "scatter", "reduce"],
)
def test_too_many_trips_are_refused_at_the_op(text, without):
    with pytest.raises(tinyiree.UnsupportedError, match=r"trips .* allows 65535") as caught:
        kernels(text, *without, target=WEBGPU)
    assert caught.value.location.line == 2


def test_the_limit_on_trips_is_the_targets():
    text = reduce("subtract", "40xf32", 0, "f32")
    assert loop_trips(*kernels(text, target=replace(SMALL, loop_trips=41))) == 41
    with pytest.raises(tinyiree.UnsupportedError, match="would make 41 trips"):
        kernels(text, target=replace(SMALL, loop_trips=40))
