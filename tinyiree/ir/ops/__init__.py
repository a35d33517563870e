"""Every op's constraints and meaning, one file a family. Importing a file defines its ops."""

from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules

from tinyiree.ir.definitions import DEFINITIONS
from tinyiree.ir.ops import four_bits, quantization, quantized_constraints

for _family in iter_modules(__path__):
    if _family.name != "__main__":
        import_module(f"{__name__}.{_family.name}")

# The families know only plain types of a byte or more. What the others mean follows from that.
for _name, _entry in DEFINITIONS.items():
    _meaning = _entry.evaluate
    if not (_entry.uses_frame or _entry.any_operands or _name in quantized_constraints.CONVERSIONS):
        _meaning = quantization.with_quantized_types(four_bits.with_four_bits(_meaning))
    _constraints = quantized_constraints.with_quantized_types(_entry.constraints)
    DEFINITIONS[_name] = replace(_entry, constraints=_constraints, evaluate=_meaning)
