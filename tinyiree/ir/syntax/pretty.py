"""From an op's pretty form to its generic form.

Most pretty forms are operands, then `keyword = value` clauses, then types. Any op can be written
that way, one that a user defines too. The functions below read the few forms that go beyond it.
"""

import re
from collections.abc import Callable
from typing import Any

from lark import Token

from tinyiree.errors import Error
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.syntax.actions import unique, unquote
from tinyiree.ir.syntax.literals import read_number
from tinyiree.ir.syntax.records import (
    Block,
    Clause,
    Dense,
    OpSyntax,
    Parameter,
    Signature,
    Span,
    TupleSyntax,
    TypeSyntax,
)
from tinyiree.ir.syntax.source import brief

# For each op, its keywords in order, and the attribute that each stands for.
KEYWORDS = {
    "stablehlo.broadcast": {"sizes": "broadcast_sizes"},
    "stablehlo.broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "stablehlo.concatenate": {"dim": "dimension"},
    "stablehlo.dot": {"precision": "precision_config"},
    "stablehlo.dynamic_broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "stablehlo.dynamic_iota": {"dim": "iota_dimension"},
    "stablehlo.dynamic_slice": {"sizes": "slice_sizes"},
    "stablehlo.einsum": {"config": "einsum_config"},
    "stablehlo.fft": {"type": "fft_type", "length": "fft_length"},
    "stablehlo.get_dimension_size": {"dim": "dimension"},
    "stablehlo.iota": {"dim": "iota_dimension"},
    "stablehlo.pad": {
        "low": "edge_padding_low",
        "high": "edge_padding_high",
        "interior": "interior_padding",
    },
    "stablehlo.reverse": {"dims": "dimensions"},
    "stablehlo.rng_bit_generator": {"algorithm": "rng_algorithm"},
    "stablehlo.set_dimension_size": {"dim": "dimension"},
    "stablehlo.transpose": {"dims": "permutation"},
}
WINDOW_KEYWORDS = {
    "stride": "window_strides",
    "pad": "padding",
    "lhs_dilate": "lhs_dilation",
    "rhs_dilate": "rhs_dilation",
    "reverse": "window_reversal",
}


def make_generic(op: OpSyntax, name: str) -> None:
    """Turns the clauses of `op`, whose canonical name is `name`, into attributes and regions."""
    clauses, op.clauses = op.clauses or [], None
    rest = []
    if clauses:
        keywords = KEYWORDS.get(name, {})
        entries: list[tuple[str, Any]] = []
        for clause in clauses:
            if isinstance(clause, dict):
                entries += clause.items()
            elif isinstance(clause, Clause) and clause.type == "keyword":
                keyword, value = clause.value
                if keywords and keyword not in (*keywords, *keywords.values()):
                    raise Error(f"{name} has no '{brief(keyword)}'{suggestion(keyword, keywords)}")
                entries.append((keywords.get(keyword, keyword), value))
            elif not (isinstance(clause, Token) and clause.startswith(("fastmath<", "overflow<"))):
                rest.append(clause)
        op.attributes = unique(entries)
    if name in FORMS:
        FORMS[name](op, rest)
    if rest:
        found = f"'{brief(rest[0])}'" if isinstance(rest[0], Token) else "clause"
        raise Error(f"unexpected {found} in {name}")
    if op.signature.outputs is None:
        op.signature = _complete_signature(op)


def _complete_signature(op: OpSyntax) -> Signature:
    """One type stands for all operands and the result. Otherwise each operand has its own."""
    types = op.signature.inputs
    inputs = types * len(op.operands) if len(types) == 1 else types
    has_result = op.results or op.name.startswith(("stablehlo.", "mhlo.", "chlo."))
    return Signature(inputs, types[-1:] if has_result else [])


def _take(rest: list[Any], type: str) -> list[Any]:
    """Removes the clauses of one type from `rest`, and returns their values."""
    taken = [clause.value for clause in rest if getattr(clause, "type", None) == type]
    rest[:] = [clause for clause in rest if getattr(clause, "type", None) != type]
    return taken


def _take_one(op: OpSyntax, rest: list[Any], type: str, example: str) -> Any:
    taken = _take(rest, type)
    if len(taken) != 1:
        raise Error(f"{op.name} needs {example}")
    return taken[0]


def _set(op: OpSyntax, **attributes: Any) -> None:
    op.attributes = unique([*op.attributes.items(), *attributes.items()])


def _with_element(type: TypeSyntax, element: str) -> TypeSyntax:
    """The same shape with another element type. `\\1` in it is a complex number's part."""
    if not isinstance(type, Token):
        return type
    pattern = r"(?:complex<(\w+)>|(?<![a-wyz])(?:bf|f|i|ui)\d+)(?=\s*>?$)"
    return type.update(value=re.sub(pattern, element, type))


