"""Whether code from outside tinyiree has changed what the default pipeline does."""

from tinyiree.ir.definitions import DEFINITIONS
from tinyiree.passes.decompose.registry import COMPLEX_RULES, RULES


def _ops_and_decompositions() -> list[object]:
    rules = (rule for table in (RULES, COMPLEX_RULES) for each in table.values() for rule in each)
    return [*DEFINITIONS.values(), *rules]


# Importing any part of tinyiree imports this file, so no user's code has added to these yet.
_BUILT_IN = _ops_and_decompositions()


def has_extensions() -> bool:
    return _ops_and_decompositions() != _BUILT_IN
