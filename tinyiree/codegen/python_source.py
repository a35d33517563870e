"""Prints a kernel as Python, in the language of `tinyiree.tiles`."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tinyiree import tiles
from tinyiree.codegen.indices import Atom, Index, Quotient, Variable, Within
from tinyiree.codegen.loops import (
    Assign,
    Barrier,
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
from tinyiree.tiles.primitives import Element

LONGEST_INLINED = 44  # characters; a longer expression gets a line and a name of its own


def identifier(name: str) -> str:
    """A dispatch's name may come from anywhere, and must not become code or a path."""
    safe = re.sub(r"[^A-Za-z0-9_]", "_", name)[:80]
    return safe if re.match(r"[a-z]+_\w*\d", safe) else f"kernel_{safe}"


def print_kernel(kernel: Kernel, sanitize: bool = False) -> str:
    """With `sanitize`, a stray access returns its number and its offset in a last buffer."""
    parameters = [
        f"{b.name}: {'Scratch' if b.scratch else 'Buffer'}({Element(b.dtype)}, {b.size})"
        for b in sorted(kernel.buffers, key=lambda buffer: buffer.scratch)
    ]
    parameters += [f"{b.name}: Shared({Element(b.dtype)}, {b.size})" for b in kernel.shared]
    if kernel.invocations > 1:
        parameters.insert(0, f"invocation: Invocations({kernel.invocations})")
    if sanitize:
        parameters.insert(sum(not b.scratch for b in kernel.buffers), "fault: Buffer(i64, 2)")
    reads = Counter(r.name for s in walk(kernel.body) for r in _reads(s) if isinstance(r, Register))
    lines = list(_Printer(reads, sanitize).block(kernel.body)) or ["pass"]
    header = [f"def {identifier(kernel.name)}(", f"    workgroup,  # 0 to {kernel.workgroup.high}"]
    if kernel.may_flush:
        header.insert(0, "@may_flush_subnormals")
    text = "\n".join(
        [*header, *(f"    {each}," for each in parameters), "):", *(f"    {x}" for x in lines)]
    )
    used = sorted(set(re.findall(r"\w+", text)) & set(tiles.__all__))
    return f"from tinyiree.tiles import {', '.join(used)}\n\n\n{text}\n"


def _reads(statement: Statement) -> Sequence[Operand]:
    if isinstance(statement, Compute):
        return statement.operands
    return [statement.value] if isinstance(statement, Store | Assign) else []


