"""`tile-dispatches`, `bufferize`, `plan-memory` and `schedule`, mostly with one op a dispatch."""

import math
import random
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tests.passes.running import loop, matmul, names, program, run_pass
from tinyiree.ir import Value
from tinyiree.ir.types import BufferType
from tinyiree.passes.plan_memory import place

ORDER = ["outline-dispatches", "tile-dispatches", "bufferize", "plan-memory", "schedule"]
CHAIN = "".join(matmul(f"%{n}", f"%{n - 1}" if n else "%x", "%x") for n in range(4))


def run_until(name, results, body):
    return run_pass(name, program("%x: T", results, body), *ORDER[: ORDER.index(name)])


@pytest.mark.parametrize(("size", "is_shared"), [(5, False), (1_000_003, True)])
def test_loops_cover_the_result_and_only_much_work_is_shared(size, is_shared):
    body = f"%0 = stablehlo.tanh %x : <{size}>\nreturn %0 : <{size}>"
    after = run_pass("tile-dispatches", program(f"%x: <{size}>", f"<{size}>", body), ORDER[0])
    plan = after.module[f"tanh_{size}"].attributes
    assert math.prod(plan["loops"]) == size and "tiles of" in after.remarks
    assert (math.prod(plan["workgroup"]) < size) == is_shared


def test_a_dead_value_is_overwritten():
    body = "%0 = stablehlo.tanh %x : T\n%1 = stablehlo.negate %0 : T\nreturn %1 : T"
    after = run_until("bufferize", "T", body)
    assert after.names == ["stream.alloc", "stream.dispatch", "stream.dispatch"]
    assert "%1 overwrites %0" in after.remarks


@pytest.mark.parametrize(
    "rest",
    [
        "%1 = stablehlo.negate %0 : T\n%2 = stablehlo.multiply %0, %1 : T\nreturn %2 : T",
        "%1 = stablehlo.transpose %0, dims = [1, 0] : (T) -> T\nreturn %1 : T",
        matmul("%1", "%0", "%x") + "return %1 : T",
    ],
    ids=["read later", "transposed", "multiplied"],
)
def test_a_value_that_is_still_needed_is_not(rest):
    after = run_until("bufferize", "T", f"%0 = stablehlo.tanh %x : T\n{rest}")
    *inputs, output = after.ops("stream.dispatch")[1].operands
    assert output not in inputs


def test_each_result_gets_a_buffer_of_its_own():
    body = "%0 = stablehlo.tanh %x : T\nreturn %x, %0, %0 : T, T, T"
    after = run_until("bufferize", "T, T, T", body)
    assert after.module["main"].body.results == tuple(
        dict.fromkeys(v for v in after.module["main"].body.results if v.made_by("stream.alloc"))
    )
    assert after.remarks.count("copied") == 2


def test_a_loop_updates_its_state_without_copies():
    after = run_until("bufferize", "T", loop(20, "%y = stablehlo.tanh %h : T"))
    assert names(after.ops("stream.while")[0].regions[1]) == ["stream.dispatch"] * 2


def test_a_chain_takes_turns_in_two_places():
    after = run_until("plan-memory", "T", CHAIN + "return %3 : T")
    *offsets, result = [op.attributes.get("offset") for op in after.ops("stream.alloc")]
    assert set(offsets) == {0, 256} and result is None
    assert after.module["main"].attributes["arena_size"] == 512
    assert "arena of 512" in after.remarks


@pytest.mark.parametrize("seed", range(10))
def test_buffers_that_are_live_together_never_overlap(seed):
    generator, spans = random.Random(seed), {}
    for number in range(40):
        type = BufferType((generator.choice([0, 1, 64, 65, 1000]),), np.dtype(np.uint8))
        born = generator.randrange(50)
        spans[Value(type, str(number))] = born, born + generator.randrange(15)
    offsets = place(spans)
    assert all(offset % 64 == 0 for offset in offsets.values())
    for pair in combinations(spans, 2):
        if max(spans[x][0] for x in pair) <= min(spans[x][1] for x in pair):
            assert max(offsets[x] for x in pair) >= min(offsets[x] + x.size for x in pair)


def test_buffers_of_one_size_and_lifetime_are_placed_alike_in_every_compile():
    module = tinyiree.parse(Path(__file__).parents[1] / "cases/incidents/threefry_initialize.mlir")
    plans = [tinyiree.default_pipeline().run(module) for _ in range(4)]
    assert len(set(map(str, plans))) == 1


def test_independent_tasks_do_not_wait_for_each_other():
    body = "%0 = stablehlo.tanh %x : T\n%1 = stablehlo.negate %x : T\n" + matmul("%2", "%0", "%1")
    after = run_until("schedule", "T", body + "return %2 : T")
    tasks = [(op["task"], op["after"]) for op in after.ops("stream.dispatch")]
    assert tasks == [(0, ()), (1, ()), (2, (0, 1))]


def test_a_task_that_reuses_memory_waits_for_its_readers():
    pairs = [("%0", "%x"), ("%1", "%0"), ("%2", "%x"), ("%3", "%2")]
    body = "".join(matmul(result, left, "%x") for result, left in pairs)
    after = run_until("schedule", "T, T", body + "return %1, %3 : T, T")
    assert 1 in after.ops("stream.dispatch")[2]["after"]
    assert "task 2 waits for task 1: %2 reuses memory" in after.remarks


def with_two_carried(starts, step):
    """Three trips, each of which makes %c and %d of %a and %b."""
    return f"""
      %0 = stablehlo.tanh %x : T
      %1 = stablehlo.negate %x : T
      %zero = stablehlo.constant dense<0> : I
      %one = stablehlo.constant dense<1> : I
      %stop = stablehlo.constant dense<3> : I
      %end:3 = stablehlo.while(%i = %zero, %a = {starts[0]}, %b = {starts[1]}) : I, T, T cond {{
        %more = stablehlo.compare LT, %i, %stop : (I, I) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{
        %next = stablehlo.add %i, %one : I
        {step} : I, T, T
      }}
      return %end#1, %end#2 : T, T""".replace("I", "tensor<i32>")


def test_two_carried_values_that_start_alike_get_two_buffers():
    step = "%c = stablehlo.negate %a : T\nstablehlo.return %next, %c, %b"
    after = run_until("bufferize", "T, T", with_two_carried(("%0", "%0"), step))
    assert "copied: %0" in after.remarks


def test_a_swap_sets_a_value_aside():
    body = with_two_carried(("%0", "%1"), "stablehlo.return %next, %b, %a")
    assert "stream.alloc" in names(
        run_until("bufferize", "T, T", body).ops("stream.while")[0].regions[1]
    )


def test_only_one_result_of_a_dispatch_takes_a_dead_buffer():
    body = f"""{matmul("%0", "%x", "%x")}
      %1 = stablehlo.optimization_barrier %0 : T
      %2 = stablehlo.tanh %1 : T
      %3 = stablehlo.negate %2 : T
      return %2, %3 : T, T"""
    after = run_pass("bufferize", program("%x: T", "T, T", body), "form-dispatches", *ORDER[:2])
    dead, first, second = after.ops("stream.dispatch")[1].operands
    assert first is dead and second is not dead
