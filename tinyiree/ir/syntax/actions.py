"""What Lark makes of each rule of grammar.lark. A method gets the parts of its rule."""

import re
from collections.abc import Iterable
from typing import Any

from lark import Token

from tinyiree.errors import Error
from tinyiree.ir.syntax.literals import read_number
from tinyiree.ir.syntax.records import (
    Block,
    Clause,
    Dense,
    Document,
    OpSyntax,
    Parameter,
    Signature,
    Span,
    TupleSyntax,
)
from tinyiree.ir.syntax.source import brief, without_comments, without_gaps

RESULT = re.compile(r"(%[\w.$-]+)(?:\s*:\s*(\d+))?")
HAS_GAP = re.compile(r"\s")
TENSOR = re.compile(r"tensor<\w+>")

Parts = list[Any]  # a part in square brackets that is absent is None


def unquote(text: str) -> str:
    """The contents of a string or a symbol. MLIR escapes the bytes of UTF-8 as `\\C3\\A9`."""
    text = text.removeprefix("@")
    if not text.startswith('"'):
        return str(text)

    def unescape(match: re.Match[bytes]) -> bytes:
        if len(match[1]) == 2:
            return bytes([int(match[1], 16)])
        return {b"n": b"\n", b"t": b"\t"}.get(match[1], match[1])

    escaped = text[1:-1].encode(errors="replace")
    return re.sub(rb"\\([\da-fA-F]{2}|.)", unescape, escaped).decode(errors="replace")


