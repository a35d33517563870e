"""Ops that hold a function of scalars: `map`, `reduce`, `scatter` and `sort`."""

from collections.abc import Sequence

from tinyiree.errors import UnsupportedError
from tinyiree.ir import Builder, Operation, Region, TensorType, Value
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.updating import remove_dead_code
from tinyiree.passes.decompose.notation import Tensor, where
from tinyiree.passes.decompose.registry import decomposes, operands

# From one element to one element, these do nothing.
MOVES = {
    f"stablehlo.{name}"
    for name in ("broadcast_in_dim", "reshape", "transpose", "reverse", "slice", "dynamic_slice")
}


def apply_to_all(region: Region, *arguments: Tensor) -> list[Tensor]:
    """Applies a function of scalars to whole tensors, by giving each of its ops their shape."""
    copies = dict(zip(region.arguments, arguments))
    return _vectorize(remove_dead_code(region), copies, arguments[0].builder, arguments[0].shape)


def _vectorize(
    region: Region, copies: dict[Value, Tensor], builder: Builder, shape: tuple[int, ...]
) -> list[Tensor]:
    def copy_of(value: Value) -> Tensor:
        if value in copies:
            return copies[value]
        return Tensor(builder, value).reshape().broadcast(shape)  # it comes from outside

    for op in region.operations:
        values = (*op.operands, *op.results)
        if not all(isinstance(each.type, TensorType) and each.size == 1 for each in values):
            raise _not_scalar(op)
        inputs = [copy_of(value) for value in op.operands]
        if op.name == "stablehlo.constant":
            results = [Tensor(builder, builder.full(shape, op["value"].flat[0], op.result.dtype))]
        elif op.name in MOVES or op.name == "stablehlo.optimization_barrier":
            results = inputs
        elif op.name == "stablehlo.case":
            # Elements may disagree on the branch, so all are computed. The last is the default.
            *branches, results = (_vectorize(each, copies, builder, shape) for each in op.regions)
            for number, branch in enumerate(branches):
                results = [where(inputs[0] == number, *pair) for pair in zip(branch, results)]
        elif is_elementwise(op):
            type = TensorType(shape, op.result.dtype)
            results = [inputs[0].apply(op.name, *inputs[1:], type=type, **op.attributes)]
        else:
            raise _not_scalar(op)
        copies.update(zip(op.results, results))
    return [copy_of(value) for value in region.results]


def _not_scalar(op: Operation) -> UnsupportedError:
    return UnsupportedError(
        f"this {op.name} cannot be compiled inside a reducer, a comparator or a map, where only "
        "elementwise ops on scalars can; move it outside, or run the program in the interpreter",
        op.location,
    )


def rebuild(
    op: Operation, builder: Builder, inputs: Sequence[Value], regions: Sequence[Region]
) -> tuple[Value, ...]:
    """An op like `op`, with other operands and regions."""
    return builder.ops(op.name, *inputs, regions=regions, **op.attributes)


@decomposes("map")
def map_elements(op: Operation, builder: Builder) -> Value:
    return apply_to_all(op.regions[0], *operands(op, builder))[0].value


@decomposes("reduce", "reduce_window", "scatter")
def promote_inputs(op: Operation, builder: Builder) -> Sequence[Value] | None:
    """A body may work in wider types than the inputs have. Then the inputs are converted first."""
    dtypes = [result.dtype for result in op.results]
    indices = [op.operands[len(dtypes)].dtype] if op.name == "stablehlo.scatter" else []
    converted = tuple(map(builder.convert, op.operands, [*dtypes, *indices, *dtypes]))
    return None if converted == op.operands else rebuild(op, builder, converted, op.regions)


@decomposes("reduce", "scatter", "sort")
def straighten_body(op: Operation, builder: Builder) -> Sequence[Value] | None:
    """Turns branches into selects, and drops the reshapes and broadcasts of single elements."""
    (body,) = op.regions
    if all(map(_is_scalar_arithmetic, body.operations)):
        return None

    def straight(inner: Builder, *arguments: Value) -> list[Value]:
        return [each.value for each in apply_to_all(body, *(Tensor(inner, v) for v in arguments))]

    region = builder.region([argument.type for argument in body.arguments], straight)
    for each in region.operations:
        if not _is_scalar_arithmetic(each):
            raise _not_scalar(each)
    return rebuild(op, builder, op.operands, [region])


def _is_scalar_arithmetic(op: Operation) -> bool:
    arithmetic = op.name == "stablehlo.constant" or is_elementwise(op)
    return arithmetic and all(value.rank == 0 for value in (*op.operands, *op.results))
