"""From what the user has to a graph of Core ATen. PyTorch does this, and we explain its errors."""

import inspect
import reprlib
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils._pytree import tree_map

from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.frontends.torch.decompositions import decompositions
from tinyiree.frontends.torch.locations import caller, recording_users_lines
from tinyiree.frontends.torch.tensors import to_torch
from tinyiree.frontends.users_code import definition, raised_at, users_location


@dataclass(frozen=True)
class Exported:
    program: ExportedProgram
    model: torch.nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    location: Location | None  # for whatever has no line of its own


def export(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Exported:
    if isinstance(model, ExportedProgram):
        if not args and not kwargs:
            args, kwargs = model.example_inputs or ((), {})
        model = model.module()  # exported again, so that open dimensions get these sizes
    elif not callable(model):
        takes = "a torch.nn.Module, a function or an ExportedProgram"
        raise Error(f"from_torch takes {takes}, not {reprlib.repr(model)}")
    elif not isinstance(model, torch.nn.Module):
        model = _as_module(model)
    args, kwargs = tree_map(_example, (args, kwargs))
    location, program = _own_definition(model) or caller(), None
    try:
        with warnings.catch_warnings(), recording_users_lines(), _tidy_recurrent_layers(model):
            warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)  # about torch's own code
            program = torch.export.export(model, args, kwargs, strict=False)
            program = program.run_decompositions(decompositions())
    except Exception as cause:
        line = raised_at(cause)  # without a text, it is in code that torch has generated
        line = line if line and line.source_line else location
        raise _explained(cause, line, program is not None) from cause
    return Exported(program, model, args, kwargs, location)


def _own_definition(model: torch.nn.Module) -> Location | None:
    found = definition(inspect.unwrap(model.forward))
    return found and users_location([(found.file, found.line, 0)])


def _tidy_recurrent_layers(model: torch.nn.Module) -> ExitStack:
    """Works round two faults of torch 2.9.

    It forbids an RNN to renew its list of weights while it is traced, which every RNN does. And it
    traces the last state of an LSTM with one axis too many.
    """

    def tidy(old: dict[str, Any], layer: torch.nn.Module, args: Any, results: Any) -> Any:
        layer.__dict__.update(old)
        if type(layer).forward is torch.nn.LSTM.forward and results[1][0].dim() == 4:
            return results[0], tuple(state.squeeze(1) for state in results[1])
        return results

    hooks = ExitStack()
    for layer in model.modules():
        if isinstance(layer, torch.nn.RNNBase):
            old = {key: x for key, x in vars(layer).items() if key.startswith("_flat_weight")}
            hooks.enter_context(layer.register_forward_hook(partial(tidy, old)))
    return hooks


def _as_module(function: Callable[..., Any]) -> torch.nn.Module:
    class Function(torch.nn.Module):
        def forward(self, *args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

    module = Function().eval()
    layers = {name: x for name, x in _mentioned(function).items() if isinstance(x, torch.nn.Module)}
    # As parts of the module they have names, and buffers that may change. None is added twice.
    for name, layer in sorted(layers.items(), key=lambda item: -len(list(item[1].modules()))):
        if layer not in module.modules() and not hasattr(module, name):
            module.add_module(name, layer)
    return module


def _mentioned(function: Callable[..., Any]) -> dict[str, Any]:
    """The model of `lambda x: model(x).logits`, of `model.encode` or of `partial(model, ...)`."""
    if isinstance(function, partial):
        return {"model": function.func} | _mentioned(function.func)
    if inspect.isfunction(function):
        variables = inspect.getclosurevars(function)
        return {**variables.globals, **variables.nonlocals}
    return {"model": getattr(function, "__self__", None)}


def _example(argument: Any) -> Any:
    """A copy, because torch.export takes one tensor that is passed twice for one argument."""
    if isinstance(argument, np.ndarray | np.generic):
        return to_torch(np.array(argument, order="C"))
    if isinstance(argument, torch.Tensor):
        return argument.detach().clone(memory_format=torch.contiguous_format)
    return argument


def _explained(cause: Exception, location: Location | None, was_exported: bool) -> Error:
    if isinstance(cause, GuardOnDataDependentSymNode):
        message = (
            "Python's control flow here depends on the values in a tensor, which an export cannot "
            "record. Use torch.cond or torch.while_loop, or choose with torch.where"
        )
        return UnsupportedError(message, location)
    first_line = str(cause).strip().partition("\n")[0]
    if "cache_utils" in first_line and "in output" in first_line:
        message = "the model returns a cache, which is no tensor. Pass use_cache=False"
        return UnsupportedError(message, location)
    if was_exported:
        return UnsupportedError(f"PyTorch cannot write this in Core ATen: {first_line}", location)
    return Error(f"torch.export failed with {type(cause).__name__}: {first_line}", location)
