"""Where a node of the graph came from: the layer that made it, and the user's line."""

import re
import traceback
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from torch.fx.proxy import TracerBase

from tinyiree.errors import Location
from tinyiree.frontends.users_code import users_location


def caller() -> Location | None:
    """The user's line that is running now."""
    stack = traceback.walk_stack(None)
    return users_location((frame.f_code.co_filename, line, 0) for frame, line in stack)


def recording_users_lines() -> AbstractContextManager[Any]:
    """Left alone, an export records only the frames of functions that are called `forward`."""

    def keep(tracer: Any, stack: traceback.StackSummary) -> traceback.StackSummary:
        own = users_location((each.filename, each.lineno or 1, 0) for each in reversed(stack))
        return traceback.StackSummary.from_list([(own.file, own.line, "", None)] if own else [])

    return patch.object(TracerBase, "_filter_traceback_frames", keep, create=True)


def locate(node: Any, default: Location | None) -> Location | None:
    stack = re.findall(r'File "(.+)", line (\d+)', node.stack_trace or "")
    line = users_location((file, int(number), 0) for file, number in reversed(stack)) or default
    return line and replace(line, name=_layer(node) or line.name)


def _layer(node: Any) -> str:
    """As in `encoder.layer.0.output.dense (Linear)`. The model itself has no name."""
    layers = node.meta.get("nn_module_stack") or {}
    path, kind = [("", ""), *layers.values()][-1]
    # torch.compile spells a path as Python, such as L['self']._modules['layers'][0].
    parts = [part for part in re.split(r"[.\[\]']+", path) if part not in ("", "_modules")]
    parts = parts[2:] if path.startswith(("L[", "G[")) else parts
    kind = getattr(kind, "__name__", kind).rpartition(".")[2]
    return f"{'.'.join(parts)} ({kind})" if parts else ""
