"""Which ops take quantized tensors, and what the spec asks of their types.

Each op is first checked with plain types in their place: the stored integers if it only moves
elements, and else the floats that they stand for. What is left to check is here.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.core import Operation, Region, Value
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.ops.constraints import require, require_equal
from tinyiree.ir.queries import named
from tinyiree.ir.types import Quantization, TensorType, TupleType, Type

Constraints = Callable[[Operation], Sequence[Type]]

CONVERSIONS = named("uniform_quantize uniform_dequantize")
PRODUCTS = named("dot dot_general einsum convolution")
# Besides the elementwise ops and the products, these compute on the floats.
OTHER_ARITHMETIC = named(
    "iota cholesky triangular_solve batch_norm_grad batch_norm_inference batch_norm_training"
)
# These hand on whole values, so their own constraints serve for any type.
CARRIERS = named(
    "while if case func.call composite optimization_barrier tuple get_tuple_element custom_call"
)
# These are checked as their static twins.
DYNAMIC = named(
    "dynamic_broadcast_in_dim dynamic_conv dynamic_gather dynamic_iota dynamic_pad dynamic_reshape "
    "real_dynamic_slice"
)
# These see only the stored integers, so a result may give them any quantization.
RAW = named("constant bitcast_convert get_dimension_size")
# Ops that move elements, and how many of their operands hold those. The rest are indices.
MOVES: dict[str, int | None] = {
    **dict.fromkeys(named("reshape transpose broadcast broadcast_in_dim reverse"), 1),
    **dict.fromkeys(named("slice dynamic_slice gather"), 1),
    **dict.fromkeys(named("pad dynamic_update_slice"), 2),
    "stablehlo.concatenate": None,
}
# Ops that hand elements to a region, whose own ops then compute.
WITH_REGIONS = named("reduce reduce_window scatter select_and_scatter sort map")


def is_quantized(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.type.quantization is not None


def has_quantized_types(op: Operation) -> bool:
    return any(map(is_quantized, op.operands)) or any(map(is_quantized, op.results))


def computes(op: Operation) -> bool:
    """Whether `op` works on the floats that some quantized tensor stands for."""
    return (
        has_quantized_types(op)
        and op.name not in RAW | CONVERSIONS
        and (is_elementwise(op) or op.name in PRODUCTS | OTHER_ARITHMETIC)
    )


def with_elements(type: TupleType, change: Callable[[Type], Type]) -> TupleType:
    elements = tuple(map(change, type.elements))
    return type if elements == type.elements else TupleType(elements)


def stored(type: Type) -> Type:
    if isinstance(type, TupleType):
        return with_elements(type, stored)
    return replace(type, quantization=None) if type.quantization else type


def expressed(type: Type) -> Type:
    if isinstance(type, TensorType) and type.quantization:
        return TensorType(type.shape, type.quantization.expressed)
    return type


def retyped(op: Operation, change: Callable[..., Type]) -> Operation:
    """A stand-in for `op` with other types, to check or to evaluate. Its regions have no ops."""

    def changed(values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(Value(change(value.type), value.name) for value in values)

    regions = tuple(Region(changed(r.arguments), (), changed(r.results)) for r in op.regions)
    return replace(op, operands=changed(op.operands), results=changed(op.results), regions=regions)


def with_quantized_types(constraints: Constraints) -> Constraints:
    """Extends an op's constraints on plain tensors to quantized ones."""

    def extended(op: Operation) -> Sequence[Type]:
        edges = [value for region in op.regions for value in (*region.arguments, *region.results)]
        if not (has_quantized_types(op) or any(map(is_quantized, edges))):
            return constraints(op)
        if op.name in CARRIERS | CONVERSIONS | DYNAMIC or op.name.startswith("check."):
            return constraints(op)
        if op.name == "stablehlo.convert":
            raise UnsupportedError("use uniform_quantize or uniform_dequantize on quantized types")
        if computes(op):
            (_check_product if op.name in PRODUCTS else _check_arithmetic)(op)
            return _as_declared(op, constraints(retyped(op, expressed)), expressed)
        if op.name not in RAW | WITH_REGIONS | MOVES.keys():
            raise Error("takes no quantized tensors; apply uniform_dequantize first")
        types = constraints(retyped(op, stored))
        if op.name in MOVES:
            return [_moved(op, types[0])]
        if op.name in WITH_REGIONS:
            _check_regions(op)
        elif op.name == "stablehlo.get_dimension_size":
            return types
        return _as_declared(op, types, stored)

    return extended


def _as_declared(op: Operation, types: Sequence[Type], plain: Callable[[Type], Type]) -> list[Type]:
    """Scales cannot be inferred. A declared type stands if it is right in all else."""
    require(op.results, "", "the type of the result must be given")
    declared = {n: result.type for n, result in enumerate(op.results)}
    return [
        _shaped_like(declared[n], type) if n in declared and plain(declared[n]) == type else type
        for n, type in enumerate(types)
    ]


def _shaped_like(declared: Type, inferred: Type) -> Type:
    """The two shapes differ only where the declared one has a `?`."""
    if isinstance(declared, TensorType) and isinstance(inferred, TensorType):
        return replace(declared, shape=inferred.shape)
    return declared


def _quantizations(rule: str, values: Sequence[Value]) -> list[Quantization]:
    for value in values:
        message = f"{value} is {value.type}, but must be quantized like the others"
        require(is_quantized(value), rule, message)
    return [each for value in values if (each := value.tensor.quantization)]


def _require_per_tensor(rule: str, values: Sequence[Value]) -> None:
    for value in values:
        quantization = value.tensor.quantization
        message = f"{value} must be quantized per tensor, and not per axis"
        require(not quantization or quantization.axis is None, rule, message)


