"""From the records of a function to IR: each name becomes the value, or the type, that it means."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from lark import Token

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Function, Operation, Region, Value
from tinyiree.ir.definitions import complete, suggestion
from tinyiree.ir.limits import MAX_NESTING, check_depth
from tinyiree.ir.open_ops import awaits_translation
from tinyiree.ir.syntax.attributes import read_attributes
from tinyiree.ir.syntax.collectives import COLLECTIVES, REDUCING, several_devices
from tinyiree.ir.syntax.custom_calls import require_known_target
from tinyiree.ir.syntax.declarations import GLOBALS, read_global
from tinyiree.ir.syntax.dialects import RETURNS, canonical_name
from tinyiree.ir.syntax.literals import read_constant
from tinyiree.ir.syntax.names import UniqueNames
from tinyiree.ir.syntax.pretty import make_generic
from tinyiree.ir.syntax.records import (
    Block,
    Clause,
    Dense,
    Document,
    OpSyntax,
    Signature,
    TupleSyntax,
    TypeSyntax,
)
from tinyiree.ir.syntax.source import Source, brief
from tinyiree.ir.syntax.translations import TRANSLATIONS
from tinyiree.ir.syntax.types import read_type
from tinyiree.ir.types import TensorType, TupleType, Type

DIALECTS_WITH_SCALARS = ("arith.", "math.", "ml_program.", "util.", "check.")


def listed(types: list[Type]) -> str:
    return ", ".join(map(str, types)) or "nothing"


def resolve(source: Source, document: Document, function: OpSyntax) -> Function:
    resolver = _Resolver(source, document, function)
    if function.name not in GLOBALS:
        return resolver.function(function)
    location = source.location(function.start)
    try:
        return read_global(
            function, location, partial(resolver.type, scalars=True), resolver.constant
        )
    except Error as error:
        error.location = error.location or location
        raise


def _names_in(op: OpSyntax) -> Iterator[str]:
    yield from (token[1:] for token, _ in op.results)
    yield from (each.value[0][1:] for each in op.clauses or () if _is_binding(each))
    for block in op.regions:
        yield from (name[1:] for name, _ in block.parameters if name)
        for inner in block.statements:
            yield from _names_in(inner)


def _is_binding(clause: object) -> bool:
    return isinstance(clause, Clause) and clause.type == "binding"


class _Resolver:
    """Resolves one function."""

    def __init__(self, source: Source, document: Document, function: OpSyntax) -> None:
        self.source = source
        self.document = document
        self.names = UniqueNames(_names_in(function))
        self.visible: dict[str, tuple[Value, ...]] = {}  # the innermost region's names come last

    def function(self, syntax: OpSyntax) -> Function:
        location = self.source.location(syntax.start)
        written = dict(syntax.attributes)
        name, signature = written.pop("sym_name"), written.pop("function_type", None)
        visibility = written.pop("sym_visibility", "public")
        try:
            if not isinstance(signature, Signature):
                raise Error(f"@{name} needs a function_type")
            if visibility not in ("public", "private", "nested"):
                raise Error(f"a function is public or private, not {brief(visibility)}")
            inputs, outputs = self.types(signature.inputs), self.types(signature.outputs or [])
            if len(syntax.regions) != 1:
                raise UnsupportedError(f"@{name} has no body: define it in the same module")
            body = self.region(syntax.regions[0], depth=0)
            attributes = self.attributes("func.func", written)
        except Error as error:
            error.location = error.location or location
            raise
        if (taken := [value.type for value in body.arguments]) != inputs:
            raise Error(f"@{name} declares {listed(inputs)}, but takes {listed(taken)}", location)
        if (returned := [value.type for value in body.results]) != outputs:
            message = f"this returns {listed(returned)}, but @{name} declares {listed(outputs)}"
            raise self.error(message, syntax.regions[0].statements[-1].start)
        return Function(name, body, visibility == "public", attributes, location)

    def region(self, block: Block, depth: int) -> Region:
        check_depth(depth)
        outer_names = len(self.visible)
        arguments = []
        for name, type in block.parameters:
            if name is None:
                raise Error("each argument needs a name, as in `%x: tensor<f32>`")
            arguments.append(Value(self.type(type), self.names.claim(name[1:])))
            self.define(name, (arguments[-1],))
        builder = Builder(names=self.names)
        results = None
        for syntax in block.statements:
            builder.location = self.source.location(syntax.start)
            try:
                if results is not None:
                    raise Error("nothing may follow a return")
                if syntax.name in RETURNS:
                    results = self.operands(syntax)
                else:
                    self.operation(syntax, builder, depth)
            except Error as error:
                error.location = error.location or builder.location
                raise
        if results is None:
            raise self.error("expected a return before the end of this region", block.end)
        while len(self.visible) > outer_names:
            self.visible.popitem()
        return Region(tuple(arguments), tuple(builder.operations), results)

    def operation(self, syntax: OpSyntax, builder: Builder, depth: int) -> None:
        name = canonical_name(syntax.name)
        if syntax.clauses is not None:
            make_generic(syntax, name)
        types = self.types(syntax.signature.outputs or [], name.startswith(DIALECTS_WITH_SCALARS))
        operands = self.operands(syntax)
        attributes = self.attributes(name, syntax.attributes) if syntax.attributes else {}
        results = tuple(map(Value, types, self.result_names(syntax, len(types))))
        regions = tuple(self.region(block, depth + 1) for block in syntax.regions)
        op = Operation(name, operands, results, attributes, regions, builder.location)
        if name in TRANSLATIONS:
            results = self.translate(op, builder)
        else:
            results = builder.insert(complete(op))
        for token, count in syntax.results:
            self.define(token, results[:count])
            results = results[count:]

    def translate(self, op: Operation, builder: Builder) -> tuple[Value, ...]:
        """Builds the ops that mean `op`. A last one that gives the results takes their names."""
        if op.regions and op.name not in REDUCING:
            raise Error(f"{op.name} has no regions")
        if op.name in COLLECTIVES and self.document.has_several_devices:
            raise several_devices(op)
        if op.name == "stablehlo.custom_call":
            require_known_target(op)
        if awaits_translation(op):
            return builder.insert(op)
        before = len(builder.operations)
        answer = TRANSLATIONS[op.name](op, builder)
        results = builder.operations[-1].results if answer is None else tuple(answer)
        made, declared = ([value.type for value in each] for each in (results, op.results))
        if made != declared:
            raise Error(f"{op.name} gives {listed(made)}, but declares {listed(declared)}")
        if len(builder.operations) == before or results != builder.operations[-1].results:
            return results
        return builder.insert(complete(replace(builder.operations.pop(), results=op.results)))

    # Values

    def result_names(self, syntax: OpSyntax, count: int) -> list[str]:
        if not syntax.results:
            return [self.names.fresh() for _ in range(count)]
        named = sum(size for _, size in syntax.results)
        if named != count:
            hint = f": write {syntax.results[0][0]}:{count}" if count > 1 else ""
            raise Error(f"{syntax.name} has {count} results here, but {named} are named{hint}")
        names = []
        for token, size in syntax.results:
            name = self.names.claim(token[1:])
            names += [name] if size == 1 else [f"{name}#{index}" for index in range(size)]
        return names

    def define(self, token: Token, values: tuple[Value, ...]) -> None:
        if "#" in token:
            raise self.error(f"{brief(token)} picks a result, so it cannot be defined", token)
        if token in self.visible:
            message = f"redefinition of {brief(token)}: a value is defined once, so use a new name"
            raise self.error(message, token)
        self.visible[token.value] = values

    def operands(self, syntax: OpSyntax) -> tuple[Value, ...]:
        types = self.types(syntax.signature.inputs, syntax.name.startswith(DIALECTS_WITH_SCALARS))
        if len(types) != len(syntax.operands):
            raise Error(f"there are {len(syntax.operands)} operands, but types for {len(types)}")
        return tuple(map(self.use, syntax.operands, types))

    def use(self, token: Token, type: Type) -> Value:
        name, _, index = token.partition("#")
        values = self.visible.get(name)
        if values is None:
            hint = suggestion(brief(name), list(self.visible)[-1000:], 0.7)
            raise self.error(f"undefined value {brief(name)}{hint}", token)
        if int(index or 0) >= len(values):
            raise self.error(f"{brief(name)} has only {len(values)} results, from #0", token)
        value = values[int(index or 0)]
        if value.type is not type and value.type != type:
            raise self.error(f"{brief(token)} is {value.type}, but is used as {type}", token)
        return value

    # Types and attributes

    def types(self, written: list[TypeSyntax], scalars: bool = False) -> list[Type]:
        return [self.type(each, scalars) for each in written]

    def type(self, written: TypeSyntax, scalars: bool = False, aliases: bool = True) -> Type:
        if isinstance(written, TupleSyntax):
            if written.depth > MAX_NESTING:
                raise Error(f"tuples are nested too deeply: the limit is {MAX_NESTING}")
            return TupleType(tuple(self.type(each, False, aliases) for each in written.elements))
        if written[0] == "!" and written in self.document.aliases:
            if not aliases:  # a few lines of such aliases could spell a type of any size
                raise UnsupportedError("an alias that uses another is not supported: write it out")
            return self.type(self.document.aliases[written], scalars, aliases=False)
        try:
            return read_type(written.value, scalars)
        except Error as error:
            error.location = self.source.location(written.start_pos or 0)
            raise

    def attributes(self, name: str, written: dict[str, Any]) -> dict[str, Any]:
        return read_attributes(name, written, self.document.aliases, self.constant)

    def constant(self, dense: Dense) -> np.ndarray:
        type = self.type(dense.type, scalars=True)
        if not (isinstance(type, TensorType) and type.is_static):
            raise Error(f"a constant is a tensor of static shape, not {type}")
        return read_constant(self.source.text, dense.span, type, self.document.resources)

    def error(self, message: str, place: Token | int) -> Error:
        offset = place if isinstance(place, int) else place.start_pos or 0
        return Error(message, self.source.location(offset))