def unique(entries: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in entries:
        if key in found:
            raise Error(f"{brief(key)} is given twice")
        found[key] = value
    return found


class Actions:
    def gather(self, parts: Parts) -> Parts:
        return parts

    operands = regions = types = result_types = parameters = bounds = gather

    def start(self, parts: Parts) -> Document:
        statements = [part for part in parts if isinstance(part, OpSyntax)]
        aliases = unique(part for part in parts if isinstance(part, tuple))
        resources = unique(
            entry for part in parts if isinstance(part, dict) for entry in part.items()
        )
        return Document(statements, aliases, resources)

    def alias(self, parts: Parts) -> tuple[str, Any]:
        return str(parts[0]), parts[1]

    def resources(self, parts: Parts) -> dict[str, Span]:
        return unique(blob for section in parts for blob in section)

    def section(self, parts: Parts) -> Parts:
        """The name and place of each blob in it."""
        name, *contents = parts
        if contents and isinstance(contents[0], Span):
            return [(unquote(name), contents[0])]
        return [blob for inner in contents if not isinstance(inner, Token) for blob in inner]

    def BLOB(self, token: Token) -> Span:
        start = token.start_pos or 0
        return Span(start, start + len(token))

    DENSE = BLOB

    def TYPE(self, token: Token) -> Token:
        return token.update(value=without_gaps(token)) if HAS_GAP.search(token) else token

    VALUE = ARRAY = OPAQUE = TYPE

    # Structure

    def module(self, parts: Parts) -> OpSyntax:
        return OpSyntax("builtin.module", parts[0].start_pos, [], [], parts[2] or {}, [parts[-1]])

    def function(self, parts: Parts) -> OpSyntax:
        keyword, visibility, name, parameters, outputs, attributes, body = parts
        header = {
            "sym_name": unquote(name),
            "sym_visibility": str(visibility or "public"),
            "function_type": Signature([each.type for each in parameters], outputs or []),
        }
        attributes = unique([*header.items(), *(attributes or {}).items()])
        regions = [_with_parameters(body, parameters)] if body else []
        return OpSyntax("func.func", keyword.start_pos, attributes=attributes, regions=regions)

    def variable(self, parts: Parts) -> OpSyntax:
        keyword, *rest = parts
        attributes: dict[str, Any] = {}
        for part in rest:
            kind = getattr(part, "type", None)
            if kind == "WORD":
                if part not in ("public", "private", "nested", "mutable"):
                    raise Error(f"a global is public, private or mutable, not {brief(part)}")
                attributes["is_mutable"] = part == "mutable" or attributes.get("is_mutable")
            elif kind == "SYMBOL":
                attributes["sym_name"] = unquote(part)
            elif kind == "initial_value":
                attributes["value"], type = part.value
                attributes.setdefault("type", type)
            elif kind == "TYPE" or isinstance(part, TupleSyntax):
                attributes["type"] = part
        return OpSyntax(str(keyword), keyword.start_pos, attributes=attributes)

    def initial_value(self, parts: Parts) -> Clause:
        literal, type = parts
        if isinstance(literal, Token) and literal.type == "NUMBER":
            literal = self.BLOB(literal)
            type = type or Token("TYPE", "i1", literal.start)
        value = Dense(literal, type) if isinstance(literal, Span) and type else literal
        return Clause("initial_value", (value, type))

    def initializer(self, parts: Parts) -> OpSyntax:
        return OpSyntax("util.initializer", parts[0].start_pos, regions=[parts[-1]])

    def mesh(self, parts: Parts) -> None:
        return None

    def outputs(self, parts: Parts) -> Parts:
        return [part for part in parts if not isinstance(part, dict)]

    def parameter(self, parts: Parts) -> Parameter:
        return Parameter(parts[0], parts[1])

    def region(self, parts: Parts) -> Block:
        _, parameters, *statements, brace = parts
        return Block(parameters or [], [each for each in statements if each], brace.start_pos)

    def terminator(self, parts: Parts) -> OpSyntax:
        keyword, operands, types = parts
        signature = Signature(types or [], [])
        return OpSyntax("func.return", keyword.start_pos, [], operands or [], signature=signature)

    # Ops

    def RESULTS(self, token: Token) -> list[tuple[Token, int]]:
        start = token.start_pos or 0
        return [
            (Token("VALUE", result[1], start + result.start()), int(result[2] or 1))
            for result in RESULT.finditer(without_comments(token))
        ]

    def generic(self, parts: Parts) -> OpSyntax:
        results, name, operands, properties, regions, attributes, signature = parts
        attributes = unique([*(properties or {}).items(), *(attributes or {}).items()])
        head = unquote(name), name.start_pos, results or []
        return OpSyntax(*head, operands or [], attributes, regions or [], signature)

    def pretty(self, parts: Parts) -> OpSyntax:
        results, name, *rest = parts
        op = OpSyntax(str(name), name.start_pos, results or [])
        op.clauses = []
        for part in rest:
            if isinstance(part, Token) and part.type == "VALUE":
                op.operands.append(part)
            elif isinstance(part, Signature):
                op.signature = part
            elif isinstance(part, Block):
                op.regions.append(part)
            else:
                op.clauses.append(part)
        return op

    def pretty_boolean(self, parts: Parts) -> OpSyntax:
        """`arith.constant true` is the one op that states no type."""
        return self.pretty([*parts, Signature([Token("TYPE", "i1", parts[1].start_pos)], None)])

    def boolean(self, parts: Parts) -> Token:
        return parts[0].update(type="NUMBER")

    def keyword(self, parts: Parts) -> Clause:
        return Clause("keyword", (str(parts[0]), parts[1]))

    def binding(self, parts: Parts) -> Clause:
        return Clause("binding", parts)

    def assignment(self, parts: Parts) -> Clause:
        return Clause("assignment", parts)

    def initial(self, parts: Parts) -> Clause:
        return Clause("initial", parts[0])

    def ranges(self, parts: Parts) -> Clause:
        return Clause("ranges", [tuple(map(read_number, bounds)) for bounds in parts])

    def reducer(self, parts: Parts) -> Block:
        """The text pairs the arguments, `(%a, %b) (%i, %j)`, whose order is %a, %i, %b, %j."""
        *pairs, body = parts
        if any(len(pair) != 2 for pair in pairs):
            raise Error("the arguments of a reducer come in pairs, one for each input")
        return _with_parameters(body, [pair[side] for side in (0, 1) for pair in pairs])

    # Types

    def function_type(self, parts: Parts) -> Signature:
        return Signature(parts[0] or [], parts[1])

    short_signature = function_type

    def tensor_function(self, parts: Parts) -> Signature:
        start = parts[0].start_pos
        types: Parts = [
            Token("TYPE", each[0], start + each.start()) for each in TENSOR.finditer(parts[0])
        ]
        return Signature(types[:-1], types[-1:])

    def cast_signature(self, parts: Parts) -> Signature:
        return Signature(parts[:1], parts[1:])

    def tuple_type(self, parts: Parts) -> TupleSyntax:
        elements = parts[0] or []
        depths = [each.depth for each in elements if isinstance(each, TupleSyntax)]
        return TupleSyntax(elements, 1 + max(depths, default=0))

    # Attributes

    dictionary = staticmethod(unique)

    def entry(self, parts: Parts) -> tuple[str, Any]:
        """A name alone is a flag."""
        return unquote(parts[0]), parts[1] if parts[1:] else True

    field = entry

    def sequence(self, parts: Parts) -> tuple[Any, ...]:
        return tuple(parts)

    pair = sequence

    def integers(self, parts: Parts) -> tuple[int, ...]:
        return tuple(map(int, parts[0][1:-1].split(",")))

    def number(self, parts: Parts) -> int | float:
        return read_number(parts[0])

    def typed(self, parts: Parts) -> Any:
        number, type = parts
        if re.fullmatch(r"[su]?i([2-9]|[1-5]\d|6[0-4])|index", str(type)):
            return read_number(number)
        return Dense(self.BLOB(number), type, is_number=True)  # a float's hex digits are bits

    def foreign(self, parts: Parts) -> Clause:
        return Clause("foreign", None)

    def word(self, parts: Parts) -> bool | str:
        return {"true": True, "false": False}.get(parts[0], str(parts[0]))

    def string(self, parts: Parts) -> str:
        return unquote(parts[0])

    def dense(self, parts: Parts) -> Dense:
        return Dense(*parts)

    def layout(self, parts: Parts) -> dict[str, Any]:
        return {"layout": tuple(parts)}

    def struct(self, parts: Parts) -> Any:
        """An enumeration's word, or a dictionary of fields."""
        if parts and isinstance(parts[-1], Token):
            return unquote(parts[-1]).rpartition(" ")[2]
        if parts and isinstance(parts[-1], dict):
            return parts[-1]
        return unique(part for part in parts if not isinstance(part, Token))


def _with_parameters(body: Block, parameters: list[Parameter]) -> Block:
    if body.parameters:
        raise Error("the arguments of this region are already named in front of it")
    return Block(parameters, body.statements, body.end)
