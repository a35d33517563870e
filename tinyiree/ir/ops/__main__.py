"""Prints the reference of ops: `python -m tinyiree.ir.ops > docs/ops.md`."""

from tinyiree.ir.definitions import DEFINITIONS, Attribute, Definition
from tinyiree.ir.syntax import custom_calls
from tinyiree.ir.syntax.dialects import REFUSED
from tinyiree.ir.syntax.translations import TRANSLATIONS
from tinyiree.ir.types import ELEMENT_TYPES

INTRODUCTION = """\
# Ops

Generated from the definitions in `tinyiree/ir/ops/` by `python -m tinyiree.ir.ops > docs/ops.md`.
An op's file holds its constraints, numbered as in the StableHLO specification, and its meaning in
NumPy. An `mhlo` name works wherever StableHLO has the same op.

Shapes may have rank 0, empty dimensions, or [open ones](dynamic-shapes.md). The element types are
{types}.
[Quantization](quantization.md) says which ops take quantized types too.

The interpreter computes functions such as `exp`, and products of matrices, in double precision,
and rounds the result once. So it does for a `reduce` or `reduce_window` that only adds narrower
floats. Any other long reduction is a tree, and a `scatter` rounds after each update.

In the tables, an attribute in brackets may be left out. An op marked * is elementwise.
"""
CALLS = """\
A collective must be in a program for one device, which gets back what it sends.

A `custom_call` may carry any attribute. Besides the checks, these targets become ops too:
{targets}.
`@ApproxTopK` is exact, with floats in total order where there is a NaN. Those that place a tensor
do nothing. These stay until the module is specialized, as does a call with
`indices_of_shape_operands`: {dynamic}.
Any other target is refused.
"""


def _attribute(name: str, attribute: Attribute) -> str:
    return f"`{name}`" if attribute.required else f"[`{name}`]"


def _row(entry: Definition) -> str:
    operands = "varies" if entry.operands is None else str(entry.operands)
    if entry.regions != 0:
        count = "any number of" if entry.regions is None else entry.regions
        operands += f"; {count} region{'' if entry.regions == 1 else 's'}"
    attributes = ", ".join(map(_attribute, entry.attributes, entry.attributes.values()))
    name = f"`{entry.name}`{' *' if entry.elementwise else ''}"
    return f"| {name} | {operands} | {attributes} | {entry.summary} |"


def reference() -> str:
    families: dict[str, list[Definition]] = {}
    for entry in DEFINITIONS.values():
        package, _, family = entry.evaluate.__module__.rpartition(".")
        if package == "tinyiree.ir.ops":  # and not an op that a user has added
            families.setdefault(family, []).append(entry)
    lines = [INTRODUCTION.format(types=", ".join(f"`{name}`" for name in ELEMENT_TYPES))]
    for family, entries in sorted(families.items()):
        lines += [f"## {family.replace('_', ' ').capitalize()}", "", f"In `{family}.py`.", ""]
        lines += ["| Op | Operands | Attributes | Meaning |", "|---|---|---|---|"]
        lines += [*map(_row, entries), ""]
    lines += ["## Other spellings", "", "The parser turns these into the ops above.", ""]
    lines += [", ".join(f"`{name}`" for name in sorted(TRANSLATIONS)), ""]
    tables = custom_calls.TARGETS, custom_calls.DYNAMIC_TARGETS
    targets, dynamic = (", ".join(f"`@{name}`" for name in table) for table in tables)
    lines += [CALLS.format(targets=targets, dynamic=dynamic)]
    lines += ["## Out of scope", "", "Ops that match these patterns raise `UnsupportedError`.", ""]
    lines += [f"- `{pattern}`: {advice}." for pattern, advice in REFUSED.items()]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference())
