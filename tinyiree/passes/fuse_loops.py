"""fuse-loops: mark each loop whose trips are so short that it should be a single kernel."""

from collections.abc import Iterator
from dataclasses import replace

from tinyiree.ir import Builder, Function, Module, Operation, Region, Value, remark
from tinyiree.ir.builder import Names
from tinyiree.ir.memory import inputs_and_outputs, is_fused_loop
from tinyiree.ir.queries import CONTRACTIONS, UPDATES
from tinyiree.ir.rewriting import map_bodies
from tinyiree.ir.types import BOOL, TensorType
from tinyiree.passes.bufferize import Block
from tinyiree.passes.costs import BYTES, operations
from tinyiree.passes.tile_dispatches import LONGEST_WORKGROUP
from tinyiree.target import current

# Starting a task takes some 20 nanoseconds, which a task ten times as long can afford.
LONGEST_TASK = 200
LONGEST_TRIP = 4_000  # beyond this, workers might share a task
LARGEST_PRODUCT = 512  # operations
MOST_OPS = 600  # compile time grows faster than a kernel's length
DEEPEST_NEST = 4


def fuse_loops(module: Module) -> Module:
    """Needs buffers. Leaves `trips_in_a_task` on some loops, with no `stream.alloc` inside those.

    Such a loop becomes one kernel (see `codegen/fused_loops.py`). It returns after that many trips,
    so that Ctrl-C is noticed, and is then called again. Its buffers must last from one call to the
    next, so they move in front of it.

    Before:  stream.while { %more = stream.alloc ... } { %t = stream.alloc ... }
    After:   %more = stream.alloc
             %t = stream.alloc
             stream.while { ... } { ... } {trips_in_a_task = 50000}
    """
    copies: dict[TensorType, Function] = {}

    def fuse_function(function: Function) -> Region:
        builder = Builder(function.location, Names(function.body))
        return fuse(function.body, Block(module, copies, builder, {}))

    return Module((*map_bodies(module, fuse_function).functions, *copies.values()))


def fuse(region: Region, block: Block) -> Region:
    """The outermost loops that are small enough are taken whole."""
    if not any(op.name == "stream.while" for op in region.walk()):
        return region
    for op in region.operations:
        block.builder.location = op.location
        if op.name == "stream.while" and not is_fused_loop(op):
            if reason := reason_not_to_fuse(block.module, op):
                remark(op, f"not one kernel: {reason}")
            else:
                fuse_loop(op, block)
                continue
        if op.name in ("stream.while", "stream.case") and not is_fused_loop(op):
            op = replace(op, regions=tuple(fuse(inner, block.nested()) for inner in op.regions))
        block.builder.insert(op)
    return Region(region.arguments, tuple(block.builder.operations), region.results)


def inside(loop: Operation, name: str) -> Iterator[Operation]:
    return (op for region in loop.regions for op in region.walk() if op.name == name)


def depth(op: Operation) -> int:
    """How many loops there are inside one another."""
    inner = (depth(each) for region in op.regions for each in region.operations)
    return (op.name == "stream.while") + max(inner, default=0)


def reason_not_to_fuse(module: Module, loop: Operation) -> str | None:
    if current().is_gpu:
        return "one invocation of a GPU would do all the work"
    tasks = list(inside(loop, "stream.dispatch"))
    kernels = [module[op["callee"]] for op in tasks]
    if (cost := trip_cost(module, loop)) > min(LONGEST_TASK * len(tasks), LONGEST_TRIP):
        return f"a trip takes about {cost:,} ns, beside which starting its tasks is cheap"
    products = [
        op for kernel in kernels for op in kernel.body.operations if op.name in CONTRACTIONS
    ]
    if any(operations(op) > LARGEST_PRODUCT for op in products):
        return "a contraction of that size is worth a kernel, which may flush subnormals"
    if sum(len(kernel.body.operations) for kernel in kernels) > MOST_OPS:
        return f"it has more than {MOST_OPS} ops"
    if depth(loop) > DEEPEST_NEST or any(v.rank > 6 for op in tasks for v in op.operands):
        return "it would have too many loops inside one another"
    conditions = [each.regions[0] for each in (loop, *inside(loop, "stream.while"))]
    if any(op.regions for condition in conditions for op in condition.operations):
        return "a condition has control flow of its own"
    return None


def trip_cost(module: Module, loop: Operation) -> int:
    """In rough nanoseconds, with each task in it counted once."""
    total = 0
    for op in inside(loop, "stream.dispatch"):
        kernel, (inputs, outputs) = module[op["callee"]], inputs_and_outputs(module, op)
        total += kernel.attributes.get("cost", 0) + len(kernel.body.operations)
        for result, output in zip(kernel.body.results, outputs):
            if result.made_by(*UPDATES) and output not in inputs:  # it starts with a copy
                total += 2 * output.tensor.nbytes // BYTES
    return total


def fuse_loop(loop: Operation, block: Block) -> None:
    """Between two calls of the kernel, an inner loop's flag says whether it is under way. So each
    loop gets a flag of its own, which starts as false."""
    flags: list[Value] = []

    def without_allocations(op: Operation) -> Operation:
        regions = []
        for region in op.regions:
            inner, results = block.nested(), region.results
            for each in region.operations:
                is_memory = each.name in ("stream.alloc", "stablehlo.constant")
                (block if is_memory else inner).builder.insert(without_allocations(each))
            if results:
                flags.append(block.allocate(results[0]))
                results = (inner.copy(results[0], flags[-1]),)
            regions.append(Region((), tuple(inner.builder.operations), results))
        return replace(op, regions=tuple(regions)) if regions else op

    # Each loop of a nest may make all its trips, so their product must be short enough.
    trips = round((LONGEST_WORKGROUP / max(trip_cost(block.module, loop), 1)) ** (1 / depth(loop)))
    fused = replace(without_allocations(loop), attributes={"trips_in_a_task": max(trips, 2)})
    for flag in flags[1:]:
        block.copy(block.builder.full((), False, BOOL), flag)
    block.builder.insert(fused)
    remark(fused, f"one kernel: the loop makes up to {fused['trips_in_a_task']:,} trips in a task")
