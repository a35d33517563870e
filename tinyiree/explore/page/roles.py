"""What each source line is, for the lines that no kernel runs or that are never fused."""

from tinyiree.explore.page.origins import CONSTANT, COPIED
from tinyiree.ir import Module, Operation
from tinyiree.ir.globals import CALLS
from tinyiree.ir.queries import CONTROL_FLOW

# A line with several ops takes the role that comes last here.
ROLES = "constant", "view", "call", "work", "control"


def roles(module: Module) -> dict[int, dict[str, str]]:
    found = {}
    for function in module.functions:
        if function.location:
            role = "entry" if function.public else "function"
            found[function.location.line] = {"role": role, "function": function.name}
    for op in sorted(module.walk(), key=lambda op: ROLES.index(_role(op))):
        if op.location:
            found[op.location.line] = {"role": _role(op)}
    return found


def _role(op: Operation) -> str:
    if op.name in (*CONTROL_FLOW, "stablehlo.if"):
        return "control"
    if op.name in CALLS:
        return "call"
    return "constant" if op.name == CONSTANT else "view" if op.name in COPIED else "work"
