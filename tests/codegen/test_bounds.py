"""The bounds proof, on loop nests written by hand."""

import pytest

from tinyiree.codegen.bounds import faults
from tinyiree.codegen.indices import Variable, as_index
from tinyiree.codegen.loops import Buffer, Kernel, Loop, Store, constant
from tinyiree.errors import Location
from tinyiree.ir.types import F32

OF_KERNEL, OF_STORE = Location("model.mlir", 1, 1), Location("model.mlir", 5, 3)


def fill(start, stops, size=8):
    """The faults of a loop whose counter is taken to be from 0 to 7."""
    counter, buffer = Variable("i", 0, 7), Buffer("out", F32, size)
    store = Store(buffer, as_index(counter), constant(0, F32), OF_STORE)
    loop = Loop(counter, as_index(start), tuple(map(as_index, stops)), [store])
    return list(faults(Kernel("fill", Variable("workgroup", 0, 0), (buffer,), [loop], OF_KERNEL)))


def test_the_smallest_stop_keeps_a_counter_in_its_range():
    assert not fill(0, [8]) and not fill(0, [100, 8])


@pytest.mark.parametrize(("start", "stop"), [(0, 9), (-1, 8)])
def test_a_loop_that_leaves_its_counters_range_spoils_the_proof(start, stop):
    [fault] = fill(start, [stop])
    assert f"runs from {start} to {stop - 1}" in fault.message


def test_an_access_is_blamed_on_its_own_op():
    [fault] = fill(0, [8], size=7)
    assert "offsets from 0 to 7" in fault.message and fault.location == OF_STORE
