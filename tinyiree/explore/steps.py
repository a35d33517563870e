"""The steps of one compile. The page and the pictures are drawn from these."""

import inspect
import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, overload

from jinja2 import Environment, PackageLoader

from tinyiree.backends import DEFAULT_DEVICE, backend_for, backend_named_after
from tinyiree.codegen.executable import Executable
from tinyiree.codegen.generating import generate
from tinyiree.compiler import compile
from tinyiree.errors import Error
from tinyiree.explore.listing import align, listing, unified
from tinyiree.explore.values import value_of
from tinyiree.ir import Module, TensorType
from tinyiree.ir.arguments import convert_arguments, select_function
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.globals import visible
from tinyiree.ir.queries import CONTROL_FLOW
from tinyiree.ir.remarks import Remark
from tinyiree.ir.sources import Source, as_written, is_open, static_for
from tinyiree.passes.pipeline import BUILT_IN, Entry, Pass, Pipeline, checked, run_steps
from tinyiree.program import CompiledFunction, Program

DISPATCHES = "flow.region", "flow.dispatch", "stream.dispatch"
LONGEST_DIFF = 200  # lines, in a step's display
SPECIALIZING = """Gives each `?` the size that it has in this call.

Sizes flow from the arguments through the ops, and arithmetic on them is folded, until each dynamic
op is its static twin. A model file is imported for these shapes instead. No pass sees a `?`."""

_templates = Environment(loader=PackageLoader("tinyiree.explore", ""), autoescape=True)


@dataclass(frozen=True)
class Counts:
    ops: int
    dispatches: int
    bytes: int  # for the results of ops; constants, and values inside a dispatch, need none


@dataclass(frozen=True, eq=False, repr=False)
class TraceStep:
    """One run of one pass."""

    name: str
    phase: str
    explanation: str
    before: Module
    after: Module
    remarks: list[Remark]
    seconds: float
    _trace: "Steps" = field(kw_only=True)

    @cached_property
    def diff(self) -> str:
        """The lines that changed, with large constants summarized. It is empty if none did."""
        return unified(align(listing(self.before), listing(self.after)))

    @cached_property
    def counts(self) -> Counts:
        """The size of the program after this pass."""
        return count(self.after)

    def value(self, name: str, function: str | None = None, occurrence: int = 0) -> Any:
        """What `name`, such as "%3", holds after this pass, on the trace's arguments.

        `function` tells apart the dispatches that use the same name. A value in a loop or a shared
        dispatch is computed many times, and a buffer written many times: `occurrence` picks one.
        """
        arguments = self._trace.arguments
        if arguments is None:
            raise Error("values need arguments: call tinyiree.trace(source, *args)")
        entry = self.after[self._trace.function]
        return value_of(self.after, entry, arguments, name, function, occurrence)

    def __str__(self) -> str:
        return self.diff or f"{self.name} changed nothing"

    def __repr__(self) -> str:
        return f"<Step {self.name}: {self.counts.ops} ops, {len(self.remarks)} remarks>"

    def _repr_html_(self) -> str:
        lines = self.diff.splitlines()
        return _templates.get_template("step.html").render(
            step=self,
            summary=self.explanation.partition("\n\n")[0],
            lines=lines[:LONGEST_DIFF],
            more=len(lines[LONGEST_DIFF:]),
        )


