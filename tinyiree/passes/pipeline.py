"""The passes in their order, and the class that runs them."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir import Module
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.dynamic import require_static
from tinyiree.ir.garbage import collector_paused
from tinyiree.ir.limits import LimitError
from tinyiree.ir.memory_verifier import memory_faults, verify_dispatches
from tinyiree.ir.mistakes.rules import answerable
from tinyiree.ir.remarks import Remark, collect_remarks
from tinyiree.ir.verifier import verify
from tinyiree.passes.attention import form_attention
from tinyiree.passes.bufferize import bufferize
from tinyiree.passes.convert_conv_to_im2col import convert_conv_to_im2col
from tinyiree.passes.decompose import decompose
from tinyiree.passes.fit_integers import fit_integers
from tinyiree.passes.form_contractions import form_contractions
from tinyiree.passes.form_dispatches import form_dispatches
from tinyiree.passes.fuse_loops import fuse_loops
from tinyiree.passes.gpu.coalesce_accesses import coalesce_accesses
from tinyiree.passes.gpu.reduce_in_trees import reduce_in_trees
from tinyiree.passes.gpu.split_updates import split_updates
from tinyiree.passes.gpu.stage_operands import stage_operands
from tinyiree.passes.hoist_invariants import hoist_invariants
from tinyiree.passes.inline import inline
from tinyiree.passes.outline_dispatches import outline_dispatches
from tinyiree.passes.overwrite_arguments import overwrite_arguments
from tinyiree.passes.pack_operands import pack_operands
from tinyiree.passes.pad_convolutions import pad_convolutions
from tinyiree.passes.plan_memory import plan_memory
from tinyiree.passes.quantized import lower_quantized
from tinyiree.passes.reproducer import command_for_pass, reproducible
from tinyiree.passes.schedule import schedule
from tinyiree.passes.simplify import simplify
from tinyiree.passes.sink_transposes import sink_transposes
from tinyiree.passes.split_reductions import split_reductions
from tinyiree.passes.thread_globals import thread_globals
from tinyiree.passes.tile_dispatches import tile_dispatches
from tinyiree.passes.transpose_convolutions import transpose_convolutions
from tinyiree.passes.undilate_convolutions import undilate_convolutions
from tinyiree.passes.ungroup_convolutions import ungroup_convolutions
from tinyiree.passes.unroll_loops import unroll_loops
from tinyiree.passes.update_in_place import update_in_place
from tinyiree.passes.winograd import winograd
from tinyiree.target import Target, current, named, targeting

Pass = Callable[[Module], Module]

PHASES: dict[str, dict[str, Pass]] = {
    "input": {
        "inline": inline,  # first, so that no other pass has to look across a call
        "lower-quantized": lower_quantized,  # early, so that no other pass meets such a type
        "decompose": decompose,  # a hundred ops become a few dozen
        "unroll-loops": unroll_loops,  # before folding, which then sees each trip's constants
        "simplify": simplify,
    },
    "preprocessing": {
        "undilate-convolutions": undilate_convolutions,  # before padding writes the zeros out
        "pad-convolutions": pad_convolutions,  # no border tests in the innermost loop
        "transpose-convolutions": transpose_convolutions,  # features last, along the vectors
        "sink-transposes": sink_transposes,  # cancels most of what the last pass added
        "winograd": winograd,  # while a convolution is still one op
        "ungroup-convolutions": ungroup_convolutions,  # from here on, a convolution is an einsum
        "form-attention": form_attention,  # while its two products still have the same dimensions
        "form-contractions": form_contractions,  # and a matmul is one too
        "fit-integers": fit_integers,  # needs that one form, to tell the input from the weights
        "split-reductions": split_reductions,  # before packing, which then packs by block
        "pack-operands": pack_operands,  # needs that one form, to choose a register tile
        "simplify-packed": simplify,  # packs the weights, by folding
        "split-updates": split_updates,  # for a GPU; late, so that nothing folds its indices
        "update-in-place": update_in_place,  # late, since nothing folds across its barriers
        "hoist-invariants": hoist_invariants,  # takes the other packing out of loops
    },
    "flow": {
        "form-dispatches": form_dispatches,  # decides what is stored, and what stays in registers
        "outline-dispatches": outline_dispatches,  # identical layers share one kernel
    },
    "stream": {
        "tile-dispatches": tile_dispatches,  # loops, tiles and workgroups
        "reduce-in-trees": reduce_in_trees,  # these three refine the plans for a GPU
        "stage-operands": stage_operands,
        "coalesce-accesses": coalesce_accesses,  # last, since a tree has no lanes to interleave
        "bufferize": bufferize,  # values become memory
        "fuse-loops": fuse_loops,  # now that each trip's cost is known, copies included
        "plan-memory": plan_memory,  # that memory gets addresses
        "overwrite-arguments": overwrite_arguments,  # what it adds has no place in the arena
        "schedule": schedule,  # last, since reusing an address orders two tasks
    },
}
# Passes that `insert_after` switches on by name.
OFF_BY_DEFAULT: dict[str, Pass] = {"convert-conv-to-im2col": convert_conv_to_im2col}
BUILT_IN = {name: f for passes in (*PHASES.values(), OFF_BY_DEFAULT) for name, f in passes.items()}


@dataclass(frozen=True)
class Entry:
    name: str
    phase: str
    function: Pass


@dataclass(frozen=True)
class PassRun:
    """What came of running one pass."""

    name: str
    after: Module
    remarks: list[Remark]
    seconds: float


@dataclass(frozen=True)
class Pipeline:
    """A list of named passes. It never changes: each method returns a new one."""

    _entries: tuple[Entry, ...]
    _target: Target | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self._entries)

    @property
    def target(self) -> Target:
        """What the passes compile for: the host, unless `for_target` chose another."""
        return self._target or current()

    def for_target(self, target: Target | str) -> "Pipeline":
        """The same passes for another machine: a `Target`, or a name such as neon or webgpu."""
        return Pipeline(self._entries, target if isinstance(target, Target) else named(target))

    def run(self, module: Module) -> Module:
        """The module after all the passes. Each one's output is verified."""
        for step in run_steps(self, module):
            module = step.after
        return module

    def replace(self, name: str, function: Pass) -> "Pipeline":
        """Runs `function` in place of a pass, under the same name."""
        at = self._position(name)
        return self._spliced(at, at + 1, replace(self._entries[at], function=function))

    def insert_after(self, name: str, function: Pass | str) -> "Pipeline":
        """Adds a pass, which takes its function's name, or one of `OFF_BY_DEFAULT`."""
        at, new = self._position(name), getattr(function, "__name__", type(function).__name__)
        if isinstance(function, str):
            if function not in OFF_BY_DEFAULT:
                raise Error(f"pass a function, or one of the names {', '.join(OFF_BY_DEFAULT)}")
            new, function = function, OFF_BY_DEFAULT[function]
        if new in self.names:
            raise Error(f"the pipeline already has a pass named {new}; rename the function")
        return self._spliced(at + 1, at + 1, Entry(new, self._entries[at].phase, function))

    def without(self, name: str) -> "Pipeline":
        at = self._position(name)
        return self._spliced(at, at + 1)

    def until(self, name: str) -> "Pipeline":
        """The passes up to and including the named pass, or the named phase."""
        if name in PHASES and name not in self.names:
            phases = list(PHASES)[: list(PHASES).index(name) + 1]
            return Pipeline(
                tuple(each for each in self._entries if each.phase in phases), self._target
            )
        return Pipeline(self._entries[: self._position(name) + 1], self._target)

    def _position(self, name: str) -> int:
        if name not in self.names:
            hint = suggestion(str(name), self.names) or f"; it has {', '.join(self.names)}"
            raise Error(f"the pipeline has no pass named {name}{hint}")
        return self.names.index(name)

    def _spliced(self, start: int, stop: int, *new: Entry) -> "Pipeline":
        if not all(callable(entry.function) for entry in new):
            raise Error("a pass must be a function from a Module to a Module")
        return Pipeline(self._entries[:start] + new + self._entries[stop:], self._target)

    def __repr__(self) -> str:
        machine = f" for {self._target.name}" if self._target else ""
        return f"<Pipeline{machine} of {', '.join(self.names)}>"


