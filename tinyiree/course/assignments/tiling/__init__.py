"""Assignment 8: choose a matmul's tile for the registers, and its workgroup for a small cache."""

from collections.abc import Callable, Sequence

from tinyiree.codegen.plans import read_plan
from tinyiree.course.assignments.tiling import model
from tinyiree.course.assignments.tiling.support import Block, Matmul, as_matmul
from tinyiree.course.grading import (
    Assignment,
    Check,
    Example,
    Job,
    Outcome,
    Random,
    Slot,
    Work,
    example,
    judge,
    judge_speed,
)
from tinyiree.errors import Error
from tinyiree.ir import Builder, Function, Module, Operation, TensorType, Value
from tinyiree.ir.types import F32

Ranges = tuple[tuple[int, int], ...]  # from which rows, depth and columns are drawn

ROOMY = (40, 100), (8, 16), (90, 200)
FEW_ROWS = (2, 4), (8, 16), (200, 300)
FEW_COLUMNS = (100, 200), (8, 16), (3, 9)
LARGE = (250, 400), (40, 64), (420, 500)
TALL = (1200, 1600), (40, 64), (20, 50)
SMALL = (120, 200), (8, 16), (40, 70)  # all of it fits in the cache


def _layer(random: Random, ranges: Ranges) -> Example:
    rows, depth, columns = (int(random.integers(*each)) for each in ranges)

    def fill(builder: Builder, x: Value, weights: Value) -> Value:
        sums = {"lhs_contracting_dimensions": [1], "rhs_contracting_dimensions": [0]}
        type = TensorType((rows, columns), F32)
        return builder.op("maximum", builder.op("dot_general", x, weights, type=type, **sums), 0.0)

    types = [TensorType((rows, depth), F32), TensorType((depth, columns), F32)]
    return example(types, fill, random, f"{rows}x{depth} times {depth}x{columns}")


def _matmuls(module: Module) -> list[tuple[Function, Operation, Matmul]]:
    ops = [(function, op) for function in module.functions for op in function.body.operations]
    return [(function, op, matmul) for function, op in ops if (matmul := as_matmul(op))]


def _tile_job(fault: Callable[[Matmul, Block], str | None]) -> Job:
    def job(before: Module, after: Module) -> str | None:
        if len(found := _matmuls(after)) != 1:
            return "the matmul must stay one einsum."
        [(_, op, matmul)] = found
        if len(op.attributes.get("tile") or ()) != 2:
            return f"{op.result} has no tile of rows and columns."
        complaint = fault(matmul, op["tile"])
        return complaint and f"{complaint}\nIt was for {matmul}."

    return job


def _workgroup_job(fault: Callable[[Matmul, Block, Block], str | None]) -> Job:
    def job(before: Module, after: Module) -> str | None:
        if len(found := _matmuls(after)) != 1:
            return "the matmul must stay one einsum."
        [(kernel, _, matmul)] = found
        try:
            read_plan(kernel, may_overrun=True)
        except Error as error:
            return f"{error.message}."
        if tuple(kernel.attributes["loops"]) != (matmul.rows, matmul.columns):
            return f"@{kernel.name} needs one loop over its rows and one over its columns."
        tile = kernel.attributes["tile"]
        complaint = fault(matmul, tile, kernel.attributes["workgroup"])
        return complaint and f"{complaint}\nIt was for {matmul}, with the tile {tile}."

    return job


def _check(function: str, job: Job, shapes: Sequence[Ranges]) -> Callable[..., Outcome]:
    def run(work: Work, random: Random) -> Outcome:
        return judge(work, [_layer(random, each) for each in shapes], job, only=[function])

    return run


def _tiles(fault: Callable[..., str | None], *shapes: Ranges) -> Callable[..., Outcome]:
    return _check("pack_operands", _tile_job(fault), shapes)


def _workgroups(fault: Callable[..., str | None], *shapes: Ranges) -> Callable[..., Outcome]:
    return _check("tile_dispatches", _workgroup_job(fault), shapes)


def check_speed(work: Work, random: Random) -> Outcome:
    examples = [_layer(random, each) for each in (LARGE, TALL)]
    fitting = judge(work, examples, _workgroup_job(model.overflow))
    if fitting.credit < 1:
        feedback = f"Speed counts once the workgroups fit in the cache. {fitting.feedback}"
        return Outcome(0, feedback, fitting.counterexample)
    return judge_speed(work, examples, full=2, none=4)


ASSIGNMENT = Assignment(
    name="tiling",
    number=8,
    title="Tiling for speed",
    slots=(Slot("pack_operands", "pack-operands"), Slot("tile_dispatches", "tile-dispatches")),
    checks=(
        Check("Tiles fit in the registers", 10, _tiles(model.misfit, ROOMY, ROOMY, FEW_ROWS)),
        Check(
            "Tiles load little",
            20,
            _tiles(model.wasteful_tile, ROOMY, ROOMY, FEW_ROWS, FEW_COLUMNS),
        ),
        Check("Workgroups fit in the cache", 15, _workgroups(model.overflow, LARGE, LARGE, TALL)),
        Check("Workers share evenly", 15, _workgroups(model.uneven, SMALL, SMALL, SMALL, TALL)),
        Check(
            "Workgroups load little",
            20,
            _workgroups(model.wasteful_workgroup, LARGE, LARGE, TALL, SMALL),
        ),
        Check("Speed", 20, check_speed),
    ),
)
