"""An exported program as a module: its inputs become arguments, constants and state."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.frontends.arrays.shapes import constant
from tinyiree.frontends.torch.exporting import Exported
from tinyiree.frontends.torch.locations import locate
from tinyiree.frontends.torch.tensors import PYTHON_NUMBERS, is_known, to_numpy, type_of
from tinyiree.frontends.torch.translating import Translator, all_calls, is_random, require_rules
from tinyiree.ir import Builder, Function, Module, Region, Value
from tinyiree.ir.globals import LOAD, STORE, make_global
from tinyiree.ir.updating import remove_dead_code
from tinyiree.passes.decompose.notation import Tensor


def import_program(exported: Exported) -> tuple[Module, dict[Node, Any]]:
    """The module, and what each node of the graph became in it."""
    program, location = exported.program, exported.location
    _refuse_what_is_no_function(exported)
    require_rules(list(all_calls(program.graph_module)), location)
    specs = program.graph_signature.output_specs
    changed = {spec.target for spec in specs if spec.kind != OutputKind.USER_OUTPUT}
    builder, weights = Builder(location), weights_of(program)
    translator = Translator(builder, location, weights=weights)

    arguments, state = [], []
    try:
        for node, spec in zip(placeholders(program), program.graph_signature.input_specs):
            if spec.kind == InputKind.USER_INPUT and torch.is_tensor(node.meta["val"]):
                arguments.append(Value(type_of(node.meta["val"]), node.name))
                translator.values[node] = Tensor(builder, arguments[-1])
            elif spec.kind == InputKind.USER_INPUT:
                translator.values[node] = spec.arg.value
            elif spec.target in changed:
                name, initial = _global_name(spec.target), to_numpy(weights[node]).copy()
                state.append(make_global(name, initial, True, location))
                loaded = builder.op(LOAD, type=type_of(weights[node]), **{"global": name})
                translator.values[node] = Tensor(builder, loaded)
    except Error as error:
        raise type(error)(f"{node.name}: {error.message}", location) from None

    results = []
    for x, spec in zip(translator.run(program.graph_module), specs):
        if spec.kind != OutputKind.USER_OUTPUT:
            builder.ops(
                STORE, x.value, types=(), regions=(), **{"global": _global_name(spec.target)}
            )
        elif isinstance(x, (Tensor, *PYTHON_NUMBERS)):
            results.append(x if isinstance(x, Tensor) else constant(builder, x))
        elif x is not None:
            message = f"the model returns {x!r}, but a program returns only tensors and numbers"
            raise UnsupportedError(message, location)
    return Module((*state, main(builder, arguments, results))), translator.values


def main(builder: Builder, arguments: Sequence[Value], results: Sequence[Tensor]) -> Function:
    """A rule builds all of an op's results, such as the positions of a pooling's maxima too."""
    body = Region(tuple(arguments), tuple(builder.operations), tuple(x.value for x in results))
    return Function("main", remove_dead_code(body), location=builder.location)


def placeholders(program: ExportedProgram) -> list[Node]:
    return program.graph.find_nodes(op="placeholder")


def weights_of(program: ExportedProgram) -> dict[Node, torch.Tensor]:
    stored = {**program.state_dict, **program.constants}
    inputs = zip(placeholders(program), program.graph_signature.input_specs)
    return {node: stored[spec.target] for node, spec in inputs if spec.target in stored}


def _global_name(buffer: str) -> str:
    return "main.buffer" if buffer == "main" else buffer  # functions and globals share their names


def _refuse_what_is_no_function(exported: Exported) -> None:
    """A program computes tensors of fixed shapes from its arguments and its state, and no more."""

    def refuse(message: str, location: Location | None = exported.location) -> None:
        raise UnsupportedError(message, location)

    signature = exported.program.graph_signature
    for name in signature.user_inputs_to_mutate.values():
        refuse(f"the model changes its argument {name} in place: clone it first")
    if signature.input_tokens:
        refuse("the model has an effect, such as printing, which a program cannot have")
    for node in all_calls(exported.program.graph_module):
        if is_random(node):
            training = any(layer.training for layer in exported.model.modules())
            advice = ". It is in training mode: call model.eval() first"
            message = f"the model draws random numbers in {node.target}"
            refuse(message + advice * training, locate(node, exported.location))
        if not all(map(is_known, getattr(node.meta.get("val"), "shape", ()))):
            message = f"the shape of {node.target} depends on the values in a tensor"
            refuse(f"{message}. Use a mask instead", locate(node, exported.location))
