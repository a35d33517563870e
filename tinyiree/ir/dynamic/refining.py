"""Refinement: one walk over a function, which gives every value its static type.

    func.func @main(%x: tensor<?xf32>) {              func.func @main(%x: tensor<3xf32>) {
      %n = get_dimension_size %x, dim = 0
      %shape = reshape %n : tensor<1xi32>       =>
      %i = dynamic_iota %shape : tensor<?xf32>          %i = iota : tensor<3xf32>
      %y = add %x, %i : tensor<?xf32>                   %y = add %x, %i : tensor<3xf32>

Most ops infer their results from their operands, as they do for any builder. One that takes sizes
as operands has those worked out (`folding.py`), and becomes its static twin (`twins.py`). Calls
are inlined, since a function may be called with many shapes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.builder import Builder, Names
from tinyiree.ir.core import Function, Module, Operation, Region, Value
from tinyiree.ir.definitions import complete, definition
from tinyiree.ir.dynamic.folding import Folder
from tinyiree.ir.dynamic.twins import RULES, build_static
from tinyiree.ir.globals import CALLS, LOAD
from tinyiree.ir.limits import check_type
from tinyiree.ir.open_ops import awaits_translation, has_open_types, with_any_size
from tinyiree.ir.ops.constraints import require, show, types_of
from tinyiree.ir.signatures import Arguments
from tinyiree.ir.types import TupleType, Type
from tinyiree.ir.updating import remapped, remove_dead_code

BRANCHES = ("stablehlo.if", "stablehlo.case")


def refine(module: Module, function: Function, arguments: Arguments) -> Function:
    """The static function for these arguments. Its constants are the same arrays."""
    body = function.body
    given = [*arguments.types, *types_of(body.arguments[len(arguments.types) :])]  # then globals
    parameters = tuple(Value(_settled(x, type), x.name) for x, type in zip(body.arguments, given))
    builder = Builder(function.location, Names(body))
    folder = Folder(module, parameters, arguments)
    results = _Refiner(module, folder, keeps_names=True).inline(body, parameters, builder)

    # An argument that has fixed a shape is a constant from now on, which passes can fold.
    fixing = builder.nested()
    fixed = {x: fixing.constant(folder.arrays[x]) for x in parameters if x in folder.arrays}
    operations = [remapped(op, fixed) for op in builder.operations] if fixed else builder.operations
    results = tuple(fixed.get(result, result) for result in results)
    static = Region(parameters, (*fixing.operations, *operations), results)
    return replace(function, body=remove_dead_code(static))


@dataclass
class _Refiner:
    """Copies the ops of one call of a function."""

    module: Module
    folder: Folder
    keeps_names: bool = False  # which only the outermost can, as they must stay unique
    static: dict[Value, Value] = field(default_factory=dict)  # for each of the function's values

    def inline(
        self, region: Region, arguments: Sequence[Value], builder: Builder
    ) -> tuple[Value, ...]:
        self.static.update(zip(region.arguments, arguments))
        for op in region.operations:
            builder.location = op.location
            try:
                self.static.update(zip(op.results, self._operation(op, builder)))
            except Error as error:
                error.location = error.location or op.location
                raise
        return self._read(region.results)

    def _read(self, values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple([self.static.get(value, value) for value in values])

    def _named_like(self, old: Value, type: Type, builder: Builder) -> Value:
        return Value(type, old.name) if self.keeps_names else builder.value(type)

    def _operation(self, old: Operation, builder: Builder) -> Sequence[Value]:
        op = replace(old, operands=self._read(old.operands))
        if op.name in CALLS:
            return self._call(op, builder)
        if op.name in BRANCHES and (choice := self.folder.known(op.operands[0])) is not None:
            # The branch that is not taken may not even be valid for these sizes.
            index = int(not choice if op.name == "stablehlo.if" else choice)
            taken = op.regions[index if 0 <= index < len(op.regions) else -1]
            return self.inline(taken, [], builder)
        if op.name in RULES or awaits_translation(old):
            return self._replace(op, builder)
        return self._copy(op, builder)

    def _call(self, op: Operation, builder: Builder) -> Sequence[Value]:
        callee = self.module[op[CALLS[op.name]]].body
        _require_admitted("the arguments", callee.arguments, op.operands)
        results = _Refiner(self.module, self.folder).inline(callee, op.operands, builder)
        _require_admitted("the results", op.results, results)
        return results

    def _replace(self, op: Operation, builder: Builder) -> Sequence[Value]:
        """Has the static ops drafted, and then refines the draft like any other ops."""
        draft = builder.nested()
        answer = tuple(build_static(op, draft, self.folder))
        for each in draft.operations:
            drafted = complete(replace(each, operands=self._read(each.operands)))
            self.static.update(zip(each.results, self._copy(drafted, builder)))
        results = self._read(answer)
        _require_admitted("the results", op.results, results)
        return results

    def _copy(self, op: Operation, builder: Builder) -> Sequence[Value]:
        if op.regions:
            op = replace(op, regions=tuple(self._region(op, each, builder) for each in op.regions))
        types = map(_settled, op.results, self._infer(op))
        results = tuple(self._named_like(old, t, builder) for old, t in zip(op.results, types))
        return builder.insert(replace(op, results=results))

    def _region(self, op: Operation, region: Region, builder: Builder) -> Region:
        is_loop, inner = op.name == "stablehlo.while", builder.nested()
        pairs = zip(region.arguments, op.operands if is_loop else region.arguments)
        arguments = tuple(self._named_like(x, _settled(x, y.type), inner) for x, y in pairs)
        if is_loop:
            self.folder.enter_loop(op, arguments)
        results = self.inline(region, arguments, inner)
        return Region(arguments, tuple(inner.operations), results)

    def _infer(self, op: Operation) -> Sequence[Type]:
        if op.name == LOAD:
            return types_of(self.module[op["global"]].body.results)
        _require_one_shape(op)
        if has_open_types(op):
            results = (Value(with_any_size(each.type), each.name) for each in op.results)
            op = replace(op, results=tuple(results))
        return definition(op.name).infer(op)


def _require_one_shape(op: Operation) -> None:
    """Static code has one type for a value, whichever trip or branch it comes from."""
    if op.name == "stablehlo.while":
        cause, sides = "the trip of a loop", [op.operands, op.regions[1].results]
    elif op.name in BRANCHES:
        cause, sides = "the branch that is taken", [region.results for region in op.regions]
    else:
        return
    for values in zip(*sides):
        if other := next((each for each in values if each.type != values[0].type), None):
            raise UnsupportedError(
                f"a shape depends on {cause}: it is both {values[0].type} and {other.type}"
            )


def _require_admitted(what: str, declared: Sequence[Value], actual: Sequence[Value]) -> None:
    fits = len(declared) == len(actual) and all(
        x.type.admits(y.type) for x, y in zip(declared, actual)
    )
    if not fits:
        wanted, got = show(types_of(declared)), show(types_of(actual))
        raise Error(f"{what} here are declared as {wanted}, but turn out to be {got}")


def _settled(declared: Value, actual: Type) -> Type:
    """The declared type, with the actual sizes. An array does not know its scales, for one."""
    type = declared.type
    if type.is_static and type == actual:
        return type
    if not (actual.is_static and type.admits(actual)):
        raise Error(f"{declared} is declared as {type}, but turns out to be {actual}")
    if isinstance(type, TupleType):
        assert isinstance(actual, TupleType)
        parts = (Value(element, declared.name) for element in type.elements)
        return TupleType(tuple(map(_settled, parts, actual.elements)))
    assert not isinstance(actual, TupleType)
    check_type(actual)
    if type.quantization and (axis := type.quantization.axis) is not None:
        message = f"{type} has no scale for each of {actual.shape[axis]} places"
        require(len(type.quantization.scales) == actual.shape[axis], "C13", message)
    return replace(type, shape=actual.shape, bounds=())