def default_pipeline() -> Pipeline:
    entries = (Entry(name, phase, f) for phase in PHASES for name, f in PHASES[phase].items())
    return Pipeline(tuple(entries))


def checked(pipeline: Pipeline | None, target: Target) -> Pipeline:
    """What a caller gave, or the default. It is for `target` unless it names its own."""
    if pipeline is not None and not isinstance(pipeline, Pipeline):
        raise Error("a pipeline is made from default_pipeline(), with its methods")
    pipeline = pipeline or default_pipeline()
    return pipeline.for_target(pipeline._target or target)


class BrokenIRError(Error):
    """A pass returned something that the verifier refuses."""


def refuse(error: Error) -> None:
    raise error


def run_steps(
    pipeline: Pipeline, module: Module, on_memory_fault: Callable[[Error], None] = refuse
) -> Iterator[PassRun]:
    """Runs each pass and verifies its output. If one fails, its input is saved as a reproducer."""
    if not isinstance(module, Module):
        raise Error(f"passes run on a Module, not on a {type(module).__name__}: `parse` it first")
    module = require_static(module)
    verified: set = set()
    for entry in pipeline._entries:
        start = time.perf_counter()
        stage = f"the pass {entry.name}"
        known = [name for name, function in BUILT_IN.items() if function is entry.function]
        command = command_for_pass(entry.function, known)
        with (
            targeting(pipeline.target),
            reproducible(stage, module, command),
            collector_paused(),
            collect_remarks() as remarks,
            answerable(entry.function) as function,
        ):
            # Whichever pass comes first, it must not meet a load or a store.
            module = function(thread_globals(module))
            _verify(module, verified, f"{stage} broke the IR", on_memory_fault)
        yield PassRun(entry.name, module, remarks, time.perf_counter() - start)


def _verify(
    module: Module, seen: set, blame: str, on_memory_fault: Callable[[Error], None]
) -> None:
    if not isinstance(module, Module):
        raise BrokenIRError(f"{blame}: it returned {type(module).__name__}, not a Module")
    try:
        verify(module, seen)
        verify_dispatches(module)
    except (UnsupportedError, LimitError):
        raise
    except Error as error:
        raise BrokenIRError(f"{blame}: {error.message}", error.location) from None
    for fault in memory_faults(module):
        # Under the sanitizer a fault stays in the IR, and the later passes are not to blame for it.
        if (key := (fault.message, fault.location)) not in seen:
            seen.add(key)
            on_memory_fault(BrokenIRError(f"{blame}: {fault.message}", fault.location))
