"""`custom_call`: the targets that stand for ops of ours, and why others are refused."""

import re
from collections.abc import Sequence
from typing import Any

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Operation, Value
from tinyiree.ir.definitions import FIELDS, INTEGER, STRING, list_of
from tinyiree.ir.ops import checks
from tinyiree.ir.ops.constraints import require, require_dimensions, scalar
from tinyiree.ir.syntax.collectives import several_devices
from tinyiree.ir.syntax.expecting import Translation
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.types import BOOL, kind

# These take sizes as operands, and stay as they are until `ir/dynamic/twins.py` knows those.
DYNAMIC_TARGETS = {
    "shape_assertion": ("error_message",),
    "stablehlo.dynamic_approx_top_k": (
        "called_computations",
        "mhlo.backend_config",
        "backend_config",
    ),
    "stablehlo.dynamic_reduce_window": ("called_computations",),
    "stablehlo.dynamic_rng_bit_generator": ("rng_algorithm",),
    "stablehlo.dynamic_top_k": (),
}
SHAPE_OPERANDS = "indices_of_shape_operands"

# A custom call may carry any attribute, for its target to read. These are the ones that ours read.
READ = {
    "ApproxTopK": ("called_computations", "mhlo.backend_config", "backend_config"),
    "Eigh": ("backend_config",),
    **dict.fromkeys(checks.TARGETS, ("has_side_effect",)),
    **DYNAMIC_TARGETS,
}

_PORTABLE = "run the function with tinyiree.jit, or get its module from tinyiree.from_jax"
_FOR_A_TPU = f'{_PORTABLE}, or give jax.export platforms=["tpu"]'
_OUTSIDE = "compute it outside the program, and pass the result in"
# A pattern for a target, what it is, and what to do instead. The first that fits is taken.
REFUSED = [
    (r"callback", "calls back into Python", "remove the callback or the debug print"),
    (r"geev|_eig(_|$)", "is a library's `eig`", f"use `eigh` if it is symmetric, or {_OUTSIDE}"),
    (r"gees", "is a library's `schur`", _OUTSIDE),
    (r"gehrd", "is a library's `hessenberg`", _OUTSIDE),
    (r"(sy|he)trd", "is a library's `tridiagonal`", _OUTSIDE),
    (r"geqp3", "is a library's `qr` with pivoting", f"do without pivoting, or {_OUTSIDE}"),
    (r"potrf", "is a library's `cholesky`", _FOR_A_TPU),
    (r"trsm", "is a library's `triangular_solve`", _FOR_A_TPU),
    (r"getrf|lu_pivots|LuDecomposition", "is a library's `lu`", _PORTABLE),
    (r"geqrf|(or|un)[gm]qr", "is a library's `qr`", _FOR_A_TPU),
    (r"(sy|he)ev", "is a library's `eigh`", _FOR_A_TPU),
    (r"gesdd|gesvd", "is a library's `svd`", _PORTABLE),
    (r"gtsv", "is a library's `tridiagonal_solve`", _PORTABLE),
    (r"", "is native code outside the program", "write that step with ordinary ops"),
]


def wanted_attributes(written: dict[str, Any]) -> dict[str, Any]:
    target = written.get("call_target_name")
    names = READ.get(target, ()) if isinstance(target, str) else ()
    names += ("call_target_name", SHAPE_OPERANDS)
    return {key: value for key, value in written.items() if key in names}


def takes_sizes(op: Operation) -> bool:
    return op.name == "stablehlo.custom_call" and (
        SHAPE_OPERANDS in op.attributes or op.attributes.get("call_target_name") in DYNAMIC_TARGETS
    )


def require_known_target(op: Operation) -> None:
    target = op.attributes.get("call_target_name")
    if not isinstance(target, str):
        raise Error(f"{op.name} needs a string as its call_target_name")
    if not (target in TARGETS or target in READ):
        what, advice = next(entry[1:] for entry in REFUSED if re.search(entry[0], target))
        raise UnsupportedError(f"@{brief(target)} {what}, which tinyiree cannot call; {advice}")


def custom_call(op: Operation, builder: Builder) -> Sequence[Value] | None:
    target = op["call_target_name"]
    return builder.insert(op) if target in checks.TARGETS else TARGETS[target](op, builder)


