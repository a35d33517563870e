"""What the scheduler needs beyond plain Python: raw memory, atomics, and calls by address."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from tinyiree.backends.cpu.frontend import intrinsic

WORD, WORDS = ir.IntType(64), types.CPointer(types.int64)
Int = types.int64


def native(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """The decorated function emits LLVM. Compiled code calls it without the `builder`."""

    def register(emit: Callable[..., Any]) -> Any:
        intrinsic(emit, signature, emit)
        return emit

    return register


@native(WORDS(Int))
def words(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.inttoptr(address, WORD.as_pointer())


@native(Int(Int))
def read_byte(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.zext(builder.load(builder.inttoptr(address, ir.IntType(8).as_pointer())), WORD)


@native(Int(Int))
def read_uint32(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.zext(builder.load(builder.inttoptr(address, ir.IntType(32).as_pointer())), WORD)


@native(Int(WORDS, Int))
def load(builder: ir.IRBuilder, memory: ir.Value, position: ir.Value) -> ir.Value:
    return builder.load_atomic(builder.gep(memory, [position]), "seq_cst", 8)


@native(Int(WORDS, Int, Int))
def exchange(builder: ir.IRBuilder, memory: ir.Value, position: ir.Value, x: ir.Value) -> ir.Value:
    return builder.atomic_rmw("xchg", builder.gep(memory, [position]), x, "seq_cst")


@native(Int(WORDS, Int, Int))
def fetch_add(builder: ir.IRBuilder, memory: ir.Value, position: ir.Value, x: ir.Value) -> ir.Value:
    return builder.atomic_rmw("add", builder.gep(memory, [position]), x, "seq_cst")


@native(Int(Int, Int, Int, Int))
def call(builder: ir.IRBuilder, address: ir.Value, *arguments: ir.Value) -> ir.Value:
    function = builder.inttoptr(address, ir.FunctionType(WORD, [WORD] * 3).as_pointer())
    return builder.call(function, arguments)


@native(Int(Int))
def now(builder: ir.IRBuilder, clock: ir.Value) -> ir.Value:
    """Nanoseconds from Python's own clock, which returns them through a pointer since 3.13."""
    if sys.version_info < (3, 13):
        return builder.call(builder.inttoptr(clock, ir.FunctionType(WORD, []).as_pointer()), [])
    time, type = builder.alloca(WORD), ir.FunctionType(ir.IntType(32), [WORD.as_pointer()])
    builder.call(builder.inttoptr(clock, type.as_pointer()), [time])
    return builder.load(time)


@native(Int(Int, Int))
def relax(builder: ir.IRBuilder, yield_address: ir.Value, spins: ir.Value) -> ir.Value:
    """Counts one spin. Now and then it offers the core to the thread that is being waited for."""
    spins = builder.add(spins, WORD(1))
    with builder.if_then(builder.icmp_signed("==", builder.and_(spins, WORD(4095)), WORD(0))):
        type = ir.FunctionType(ir.IntType(32), []).as_pointer()
        builder.call(builder.inttoptr(yield_address, type), [])
    return spins
