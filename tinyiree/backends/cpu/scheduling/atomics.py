"""What the scheduler needs beyond plain Python: atomics, calls by address, a clock, and waiting."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from tinyiree.backends.cpu.frontend import INTEGER, WORD, define
from tinyiree.backends.cpu.tiles import instructions
from tinyiree.target import host

BYTE, I32 = ir.IntType(8), ir.IntType(32)


def native(emit: Callable[..., ir.Value]) -> Any:
    """The decorated function emits LLVM. Compiled code calls it without the `builder`."""
    define(emit, lambda *types: INTEGER, lambda builder, types, values: emit(builder, *values))
    return emit


@native
def load(builder: ir.IRBuilder, counter: ir.Value) -> ir.Value:
    return builder.load_atomic(builder.inttoptr(counter, WORD.as_pointer()), "seq_cst", 8)


@native
def exchange(builder: ir.IRBuilder, counter: ir.Value, x: ir.Value) -> ir.Value:
    return builder.atomic_rmw("xchg", builder.inttoptr(counter, WORD.as_pointer()), x, "seq_cst")


@native
def fetch_add(builder: ir.IRBuilder, counter: ir.Value, x: ir.Value) -> ir.Value:
    """Returns what the counter held before."""
    return builder.atomic_rmw("add", builder.inttoptr(counter, WORD.as_pointer()), x, "seq_cst")


@native
def read_unsigned(builder: ir.IRBuilder, address: ir.Value, size: ir.Value) -> ir.Value:
    """The number at `address`, whose size is 1 or 4 bytes."""
    number = builder.zext(builder.load(builder.inttoptr(address, BYTE.as_pointer())), WORD)
    before = builder.block
    with builder.if_then(builder.icmp_signed("==", size, WORD(4))):
        wide = builder.zext(
            builder.load(builder.inttoptr(address, I32.as_pointer()), align=1), WORD
        )
        inside = builder.block
    either = builder.phi(WORD)
    either.add_incoming(number, before)
    either.add_incoming(wide, inside)
    return either


@native
def call(builder: ir.IRBuilder, address: ir.Value, *arguments: ir.Value) -> ir.Value:
    function = builder.inttoptr(address, ir.FunctionType(WORD, [WORD] * 3).as_pointer())
    return builder.call(function, arguments)


@native
def now(builder: ir.IRBuilder) -> ir.Value:
    """Nanoseconds from Python's own clock, which returns them through a pointer since 3.13."""
    if sys.version_info < (3, 13):
        return instructions.call(builder, "tinyiree_clock", WORD)
    with builder.goto_entry_block():
        time = builder.alloca(WORD)
    instructions.call(builder, "tinyiree_clock", I32, time)
    return builder.load(time)


@native
def spin(builder: ir.IRBuilder, spins: ir.Value, patience: ir.Value) -> ir.Value:
    """Waits for a moment, and counts that. When patience runs out, it offers the core to the
    thread that is being waited for, and counts from 0 again."""
    # This hint lets the core's other hardware thread run at full speed.
    if host().triple.startswith("x86"):
        instructions.call(builder, "llvm.x86.sse2.pause", ir.VoidType())
    elif host().triple.startswith(("aarch64", "arm64")):
        instructions.call(builder, "llvm.aarch64.hint", ir.VoidType(), I32(1))
    spins = builder.add(spins, WORD(1))
    is_impatient = builder.icmp_signed(">=", spins, patience)
    with builder.if_then(is_impatient):
        instructions.call(builder, "tinyiree_yield", I32)
    return builder.select(is_impatient, WORD(0), spins)