def _require_plain(values: Sequence[Value]) -> None:
    for value in values:
        require(not is_quantized(value), "", f"{value} holds indices, so it cannot be quantized")


def _check_arithmetic(op: Operation) -> None:
    """Scales and zero points may differ. All else about the element types must agree."""
    values = [v for v in (*op.operands, *op.results) if v.dtype != bool]
    is_add = op.name == "stablehlo.add"
    rules = ("C2", "C3", "C4") if is_add else ("C1",) * 3
    each = _quantizations(rules[0], values)
    require_equal(rules[1], "the storage types", *(value.dtype for value in values))
    require_equal(rules[2], "the expressed types", *(q.expressed for q in each))
    if not is_add:
        require_equal("C1", "the ranges of the stored integers", *(q.bounds for q in each))
        _require_per_tensor("I1", values)
    elif len(each) == 3:
        *operands, result = (q.axis for q in each)
        message = "the result must be quantized per axis if and only if an operand is"
        require((operands == [None, None]) == (result is None), "C5", message)
        for rule, value, axis in zip(("C6", "C7"), values, operands):
            message = f"{value} is quantized along dimension {axis}, and the result along {result}"
            require(axis in (None, result), rule, message)


def _check_product(op: Operation) -> None:
    require(op.results, "", "the type of the result must be given")
    (lhs, rhs), is_convolution = op.operands, op.name == "stablehlo.convolution"
    rules = "C28 C31 C32 C33 C34" if is_convolution else "C14 C17 C18 C19 C20"
    quantized, storage, same, per_tensor, hybrid = rules.split()
    left, right, result = (value.tensor.quantization for value in (lhs, rhs, op.result))
    message = f"{rhs} must be quantized, and either both or neither of {lhs} and the result"
    require(right and bool(left) == bool(result), quantized, message)
    assert right
    if left and result:
        _require_per_tensor("I1", [lhs])
        require_equal(storage, "the operands' storage types", lhs.dtype, rhs.dtype)
        require_equal(same, "the expressed types", *(q.expressed for q in (left, right, result)))
        _require_per_tensor(per_tensor, [op.result] if right.axis is None else [])
    else:
        dtypes = lhs.dtype, right.expressed, op.result.dtype
        require_equal(hybrid, f"the float types and the expressed type of {rhs}", *dtypes)
    if is_convolution:
        for rule, each, name in [
            ("C29", right, "kernel_output_feature_dimension"),
            ("C30", result, "output_feature_dimension"),
        ]:
            message = f"scales per axis must run along the {name}, {op[name]}"
            require(not each or each.axis in (None, op[name]), rule, message)
    elif op.name == "stablehlo.dot_general":
        require(not any(right.zero_points), "C15", f"the zero points of {rhs} must be 0")
        message = f"{rhs} must not be quantized along a contracting dimension"
        require(right.axis not in op["rhs_contracting_dimensions"], "C16", message)


def _moved(op: Operation, plain: Type) -> TensorType:
    """Elements keep their scales, so the axis along which those run must follow them."""
    assert isinstance(plain, TensorType)
    data = op.operands[: MOVES[op.name]]
    _require_plain(op.operands[len(data) :])
    quantization, *_ = _quantizations("C1", data)
    require_equal("C1", "the operands' element types", *(each.tensor.element for each in data))
    if (axis := quantization.axis) is None:
        return replace(plain, quantization=quantization)
    shape = data[0].shape
    if op.name == "stablehlo.transpose":
        place = op["permutation"].index(axis)
    elif op.name == "stablehlo.broadcast_in_dim":
        place = op["broadcast_dimensions"][axis]
    elif op.name == "stablehlo.reshape":
        before = math.prod(shape[:axis]), shape[axis]
        places = [d for d, n in enumerate(plain.shape) if (math.prod(plain.shape[:d]), n) == before]
        require(places, "C3", f"the quantized dimension, {axis}, must stay one dimension")
        declared = op.result.tensor.quantization
        place = declared.axis if declared and declared.axis in places else places[0]
    else:
        raise Error(f"(I1) {data[0]} must be quantized per tensor, and not per axis")
    copies = plain.shape[place] if shape[axis] == 1 else 1
    require(copies, "C6", "the quantized dimension must not become empty")
    scales, zero_points = quantization.scales * copies, quantization.zero_points * copies
    moved = replace(quantization, scales=scales, zero_points=zero_points, axis=place)
    return replace(plain, quantization=moved)


def _check_regions(op: Operation) -> None:
    """A region must read the stored integers as the inputs do, and the results as it does."""
    _require_per_tensor("I1", [*op.operands, *op.results])
    count, body = len(op.results), op.regions[-1]
    inputs, first = op.operands[:count], op.regions[0].arguments
    # Each list is values whose elements are handed to one another.
    match op.name.removeprefix("stablehlo."):
        case "map":
            groups = [*map(list, zip(op.operands, first)), [*body.results, *op.results]]
        case "sort":
            groups = [*map(list, zip(inputs, first[::2], first[1::2], op.results))]
        case "select_and_scatter":
            groups = [[*op.operands, *first, *body.arguments, *body.results, *op.results]]
        case _:
            _require_plain(op.operands[count:-count])
            others = op.operands[-count:], first[:count], first[count:], body.results, op.results
            groups = [*map(list, zip(inputs, *others))]
    for values in filter(lambda group: any(map(is_quantized, group)), groups):
        each = _quantizations("", values)
        require_equal(
            "", "the expressed types in and around a region", *(q.expressed for q in each)
        )
        if len({(q.scales, q.zero_points) for q in each}) > 1:
            raise UnsupportedError(
                "a region must have the scale and zero point of its inputs and results; "
                "bring those to its type with uniform_quantize"
            )
