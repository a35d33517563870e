"""decompose: write every op in a few dozen core ops, which are listed here.

To decompose one more op, write a function under `@formula` or `@decomposes` (see `registry.py`)
in the file for its topic.
"""

from collections.abc import Sequence

from tinyiree.errors import UnsupportedError
from tinyiree.ir import Builder, Module, Operation, TensorType, Value, remark, rewrite
from tinyiree.ir.builder import Results
from tinyiree.ir.definitions import definition
from tinyiree.ir.lowered import require_lowered
from tinyiree.ir.rewriting import map_bodies
from tinyiree.ir.updating import has_effect
from tinyiree.passes.decompose import (  # noqa: F401  (importing a topic registers its rules)
    aggregates,
    bits,
    complex_functions,
    complex_parts,
    elementwise,
    floats,
    fourier,
    householder,
    jacobi,
    linear_algebra,
    random_bits,
    regions,
    scans,
    shorthands,
    special,
    stable_sort,
    top_k,
    windows,
)
from tinyiree.passes.decompose.registry import is_complex, rules_for

_CORE_BY_FAMILY = {
    "sources": "constant iota",
    "arithmetic": "add subtract multiply divide remainder power maximum minimum negate abs",
    "bits": "and or xor not shift_left shift_right_arithmetic shift_right_logical popcnt "
    "count_leading_zeros",
    "choice and conversion": "compare select convert bitcast_convert",
    "rounding": "floor ceil round_nearest_even",
    "functions": "sqrt cbrt exponential exponential_minus_one log log_plus_one tanh sine cosine "
    "tan atan2 chlo.erf chlo.erfc chlo.lgamma",
    "movement": "broadcast_in_dim reshape transpose slice reverse pad concatenate dynamic_slice "
    "dynamic_update_slice gather tinyiree.windows",
    "combination": "reduce dot_general einsum convolution scatter sort tinyiree.merge",
    "control": "while case optimization_barrier",
}
CORE_OPS = frozenset(
    name if "." in name else f"stablehlo.{name}"
    for family in _CORE_BY_FAMILY.values()
    for name in family.split()
)


def decompose(module: Module) -> Module:
    """Rewrites every op in terms of `CORE_OPS`, so that later passes have few ops to know.

    Needs a module without calls. Leaves core ops on real tensors, in their plain forms: no
    total-order `compare`, no scalar predicate in `select`, no change of width in
    `bitcast_convert`, and in the regions of `reduce`, `scatter` and `sort` only elementwise ops on
    scalars of the inputs' types. A function's tuples are spread over several arguments or
    results. Its complex arguments are read by `real` and `imag` alone, and each complex result
    comes straight from a `complex`.

        %y = stablehlo.rsqrt %x       =>       %0 = stablehlo.sqrt %x
                                               %1 = stablehlo.constant dense<1.0>
                                               %y = stablehlo.divide %1, %0
    """
    depth = 0  # of decompositions within decompositions; only the outermost earns a remark

    def rule(op: Operation, builder: Builder) -> Results | None:
        nonlocal depth
        before = len(builder.operations)
        depth += 1
        replacement = _replacement(op, builder)
        depth -= 1
        if replacement is not None and depth == 0:
            remark(op, f"decomposed {op.name} into {_summary(builder.operations[before:])}")
        return replacement

    require_lowered(module.walk())
    module = rewrite(map_bodies(module, aggregates.flatten_signature), rule, repeat=True)
    _require_core(module)
    return module


def _replacement(op: Operation, builder: Builder) -> Results | None:
    if "result_accuracy" in op.attributes and not definition(op.name).decomposition:
        return elementwise.meet_accuracy(op, builder)
    rules = rules_for(op)
    if rules and op.name not in CORE_OPS and _all_empty(op.results) and not has_effect(op):
        return [builder.like(result, 0) for result in op.results]  # nothing to compute
    answers = (rule(op, builder) for rule in rules)
    return next((answer for answer in answers if answer is not None), None)


def _all_empty(values: Sequence[Value]) -> bool:
    return all(isinstance(value.type, TensorType) and value.size == 0 for value in values)


def _summary(operations: Sequence[Operation]) -> str:
    names = [op.name.partition(".")[2] for op in operations if op.name in CORE_OPS]
    return ", ".join(dict.fromkeys(names)) or "values that were there already"


def _require_core(module: Module) -> None:
    for op in module.walk():
        if op.name in aggregates.PACKING:
            continue  # it is at a function's edge, or next to an op that is itself refused
        name = op.attributes.get("call_target_name", op.name)
        if name.startswith("check."):
            message = f"{name} belongs to a test; run this file with `tinyiree check`"
        elif op.name in ("func.call", "stablehlo.composite"):
            message = f"{name} cannot be compiled; run the pass `inline` before `decompose`"
        elif op.name.startswith(("flow.", "stream.")):
            message = f"{op.name} belongs to a later stage; run only the passes that come after it"
        elif op.name not in CORE_OPS:
            message = f"{name} cannot be compiled: it is no core op, and has no decomposition"
        elif any(map(is_complex, (*op.operands, *op.results))):
            message = f"{name} cannot be compiled for complex numbers"
        else:
            continue
        raise UnsupportedError(message, op.location)
