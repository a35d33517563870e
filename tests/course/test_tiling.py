from dataclasses import replace

import pytest

from tests.course.marking import (
    assert_full_marks,
    assert_loses_marks,
    assert_shortcuts_earn_nothing,
    edited,
    marks,
    solution,
)
from tests.course.solutions.tiling import choose_tile, choose_workgroup
from tinyiree.course.assignments.tiling import model
from tinyiree.course.assignments.tiling.support import Matmul
from tinyiree.target import current


@pytest.mark.parametrize("seed", [0, 1])
def test_the_reference_gets_full_marks(seed):
    assert_full_marks("tiling", seed, skip=["Speed"])


def test_the_references_kernels_are_right_and_get_timed():
    [speed] = marks("tiling", solution("tiling"), "Speed")
    assert "That is a ratio of" in speed.feedback


@pytest.mark.parametrize(("lanes", "registers"), [(4, 16), (4, 32), (8, 16), (16, 32)])
@pytest.mark.parametrize("sizes", [(2, 250, 9), (150, 3, 9), (333, 470, 50), (49, 96, 20_000)])
def test_the_reference_suits_any_cpu(sizes, lanes, registers):
    matmul = Matmul(*sizes, 4, lanes, registers)
    tile = choose_tile(matmul)
    assert model.wasteful_tile(matmul, tile) is None
    assert model.wasteful_workgroup(matmul, tile, choose_workgroup(matmul, tile)) is None


def test_shortcuts_earn_nothing():
    assert_shortcuts_earn_nothing("tiling")


def test_the_built_in_workgroups_miss_the_goal(monkeypatch):
    monkeypatch.setattr(
        "tinyiree.passes.tile_dispatches.current", lambda: replace(current(), cores=4)
    )
    source = """
from tinyiree.passes.tile_dispatches import tile
def tile_dispatches(module):
    return type(module)([each if each.public else tile(each) for each in module.functions])
"""
    assert_loses_marks("tiling", source, "Workgroups fit in the cache", "the cache holds 65,536")


@pytest.mark.parametrize(
    ("old", "new", "check", "phrases"),
    [
        pytest.param(
            "if rows * vectors + vectors + 1 <= matmul.registers",
            "if rows * vectors <= matmul.registers",
            "Tiles fit in the registers",
            ["registers, counting those for the operands"],
            id="no registers for the operands",
        ),
        pytest.param(
            "return min(tiles, key=loads)",
            "return 4, 2 * matmul.lanes",
            "Tiles load little",
            ["loads for each step, and the best"],
            id="one tile for all",
        ),
        pytest.param(
            "return min(tiles, key=loads)",
            "return 4, matmul.columns / 2",
            "Tiles fit in the registers",
            ["choose_tile must return two integers"],
            id="a float",
        ),
        pytest.param(
            "elements * matmul.element_bytes <= CACHE_BYTES",
            "elements <= CACHE_BYTES",
            "Speed",
            ["Speed counts once", "bytes of the two operands and the result"],
            id="elements for bytes",
        ),
        pytest.param(
            "return is_uneven, across",
            "return False, across",
            "Workers share evenly",
            ["times its fair share"],
            id="as large as fits",
        ),
        pytest.param(
            "return min(blocks, key=badness, default=tile)",
            "return tile",
            "Workgroups load little",
            ["has a traffic of"],
            id="one tile a workgroup",
        ),
        pytest.param(
            "return min(blocks, key=badness, default=tile)",
            "return tile[0] + 1, tile[1] + 1",
            "Workgroups fit in the cache",
            ["not made of whole tiles"],
            id="cuts through tiles",
        ),
    ],
)
def test_a_mistake_is_pointed_at(old, new, check, phrases):
    assert_loses_marks("tiling", edited("tiling", old, new), check, *phrases)
