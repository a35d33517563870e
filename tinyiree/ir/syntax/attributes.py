"""From attributes as they are written, today or in older MHLO, to flat and plain Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
from lark import Token

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.limits import MAX_ATTRIBUTE_ELEMENTS, MAX_NESTING
from tinyiree.ir.syntax.actions import unique
from tinyiree.ir.syntax.custom_calls import wanted_attributes
from tinyiree.ir.syntax.literals import read_elements
from tinyiree.ir.syntax.records import Clause, Dense, Signature, TupleSyntax
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.syntax.types import read_element_type
from tinyiree.ir.types import TensorType

# For each part of a convolution: its two lettered dimensions, and the list of its spatial ones.
LAYOUTS = [
    ({"b": "input_batch_dimension", "f": "input_feature_dimension"}, "input_spatial_dimensions"),
    (
        {"i": "kernel_input_feature_dimension", "o": "kernel_output_feature_dimension"},
        "kernel_spatial_dimensions",
    ),
    ({"b": "output_batch_dimension", "f": "output_feature_dimension"}, "output_spatial_dimensions"),
]

# MLIR groups some attributes in a struct. For each op: its name, its kind and its fields.
STRUCTS = {
    "stablehlo.convolution": (
        "dimension_numbers",
        "conv",
        [field for letters, spatial in LAYOUTS for field in (*letters.values(), spatial)],
    ),
    "stablehlo.dot_general": (
        "dot_dimension_numbers",
        "dot",
        [
            "lhs_batching_dimensions",
            "rhs_batching_dimensions",
            "lhs_contracting_dimensions",
            "rhs_contracting_dimensions",
        ],
    ),
    "stablehlo.gather": (
        "dimension_numbers",
        "gather",
        [
            "offset_dims",
            "collapsed_slice_dims",
            "operand_batching_dims",
            "start_indices_batching_dims",
            "start_index_map",
            "index_vector_dim",
        ],
    ),
    "stablehlo.scatter": (
        "scatter_dimension_numbers",
        "scatter",
        [
            "update_window_dims",
            "inserted_window_dims",
            "input_batching_dims",
            "scatter_indices_batching_dims",
            "scatter_dims_to_operand_dims",
            "index_vector_dim",
        ],
    ),
}
STRUCTS["stablehlo.dynamic_conv"] = STRUCTS["stablehlo.convolution"]
STRUCTS["stablehlo.dynamic_gather"] = STRUCTS["stablehlo.gather"]

RENAMED = {
    ("stablehlo.composite", "name"): "composite_name",
    ("check.expect_almost_eq", "atol"): "tolerance",
    ("check.expect_almost_eq_const", "atol"): "tolerance",
}
REFUSED = {
    ("stablehlo.dot_general", "block_scaling_config"): "multiply the operands by their scales",
    ("stablehlo.dot_general", "sparsity_config"): "use dense operands",
}
# Hints that cannot change a result. So is any attribute with a dot in its name.
DISCARDED = {"composite_attributes", "fastmath", "overflowFlags", "arg_attrs", "res_attrs"}
DISCARDED |= {"inlining_policy", "is_immutable", "tied_operands"}  # those of the util dialect


def read_attributes(
    name: str, written: dict[str, Any], aliases: dict[str, Any], read: Callable[[Dense], np.ndarray]
) -> dict[str, Any]:
    """The attributes of the op `name`. `read` turns a constant's text into an array."""

    def plain(value: Any, aliases: dict[str, Any], depth: int = 0) -> Any:
        if depth > MAX_NESTING:
            raise Error(f"attributes are nested too deeply: the limit is {MAX_NESTING}")
        if isinstance(value, Token):
            if value.type == "ARRAY":
                return _read_array(value)
            return plain(_follow(value, aliases), {}, depth)
        if isinstance(value, Dense):
            return _as_tuples(read(value))
        if isinstance(value, Signature | TupleSyntax):
            raise UnsupportedError("a type is not supported as an attribute: remove it")
        if isinstance(value, Clause):
            raise UnsupportedError("an attribute of this kind is not supported: remove it")
        if isinstance(value, dict):
            return tuple((key, plain(inner, aliases, depth + 1)) for key, inner in value.items())
        if isinstance(value, tuple):
            return tuple(plain(inner, aliases, depth + 1) for inner in value)
        return value

    if name == "stablehlo.custom_call":
        written = wanted_attributes(written)
    elif name.startswith("sdy."):
        written = {}  # they say where a tensor lies
    else:
        written = {key: each for key, each in written.items() if not _is_hint(key)}
    entries = []
    for key, value in written.items():
        if (name, key) in REFUSED:
            raise UnsupportedError(f"the {key} of {name} is not supported: {REFUSED[name, key]}")
        if isinstance(value, Token) and value in aliases:
            value = aliases[value]
        if isinstance(value, Dense) and _stays_array(name, key, value):
            entries.append((key, read(value)))
        elif name in STRUCTS and key == STRUCTS[name][0] and isinstance(value, dict):
            entries += _fields(name, dict(plain(value, aliases))).items()
        else:
            entries.append((RENAMED.get((name, key), key), plain(value, aliases)))
    attributes = unique(entries)
    if name.startswith("check.") and attributes.pop("rtol", 0) != 0:
        raise UnsupportedError("a relative tolerance is not supported: give an absolute one, atol")
    reversal = attributes.get("window_reversal")
    if isinstance(reversal, tuple) and all(flag in (0, 1) for flag in reversal):
        attributes["window_reversal"] = tuple(map(bool, reversal))
    return attributes


