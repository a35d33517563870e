"""What is refused before a kernel reaches a GPU: races, strays and bad plans."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import tinyiree
from tests.gpu.support import SMALL, centre, kernels, matmul, negate, pipeline, reduce
from tests.gpu.test_updates import sort, update
from tests.gpu.test_working_together import STAGED, TREES
from tinyiree.codegen import bounds
from tinyiree.codegen.gpu import barriers
from tinyiree.codegen.indices import Index, Variable, as_index
from tinyiree.codegen.loops import Barrier, IfEqual, Loop, Store, walk
from tinyiree.codegen.nest import Nest
from tinyiree.ir import Module
from tinyiree.passes.gpu.words import cuts_a_word
from tinyiree.target import targeting


def changed(body, old, *new):
    """`body`, with other statements in place of one."""
    result = []
    for each in body:
        if isinstance(each, Loop | IfEqual):
            result.append(replace(each, body=changed(each.body, old, *new)))
        else:
            result += new if each is old else [each]
    return result


def complaints(kernel, old, *new):
    return [
        x.message for x in barriers.faults(replace(kernel, body=changed(kernel.body, old, *new)))
    ]


def barriers_of(kernel):
    return [each for each in walk(kernel.body) if isinstance(each, Barrier)]


@pytest.mark.parametrize("name", [*STAGED, *(f"tree of {name}" for name in TREES)])
def test_each_barrier_is_needed(name):
    kernel = kernels(STAGED.get(name) or TREES[name.removeprefix("tree of ")])[-1]
    assert barriers_of(kernel)
    for barrier in barriers_of(kernel):
        assert complaints(kernel, barrier, barrier) == []
        [message] = complaints(kernel, barrier)
        assert "lacks a barrier" in message


def test_the_message_says_which_way_the_race_goes():
    [kernel] = kernels(matmul(16, 32, 16))
    filled, emptied = (complaints(kernel, each)[0] for each in barriers_of(kernel))
    assert "may store to an element of left while another goes on to load it" in filled
    assert "may load an element of left while another goes on to store to it" in emptied


def test_a_barrier_that_may_be_skipped_does_not_count():
    [kernel] = kernels(matmul(32, 32, 16))
    barrier, workgroup = barriers_of(kernel)[0], as_index(kernel.workgroup)
    loop = Loop(Variable("n", 0, 0), Index(), (workgroup,), [barrier])
    for skipped in IfEqual(workgroup, 1, [barrier]), loop:
        [message] = complaints(kernel, barrier, skipped)
        assert "lacks a barrier" in message


def test_all_invocations_must_reach_a_barrier():
    [kernel] = kernels(matmul(16, 32, 16))
    barrier, counter = barriers_of(kernel)[0], Variable("n", 0, 16)
    for index in as_index(kernel.invocation), as_index(Variable("from_data", 0, 3)):
        for divergent in (
            IfEqual(index, 0, [barrier]),
            Loop(counter, Index(), (index + 1,), [barrier]),
        ):
            [message] = complaints(kernel, barrier, barrier, divergent)
            assert "not all invocations" in message


def test_two_invocations_may_not_store_to_one_element():
    [kernel] = kernels(TREES["rows"])
    store = next(each for each in kernel.accesses if isinstance(each, Store))
    [message] = complaints(kernel, store, replace(store, offset=store.offset // 2))
    assert "may store to an element of partial while another goes on to store to it" in message


def test_compiling_runs_the_verifier(monkeypatch):
    monkeypatch.setattr(Nest, "barrier", lambda nest: None)
    with pytest.raises(tinyiree.Error, match="lacks a barrier") as caught:
        tinyiree.compile(matmul(16, 32, 16), pipeline(), "python")
    assert caught.value.location.line == 2


def test_the_bounds_proof_covers_workgroup_memory(monkeypatch):
    [kernel] = kernels(matmul(16, 32, 16))
    with targeting(replace(SMALL, shared_bytes=2047)):
        [fault] = bounds.faults(kernel)
    assert "needs 2048 bytes of workgroup memory" in fault.message

    right = Nest.allocate_shared
    monkeypatch.setattr(Nest, "allocate_shared", lambda *given: right(*given[:3], given[3] - 1))
    with pytest.raises(tinyiree.Error, match="partial has offsets from 0 to 15"):
        kernels(TREES["rows"])


def test_plans_keep_within_a_small_workgroup_memory():
    for text in matmul(16, 32, 16), centre(2, 200):
        [kernel] = kernels(text, target=replace(SMALL, shared_bytes=100))
        assert kernel.shared_bytes <= 100


def test_which_boxes_cut_a_word():
    """Against the owner of each element, written out."""
    for shape in product([1, 2, 3, 4, 6], repeat=3):
        places = np.indices(shape).reshape(3, -1).T
        for box in product([1, 2, 4], repeat=3):
            owners = [tuple(each) for each in places // box]
            is_cut = any(owner != owners[n // 4 * 4] for n, owner in enumerate(owners))
            assert cuts_a_word(shape, box, 4) >= is_cut
    assert not cuts_a_word((9, 6), (2, 6), 4) and not cuts_a_word((1, 9), (1, 4), 4)


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        (negate("64", "i8"), dict(tile=(2,), workgroup=(32,)), "write one word of %y"),
        (negate("64", "i8"), dict(interleaved=1), "write one word of %y"),
        (reduce("or", "6x64xi1", 1, "6xi1"), dict(workgroup=(1,)), "write one word of %y"),
        (negate("64"), dict(invocations=(5,)), "whole tiles"),
        (negate("64"), dict(invocations=(1, 2)), "one number for each"),
        (negate("64"), dict(invocations=(32,), tile=(2,)), "32 invocations; the limit is 16"),
        (negate("64"), dict(staged_terms=8), "no product of two matrices"),
        (negate("64"), dict(tree_leaves=-1), "a Python int from 0 up"),
        (negate("64"), dict(tree_leaves=4), "one point at a time"),
        (centre(2, 64), dict(tree_leaves=6), "a power of two"),
        (reduce("subtract", "64xf32", 0, "f32"), dict(tree_leaves=4), "one after another"),
        (update("4x4", "1x4"), dict(loops=(2, 8)), "loop over its result"),
        (
            sort("4", 0),
            dict(loops=(4,), tile=(1,), order=(0,), workgroup=(4,), invocations=(4,)),
            "a sort",
        ),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_a_bad_plan_is_refused(text, change, message):
    def meddle(module):
        return Module(
            tuple(f if f.public else f.with_attributes(**change) for f in module.functions)
        )

    with pytest.raises(tinyiree.Error, match=f"the plan of @.* is wrong: .*{message}"):
        tinyiree.compile(text, pipeline().insert_after("coalesce-accesses", meddle), "python")


def test_a_plan_for_a_cpu_works_on_a_gpu():
    def plain(module):
        plan = dict(loops=(50,), tile=(4,), lanes=0, order=(0,), workgroup=(8,))
        return Module(tuple(f if f.public else f.with_attributes(**plan) for f in module.functions))

    x = np.arange(50, dtype=np.int8)
    compiled = tinyiree.compile(
        negate("50", "i8"), pipeline().replace("tile-dispatches", plain), "python"
    )
    np.testing.assert_array_equal(compiled(x), -x)
