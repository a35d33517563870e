"""Prints statements of the loop IR as WGSL, once their tiles are single numbers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from tinyiree.backends.webgpu import scalars
from tinyiree.backends.webgpu.indices import Indices
from tinyiree.codegen.indices import Index, Variable, Within
from tinyiree.codegen.loops import (
    Assign,
    Barrier,
    Buffer,
    Compute,
    Constant,
    Element,
    IfEqual,
    Load,
    Loop,
    Operand,
    Register,
    Statement,
    Store,
    constant,
    walk,
)
from tinyiree.ir.types import F32, I32
from tinyiree.tiles import primitives

LONGEST_INLINED = 56  # characters; a longer expression gets a line and a name of its own

# A function of the tile language, the types of its operands, and any types that it is told.
Call = tuple[str, tuple[np.dtype, ...], tuple[np.dtype, ...]]


class Printer:
    def __init__(self, body: Sequence[Statement]) -> None:
        self.reads = Counter(x.name for s in walk(body) for x in _reads(s) if type(x) is Register)
        self.calls: dict[str, Call] = {}  # the functions that the text needs, by their WGSL names
        # Values with one reader wait here, to be printed inside the expression that reads them.
        self.waiting: dict[str, str] = {}
        self.indices = Indices()
        self.aliases: dict[str, str] = {}  # for conditions on indices, which have names already
        self.sums: set[str] = set()  # the floats that an addition has rounded

    def block(self, body: Sequence[Statement]) -> Iterator[str]:
        for statement in body:
            for line in self.statement(statement):
                yield from (*self.indices.definitions(), line)
        yield from (*self.indices.definitions(), *self.flush())

    def statement(self, statement: Statement) -> Iterator[str]:
        index = self.indices.text
        match statement:
            case Compute(target, "full", (_, _, Register() | Constant() as start)):
                yield f"var {target.name} = {self.operand(start)};"
            case Compute(target, "inside", (Index() as of, int(low), int(high))):
                self.aliases[target.name] = self.indices.inside(Within(of, low, high))
            case Compute():
                yield from self.compute(statement)
            case Load(target, buffer, offset):
                yield from self.load(target, buffer, offset)
            case Store(buffer, offset, value):
                yield from self.store(buffer, offset, value)
            case Assign(accumulator, value):
                text = self.operand(value)
                yield from self.flush(accumulator.name)
                yield f"{accumulator.name} = {text};"
            case Loop(Variable(k), start, stops, body):
                stop = reduce("min({}, {})".format, map(index, stops))
                yield from self.nested(f"for (var {k} = {index(start)}; {k} < {stop}; {k}++)", body)
            case IfEqual(tested, number, body):
                yield from self.nested(f"if {index(tested)} == {number}", body)
            case Barrier():
                yield from (*self.flush(), "workgroupBarrier();")
            case _:
                raise NotImplementedError(f"no GPU plan has a {type(statement).__name__}")

    def nested(self, header: str, body: Sequence[Statement]) -> Iterator[str]:
        yield from (*self.flush(), f"{header} {{")
        with self.indices.block():
            yield from [f"    {line}" for line in self.block(body)]
        yield "}"

    # Names.

    def define(self, target: Register | Variable, text: str) -> Iterator[str]:
        if self.reads[target.name] == 1 and len(text) <= LONGEST_INLINED:
            self.waiting[target.name] = text
        else:
            yield f"let {target.name} = {text};"

    def flush(self, changing: str = r"\w+") -> Iterator[str]:
        """Names the waiting values that read something which is about to change."""
        for name, text in list(self.waiting.items()):
            if re.search(rf"\b(read_)?{changing}\b", text):
                yield f"let {name} = {self.waiting.pop(name)};"

    def operand(self, x: Element | Index) -> str:
        if isinstance(x, Register):
            return self.aliases.get(x.name) or self.waiting.pop(x.name, x.name)
        return self.indices.text(x) if isinstance(x, Index) else scalars.literal(x)

    # Memory.

    def load(self, target: Register, buffer: Buffer, offset: Index) -> Iterator[str]:
        at, mask = self.indices.text(offset), self.indices.mask(offset)
        text = f"{buffer.name}[{at}]" if buffer.shared else f"read_{buffer.name}({at})"
        if mask == "true":
            yield from self.define(target, text)
        else:
            yield f"var {target.name} = {scalars.literal(constant(0, target.dtype))};"
            yield from _only_if(mask, f"{target.name} = {text};")

    def store(self, buffer: Buffer, offset: Index, value: Element) -> Iterator[str]:
        name, at, text = buffer.name, self.indices.text(offset), self.operand(value)
        yield from self.flush(name)
        line = f"{name}[{at}] = {text};" if buffer.shared else f"write_{name}({at}, {text});"
        yield from _only_if(self.indices.mask(offset), line)

    # Arithmetic.

    def compute(self, statement: Compute) -> Iterator[str]:
        target, function = statement.target, statement.function
        numbers = [x for x in statement.operands if isinstance(x, Element | Index)]
        pairs = zip(map(self.operand, numbers), self.needs_pinning(function, numbers))
        texts = [f"pinned({text})" if pin else text for text, pin in pairs]
        if all(self.is_constant(x) for x in numbers):
            # WGSL rejects a constant expression that overflows, or that gives a NaN.
            yield f"let {target.name}_operand = {texts[0]};"
            texts[0] = f"{target.name}_operand"
        if function in ("+", "-", "fma") and isinstance(target, Register) and target.dtype == F32:
            self.sums.add(target.name)
        dtypes = tuple(I32 if isinstance(x, Index) else x.dtype for x in numbers)
        yield from self.define(target, self.expression(statement, texts, dtypes))

    def is_constant(self, x: Element | Index) -> bool:
        if isinstance(x, Register):
            return self.aliases.get(x.name) in ("true", "false")
        return isinstance(x, Constant) or not x.unguarded().terms

    def needs_pinning(self, function: str, operands: list[Element | Index]) -> list[bool]:
        """A driver may take floats for real numbers: (a + b) - b for a, or 0 * NaN for 0.

        It cannot see through `pinned`, which goes where formulas depend on how floats round.
        """
        is_sum = [type(x) is Register and x.name in self.sums for x in operands]
        is_zero = [type(x) is Constant and x.dtype == F32 and x.number == 0 for x in operands]
        match function, operands:
            case "-" | "/", [Register() as x, y] if x == y and x.dtype == F32:
                return [True, False]
            case "-", _:
                return is_sum
            case "*" | "/", _:
                return is_zero
            case "fma", _:
                return [*is_zero[:2], is_sum[2]]
        return [False] * len(operands)

    def expression(self, statement: Compute, texts: list[str], dtypes: tuple[np.dtype, ...]) -> str:
        match statement:
            case Compute(Variable(low=low, high=high), "clamp"):
                limits = f"{self.indices.text(low)}, {self.indices.text(high)}"
                return f"clamp({_nearest_i32(texts[0], dtypes[0])}, {limits})"
            case Compute(Register(dtype=dtype), "convert"):
                return scalars.convert(texts[0], dtypes[0], dtype)
            case Compute(Register(dtype=dtype), "bitcast"):
                return scalars.bitcast(texts[0], dtypes[0], dtype)
        if text := scalars.primitive(statement.function, texts, dtypes[-1]):
            return text
        settings = tuple(x for x in statement.operands if isinstance(x, np.dtype))
        types = (str(primitives.Element(dtype)) for dtype in (dtypes[0], *settings))
        name = "_".join([statement.function, *types])
        self.calls[name] = statement.function, dtypes, settings
        return f"{name}({', '.join(texts)})"


def _reads(statement: Statement) -> Sequence[Operand]:
    if isinstance(statement, Compute):
        return statement.operands
    return [statement.value] if isinstance(statement, Store | Assign) else []


def _only_if(condition: str, line: str) -> Iterator[str]:
    if condition != "false":
        yield line if condition == "true" else f"if {condition} {{ {line} }}"


def _nearest_i32(text: str, dtype: np.dtype) -> str:
    """An index from data must not wrap before it is clamped. A u64 has been limited already."""
    if scalars.is_long(dtype):
        return f"nearest_i32({text})"
    return f"i32(min({text}, 0x7fffffffu))" if dtype.kind == "u" else text