@dataclass
class _Printer:
    reads: Counter[str]
    sanitize: bool
    accesses: int = 0
    # Values with one reader wait here, to be printed inside the expression that reads them.
    waiting: dict[str, str] = field(default_factory=dict)
    from_data: set[object] = field(default_factory=set)  # indices that are tiles, not Python's ints

    def block(self, body: Sequence[Statement]) -> Iterator[str]:
        for statement in body:
            if isinstance(statement, Load | Store) and self.sanitize:
                yield from self.check(statement.buffer, statement.offset)
            match statement:
                case Compute(target, function, operands):
                    yield from self.define(target, self.call(target, function, operands))
                case Load(target, buffer, offset):
                    at, mask = _index(offset), _mask(offset)
                    plain = f"{buffer.name}[{at}]"
                    yield from self.define(
                        target, f"load_where({buffer.name}, {at}, {mask})" if mask else plain
                    )
                case Store(buffer, offset, value):
                    at, mask, text = _index(offset), _mask(offset), self.operand(value)
                    yield from self.flush()
                    plain = f"{buffer.name}[{at}] = {text}"
                    yield f"store_where({buffer.name}, {at}, {text}, {mask})" if mask else plain
                case Prefetch(buffer, offset):
                    yield f"prefetch({buffer.name}, {_index(offset)})"
                case Assign(accumulator, value):
                    text = self.operand(value)
                    yield from self.flush()
                    yield f"{accumulator.name} = {text}"
                case Loop(counter, start, stops, inner):
                    stop = ", ".join(map(_index, stops))
                    stop = f"min({stop})" if len(stops) > 1 else stop
                    span = stop if start == Index() else f"{_index(start)}, {stop}"
                    yield from self.nested(f"for {counter.name} in range({span}):", inner)
                case IfEqual(index, number, inner):
                    test = f"{_index(index)} == {number}"
                    is_tile = not self.from_data.isdisjoint(index.atoms())
                    yield from self.nested(
                        f"if truth({test}):" if is_tile else f"if {test}:", inner
                    )
                case Break():
                    yield "break"
                case Barrier():
                    yield from self.flush()
                    yield "yield  # a barrier: the other invocations run until they are here too"
        yield from self.flush()

    def nested(self, header: str, body: Sequence[Statement]) -> Iterator[str]:
        yield from self.flush()
        yield header
        yield from (f"    {line}" for line in list(self.block(body)) or ["pass"])

    def define(self, target: Register | Variable, text: str) -> Iterator[str]:
        once = re.fullmatch(r"v(_\d+)?", target.name) and self.reads[target.name] == 1
        if once and len(text) <= LONGEST_INLINED:
            self.waiting[target.name] = text
        else:
            yield f"{target.name} = {text}"

    def flush(self) -> Iterator[str]:
        yield from (f"{name} = {text}" for name, text in self.waiting.items())
        self.waiting.clear()

    def check(self, buffer: Buffer, offset: Index) -> Iterator[str]:
        self.accesses += 1
        at, mask = _index(offset), _mask(offset)
        if buffer.size:
            at = f"where({mask}, i64({at}), 0)" if mask else at
            yield from (f"outside = stray({at}, {buffer.size})", "if truth(outside != 0):")
        else:  # even offset 0 is outside, so only a mask can save the access
            yield f"outside = fold('minimum', i64({at}))"
            yield f"if truth(fold('|', {mask or 'boolean(1)'})):"
        yield from (f"    fault[0] = i64({self.accesses})", "    fault[1] = outside", "    return")

    def call(self, target: Register | Variable, function: str, operands: Sequence[Operand]) -> str:
        if function == "clamp":
            self.from_data.add(target)
            x, low, high = map(self.operand, operands)
            return f"minimum(maximum(i64({x}), {low}), {high})"
        if function == "convert" and isinstance(target, Register):
            return f"{Element(target.dtype)}({self.operand(operands[0])})"
        # A bare number takes its type from the tile beside it.
        bare = len(operands) == 2 and isinstance(operands[0], Register)
        bare = bare and (function in ("maximum", "minimum") or not function.isidentifier())
        texts = [self.operand(operand, bare) for operand in operands]
        if function.isidentifier():
            return f"{function}({', '.join(texts)})"
        texts = [text if _is_atomic(text) else f"({text})" for text in texts]
        return f" {function} ".join(texts) if len(texts) > 1 else f"{function}{texts[0]}"

    def operand(self, operand: Operand, bare: bool = False) -> str:
        match operand:
            case Register(name):
                return self.waiting.pop(name, name)
            case Constant():
                return _constant(operand, bare)
            case Index():
                return _index(operand)
        return str(Element(operand)) if isinstance(operand, np.dtype) else repr(operand)


def _is_atomic(text: str) -> bool:
    while (shorter := re.sub(r"\([^()]*\)|\[[^][]*\]", "", text)) != text:
        text = shorter
    return " " not in text and not text.startswith(("-", "~"))


def _constant(constant: Constant, bare: bool) -> str:
    number, element = constant.number, Element(constant.dtype)
    if math.isnan(number):  # spelled in bits, which keeps its sign and payload
        bits = np.frombuffer(constant.bits, f"u{len(constant.bits)}").item()
        return f"bitcast(u{element.bits}({bits:#x}), {element})"
    text = str(constant.dtype.type(number))
    if constant.dtype == np.float32 and np.float32(float(text)) != number:
        text = repr(number)  # the short form would be rounded twice, through f64
    text = text.replace("inf", "1e999")  # Python has no other literal for it
    return text if bare else f"{element}({text})"


def _mask(offset: Index) -> str:
    guards = dict.fromkeys(atom for atom in offset.atoms() if isinstance(atom, Within))
    return " & ".join(f"inside({_index(g.of)}, {g.low}, {g.high})" for g in guards)


def _index(index: Index) -> str:
    """Plain integers come first, so that they are summed before any tile is involved."""
    index = index.unguarded()
    terms = sorted(index.terms, key=lambda term: (Index((term,)).shape[::-1], -abs(term[1])))
    parts = [_term(atom, factor) for atom, factor in terms]
    if index.constant or not parts:
        parts.append(str(index.constant))
    return " + ".join(parts).replace("+ -", "- ")


def _term(atom: Atom, factor: int) -> str:
    if isinstance(atom, Variable):
        text = atom.name
    else:
        assert not isinstance(atom, Within)
        inner = _index(atom.of)
        inner = inner if inner.isidentifier() else f"({inner})"
        text = f"{inner} {'//' if isinstance(atom, Quotient) else '%'} {atom.divisor}"
        text = text if factor == 1 else f"({text})"
    return {1: text, -1: f"-{text}"}.get(factor, f"{factor} * {text}")