def _eigh(op: Operation, builder: Builder) -> Sequence[Value]:
    """XLA's configuration reads "lower,sort,most sweeps,tolerance". We always sort and converge."""
    lower = str(op.attributes.get("backend_config")).partition(",")[0].strip()
    require(lower in ("0", "1"), "", '@Eigh needs a backend_config such as "1,1,100,1e-6"')
    return builder.ops("tinyiree.eigh", *op.operands, lower=lower == "1")


def _svd(op: Operation, builder: Builder) -> Sequence[Value]:
    """The declared results tell what is wanted: the values alone, or thin or square factors too."""
    factors = op.results[1:]
    is_full = bool(factors) and all(len(set(each.shape[-2:])) == 1 for each in factors)
    return builder.ops("tinyiree.svd", *op.operands, full_matrices=is_full)[: 3 if factors else 1]


def _approximate_top_k(op: Operation, builder: Builder) -> Sequence[Value]:
    """The exact answer is a fine approximation: sort, and keep as many as the results hold."""
    inputs, names = op.operands[: len(op.results)], op.attributes.get("called_computations")
    fields = op.attributes.get("mhlo.backend_config", op.attributes.get("backend_config"))
    axis = dict(fields or ()).get("reduction_dim") if FIELDS.accepts(fields) else None
    if not inputs or len(op.operands) != 2 * len(op.results):
        raise Error("@ApproxTopK takes one input and one initial value for each result")
    if not list_of(STRING, "").accepts(names) or len(op["called_computations"]) != 1:
        raise Error("@ApproxTopK needs one comparator in called_computations")
    if axis is None or not INTEGER.accepts(axis):
        raise Error("@ApproxTopK needs an integer reduction_dim in its mhlo.backend_config")
    require_dimensions("", "reduction_dim", [axis], min(x.rank for x in (*inputs, *op.results)))

    def compare(inner: Builder, *elements: Value) -> Value:
        callee = op["called_computations"][0]
        elements = (*_without_nan(inner, *elements[:2]), *elements[2:])
        return inner.op("func.call", *elements, type=scalar(BOOL), callee=callee)

    comparator = builder.region([scalar(x.dtype) for x in inputs for _ in range(2)], compare)
    ordered = builder.ops("sort", *inputs, regions=[comparator], dimension=axis, is_stable=True)
    limits = list(inputs[0].shape)
    limits[axis] = op.results[0].shape[axis]
    return [builder.slice(each, [0] * each.rank, limits) for each in ordered]


def _without_nan(builder: Builder, a: Value, b: Value) -> list[Value]:
    """NaN would derail a sort. Where there is one, 0 and 1 stand in, as the total order has it."""
    if kind(a.dtype) != "f":
        return [a, b]

    def compare(x: Value, direction: str, y: Value, order: str = "FLOAT") -> Value:
        return builder.op("compare", x, y, comparison_direction=direction, compare_type=order)

    has_nan = builder.op("or", compare(a, "NE", a), compare(b, "NE", b))
    ranks = [
        builder.convert(compare(x, "GT", y, "TOTALORDER"), a.dtype) for x, y in ((a, b), (b, a))
    ]
    return [builder.op("select", has_nan, rank, x) for rank, x in zip(ranks, (a, b))]


def _placement(op: Operation, builder: Builder) -> Sequence[Value]:
    """Where and how a tensor is stored changes no result, unless it is cut into shards."""
    if not all(result.type.admits(each.type) for result, each in zip(op.results, op.operands)):
        raise several_devices(op)
    return op.operands


TARGETS: dict[str, Translation] = {
    "ApproxTopK": _approximate_top_k,
    "Eigh": _eigh,
    "ProductOfElementaryHouseholderReflectors": lambda op, builder: builder.ops(
        "tinyiree.householder_product", *op.operands
    ),
    "Qr": lambda op, builder: builder.ops("tinyiree.qr", *op.operands),
    "tinyiree.svd": _svd,
    **dict.fromkeys(("Sharding", "SPMDFullToShardShape", "SPMDShardToFullShape"), _placement),
    **dict.fromkeys(("LayoutConstraint", "annotate_device_placement"), _placement),
}
