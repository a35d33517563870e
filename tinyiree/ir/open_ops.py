"""Which ops wait for sizes to be known, and what can be checked about them until then."""

from contextlib import suppress
from dataclasses import replace

from tinyiree.errors import Error
from tinyiree.ir.core import Operation, Value
from tinyiree.ir.definitions import definition
from tinyiree.ir.ops.dynamic import TWINS
from tinyiree.ir.ops.quantized_constraints import retyped
from tinyiree.ir.queries import named
from tinyiree.ir.sizes import ANY_SIZE, DYNAMIC, Undecided
from tinyiree.ir.syntax.custom_calls import takes_sizes
from tinyiree.ir.syntax.translations import TRANSLATIONS
from tinyiree.ir.types import TupleType, Type
from tinyiree.ir.user_ops import RESERVED

# Only the type of these says what shape they make.
STATIC_RESULTS = named("constant iota reshape broadcast_in_dim rng_bit_generator")
DYNAMIC_OPS = {*TWINS, "stablehlo.set_dimension_size"}
NEED_NO_SHAPES = named(
    "dynamic_iota ml_program.global_load_const util.global.load util.global.store"
)


def has_open_types(op: Operation) -> bool:
    values = op.operands + op.results
    for region in op.regions:
        values += region.arguments + region.results
    return not all([value.type.is_static for value in values])


def is_open(op: Operation) -> bool:
    """Whether `op` must be refined before it can run."""
    return op.name in DYNAMIC_OPS or takes_sizes(op) or has_open_types(op)


def awaits_translation(op: Operation) -> bool:
    """A translation builds static ops, so the parser leaves such an op as it is written."""
    return op.name in TRANSLATIONS and op.name not in NEED_NO_SHAPES and is_open(op)


def with_any_size(type: Type) -> Type:
    if isinstance(type, TupleType):
        return TupleType(tuple(map(with_any_size, type.elements)))
    shape = tuple(ANY_SIZE if size == DYNAMIC else size for size in type.shape)
    return replace(type, shape=shape, bounds=())


def verify_open(op: Operation) -> None:
    """Checks the op's constraints as far as they can be decided. Refining checks the rest."""
    is_users = op.name.partition(".")[0] not in RESERVED  # their code may expect numbers
    if is_users or awaits_translation(op):
        return
    if op.name in STATIC_RESULTS and not all(x.type.is_static for x in op.results[-1:]):
        raise Error(f"{op.name} needs a static result, or else its dynamic counterpart")
    stand_in = retyped(op, with_any_size)
    # A static operand stays itself, so that it is still seen to be a constant.
    operands: list[Value] = [
        old if old.type.is_static else new for old, new in zip(op.operands, stand_in.operands)
    ]
    with suppress(Undecided):
        count = len(definition(op.name).infer(replace(stand_in, operands=tuple(operands))))
        if count != len(op.results):
            raise Error(f"{op.name} has {count} results here, but {len(op.results)} are declared")
