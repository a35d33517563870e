"""The dull parts of assignment 8: they find the matmuls, and turn a student's choices into IR."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinyiree.ir import Builder, Function, Module, Operation, Value, remark, rewrite
from tinyiree.ir.mistakes.arguments import mistake
from tinyiree.ir.mistakes.watching import Watched
from tinyiree.ir.queries import subscripts
from tinyiree.passes.pack_operands import pack_einsum
from tinyiree.passes.register_tiles import tile_axes
from tinyiree.passes.tile_dispatches import tile
from tinyiree.target import current

__all__ = ["Block", "Matmul", "with_tiles", "with_workgroups"]

Block = tuple[int, int]  # rows and columns of a result


@dataclass(frozen=True)
class Matmul:
    """A `rows` by `depth` matrix times a `depth` by `columns` one, on this CPU."""

    rows: int
    columns: int
    depth: int
    element_bytes: int
    lanes: int  # how many elements one vector register holds
    registers: int  # how many vector registers there are


def with_tiles(module: Module, choose: Callable[[Matmul], Block]) -> Module:
    """Records `choose(matmul)` on each matmul as its tile, and packs its operands to suit."""

    def rule(op: Operation, builder: Builder) -> Value | None:
        if not (matmul := as_matmul(op)):
            return pack_einsum(op, builder)
        rows, columns = ask_for_block(choose, "choose_tile", matmul)
        return pack_einsum(
            op, builder, _spread(op, (min(rows, matmul.rows), min(columns, matmul.columns)))
        )

    return rewrite(module, rule)


def with_workgroups(module: Module, choose: Callable[[Matmul, Block], Block]) -> Module:
    """Plans every kernel. That of a matmul gets the workgroup `choose(matmul, tile)`."""

    def plan(kernel: Function) -> Function:
        kernel = tile(kernel)
        for op in kernel.body.operations:
            if (matmul := as_matmul(op)) and _is_planned_for(op, kernel):
                block = _block_of(op, kernel.attributes["tile"])
                workgroup = _spread(op, ask_for_block(choose, "choose_workgroup", matmul, block))
                remark(kernel, f"@{kernel.name}: changed to workgroups of {workgroup}")
                return kernel.with_attributes(workgroup=workgroup)
        return kernel

    called = {op["callee"] for op in module.walk() if op.name == "flow.dispatch"}
    return Module(tuple(plan(each) if each.name in called else each for each in module.functions))


def as_matmul(op: Operation) -> Matmul | None:
    """An einsum counts if one operand runs along a tile's rows, and the other along its columns."""
    if op.name != "stablehlo.einsum" or 0 in (value.size for value in op.operands):
        return None
    axes, (left, right, output), result = tile_axes(op), subscripts(op), op.result
    if axes.rows is None or axes.lanes is None:
        return None
    if output[axes.lanes] in left and output[axes.lanes] in right:
        return None
    depth = math.prod(n for n, letter in zip(op.operands[1].shape, right) if letter not in output)
    machine = current().lanes(result.dtype), current().registers
    return Matmul(*_block_of(op, result.shape), depth, result.dtype.itemsize, *machine)


def _is_planned_for(op: Operation, kernel: Function) -> bool:
    """Other ops in a kernel may decide its loops, and an operand's views the axes of its tile."""
    plan = kernel.attributes
    is_same_box = plan["loops"] == op.result.shape
    return is_same_box and plan["tile"] == _spread(op, _block_of(op, plan["tile"]))


def _block_of(op: Operation, sizes: tuple[int, ...]) -> Block:
    axes = tile_axes(op)
    assert axes.rows is not None and axes.lanes is not None
    return sizes[axes.rows], sizes[axes.lanes]


def _spread(op: Operation, block: Block) -> tuple[int, ...]:
    """The block in all the dimensions of the result. Along the others, such as a batch, it is 1."""
    axes = tile_axes(op)
    sizes = {axes.rows: block[0], axes.lanes: block[1]}
    return tuple(sizes.get(d, 1) for d in range(op.result.rank))


def ask_for_block(choose: Callable[..., Any], name: str, *arguments: Any) -> Block:
    with Watched(choose) as watched:
        block = watched(*arguments)
        is_pair = isinstance(block, tuple | list | np.ndarray) and len(block) == 2
        if not (is_pair and all(isinstance(size, int | np.integer) and size > 0 for size in block)):
            message = f"{name} must return two integers from 1 up, but returned {block!r}"
            raise mistake(message, "return rows, columns. Divide with //, and max(1, n) is never 0")
    return int(block[0]), int(block[1])