class Steps:
    """The steps of one compile: `trace[0]`, `trace["bufferize"]`, `for step in trace`."""

    def __init__(
        self,
        source: Source,
        text: str | None,
        file: str,
        args: tuple[Any, ...],
        pipeline: Pipeline | None,
        function: str | None,
        device: str = DEFAULT_DEVICE,
    ) -> None:
        self._source, self._text, self._file = source, text, file
        self._device, self._backend = device, backend_for(device)
        self.pipeline = checked(pipeline, self._backend.target)

        public = [each.name for each in as_written(source).functions if each.public]
        if function is None and not args and public and "main" not in public:
            function = public[0]  # nothing is called, so there is no need to make the user choose
        start = time.perf_counter()
        self.module = static_for(source, function, args)
        seconds = time.perf_counter() - start
        entry = select_function(self.module, function)
        self.function = entry.name
        self.arguments: tuple[Any, ...] | None = None
        if args or not visible(entry).body.arguments:
            # A copy, since values are computed later, when the caller may have changed the arrays.
            self.arguments = deepcopy(tuple(convert_arguments(entry, args)))

        self.steps: list[TraceStep] = []
        if is_open(source) and (args or isinstance(source, Module)):
            about = "specialize", "input", SPECIALIZING
            modules = as_written(source), self.module
            self.steps.append(TraceStep(*about, *modules, [], seconds, _trace=self))
        self.error: Error | None = None
        try:
            for each, run in zip(self.pipeline._entries, run_steps(self.pipeline, self.module)):
                about = each.name, each.phase, explain(each.function)
                outcome = run.after, run.remarks, run.seconds
                self.steps.append(TraceStep(*about, self._last, *outcome, _trace=self))
        except Error as error:
            self.error = error

    @property
    def _first(self) -> Module:
        """The program as it was written. Unlike `module`, it may have open shapes."""
        return self.steps[0].before if self.steps else self.module

    @property
    def _last(self) -> Module:
        return self.steps[-1].after if self.steps else self.module

    def _generate(self) -> Executable:
        """The last step's kernels as text, or the error that keeps the compile from ending."""
        if self.error:
            raise self.error
        backend = backend_named_after(self.pipeline.target) or self._backend
        return generate(self._last, self.pipeline.target, backend.print_kernel)

    @cached_property
    def program(self) -> Program:
        """The last step's module, compiled. No pass runs a second time."""
        if self.error:
            raise self.error
        replay = Pipeline((Entry("trace", "stream", lambda _: self._last),), self.pipeline.target)
        return compile(self.module, replay, self._device)

    @property
    def _compiled(self) -> CompiledFunction:
        function = self.program[self.function]
        assert isinstance(function, CompiledFunction)  # since `module` is static
        return function

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[TraceStep]:
        return iter(self.steps)

    @overload
    def __getitem__(self, key: int | str) -> TraceStep: ...
    @overload
    def __getitem__(self, key: slice) -> list[TraceStep]: ...
    def __getitem__(self, key: int | str | slice) -> TraceStep | list[TraceStep]:
        names = [step.name for step in self.steps]
        if key in names:
            return self.steps[names.index(str(key))]
        if not isinstance(key, str):
            try:
                return self.steps[key]
            except (IndexError, TypeError):
                pass
        hint = suggestion(str(key), names) or f"; it has {', '.join(names) or 'none'}"
        error = Error(f"the trace has no step {key!r}{hint}")
        error.note = f"it stopped early: {self.error.message}" if self.error else ""
        raise error

    def __str__(self) -> str:
        width = max((len(step.name) for step in self.steps), default=4)
        row = f"{{:<{width}}} {{:>7}} {{:>10}} {{:>13}} {{:>8}} {{:>8}}".format
        lines = [row("pass", "ops", "dispatches", "bytes", "remarks", "ms")]
        for step in self.steps:
            sizes = step.counts.ops, step.counts.dispatches, f"{step.counts.bytes:,}"
            lines.append(row(step.name, *sizes, len(step.remarks), f"{step.seconds * 1e3:.1f}"))
        return "\n".join([*lines, str(self.error)] if self.error else lines)

    def __repr__(self) -> str:
        ending = f", then: {self.error.message}" if self.error else ""
        return f"<Trace of @{self.function}: {len(self)} steps{ending}>"


def explain(function: Pass) -> str:
    """A pass's docstring. Most built-in ones have a summary atop their file: "name: summary"."""
    text = inspect.getdoc(function) or ""
    if any(function is each for each in BUILT_IN.values()):
        heading = (inspect.getdoc(inspect.getmodule(function)) or "").partition("\n\n")[0]
        if summary := heading.partition(": ")[2]:
            text = f"{summary[0].upper()}{summary[1:]}\n\n{text}"
    return text


def count(module: Module) -> Counts:
    ops = list(module.walk())
    dispatches = [op for op in ops if op.name in DISPATCHES]
    kernels = {op["callee"] for op in dispatches if op.name != "flow.region"}
    callers = [function for function in module.functions if function.name not in kernels]
    size = sum(function.attributes.get("arena_size", 0) for function in callers)
    regions = [function.body for function in callers]
    while regions:
        for op in regions.pop().operations:
            if op.name in (*CONTROL_FLOW, "stream.while", "stream.case"):
                regions += op.regions
            is_in_arena = op.name == "stream.alloc" and "offset" in op.attributes
            if op.name != "stablehlo.constant" and not is_in_arena:
                types = [v.type for v in op.results if isinstance(v.type, TensorType)]
                size += sum(type.nbytes for type in types if type.is_static)
    return Counts(len(ops), len(dispatches), size)
