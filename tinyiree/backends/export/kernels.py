"""Prints a loop nest as LLVM IR.

The JIT prints Python, which Numba turns into calls of the tile emitters. This calls the same
emitters directly, and adds what Numba did: loops, branches and variables.
"""

import math
from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
from llvmlite import ir

from tinyiree import tiles
from tinyiree.backends.cpu.tiles.accesses import AccessEmitter, in_memory
from tinyiree.backends.cpu.tiles.instructions import I32, I64, flushing_subnormals
from tinyiree.backends.cpu.tiles.vectors import INDEX, Pointer, Vectors, constant, scalar_type
from tinyiree.codegen.indices import Atom, Index, Quotient, Variable, Within
from tinyiree.codegen.loops import (
    Assign,
    Break,
    Buffer,
    Compute,
    Constant,
    IfEqual,
    Kernel,
    Load,
    Loop,
    Operand,
    Prefetch,
    Register,
    Statement,
    Store,
    walk,
)
from tinyiree.ir.memory import aligned
from tinyiree.tiles.primitives import Element, Tile, emitter

ADDRESS = ir.IntType(8).as_pointer()


def print_kernel(kernel: Kernel, emitter_type: type[AccessEmitter] = AccessEmitter) -> str:
    """Defines `void kernel(const void *const buffers[], uint32_t workgroup, void *scratch)`."""
    module = ir.Module()
    _define_entry(module, kernel, _define_body(module, kernel, emitter_type))
    return str(module)


def _define_body(
    module: ir.Module, kernel: Kernel, emitter_type: type[AccessEmitter]
) -> ir.Function:
    """Each buffer is a parameter, since only of those can LLVM be told that they never overlap."""
    pointers = [scalar_type(in_memory(buffer.dtype)).as_pointer() for buffer in kernel.buffers]
    body = ir.Function(module, ir.FunctionType(ir.VoidType(), [I64, *pointers]), "body")
    body.linkage = "internal"
    body.attributes.add("alwaysinline")
    workgroup, *addresses = body.args

    printer = _Printer(emitter_type(ir.IRBuilder(body.append_basic_block())), kernel)
    printer.values[kernel.workgroup.name] = Vectors(INDEX, 1, 1, [workgroup])
    for buffer, address in zip(kernel.buffers, addresses):
        address.add_attribute("noalias")
        printer.pointers[buffer] = Pointer(buffer.dtype, address)
    token = emitter.set(printer.emitter)  # from here on, `x + y` on tiles emits instructions
    try:
        printer.block(kernel.body)
    finally:
        emitter.reset(token)
    printer.builder.ret_void()
    return body


def _define_entry(module: ir.Module, kernel: Kernel, body: ir.Function) -> None:
    signature = ir.FunctionType(ir.VoidType(), [ADDRESS.as_pointer(), I32, ADDRESS])
    entry = ir.Function(module, signature, "kernel")
    entry.attributes.add("nounwind")
    builder = ir.IRBuilder(entry.append_basic_block())
    table, workgroup, scratch = entry.args
    arguments = [builder.zext(workgroup, I64)]
    for buffer, parameter in zip(kernel.buffers, body.args[1:]):
        if buffer.scratch:
            address = scratch
            scratch = builder.gep(scratch, [I32(aligned(buffer.size * buffer.dtype.itemsize))])
        else:
            address, table = builder.load(table), builder.gep(table, [I32(1)])
        arguments.append(builder.bitcast(address, parameter.type))
    with flushing_subnormals(builder, kernel.may_flush):
        builder.call(body, arguments)
    builder.ret_void()