Form = Callable[[OpSyntax, list[Any]], None]
FORMS: dict[str, Form] = {}


def form(*names: str) -> Callable[[Form], Form]:
    def register(function: Form) -> Form:
        FORMS.update(dict.fromkeys(names, function))
        return function

    return register


@form("stablehlo.constant", "chlo.constant", "arith.constant", "util.unfoldable_constant")
def _constant(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.constant dense<[1, 2]> : tensor<2xi32>"""
    if not rest or op.signature.outputs is not None:
        return
    literal = rest[0]
    if isinstance(literal, Token) and literal.type == "NUMBER" and "stablehlo" not in op.name:
        literal = Span(literal.start_pos or 0, (literal.start_pos or 0) + len(literal))
    if not isinstance(literal, Span) or len(op.signature.inputs) != 1:
        raise Error("a constant is written as in `dense<[1.0, 2.0]> : tensor<2xf32>`")
    del rest[0]
    _set(op, value=Dense(literal, op.signature.inputs[0]))


@form("check.expect_eq_const", "check.expect_almost_eq_const", "check.expect_almost_eq")
def _expect(op: OpSyntax, rest: list[Any]) -> None:
    """StableHLO writes `%x, dense<1> : T`, and IREE `(%x, dense<1> : T, atol 0.1) : T`."""
    if rest and isinstance(rest[0], Span) and op.signature.inputs:
        _set(op, value=Dense(rest.pop(0), op.signature.inputs[0]))
    elif rest and isinstance(rest[0], Dense):
        _set(op, value=rest.pop(0))
    while rest[1:] and rest[0] in ("atol", "rtol", "tolerance") and isinstance(rest[1], Token):
        _set(op, **{str(rest.pop(0)): read_number(rest.pop(0))})


@form("func.call", "stablehlo.custom_call")
def _call(op: OpSyntax, rest: list[Any]) -> None:
    """call @f(%x)"""
    target = unquote(_take_one(op, rest, "SYMBOL", "the name of its target, such as @f"))
    _set(op, **{"call_target_name" if op.name.endswith("custom_call") else "callee": target})


@form("ml_program.global_load", "ml_program.global_load_const")
@form("ml_program.global_store", "util.global.load", "util.global.store")
def _access(op: OpSyntax, rest: list[Any]) -> None:
    """util.global.load immutable @g; util.global.store %x, @g; ml_program.global_store @g = %x"""
    for name, value in _take(rest, "assignment"):
        rest.append(name)
        op.operands.append(value)
    if rest[:1] == ["immutable"]:
        del rest[0]
    name = _take_one(op, rest, "SYMBOL", "the name of a global, such as @weights")
    _set(op, **{"global": unquote(name)})


@form("stablehlo.composite")
def _composite(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.composite "my.op" %x {decomposition = @f}"""
    _set(op, name=unquote(_take_one(op, rest, "STRING", 'a name such as "my.op"')))


@form("stablehlo.compare", "chlo.broadcast_compare")
def _compare(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.compare LT, %a, %b, FLOAT"""
    words = _take(rest, "WORD")
    if len(words) > 2:
        raise Error(f"unexpected '{brief(words[2])}' in {op.name}")
    _set(op, **dict(zip(("comparison_direction", "compare_type"), words)))


@form("arith.cmpf", "arith.cmpi")
def _arith_compare(op: OpSyntax, rest: list[Any]) -> None:
    """arith.cmpf olt, %a, %b : tensor<4xf32>"""
    _set(op, predicate=_take_one(op, rest, "WORD", "a predicate such as olt or slt"))
    if op.signature.outputs is None:
        types = op.signature.inputs
        op.signature = Signature(types * 2, [_with_element(types[0], "i1")])


@form("stablehlo.select", "arith.select")
def _select(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.select %p, %a, %b : tensor<4xi1>, tensor<4xf32>"""
    types = op.signature.inputs
    if op.signature.outputs is None and len(types) == 2:
        op.signature = Signature([*types, types[1]], types[1:])
    elif op.signature.outputs is None and op.name == "arith.select":
        op.signature = Signature([Token("TYPE", "i1", op.start), *types, *types], types)


@form("stablehlo.complex")
def _complex(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.complex %a, %b : tensor<complex<f32>>"""
    types = op.signature.inputs
    if op.signature.outputs is None and "complex<" in types[0]:
        op.signature = Signature([_with_element(types[0], r"\1")] * 2, types)


@form("stablehlo.tuple")
def _tuple(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.tuple %a, %b : tuple<tensor<f32>, tensor<i32>>"""
    types = op.signature.inputs
    if op.signature.outputs is None and isinstance(types[0], TupleSyntax):
        op.signature = Signature(types[0].elements, types)


@form("stablehlo.get_tuple_element")
def _get_tuple_element(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.get_tuple_element %t[0]"""
    ranges = _take_one(op, rest, "ranges", "an index such as [0]")
    if [len(bounds) for bounds in ranges] != [1]:
        raise Error(f"{op.name} needs one index, such as [0]")
    _set(op, index=ranges[0][0])


@form("stablehlo.slice")
def _slice(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.slice %x [0:2, 1:8:3]"""
    example = "start:limit or start:limit:stride for each dimension, as in [0:2, 1:8:3]"
    ranges = _take_one(op, rest, "ranges", example)
    if any(len(bounds) not in (2, 3) for bounds in ranges):
        raise Error(f"{op.name} needs {example}")
    starts, limits, strides = (tuple((*bounds, 1)[i] for bounds in ranges) for i in range(3))
    _set(op, start_indices=starts, limit_indices=limits, strides=strides)


@form("stablehlo.reduce_precision")
def _reduce_precision(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.reduce_precision %x, format = e5m10"""
    bits = re.fullmatch(r"e(\d{1,9})m(\d{1,9})", str(op.attributes.pop("format", "")))
    if not bits:
        raise Error(f"{op.name} needs a format such as `format = e5m10`")
    _set(op, exponent_bits=int(bits[1]), mantissa_bits=int(bits[2]))


@form("stablehlo.dot_general")
def _dot_general(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1]"""
    if "precision" in op.attributes:
        _set(op, precision_config=op.attributes.pop("precision"))
    for role in ("batching", "contracting"):
        pair = op.attributes.pop(f"{role}_dims", ((), ()))
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise Error(f"{role}_dims needs a list for each operand, as in [1] x [0]")
        _set(op, **{f"lhs_{role}_dimensions": pair[0], f"rhs_{role}_dimensions": pair[1]})


@form("stablehlo.convolution", "stablehlo.dynamic_conv")
def _convolution(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.convolution(%x, %k) dim_numbers = [...]x[...]->[...], window = {stride = [2]}"""
    if "dim_numbers" in op.attributes:
        _set(op, dimension_numbers=op.attributes.pop("dim_numbers"))
    window = op.attributes.pop("window", {})
    if not isinstance(window, dict):
        raise Error("a window is written as in {stride = [2, 2], pad = [[1, 1], [1, 1]]}")
    for key, value in window.items():
        if key not in WINDOW_KEYWORDS:
            raise Error(f"a window has no '{brief(key)}'{suggestion(key, WINDOW_KEYWORDS)}")
        _set(op, **{WINDOW_KEYWORDS[key]: value})


@form("stablehlo.optimization_barrier", "util.optimization_barrier")
def _same_types(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.optimization_barrier %a, %b : tensor<f32>, tensor<i32>"""
    if op.signature.outputs is None:
        op.signature = Signature(op.signature.inputs, op.signature.inputs)


@form("stablehlo.while")
def _while(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.while(%i = %start) : tensor<i32> cond {...} do {...}"""
    bindings = _take(rest, "binding")
    if op.operands or any(region.parameters for region in op.regions):
        raise Error(f"{op.name} names each value that it carries, as in (%i = %start)")
    op.operands = [start for _, start in bindings]
    _same_types(op, rest)
    for region in op.regions:
        region.parameters = list(
            map(Parameter, [name for name, _ in bindings], op.signature.inputs)
        )


@form("stablehlo.reduce")
def _reduce(op: OpSyntax, rest: list[Any]) -> None:
    """stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]"""
    op.operands += _take(rest, "initial")
    words = _take(rest, "WORD")
    if words == ["across"]:
        return
    if words[::2] != ["applies", "across"] or len(words) != 3 or op.regions:
        raise Error(f"{op.name} needs `applies OP across dimensions = [...]`, or a reducer")
    if len(op.signature.inputs) != 2:
        raise Error("`applies` needs one input and one initial value; use a reducer for more")
    # No text can spell these names, so they hide no others.
    left, right, result = (
        Token("VALUE", f"%{name} ", op.start) for name in ("lhs", "rhs", "result")
    )
    type = op.signature.inputs[1]
    body = [
        OpSyntax(
            words[1], op.start, [(result, 1)], [left, right], {}, [], Signature([type] * 2, [type])
        ),
        OpSyntax("func.return", op.start, [], [result], signature=Signature([type], [])),
    ]
    op.regions = [Block([Parameter(left, type), Parameter(right, type)], body, op.start)]
