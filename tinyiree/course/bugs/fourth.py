"""Lab 4: a faulty memory plan, and the check of a fix."""

from collections.abc import Mapping

from tinyiree.course.bugs.lab import Lab, Part, read
from tinyiree.ir import Function, Module, Value
from tinyiree.ir.memory import ALIGNMENT, arena_range
from tinyiree.ir.mistakes.arguments import described, mistake
from tinyiree.ir.mistakes.watching import Watched
from tinyiree.passes.plan_memory import record_plan


def place(buffers: list[Value], results: tuple[Value, ...]) -> dict[Value, int]:
    """The offset of each buffer that lies in the arena. The others get memory of their own."""
    offsets, end = {}, 0
    for buffer in buffers:
        if buffer is results[0]:
            continue  # the caller keeps it
        offsets[buffer] = end
        end += buffer.size * buffer.dtype.itemsize
    return offsets


def buffers_of(function: Function) -> list[Value]:
    return [op.result for op in function.body.walk() if op.name == "stream.alloc"]


def plan(choose: Part, function: Function) -> Function:
    if not (buffers := buffers_of(function)):
        return function
    with Watched(choose) as watched:
        offsets = watched(buffers, function.body.results)
        if not (isinstance(offsets, Mapping) and offsets.keys() <= set(buffers)):
            message = f"the plan is {described(offsets)}, and no dict from buffers to offsets"
            raise mistake(message, "fill in offsets[buffer], and end with `return offsets`")
    size = max((offset + buffer.tensor.nbytes for buffer, offset in offsets.items()), default=0)
    return record_plan(function, dict(offsets), int(size))


def plan_functions(choose: Part, module: Module) -> Module:
    return Module(tuple(plan(choose, function) for function in module.functions))


def badly_placed(module: Module) -> str | None:
    main = module["main"]
    inner = [buffer for buffer in buffers_of(main) if buffer not in main.body.results]
    if homeless := [buffer for buffer in inner if arena_range(buffer) is None]:
        return f"{homeless[0]} is not a result, so it needs a place in the arena"
    enough = sum(buffer.tensor.nbytes + ALIGNMENT for buffer in inner)
    if (size := main.attributes["arena_size"]) > enough:
        return f"the plan is safe, but its arena has {size} bytes where {enough} are plenty"
    return None


THREE = """
func.func @main(%a: tensor<3xi8>, %b: tensor<5xf64>, %c: tensor<7xi16>)
    -> (tensor<3xi8>, tensor<5xf64>, tensor<7xi16>) {
  %x = stablehlo.negate %a : tensor<3xi8>
  %y = stablehlo.negate %b : tensor<5xf64>
  %z = stablehlo.negate %c : tensor<7xi16>
  return %x, %y, %z : tensor<3xi8>, tensor<5xf64>, tensor<7xi16>
}
"""

EARLY_RESULT = """
func.func @main(%x: tensor<3x4xf32>, %w: tensor<4x4xf32>) -> (tensor<3x4xf32>, tensor<3x4xf32>) {
  %early = stablehlo.dot %x, %w : (tensor<3x4xf32>, tensor<4x4xf32>) -> tensor<3x4xf32>
  %hidden = stablehlo.dot %early, %w : (tensor<3x4xf32>, tensor<4x4xf32>) -> tensor<3x4xf32>
  %late = stablehlo.dot %hidden, %w : (tensor<3x4xf32>, tensor<4x4xf32>) -> tensor<3x4xf32>
  return %late, %early : tensor<3x4xf32>, tensor<3x4xf32>
}
"""
LARGER = read("two_heads").replace("<3x", "<30x")

lab4 = Lab(
    read("two_heads"),
    "plan-memory",
    place,
    plan_functions,
    badly_placed,
    {
        "a function with three results": THREE,
        "a larger batch": LARGER,
        "a function that makes a result before a temporary": EARLY_RESULT,
        "the same network in f64": LARGER.replace("f32", "f64"),
        "the same network in i8": LARGER.replace("f32", "i8"),
    },
)
