"""For each op that takes sizes as operands, the static ops that it stands for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Operation, Value, plain
from tinyiree.ir.definitions import INTEGERS, STRING, list_of
from tinyiree.ir.dynamic.folding import Folder, are_same
from tinyiree.ir.ops.constraints import require, require_kind, scalar, show
from tinyiree.ir.ops.dynamic import SHAPE, TWINS, Twin, with_shape
from tinyiree.ir.syntax.custom_calls import SHAPE_OPERANDS
from tinyiree.ir.syntax.translations import TRANSLATIONS

# It builds ops on static operands, and returns the results. Those may still have a `?`.
Rule = Callable[[Operation, Builder, Folder], Sequence[Value]]

WINDOW = ("window_dimensions", "window_strides", "base_dilations", "window_dilations", "padding")


def needed(folder: Folder, value: Value, op: Operation) -> Any:
    """What `value` holds, as a Python number or as tuples of those."""
    require_kind("", value, "biu")
    if (array := folder.known(value, may_ask=True)) is None:
        name = op.attributes.get("call_target_name", op.name)
        error = UnsupportedError(f"{name} takes a size, {value}, that depends on computed data")
        error.note = (
            "sizes must follow from the arguments' shapes, and from integer arguments; "
            "use the largest size there can be, and a mask"
        )
        raise error
    return plain(array.tolist())


def _as_twin(twin: Twin, op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    require(op.results and len(op.operands) >= len(twin.attributes), "", "lacks an operand")
    operands = twin.sizes(op)
    type_tells = twin.attributes == (SHAPE,) and op.results[-1].type.is_static
    if type_tells and folder.known(operands[0], may_ask=True) is None:
        return builder.insert(twin.of(op, [op.results[-1].shape]))
    return builder.insert(twin.of(op, [needed(folder, each, op) for each in operands]))


def _twin_op(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    return _as_twin(TWINS[op.name], op, builder, folder)


def _slice(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    """The start may be data, as long as the distance from it to the limit is not.

    That is how JAX writes a `dynamic_slice` of open sizes, so the start is clamped as it is there.
    """
    operand, start, limit, strides = op.operands
    terms = addition.operands if (addition := limit.made_by("stablehlo.add")) else ()
    distances = [other for term, other in zip(terms, terms[::-1]) if are_same(term, start)]
    steps = needed(folder, strides, op)
    if distances:
        sizes = needed(folder, distances[0], op)
    elif op.result.type.is_static and set(steps) == {1} and folder.known(start) is None:
        sizes = op.result.shape
    else:
        return _twin_op(op, builder, folder)
    starts = [builder.reshape(builder.slice(start, [d], [d + 1]), ()) for d in range(operand.rank)]
    box = builder.op("dynamic_slice", operand, *starts, slice_sizes=sizes)
    zeros = [0] * operand.rank
    return [builder.op("slice", box, start_indices=zeros, limit_indices=sizes, strides=steps)]


def _get_size(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    counted = builder.nested().op(op.name, *op.operands, **op.attributes)  # checks that it fits
    return [builder.full((), op.operands[0].shape[op["dimension"]], counted.dtype)]


def _set_size(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    operand, size = op.operands
    limits = list(operand.shape)
    limits[op["dimension"]] = needed(folder, size, op)
    return [builder.slice(operand, [0] * operand.rank, limits)]


# What `jax.export` writes as custom calls.


def _assertion(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    """The message has {0}, {1} and so on for the operands after the condition."""
    require(op.operands and not op.results, "", "@shape_assertion takes a condition")
    if not needed(folder, op.operands[0], op):
        message = str(op.attributes.get("error_message", "a shape assertion fails"))
        for number, operand in enumerate(op.operands[1:]):
            message = message.replace(f"{{{number}}}", show(needed(folder, operand, op)))
        raise Error(message.partition(" Please see http")[0].rstrip(". "))
    return []


def _top_k(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    return _as_twin(Twin("chlo.top_k", ("k",)), replace(op, attributes={}), builder, folder)


def _random_bits(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    op = replace(op, attributes={"rng_algorithm": op.attributes.get("rng_algorithm")})
    return _as_twin(Twin("stablehlo.rng_bit_generator", (SHAPE,)), op, builder, folder)


def _reduce_window(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    names = op.attributes.get("called_computations", ())
    require(list_of(STRING, "").accepts(names) and len(names) == 1, "", "needs one reducer")
    types = [scalar(result.dtype) for result in op.results]
    body = builder.region(
        types * 2, lambda inner, *xs: inner.ops("func.call", *xs, types=types, callee=names[0])
    )
    op = replace(op, attributes={}, regions=(body,))
    return _as_twin(Twin("stablehlo.reduce_window", WINDOW), op, builder, folder)


def _approximate_top_k(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    """The last operand is k, which the shapes of the results tell as well."""
    attributes = {**op.attributes, "call_target_name": "ApproxTopK"}
    return _translate(replace(op, operands=op.operands[:-1], attributes=attributes), builder)


def _with_result_shapes(op: Operation, folder: Folder) -> Operation:
    """A custom call may have an extra operand for each result, which holds its shape."""
    attributes = dict(op.attributes)
    places = attributes.pop(SHAPE_OPERANDS)
    is_valid = INTEGERS.accepts(places) and set(places) <= set(range(len(op.operands)))
    message = f"{SHAPE_OPERANDS} must name an operand for each result"
    require(is_valid and len(places) == len(op.results), "", message)
    shapes = [needed(folder, op.operands[place], op) for place in places]
    operands = tuple(each for place, each in enumerate(op.operands) if place not in places)
    results = tuple(map(with_shape, op.results, shapes))
    return replace(op, operands=operands, results=results, attributes=attributes)


def _translate(op: Operation, builder: Builder) -> Sequence[Value]:
    answer = TRANSLATIONS[op.name](op, builder)
    return builder.operations[-1].results if answer is None else answer


# By the name of an op, or the target of a custom call.
RULES: dict[str, Rule] = {
    **dict.fromkeys(TWINS, _twin_op),
    "stablehlo.real_dynamic_slice": _slice,
    "stablehlo.get_dimension_size": _get_size,
    "stablehlo.set_dimension_size": _set_size,
    "shape_assertion": _assertion,
    "stablehlo.dynamic_approx_top_k": _approximate_top_k,
    "stablehlo.dynamic_reduce_window": _reduce_window,
    "stablehlo.dynamic_rng_bit_generator": _random_bits,
    "stablehlo.dynamic_top_k": _top_k,
}


def build_static(op: Operation, builder: Builder, folder: Folder) -> Sequence[Value]:
    """For an op that has a rule here, or that the parser has left untranslated."""
    if SHAPE_OPERANDS in op.attributes:
        op = _with_result_shapes(op, folder)
    rule = RULES.get(op.attributes.get("call_target_name", op.name))
    return rule(op, builder, folder) if rule else _translate(op, builder)
