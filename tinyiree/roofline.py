"""What one core of this machine can do at best, measured once for each process."""

import timeit
from functools import cache

import numpy as np

from tinyiree.backends.cpu.building import Source, build
from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.ir.types import F32
from tinyiree.runtime.buffers import address, allocate
from tinyiree.target import host

STEPS, ROWS = 100_000, 12  # enough independent totals to hide the latency of a multiply-add
MULTIPLY_ADDS = """\
from tinyiree.tiles import Buffer, f32, fma, lanes, rows


def multiply_adds(workgroup, memory: Buffer(f32, {rows} * {lanes})):
    everything = {lanes} * rows({rows}) + lanes({lanes})
    x, total = memory[lanes({lanes})], memory[everything]
    for step in range({steps}):
        total = fma(x, total, x)
    memory[everything] = total
"""


@cache
def peak_flops() -> float:
    """Operations on f32 in a second, in a loop that does nothing but multiply and add."""
    lanes = host().lanes(F32)
    source = Source("multiply_adds", MULTIPLY_ADDS.format(rows=ROWS, lanes=lanes, steps=STEPS))
    kernel = NativeFunction(build([source])[source].code)
    memory = np.zeros(ROWS * lanes, F32)
    table = np.array([address(memory)], np.int64)
    seconds = min(timeit.repeat(lambda: kernel.call(0, address(table), 0), number=1, repeat=30))
    return 2 * STEPS * ROWS * lanes / seconds


def peak_bandwidth(nbytes: int) -> float:
    """Bytes read and written in a second by a plain copy that touches about `nbytes` of them."""
    return _copy_rate(min(max(nbytes.bit_length() - 1, 16), 27))


@cache
def _copy_rate(exponent: int) -> float:
    source, target = allocate(2**exponent).reshape(2, -1).view(np.int64)
    source.fill(1)
    seconds = min(timeit.repeat(lambda: np.copyto(target, source), number=1, repeat=10))
    return 2**exponent / seconds
