"""From a module to text that `parse` reads back: pretty forms for common ops, else the generic."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tinyiree.errors import Error
from tinyiree.ir.core import Function, Module, Operation, Region, Value, as_text
from tinyiree.ir.definitions import DEFINITIONS
from tinyiree.ir.syntax.attributes import LAYOUTS, STRUCTS
from tinyiree.ir.syntax.names import UniqueNames
from tinyiree.ir.syntax.pretty import KEYWORDS, WINDOW_KEYWORDS
from tinyiree.ir.syntax.spelling import bare, constant, dictionary, joined, quoted, record, symbol
from tinyiree.ir.types import TensorType

Attributes = dict[str, Any]

# These are written out even where they have their default: MLIR or a reader would miss them.
ALWAYS_WRITTEN = {"batch_group_count", "feature_group_count", "dimension", "window_dimensions"}
ALWAYS_WRITTEN |= {field for _, _, fields in STRUCTS.values() for field in fields}
COMMUTATIVE = {"add", "multiply", "maximum", "minimum", "and", "or", "xor"}
# Ops that are written as their operands and a signature, although they are not elementwise.
PLAIN = {"stablehlo.reshape", "stablehlo.bitcast_convert", "stablehlo.dynamic_update_slice"}
PLAIN |= {"stablehlo.dynamic_pad", "stablehlo.dynamic_reshape", "stablehlo.real_dynamic_slice"}


def print_module(module: Module, *, elide: int | None = None) -> str:
    """Constants with more than `elide` elements are left out; such a text does not parse."""
    lines = ["module {"]
    for function in module.functions:
        lines += print_function(function, elide).lines
    return "\n".join([*lines, "}", ""])


class Printed(NamedTuple):
    lines: list[str]
    owners: list[Operation | None]  # of each line; None for the function's own lines
    names: dict[Value, str]  # as printed, which differs from `value.name` where two would clash


def print_function(function: Function, elide: int | None = None) -> Printed:
    printer = _Printer(elide, UniqueNames(_names_in(function.body)))
    printer.function(function)
    return Printed(printer.lines, printer.owners, printer.names)


def _names_in(body: Region) -> list[str]:
    values = list(body.arguments)
    for op in body.walk():
        values += [*op.results, *(value for region in op.regions for value in region.arguments)]
    return [value.name.partition("#")[0] for value in values]


def _types(values: Sequence[Value]) -> str:
    return joined(value.type for value in values)


def _result_types(values: Sequence[Value]) -> str:
    return _types(values) if len(values) == 1 else f"({_types(values)})"


def _signature(op: Operation) -> str:
    return f"({_types(op.operands)}) -> {_result_types(op.results)}"


def _is_uniform(values: Sequence[Value]) -> bool:
    return all(value.type == values[0].type for value in values)


def _written(op: Operation) -> Attributes:
    """The attributes without those that the parser would fill in by itself."""
    return {key: value for key, value in op.attributes.items() if not _is_default(op, key)}


def _is_default(op: Operation, key: str) -> bool:
    if key in ALWAYS_WRITTEN or op.name not in DEFINITIONS:
        return False
    attribute = DEFINITIONS[op.name].attributes.get(key)
    default = attribute.default if attribute else None
    try:
        return default is not None and op[key] == (default(op) if callable(default) else default)
    except (Error, LookupError):
        return False  # a malformed op must print too


class _Printer:
    """Collects the lines of one function."""

    def __init__(self, elide: int | None, unique: UniqueNames) -> None:
        self.lines: list[str] = []
        self.owners: list[Operation | None] = []
        self.owner: Operation | None = None
        self.elide = elide
        self.indent = "  "
        self.unique = unique
        self.names: dict[Value, str] = {}

    def line(self, text: str) -> None:
        self.lines.append(self.indent + text)
        self.owners.append(self.owner)

    def function(self, function: Function) -> None:
        body = function.body
        header = f"func.func {'public' if function.public else 'private'} {symbol(function.name)}"
        header += f"({self.arguments(body.arguments)})"
        if body.results:
            header += f" -> {_result_types(body.results)}"
        if function.attributes:
            header += f" attributes{dictionary('func.func', function.attributes)}"
        self.line(f"{header} {{")
        self.body(body, "return")
        self.line("}")

    def body(self, region: Region, terminator: str = "stablehlo.return") -> None:
        outer, self.indent = self.indent, self.indent + "  "
        owner = self.owner
        for op in region.operations:
            self.owner = op
            self.operation(op)
        self.owner = owner
        values = f" {self.uses(region.results)} : {_types(region.results)}"
        self.line(terminator + (values if region.results else ""))
        self.indent = outer

    # Names

    def define(self, value: Value) -> str:
        self.names[value] = f"%{self.unique.claim(value.name)}"
        return self.names[value]

    def arguments(self, values: Sequence[Value]) -> str:
        return joined(f"{self.define(value)}: {value.type}" for value in values)

    def results(self, values: Sequence[Value]) -> str:
        """What stands in front of an op: `%0 = `, `%0:2 = ` or `%a, %b = `."""
        if len(values) > 1:
            stem = values[0].name.partition("#")[0]
            if all(value.name == f"{stem}#{i}" for i, value in enumerate(values)):
                stem = self.unique.claim(stem)
                self.names.update((value, f"%{stem}#{i}") for i, value in enumerate(values))
                return f"%{stem}:{len(values)} = "
        return f"{joined(map(self.define, values))} = " if values else ""

    def use(self, value: Value) -> str:
        # A module that a pass has broken must still print, and must not look right.
        return self.names.get(value) or f"%undefined.{value.name}"

    def uses(self, values: Sequence[Value]) -> str:
        return ", ".join(map(self.use, values))

    # Ops

    def operation(self, op: Operation) -> None:
        results = self.results(op.results)
        attributes = _written(op)
        if op.name == "stablehlo.while" and op.operands and len(op.regions) == 2 and not attributes:
            self.loop(op, results)
        elif text := self.pretty(op, dict(attributes)):
            self.line(results + text)
        else:
            self.generic(op, results, attributes)

    def generic(self, op: Operation, results: str, attributes: Attributes) -> None:
        text = f"{results}{quoted(op.name)}({self.uses(op.operands)})"
        for index, region in enumerate(op.regions):
            self.line("}, {" if index else f"{text} ({{")
            if region.arguments:
                self.line(f"^bb0({self.arguments(region.arguments)}):")
            self.body(region)
        written = dictionary(op.name, attributes, self.elide)
        self.line(f"{'})' if op.regions else text}{written} : {_signature(op)}")

    def loop(self, op: Operation, results: str) -> None:
        condition, body = op.regions
        names = list(map(self.define, condition.arguments))
        self.names.update(zip(body.arguments, names))
        bindings = joined(f"{name} = {self.use(start)}" for name, start in zip(names, op.operands))
        self.line(f"{results}stablehlo.while({bindings}) : {_types(op.operands)}")
        self.line("cond {")
        self.body(condition)
        self.line("} do {")
        self.body(body)
        self.line("}")

    def pretty(self, op: Operation, rest: Attributes) -> str | None:
        """The one-line pretty form, if there is one. A form takes what it shows out of `rest`."""
        if op.regions and op.name != "stablehlo.reduce":
            return None
        try:
            head = FORMS.get(op.name, _plain)(self, op, rest)
        except (Error, LookupError, TypeError, ValueError):
            return None  # a malformed op, which the generic form can always show
        if head is None or op.name == "stablehlo.constant":
            return head
        return f"{head}{dictionary(op.name, rest, self.elide)} : {_short_signature(op)}"


def _short_signature(op: Operation) -> str:
    values = (*op.operands, *op.results)
    if len(op.results) != 1:
        return _signature(op)
    if op.name.startswith("chlo."):
        return f"{_types(op.operands)} -> {_types(op.results)}"
    if op.name == "stablehlo.select" and len(values) == 4 and _is_uniform(values[1:]):
        return _types(values[:2])
    has_one_type = op.name in ("stablehlo.iota", "stablehlo.reverse") or _is_simple(op)
    return _types(op.results) if has_one_type and _is_uniform(values) else _signature(op)


def _is_simple(op: Operation) -> bool:
    """Whether it is one of the elementwise ops that MLIR writes as `add %a, %b : type`."""
    special = ("compare", "select", "reduce_precision", "bitcast_convert", "is_finite")
    dialect, _, name = op.name.partition(".")
    is_elementwise = op.name in DEFINITIONS and DEFINITIONS[op.name].elementwise
    return is_elementwise and dialect in ("stablehlo", "chlo") and name not in special


def _plain(printer: _Printer, op: Operation, rest: Attributes) -> str | None:
    """Operands, then keywords."""
    clauses = list(map(printer.use, op.operands))
    if op.name in KEYWORDS and op.name != "stablehlo.dot":
        for keyword, attribute in KEYWORDS[op.name].items():
            rest.pop(attribute, None)
            spell = quoted if attribute == "einsum_config" else bare
            clauses.append(f"{keyword} = {spell(op[attribute])}")
    elif not (_is_simple(op) or op.name in PLAIN or op.name == "stablehlo.select"):
        return None
    return f"{op.name} {joined(clauses)}"


def _constant(printer: _Printer, op: Operation, rest: Attributes) -> str | None:
    array = rest.pop("value")
    if rest or TensorType(array.shape, array.dtype) != op.result.type:
        return None
    return f"{op.name} {constant(array, printer.elide)} : {op.result.type}"


def _call(printer: _Printer, op: Operation, rest: Attributes) -> str:
    return f"func.call {symbol(rest.pop('callee'))}({printer.uses(op.operands)})"


def _compare(printer: _Printer, op: Operation, rest: Attributes) -> str:
    text = f"{op.name} {rest.pop('comparison_direction')}, {printer.uses(op.operands)}"
    return f"{text}, {rest.pop('compare_type')}" if "compare_type" in rest else text


def _slice(printer: _Printer, op: Operation, rest: Attributes) -> str:
    names = "start_indices", "limit_indices", "strides"
    bounds = zip(*(rest.pop(name, op[name]) for name in names), strict=True)
    ranges = (f"{low}:{high}" + (f":{step}" if step != 1 else "") for low, high, step in bounds)
    return f"{op.name} {printer.uses(op.operands)} [{joined(ranges)}]"


def _dot_general(printer: _Printer, op: Operation, rest: Attributes) -> str:
    clauses = [printer.uses(op.operands)]
    for role in ("batching", "contracting"):
        lhs, rhs = (rest.pop(f"{side}_{role}_dimensions", ()) for side in ("lhs", "rhs"))
        if lhs or rhs or role == "contracting":
            clauses.append(f"{role}_dims = {bare(lhs)} x {bare(rhs)}")
    if precision := rest.pop("precision_config", None):
        clauses.append(f"precision = {bare(precision)}")
    if algorithm := rest.pop("algorithm", None):
        clauses.append(f"algorithm = {record(algorithm)}")
    return f"{op.name} {joined(clauses)}"


def _convolution(printer: _Printer, op: Operation, rest: Attributes) -> str:
    layouts = []
    for letters, spatial in LAYOUTS:
        labels = {rest.pop(attribute): letter for letter, attribute in letters.items()}
        labels |= {dimension: str(index) for index, dimension in enumerate(rest.pop(spatial))}
        layouts.append(f"[{joined(labels[index] for index in range(len(op[spatial]) + 2))}]")
    window = []
    for keyword, attribute in WINDOW_KEYWORDS.items():
        values = rest.pop(attribute, ())
        neutral = {"pad": (0, 0), "reverse": False}.get(keyword, 1)
        if any(value != neutral for value in values):
            window.append(f"{keyword} = {bare(values)}")
    numbers = "{}x{}->{}".format(*layouts)
    operands = printer.uses(op.operands)
    return f"{op.name}({operands}) dim_numbers = {numbers}, window = {{{joined(window)}}}"


def _reduce(printer: _Printer, op: Operation, rest: Attributes) -> str | None:
    """The short form, for a body that is one commutative op on the input's element type."""
    (body,), (operand, initial) = op.regions, op.operands
    (inner,) = body.operations
    if (
        inner.name.removeprefix("stablehlo.") not in COMMUTATIVE
        or (inner.operands, inner.results) != (body.arguments, body.results)
        or not _is_uniform([initial, *inner.operands, *inner.results])
        or operand.dtype != initial.dtype
    ):
        return None
    return (
        f"{op.name}({printer.use(operand)} init: {printer.use(initial)}) applies {inner.name} "
        f"across dimensions = {bare(rest.pop('dimensions'))}"
    )


FORMS: dict[str, Callable[[_Printer, Operation, Attributes], str | None]] = {
    "func.call": _call,
    "stablehlo.compare": _compare,
    "stablehlo.constant": _constant,
    "stablehlo.convolution": _convolution,
    "stablehlo.dot_general": _dot_general,
    "stablehlo.reduce": _reduce,
    "stablehlo.slice": _slice,
}


as_text.register(Module, print_module)


@as_text.register
def _function_text(function: Function) -> str:
    return "\n".join(line.removeprefix("  ") for line in print_function(function).lines)
