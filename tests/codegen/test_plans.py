import numpy as np
import pytest

import tinyiree
from tinyiree.ir import Module
from tinyiree.passes.tile_dispatches import tile_dispatches

NEGATE = """func.func @main(%x: tensor<6x10x200xi32>) -> tensor<6x10x200xi32> {
  %y = stablehlo.negate %x : tensor<6x10x200xi32>
  return %y : tensor<6x10x200xi32>
}"""
SCALAR = NEGATE.replace("6x10x200x", "")
UPDATE = """func.func @main(%x: tensor<8xi32>, %u: tensor<2xi32>, %i: tensor<i32>)
    -> tensor<8xi32> {
  %y = stablehlo.dynamic_update_slice %x, %u, %i
      : (tensor<8xi32>, tensor<2xi32>, tensor<i32>) -> tensor<8xi32>
  return %y : tensor<8xi32>
}"""
GOOD = dict(loops=(6, 10, 200), tile=(1, 3, 16), lanes=2, order=(2, 0, 1), workgroup=(4, 6, 64))
X = np.arange(12000, dtype=np.int32).reshape(6, 10, 200)


def flat(points, tile=1):
    return dict(loops=(points,), tile=(tile,), lanes=0, order=(0,), workgroup=(points,))


def planned(plan):
    def tile(module):
        return Module(tuple(f if f.public else f.with_attributes(**plan) for f in module.functions))

    return tinyiree.default_pipeline().replace("tile-dispatches", tile)


@pytest.mark.parametrize("plan", [GOOD, flat(12000, 64), flat(60), flat(1)])
def test_any_plan_that_covers_the_result_gives_it(plan):
    np.testing.assert_array_equal(tinyiree.compile(NEGATE, planned(plan))(X), -X)


@pytest.mark.parametrize(
    ("text", "plan", "message"),
    [
        (NEGATE, {"loops": (12000,)}, "it has no `tile`"),
        (NEGATE, GOOD | {"tile": 4}, "`tile` must be a tuple"),
        (NEGATE, GOOD | {"tile": (1, 0, 16)}, "`tile` must be a tuple of Python ints from 1 up"),
        (NEGATE, GOOD | {"workgroup": (1, 3.0, 16)}, "`workgroup` must be a tuple of Python ints"),
        (NEGATE, GOOD | {"workgroup": (3, 16)}, "needs one number for each"),
        (NEGATE, GOOD | {"order": (0, 0, 1)}, "`order` must name each of the 3 loops once"),
        (NEGATE, GOOD | {"lanes": 3}, "`lanes` must be -1 or one of the 3 loops"),
        (NEGATE, GOOD | {"cost": -1}, "`cost` must be"),
        (NEGATE, GOOD | {"tile": (2, 3, 16)}, "may span only"),
        (NEGATE, GOOD | {"tile": (1, 10, 200)}, "would spill onto the stack"),
        (NEGATE, GOOD | {"tile": (1, 1, 100), "lanes": -1}, "at most 64 rows"),
        (NEGATE, GOOD | {"workgroup": (4, 4, 64)}, "not made of whole tiles"),
        (NEGATE, GOOD | {"loops": (6, 9, 192)}, "cannot share out the 12000 elements of %y"),
        (NEGATE, flat(60, 4), "the tile must be a single point"),
        (NEGATE, flat(12001), "cannot prove that kernel .* stays in bounds"),
        (SCALAR, flat(2), "cannot share out the 1 elements"),
        (UPDATE, flat(8) | {"workgroup": (4,)}, "works in order"),
    ],
)
def test_a_wrong_plan_is_a_located_error(text, plan, message):
    with pytest.raises(tinyiree.Error, match=message) as caught:
        tinyiree.compile(text, planned(plan))
    assert caught.value.location.line in (2, 3)


def test_the_sanitizer_shows_loops_that_run_past_the_end():
    with pytest.warns(RuntimeWarning, match="cannot prove"):
        program = tinyiree.compile(NEGATE, planned(flat(12001)), sanitize=True)
    with pytest.raises(tinyiree.Error, match="at index 12000"):
        program(X)


@pytest.mark.parametrize("plan", [GOOD | {"tile": (1, 10, 200)}, GOOD | {"lanes": 3}, flat(12001)])
def test_blame_names_the_pass_that_wrote_a_wrong_plan(plan):
    fault = tinyiree.blame(NEGATE, pipeline=planned(plan))
    assert (fault.pass_name, fault.kind) == ("tile-dispatches", "broken IR")
    assert fault.dispatch.startswith("negate")


def test_a_plan_that_a_later_pass_mends_is_no_fault():
    pipeline = planned(flat(7)).insert_after("tile-dispatches", tile_dispatches)
    assert tinyiree.blame(NEGATE, pipeline=pipeline) is None