class _Printer:
    def __init__(self, emitter: AccessEmitter, kernel: Kernel) -> None:
        self.builder, self.emitter = emitter.builder, emitter
        self.pointers: dict[Buffer, Pointer] = {}
        self.values: dict[str, Tile] = {}
        self.exits: list[ir.Block] = []  # where each open loop ends
        # An accumulator has a slot on the stack for each vector. LLVM turns those into registers.
        self.slots: dict[str, list[ir.Value]] = {
            each.accumulator.name: [] for each in walk(kernel.body) if isinstance(each, Assign)
        }

    def block(self, body: Sequence[Statement]) -> None:
        for statement in body:
            match statement:
                case Compute(target, function, operands):
                    self.define(target, self.call(target, function, *map(self.operand, operands)))
                case Load(target, buffer, offset):
                    at, mask = self.index(offset), self.mask(offset)
                    self.define(target, self.emitter.load_where(self.pointers[buffer], at, mask))
                case Store(buffer, offset, value):
                    at, mask = self.index(offset), self.mask(offset)
                    self.emitter.store_where(self.pointers[buffer], at, self.operand(value), mask)
                case Prefetch(buffer, offset):
                    self.emitter.prefetch(self.pointers[buffer], self.index(offset))
                case Assign(accumulator, value):
                    self.define(accumulator, self.operand(value))
                case Loop():
                    self.loop(statement)
                case IfEqual(index, number, inner):
                    with self.builder.if_then(tiles.truth(self.index(index) == number)):
                        self.block(inner)
                case Break():
                    self.builder.branch(self.exits[-1])

    def loop(self, loop: Loop) -> None:
        builder = self.builder
        [start] = self.index(loop.start).values
        [stop] = reduce(tiles.minimum, map(self.index, loop.stops)).values
        before = builder.block
        test, body, after = (builder.append_basic_block(x) for x in ("test", "body", "after"))
        builder.branch(test)

        builder.position_at_end(test)
        counter = builder.phi(I64, loop.counter.name)
        counter.add_incoming(start, before)
        builder.cbranch(builder.icmp_signed("<", counter, stop), body, after)

        builder.position_at_end(body)
        self.values[loop.counter.name] = Vectors(INDEX, 1, 1, [counter])
        self.exits.append(after)
        self.block(loop.body)
        self.exits.pop()
        counter.add_incoming(builder.add(counter, I64(1), flags=["nsw"]), builder.block)
        builder.branch(test)
        builder.position_at_end(after)

    def define(self, target: Register | Variable, tile: Tile) -> None:
        if target.name not in self.slots:
            self.values[target.name] = tile
            return
        if not self.slots[target.name]:
            with self.builder.goto_entry_block():
                self.slots[target.name] = [self.builder.alloca(x.type) for x in tile.values]
        for part, slot in zip(tile.values, self.slots[target.name], strict=True):
            self.builder.store(part, slot)

    def call(self, target: Register | Variable, function: str, *operands: Any) -> Tile:
        match function, operands:
            case "clamp", (x, low, high):
                return tiles.minimum(tiles.maximum(tiles.i64(x), low), high)
            case "convert", (x,) if isinstance(target, Register):
                return self.emitter.convert(x, target.dtype)
            case "-", (x,):
                return -x
            case "~", (x,):
                return ~x
        if function.isidentifier():
            return getattr(tiles, function)(*operands)
        return self.emitter.binary(function, *operands)

    def operand(self, operand: Operand) -> Any:
        match operand:
            case Register(name, dtype, shape) if name in self.slots:
                return Vectors(dtype, *shape, list(map(self.builder.load, self.slots[name])))
            case Register(name):
                return self.values[name]
            case Constant(bits, dtype) if math.isnan(operand.number):  # keeps sign and payload
                pattern = np.frombuffer(bits, f"u{len(bits)}")
                return tiles.bitcast(constant(pattern, pattern.dtype), Element(dtype))
            case Constant():
                return constant(operand.number, operand.dtype)
            case Index():
                return self.index(operand)
        return Element(operand) if isinstance(operand, np.dtype) else operand

    def mask(self, offset: Index) -> Tile | None:
        guards = dict.fromkeys(atom for atom in offset.atoms() if isinstance(atom, Within))
        conditions = [tiles.inside(self.index(each.of), each.low, each.high) for each in guards]
        return reduce(and_, conditions) if conditions else None

    def index(self, index: Index) -> Tile:
        """Plain integers come first, so that they are summed before any tile is involved."""
        index = index.unguarded()
        total = constant(index.constant, INDEX)
        for atom, factor in sorted(index.terms, key=lambda term: Index((term,)).shape[::-1]):
            total = total + (self.atom(atom) if factor == 1 else factor * self.atom(atom))
        return total

    def atom(self, atom: Atom) -> Tile:
        if isinstance(atom, Variable):
            return self.values[atom.name]
        assert not isinstance(atom, Within)
        symbol, unsigned = ("//", "udiv") if isinstance(atom, Quotient) else ("%", "urem")
        if atom.of.low >= 0:  # then it needs no correction to round down
            return self.emitter.instruction(unsigned, self.index(atom.of), atom.divisor)
        return self.emitter.binary(symbol, self.index(atom.of), atom.divisor)
