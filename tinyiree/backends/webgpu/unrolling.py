"""Writes out a loop nest's tiles as single numbers. On a GPU, the vector is the invocations.

lane2 = lanes(2)                           v_l0 = in0[2 * i]
v = in0[2 * i + lane2]          ->         v_l1 = in0[2 * i + 1]
out0[i] = fold("+", v)                     out0[i] = v_l0 + v_l1
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

from tinyiree.codegen.indices import Atom, Index, Shape, Variable, as_index, broadcast
from tinyiree.codegen.loops import Assign, Compute, IfEqual, Load, Loop, Register, Statement, Store

Cell = tuple[int, int]  # a row and a lane


def unroll(body: Sequence[Statement]) -> list[Statement]:
    return list(_Unroller().block(body))


def _cells(shape: Shape) -> Iterator[Cell]:
    return product(range(shape[0]), range(shape[1]))


def _suffix(shape: Shape, cell: Cell) -> str:
    """A tile of one row stands for any number of equal ones, and likewise with lanes."""
    suffix = "".join(f"{letter}{n}" for letter, n, size in zip("rl", cell, shape) if size > 1)
    return suffix and f"_{suffix}"


class _Unroller:
    def __init__(self) -> None:
        self.numberings: dict[Variable, int] = {}  # 0 counts the rows, and 1 the lanes
        self.register, self.variable = cache(Register), cache(Variable)  # one object for each name

    def block(self, body: Sequence[Statement]) -> Iterator[Statement]:
        at = self.at
        for statement in body:
            match statement:
                case Compute(Variable() as target, "rows" | "lanes" as function):
                    self.numberings[target] = ("rows", "lanes").index(function)
                case Compute(Register() as target, "fold", (str(combiner), Register() as tile)):
                    yield from _fold(target, combiner, [at(tile, c) for c in _cells(tile.shape)])
                case Compute(target, function, operands):
                    for cell in _cells(target.shape):
                        yield Compute(
                            at(target, cell), function, (*(at(x, cell) for x in operands),)
                        )
                case Load(target, buffer, offset, location):
                    for cell in _cells(target.shape):
                        yield Load(at(target, cell), buffer, at(offset, cell), location)
                case Store(buffer, offset, value, location):
                    for cell in _cells(broadcast([offset.shape, value.shape])):
                        yield Store(buffer, at(offset, cell), at(value, cell), location)
                case Assign(accumulator, value):
                    for cell in _cells(accumulator.shape):
                        yield Assign(at(accumulator, cell), at(value, cell))
                case Loop() | IfEqual():
                    yield replace(statement, body=list(self.block(statement.body)))
                case _:
                    yield statement

    def at(self, x: Any, cell: Cell) -> Any:
        """One number of a tile. Anything else stays as it is."""
        match x:
            case Register(name, dtype, shape, depth):
                return self.register(name + _suffix(shape, cell), dtype, (1, 1), depth)
            case Variable(name, low, high, depth, shape) if shape != (1, 1):
                return self.variable(name + _suffix(shape, cell), low, high, depth)
            case Index():
                # Not with Index's arithmetic, which might simplify a mask away.
                parts = [(self.atom_at(atom, cell), factor) for atom, factor in x.terms]
                terms = tuple((atom, factor) for part, factor in parts for atom, _ in part.terms)
                return Index(terms, x.constant + sum(p.constant * factor for p, factor in parts))
        return x

    def atom_at(self, atom: Atom, cell: Cell) -> Index:
        if not isinstance(atom, Variable):
            return as_index(replace(atom, of=self.at(atom.of, cell)))
        if atom in self.numberings:
            return as_index(cell[self.numberings[atom]] if atom.shape != (1, 1) else 0)
        return as_index(self.at(atom, cell))


def _fold(target: Register, combiner: str, terms: list[Register]) -> Iterator[Compute]:
    """Combines pairs, then pairs of those, until the target is left."""
    if len(terms) == 1:
        yield Compute(target, "convert", (terms[0],))
    while len(terms) > 1:
        part = replace(target, name=f"{target.name}_p{len(terms)}") if len(terms) > 2 else target
        yield Compute(part, combiner, tuple(terms[:2]))
        terms = [*terms[2:], part]
