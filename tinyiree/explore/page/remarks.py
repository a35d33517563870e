"""Remarks, in the names of the user's program.

A pass speaks of `%532`, which an earlier pass made. The page says "the einsum of %1" for that, and
shows the remark for each line that it mentions: "not fused" concerns both of its ops.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tinyiree.errors import Location
from tinyiree.explore.steps import Steps
from tinyiree.ir import Module, Operation, Value
from tinyiree.ir.remarks import Remark

NAME = re.compile(r"(%[\w$.-]*\w(?:#\d+)?)")
NOUNS = {"flow.region": "dispatch", "stream.alloc": "buffer"}

Makers = dict[tuple[str, str], Operation]  # by the names of a function and of a value in it


def remarks_by_step(trace: Steps) -> Iterator[list[dict[str, Any]]]:
    """A remark's `parts` are texts, and `[name, wording, line]` for each value that it names."""
    written = before = _makers(trace.module)
    at_location: dict[Location | None, list[Value]] = defaultdict(list)
    for op in trace.module.walk():
        at_location[op.location] += op.results[:1]

    def part(function: str, text: str, makers: Makers) -> str | list[Any]:
        op = written.get((function, text)) or makers.get((function, text))
        if not op or not op.location:
            return text
        noun, values = NOUNS.get(op.name, op.name.partition(".")[2]), at_location[op.location]
        owner = values[0] if len(values) == 1 else f"line {op.location.line}"
        name = text if (function, text) in written else f"of {owner}"
        return [text, f"the {noun} {name}", op.location.line]

    def entry(remark: Remark, function: str, makers: Makers) -> dict[str, Any]:
        parts = [part(function, text, makers) for text in NAME.split(remark.text)]
        lines = [remark.location.line] if remark.location else []
        lines += [each[2] for each in parts if isinstance(each, list)]
        return {"parts": parts, "origins": list(dict.fromkeys(lines))}

    for step in trace:
        after = _makers(step.after)
        makers, homes = after | before, _homes(step.before)
        yield [entry(each, homes.get(each.location, ""), makers) for each in step.remarks]
        # Once a name has gone, a later pass may hand it out to something else.
        written, before = {key: op for key, op in written.items() if key in after}, after


def _makers(module: Module) -> Makers:
    ops = ((function.name, op) for function in module.functions for op in function.body.walk())
    return {(name, str(value)): op for name, op in ops for value in op.results}


def _homes(module: Module) -> dict[Location | None, str]:
    """The function that a remark at each location is about. A caller goes before its kernels."""
    functions = sorted(module.functions, key=lambda function: function.public)
    return {op.location: each.name for each in functions for op in each.body.walk()}
