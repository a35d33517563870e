"""`blame`: run the program after every pass, and name the first one that broke it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tinyiree.backends import DEFAULT_DEVICE, Backend, backend_for
from tinyiree.codegen.plans import read_plan
from tinyiree.errors import Error, Location, MissingPassError, UnsupportedError
from tinyiree.explore.kernel_checks import WrongKernel, check_kernels
from tinyiree.explore.rounding import Difference
from tinyiree.explore.stages import Stage, first_wrong_value
from tinyiree.explore.stateless import without_globals
from tinyiree.explore.watching import EndlessLoop
from tinyiree.ir import Module
from tinyiree.ir.arguments import convert_arguments, select_function
from tinyiree.ir.globals import visible
from tinyiree.ir.mistakes.watching import Watched
from tinyiree.ir.sources import read_source, static_for
from tinyiree.passes.pipeline import BrokenIRError, Pass, Pipeline, checked, run_steps
from tinyiree.passes.reproducer import as_error
from tinyiree.samples.drawing import draw_arguments
from tinyiree.target import Target

CODE_GENERATION = "code generation"
MOST_TRIPS_ON_DRAWN_ARGUMENTS = 100_000

Kind = Literal["wrong value", "broken IR", "exception", "endless loop"]


@dataclass(frozen=True, repr=False)
class Blame:
    """The first stage that went wrong. `print` it for the whole story."""

    pass_name: str  # or "code generation", if the fault is in a kernel
    kind: Kind
    message: str
    location: Location | None = None
    dispatch: str | None = None  # the one whose kernel is wrong
    # For a wrong value: its name, and its first wrong element.
    value: str | None = None
    index: tuple[int, ...] | None = None
    got: Any = None
    expected: Any = None
    error: Error | None = None  # for the other kinds; its `__cause__` is what a pass raised
    _is_shrunk: bool = False

    def __str__(self) -> str:
        lines = [self.message]
        if self.location:
            whose = ", in the program as it was before shrinking" if self._is_shrunk else ""
            lines.append(f"at {self.location}{whose}")
        if self.location and self.location.source_line:
            lines.append(self.location.excerpt())
        if self.error:
            lines += self.error.advice()
        if self.error and self.error.note:
            lines.append(f"note: {self.error.note}")
        return "\n".join(lines)

    __repr__ = __str__  # what a notebook shows


def blame(
    source: str | Path | Module,
    *args: Any,
    pipeline: Pipeline | None = None,
    function: str = "main",
    device: str = DEFAULT_DEVICE,
    tolerance: float = 0.0,
) -> Blame | None:
    """The first pass after which the results differ, the IR is broken or an exception is raised.

    If every pass is right, the first dispatch whose kernel on `device` is not. None if all is well.
    Without `args`, the function gets seeded random ones.

    Differences of rounding do not count. A pass that approximates on purpose may also move a float
    `x` by up to `tolerance * (1 + abs(x))`.
    """
    return find_fault(first_stage(source, args, function), pipeline, device, tolerance)


def first_stage(
    source: str | Path | Module, args: Sequence[Any], name: str, seed: int = 0
) -> Stage:
    """The call of the program as it was written, which defines what is right."""
    module = static_for(read_source(source), name, args)
    function = visible(select_function(module, name))
    if not function.public:
        raise Error(f"@{function.name} is private, so it is not compiled", function.location)
    module, state = without_globals(module, function.name)
    if args or not function.body.arguments:
        return Stage.run(module, function.name, [*convert_arguments(function, args), *state])
    return _drawn_stage(module, function.name, draw_arguments(function, seed), state)


def _drawn_stage(module: Module, name: str, drawn: tuple[Any, ...], state: Sequence[Any]) -> Stage:
    def run(arguments: Sequence[Any]) -> Stage:
        try:
            return Stage.run(
                module, name, [*arguments, *state], lambda loop: MOST_TRIPS_ON_DRAWN_ARGUMENTS
            )
        except EndlessLoop as error:
            error.note = "the arguments were drawn at random; give some on which the loop ends"
            raise

    def nans(stage: Stage) -> int:
        return sum(int(np.count_nonzero(result != result)) for result in stage.results)

    # NaN hides a fault, and mostly comes from a negative number where a variance should be.
    stage = run(drawn)
    return min(stage, run(_positive(drawn)), key=nans) if nans(stage) else stage


def _positive(x: Any) -> Any:
    return tuple(map(_positive, x)) if isinstance(x, tuple) else np.asarray(abs(x), x.dtype)


def find_fault(
    stage: Stage, pipeline: Pipeline | None, device: str = DEFAULT_DEVICE, tolerance: float = 0.0
) -> Blame | None:
    """Each stage is compared with the one before it, so rounding does not add up over passes."""
    if not (isinstance(tolerance, Real) and 0 <= float(tolerance) < math.inf):
        raise Error(f"a tolerance is a number from 0 up, such as 1e-2, not {tolerance!r}")
    backend = backend_for(device)
    pipeline = checked(pipeline, backend.target)
    fault = _first_fault(stage, pipeline, backend, tolerance)
    error = fault.error if fault else None
    if isinstance(error, MissingPassError) and error.name not in pipeline.names:
        raise error  # the stage that noticed is not at fault
    return fault


def _first_fault(
    stage: Stage, pipeline: Pipeline, backend: Backend, tolerance: float
) -> Blame | None:
    steps = run_steps(pipeline, stage.module)
    bad_plan: Blame | None = None  # a later pass may yet mend it
    for name, entry in zip(pipeline.names, pipeline._entries):
        try:
            module = next(steps).after
        except UnsupportedError:
            raise  # a refusal is no fault
        except Error as error:
            is_broken = isinstance(error, BrokenIRError)
            return bad_plan or _failure(name, "broken IR" if is_broken else "exception", error)
        if _bodies(module) == _bodies(stage.module):
            continue
        try:
            before, stage = stage, stage.after(module)
        except EndlessLoop as error:
            longest = f"before it, no loop made more than {stage.longest_loop}"
            error.message = f"the pass {name} made a loop endless: {error.message}; {longest}"
            return _failure(name, "endless loop", error)
        except Error as error:
            error.message = f"the pass {name} broke the IR: {error.message}"
            return _failure(name, "broken IR", error)
        if wrong := first_wrong_value(before, stage, tolerance):
            return _wrong_value(name, f"the pass {name} changed the results", *wrong)
        found = _bad_plan(name, entry.function, module)
        bad_plan = found and (bad_plan or found)
    if bad_plan:
        return bad_plan
    # A pipeline that stops early has no kernels to check.
    return _blame_kernels(stage, backend, pipeline.target) if "schedule" in pipeline.names else None


def require_kernels(pipeline: Pipeline | None, verb: str) -> None:
    """For whoever would say that the kernels are right, after `find_fault` found nothing."""
    if pipeline and "schedule" not in pipeline.names:
        reason = "every pass is right, and without `schedule` there are no kernels to check"
        raise Error(f"there is nothing to {verb}: {reason}")


def _bad_plan(name: str, author: Pass, module: Module) -> Blame | None:
    """The interpreter takes no notice of plans, and code generation only follows them."""
    try:
        for function in module.functions:
            if "loops" in function.attributes:
                read_plan(function)
    except Error as error:
        error.user_lines = Watched(author).defined_at
        error.message = f"the pass {name} broke the IR: {error.message}"
        return _failure(name, "broken IR", error)
    return None


def _bodies(module: Module) -> list[Any]:
    return [(each.name, each.body, repr(each.attributes)) for each in module.functions]


def _blame_kernels(stage: Stage, backend: Backend, target: Target) -> Blame | None:
    try:
        check_kernels(stage, backend, target)
    except WrongKernel as wrong:
        name, location = wrong.dispatch["callee"], wrong.dispatch.location
        value = stage.module[name].body.results[wrong.result]
        story = f"every pass is right, but the kernel of the dispatch @{name} is not"
        return _wrong_value(CODE_GENERATION, story, str(value), location, wrong.difference, name)
    except (UnsupportedError, MemoryError):
        raise
    except Exception as cause:
        error = as_error(CODE_GENERATION, cause)
        if error is not cause:
            error.__cause__ = cause
        return _failure(CODE_GENERATION, "exception", error)
    return None


def _failure(name: str, kind: Kind, error: Error) -> Blame:
    return Blame(name, kind, error.message, error.location, error.dispatch, error=error)


def _wrong_value(
    name: str,
    story: str,
    value: str,
    location: Location | None,
    difference: Difference,
    dispatch: str | None = None,
) -> Blame:
    element = difference.index, difference.got, difference.expected
    message = f"{story}\n{value} {difference}"
    return Blame(name, "wrong value", message, location, dispatch, value, *element)