def _is_hint(key: str) -> bool:
    return "." in key or key in DISCARDED


def _stays_array(name: str, key: str, dense: Dense) -> bool:
    """MLIR's ops use `dense<...>` for lists of numbers too, such as padding. Others do not."""
    if name.startswith(("stablehlo.", "chlo.", "arith.", "util.")):
        return key == "value"
    return not dense.is_number


def _follow(alias: Token, aliases: dict[str, Any]) -> Any:
    if alias in aliases:
        return aliases[alias]
    if "<" in alias:
        raise UnsupportedError(f"the attribute {brief(alias)} is not supported: remove it")
    raise Error(f"undefined alias {brief(alias)} (and one alias may not use another)")


def _read_array(text: str) -> tuple[Any, ...]:
    """array<i64: 1, 2>"""
    element, _, body = text[len("array<") : -1].partition(":")
    count = body.count(",") + 1 if body.strip() else 0
    type = TensorType((count,), read_element_type(element.strip()))
    return tuple(read_elements(f"[{body}]", type).tolist())


def _as_tuples(array: np.ndarray) -> Any:
    if np.prod([max(size, 1) for size in array.shape]) > MAX_ATTRIBUTE_ELEMENTS:
        raise Error(f"an attribute is too large: the limit is {MAX_ATTRIBUTE_ELEMENTS:,} numbers")
    if array.ndim > 1:
        return tuple(map(_as_tuples, array))
    return tuple(array.tolist()) if array.ndim else array.item()


def _fields(name: str, struct: dict[str, Any]) -> dict[str, Any]:
    """All the fields of a struct. MLIR leaves out those that are empty or zero."""
    attribute, kind, fields = STRUCTS[name]
    if kind == "conv" and list(struct) == ["layout"]:
        return _read_layout(struct["layout"])
    for key in struct:
        if key not in fields:
            raise Error(f"{attribute} has no field {brief(key)}{suggestion(key, fields)}")
    is_list = ("_dims", "_dimensions", "_map")
    return {field: struct.get(field, () if field.endswith(is_list) else 0) for field in fields}


def _read_layout(lists: Any) -> dict[str, Any]:
    """[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]"""
    if not isinstance(lists, tuple) or [type(each) for each in lists] != [tuple] * 3:
        raise Error("dimension numbers are written as in [b, 0, f]x[0, i, o]->[b, 0, f]")
    fields: dict[str, Any] = {}
    for labels, (letters, spatial) in zip(lists, LAYOUTS):
        numbers = range(len(labels) - 2)
        if sorted(map(str, labels)) != sorted(map(str, [*letters, *numbers])) or any(
            number not in labels for number in numbers
        ):
            raise Error(
                f"[{brief(', '.join(map(str, labels)))}] must list {' and '.join(letters)} "
                "and the spatial dimensions 0, 1, ... once each"
            )
        fields.update({field: labels.index(letter) for letter, field in letters.items()})
        fields[spatial] = tuple(map(labels.index, numbers))
    return fields
