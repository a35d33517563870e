"""What the pictures look up in a trace."""

from collections.abc import Iterator, Sequence
from typing import Any

from tinyiree.errors import Error
from tinyiree.explore.pictures.canvas import PALETTE
from tinyiree.explore.steps import Steps
from tinyiree.ir import Function, Module, Operation, Region
from tinyiree.samples.drawing import draw_arguments


def modules(trace: Steps) -> dict[str, Module]:
    """What each pass left, by its name."""
    if not isinstance(trace, Steps):
        raise Error(f"a picture is drawn from tinyiree.trace(...), not a {type(trace).__name__}")
    if not trace.steps:
        raise trace.error or Error("there is nothing to draw: this trace has no passes")
    return {step.name: step.after for step in trace.steps}


def last(trace: Steps) -> Module:
    return list(modules(trace).values())[-1]


def stops_before(trace: Steps, name: str) -> Error:
    if trace.error:
        return Error(
            f"this picture needs `{name}`, but {trace.error.message}", trace.error.location
        )
    return Error(f"this picture needs a pipeline that runs as far as `{name}`")


def bufferized(trace: Steps, needs: str) -> tuple[Module, Function]:
    """The last module and its entry, which must have reached the stream stage."""
    module = last(trace)
    for op in module[trace.function].body.walk():
        if not op.name.startswith("stream.") and op.name != "stablehlo.constant":
            raise stops_before(trace, needs)
    return module, module[trace.function]


def scheduled(trace: Steps) -> tuple[Module, Function]:
    module, function = bufferized(trace, "schedule")
    if not all("after" in op.attributes for op in dispatches(function.body)):
        raise stops_before(trace, "schedule")
    return module, function


def dispatches(region: Region) -> Iterator[Operation]:
    """In the order in which the runtime numbers its tasks."""
    return (op for op in region.walk() if op.name == "stream.dispatch")


def colours(module: Module) -> dict[str, str]:
    """The colours take turns, in the same way in every picture."""
    kernels = [function.name for function in module.functions if not function.public]
    return {name: PALETTE[number % len(PALETTE)] for number, name in enumerate(kernels)}


def key_colours(module: Module, names: Sequence[str]) -> dict[str, str]:
    """A colour of its own for each kernel that a key names: the usual one, if that is free."""
    usual, chosen = colours(module), dict[str, str]()
    for name in names:
        if usual[name] not in chosen.values():
            chosen[name] = usual[name]
    spare = (colour for colour in PALETTE if colour not in set(chosen.values()))
    return {name: chosen.get(name) or next(spare) for name in names}


def refuse_endless(trace: Steps) -> None:
    """For what runs the program without being asked to."""
    if trace.arguments is None and any(op.name == "stream.while" for op in trace._last.walk()):
        raise Error("it needs arguments: a loop might never end on made-up ones")


def arguments(trace: Steps) -> tuple[Any, ...]:
    if trace.arguments is not None:
        return trace.arguments
    return draw_arguments(trace.module[trace.function], seed=0)
