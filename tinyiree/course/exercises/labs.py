"""The exercises at the end of the labs. The repairs themselves are judged in `bugs/`."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tinyiree.compiler import compile
from tinyiree.course.bugs import lab2, lab5
from tinyiree.course.exercises.checks import checks, is_close
from tinyiree.explore.blaming import blame
from tinyiree.ir.constants import is_splat
from tinyiree.ir.parser import parse


@checks("lab 1.1")
def quiet_fault(finding: Any) -> str | None:
    """what the tool that finds the fault returns."""
    fault = getattr(finding, "blame", finding)
    if fault.kind != "wrong value":
        return "That is a refusal. Try the pipeline `quiet`."
    return None if fault.pass_name == "ungroup-convolutions" else "That blames another pass."


@checks("lab 2.1")
def accumulators(faulty: int, fixed: int) -> str | None:
    """two numbers of bytes."""
    if faulty != 16384 * 8 * 4:
        return "The faulty tile is the whole result. What type does a total have?"
    return None if fixed == 4 * 8 * 4 else "A tile of 4 by 8 has one i32 for each of its sums."


@checks("lab 2.2")
def narrowing(line: str) -> str | None:
    """a line of the kernel, as a string."""
    files = compile(lab2.program, device="python").kernel_files.values()
    lines = [each for path in files for each in path.read_text("utf-8").splitlines()]
    found = [each for each in lines if line.strip() and line.strip() in each]
    if not found:
        return "No kernel has that line."
    return None if all(" u8(" in each for each in found) else "That line makes no u8 of a total."


@checks("lab 3.1")
def accepted_sizes(sizes: Collection[int]) -> str | None:
    """a list of sizes."""
    given, right = {int(size) for size in sizes}, {16, 32, 48, 64}
    if given - right:
        return f"The size {min(given - right)} does not belong."
    return f"The size {min(right - given)} is accepted too." if right - given else None


@checks("lab 3.2")
def never_written(indices: Collection[int]) -> str | None:
    """a list of indices into the result."""
    given = {range(37)[index] for index in indices}
    return None if given == set(range(32, 37)) else "Which of the 37 does the loop not reach?"


@checks("lab 4.1")
def shared_result(a: Sequence[float], b: Sequence[float]) -> str | None:
    """two lists of two numbers."""
    if not is_close(b, [20, 40]):
        return "Work out `b` again."
    return None if is_close(a, [20, 40]) else "Where in memory does `a` lie, and where does `b`?"


@checks("lab 4.2")
def overlapping(names: Collection[str]) -> str | None:
    """a list of the names of two buffers."""
    if {name.removeprefix("%") for name in names} == {"first", "hidden"}:
        return None
    return "Which two buffers of the arena does one kernel need at once?"


@checks("lab 5.1")
def hex_constant(array: np.ndarray) -> str | None:
    """the constant's own array."""
    if array.tolist() != [1, 2, 3, 4]:
        return "These are not the elements of %c."
    return "This is a copy: try to write to the array itself." if array.flags.writeable else None


@checks("lab 5.2")
def no_splat(text: str) -> str | None:
    """the text of a program."""
    if not text.strip():
        raise ValueError(text)
    module = parse(text)
    arrays = [op["value"] for op in module.walk() if op.name == "stablehlo.constant"]
    if "dense_resource" in text or any(array.size > 1 and is_splat(array) for array in arrays):
        return "The program must have no splat and no resource."
    fault = blame(module, pipeline=lab5.pipeline().until(lab5.replaces))
    return None if fault and fault.kind == "exception" else "The faulty folder survives this one."
