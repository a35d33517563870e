"""PyTorch to StableHLO.

`torch.export` records a model as a graph, and PyTorch's own decompositions cut its thousands of ops
down to a few hundred, called Core ATen (`exporting.py`). Each of those has a short rule in `ops/`.
`translating.py` applies the rules to a graph, and `importing.py` makes a module of that.
"""

from typing import Any

from tinyiree.frontends.extras import require
from tinyiree.ir import Module
from tinyiree.system.interrupts import uninterrupted


def from_torch(model: Any, /, *args: Any, check: bool = False, **kwargs: Any) -> Module:
    """The module of `model(*args, **kwargs)` for tensors of these shapes.

    `model` is a `torch.nn.Module`, a function or an `ExportedProgram`. @main takes the tensors in
    the arguments and returns those in the result, both in order. Any other argument is fixed at its
    value. Weights become constants, and buffers that the model changes become state.

    With `check`, the module and PyTorch both run on these arguments, and an `Error` names the first
    node at which they differ.
    """
    require("torch", "torch")
    with uninterrupted():
        from tinyiree.frontends.torch.checking import compare
        from tinyiree.frontends.torch.exporting import export
        from tinyiree.frontends.torch.importing import import_program

    exported = export(model, args, kwargs)
    module, values = import_program(exported)
    if check:
        compare(exported, module, values)
    return module
