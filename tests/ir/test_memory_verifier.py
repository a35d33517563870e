"""Small plans written out by hand, each a step to one side of what is sound."""

import pytest

import tinyiree
from tinyiree.ir import Builder, Function, Module, Operation, Region, TensorType, Value
from tinyiree.ir.memory_verifier import memory_faults, verify_dispatches
from tinyiree.ir.types import F32, I32, BufferType

TENSOR, BUFFER = TensorType((32,), F32), BufferType((32,), F32)  # of 128 bytes
X, INDEX = Value(TENSOR, "x"), Value(TensorType((), I32), "index")


def kernel(name, fill):
    return Function(name, Builder().region([TENSOR], fill), public=False)


KERNELS = (
    kernel("negate", lambda builder, x: builder.op("negate", x)),
    kernel("reverse", lambda builder, x: builder.op("reverse", x, dimensions=[0])),
    kernel("both", lambda builder, x: [builder.op("negate", x), builder.op("abs", x)]),
)


def allocate(**offset):
    return Operation("stream.alloc", (), (Value(BUFFER, "buffer"),), offset)


def dispatch(callee, *operands, **task):
    values = [each if isinstance(each, Value) else each.result for each in operands]
    return Operation("stream.dispatch", values, (), {"callee": callee, **task})


def faults(*operations, results=(), arena_size=256):
    body = Region((X, INDEX), operations, tuple(op.result for op in results))
    module = Module((Function("main", body, attributes={"arena_size": arena_size}), *KERNELS))
    return "\n".join(fault.message for fault in memory_faults(module))


def test_a_result_shares_memory_with_no_other_and_is_not_in_the_arena():
    own, placed = allocate(), allocate(offset=0)
    assert not faults(own, results=[own])
    assert "memory of its own" in faults(own, results=[own, own])
    assert "memory of its own" in faults(placed, results=[placed])


def test_two_results_of_a_kernel_need_two_buffers():
    a, b = allocate(), allocate()
    assert not faults(a, b, dispatch("both", X, a, b))
    assert "writes two results" in faults(a, dispatch("both", X, a, a))


@pytest.mark.parametrize(
    ("offset", "arena_size", "cause"),
    [(128, 256, ""), (128, 255, "ends at byte 256"), (32, 256, "not 64-byte aligned")],
)
def test_a_buffer_is_aligned_and_ends_within_the_arena(offset, arena_size, cause):
    buffer = allocate(offset=offset)
    found = faults(buffer, dispatch("negate", X, buffer), arena_size=arena_size)
    assert cause in found if cause else not found


def test_an_unsafe_overwrite_is_found_inside_a_branch():
    def in_place(callee):
        buffer = allocate()
        branch = Region((), (dispatch(callee, buffer, buffer),), ())
        return faults(buffer, Operation("stream.case", (INDEX,), (), {}, (branch,)))

    assert not in_place("negate")
    assert "while it still reads it" in in_place("reverse")


def test_two_tasks_may_not_have_one_number():
    a, b = allocate(), allocate()
    tasks = [dispatch("negate", X, each, task=0, after=()) for each in (a, b)]
    assert "needs a new number" in faults(a, b, *tasks)


def test_a_task_may_wait_through_another():
    a, b, c, d = buffers = [allocate() for _ in range(4)]

    def with_last_after(after):
        return faults(
            *buffers,
            dispatch("negate", X, a, task=0, after=()),
            dispatch("negate", X, b, task=1, after=(0,)),
            dispatch("negate", X, c, task=2, after=()),
            dispatch("negate", a, d, task=3, after=after),
        )

    assert not with_last_after((1,))
    assert "task 3 (@negate) must come after task 0" in with_last_after((2,))


def test_a_dispatch_is_checked_before_it_has_buffers():
    call = Operation("flow.dispatch", (INDEX,), (X,), {"callee": "negate"})
    module = Module((Function("main", Region((INDEX,), (call,), call.results)), *KERNELS))
    with pytest.raises(tinyiree.Error, match=r"works on \(32xf32, 32xf32\), not \(i32, 32xf32\)"):
        verify_dispatches(module)
