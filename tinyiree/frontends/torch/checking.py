"""`from_torch(..., check=True)`: is the module the model?

The interpreter cannot tell, since it would follow a wrong import faithfully. So PyTorch runs the
graph beside it. Each node starts from PyTorch's values for its operands, so rounding does not pile
up, and the first node that differs is the one whose rule is wrong.
"""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch.export.graph_signature import OutputKind
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from tinyiree.errors import Error
from tinyiree.frontends.torch.exporting import Exported
from tinyiree.frontends.torch.importing import placeholders, weights_of
from tinyiree.frontends.torch.locations import locate
from tinyiree.frontends.torch.ops import name_of
from tinyiree.frontends.torch.tensors import PYTHON_NUMBERS, to_numpy
from tinyiree.interpreter import Frame
from tinyiree.ir import Module
from tinyiree.ir.types import kind
from tinyiree.passes.decompose.notation import Tensor


def compare(exported: Exported, module: Module, values: dict[Node, Any]) -> None:
    program, weights = exported.program, weights_of(exported.program)
    leaves = tree_leaves((exported.args, exported.kwargs))
    given, arguments = iter(leaves), [to_numpy(x) for x in leaves if torch.is_tensor(x)]
    inputs = [weights[node] if node in weights else next(given) for node in placeholders(program)]
    pytorch = torch.fx.Interpreter(program.graph_module, garbage_collect_values=False)
    try:
        eager = _run_eagerly(exported)
        with torch.no_grad():
            results = pytorch.run(*inputs)
    except Exception as cause:
        first_line = str(cause).partition("\n")[0]
        message = f"PyTorch fails on these arguments with {type(cause).__name__}: {first_line}"
        raise Error(message, exported.location) from cause

    with np.errstate(all="ignore"):
        for node, ours, theirs in _side_by_side(module, arguments, values, pytorch.env):
            node = node.args[0] if node.target is operator.getitem else node
            operands = _arrays(map_arg(node.args, pytorch.env.get))
            if difference := _difference(ours, theirs, operands):
                message = f"the import differs from PyTorch at {node.name}, which is {node.target}"
                raise Error(f"{message}: {difference}", locate(node, exported.location))

        kinds = (spec.kind for spec in program.graph_signature.output_specs)
        returned = [x for x, kind in zip(results, kinds) if kind == OutputKind.USER_OUTPUT]
        for number, (traced, right) in enumerate(zip(_arrays(returned), _arrays(eager))):
            if difference := _difference(traced, right, arguments):
                message = f"result {number} of what torch.export recorded is not the model's"
                raise Error(f"{message}: {difference}", exported.location)


def _run_eagerly(exported: Exported) -> Any:
    """On copies of the buffers, so that a check leaves the model as it was."""
    buffers = {name: buffer.clone() for name, buffer in exported.model.named_buffers()}
    return torch.func.functional_call(exported.model, buffers, exported.args, exported.kwargs)


def _side_by_side(
    module: Module, arguments: Sequence[Any], values: dict[Node, Any], pytorch: dict[Node, Any]
) -> Iterator[tuple[Node, np.ndarray, np.ndarray]]:
    """Interprets @main a node at a time, and carries on from PyTorch's values after each."""
    main = module["main"]
    frame, operations = Frame(module, main), iter(main.body.operations)
    frame.values.update(zip(main.body.arguments, arguments))
    live = {*main.body.arguments, *(value for op in main.body.operations for value in op.results)}
    for node, theirs in pytorch.items():
        x = values.get(node)
        if node.op != "call_function" or not isinstance(x, Tensor) or x.value not in live:
            continue
        [expected] = _arrays(theirs)
        while x.value not in frame.values:
            op = next(operations)
            operands = [frame.values[value] for value in op.operands]
            frame.values.update(zip(op.results, frame.evaluate(op, operands)))
        if "empty" not in name_of(node.target):
            yield node, frame.values[x.value], expected
        frame.values[x.value] = expected


def _arrays(tree: Any) -> list[np.ndarray]:
    leaves = [x for x in tree_leaves(tree) if isinstance(x, (torch.Tensor, *PYTHON_NUMBERS))]
    return [to_numpy(x) if torch.is_tensor(x) else np.asarray(x) for x in leaves]


def _difference(ours: np.ndarray, theirs: np.ndarray, operands: Sequence[np.ndarray]) -> str:
    """The first element that differs. Floats must agree in half their digits."""
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return f"it is {ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
    same = ours == theirs
    if kind(ours.dtype) in "fc":
        epsilon = float(ml_dtypes.finfo(ours.dtype).eps)
        wide = [np.asarray(x, np.result_type(x.dtype, np.float32)) for x in (ours, theirs)]
        # Terms that cancel leave an error that goes with their size, and not with that of the sum.
        terms = max((_scale(x) for x in operands if kind(x.dtype) in "fc"), default=0)
        slack = epsilon**0.5 * _scale(theirs) + 2 * epsilon * terms
        same = np.isclose(wide[0], wide[1], epsilon**0.5, slack, equal_nan=True)
    if np.all(same):
        return ""
    index = np.unravel_index(np.argmin(same), ours.shape)
    return f"element {list(map(int, index))} is {ours[index]}, but should be {theirs[index]}"


def _scale(x: np.ndarray) -> float:
    """The largest size, but for the huge numbers that masks use in place of infinity."""
    sizes = abs(x).astype(np.float64)
    return float(sizes.max(initial=0, where=sizes < 1e4))
