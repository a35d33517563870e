"""Lab 3: a faulty plan for kernels with one loop, and the check of a fix."""

from collections.abc import Mapping

from tinyiree.codegen.plans import bad_form
from tinyiree.course.bugs.lab import Lab, Part, read
from tinyiree.ir import Function, Module
from tinyiree.ir.mistakes.arguments import described, mistake
from tinyiree.ir.mistakes.watching import Watched
from tinyiree.passes.plans import Kind, plan_of
from tinyiree.passes.tile_dispatches import tile_dispatches


def plan_loop(size: int) -> dict[str, tuple[int]]:
    """The plan of a kernel that has one loop, and a result of `size` elements."""
    width = 16
    vectors = (size + width - 1) // width
    vectors_in_a_workgroup = min(vectors, 512)
    return {
        "loops": (vectors * width,),
        "tile": (width,),
        "workgroup": (vectors_in_a_workgroup * width,),
    }


def has_one_loop(kernel: Function) -> bool:
    """A map that is too short to get vectors counts too, so that the bug shows at every size."""
    plan = plan_of(kernel)
    return len(plan.loops) == 1 and (plan.lanes == 0 or (plan.kind is Kind.MAP and plan.points > 1))


def plan_kernels(plan: Part, module: Module) -> Module:
    def planned(kernel: Function) -> Function:
        with Watched(plan) as watched:
            fields = watched(*kernel.attributes["loops"])
            if not isinstance(fields, Mapping):
                raise mistake(f"the plan is {described(fields)}", "return a dict, as it did before")
            # The tile lies along a vector, also where the real plan had none.
            kernel = kernel.with_attributes(lanes=0).with_attributes(**fields)
            if missing := {"loops", "tile", "workgroup"} - fields.keys():
                raise mistake(f"the plan has no {min(missing)}", "return all three, as before")
            if fault := bad_form(kernel):
                raise mistake(fault, "each is a tuple of one integer, such as (16,)")
        return kernel

    kernels = tile_dispatches(module).functions
    return Module(tuple(planned(each) if has_one_loop(each) else each for each in kernels))


def without_vectors(module: Module) -> str | None:
    for kernel in filter(has_one_loop, module.functions):
        [size], [tile] = kernel.attributes["loops"], kernel.attributes["tile"]
        if tile < min(kernel.body.results[0].size, 4):
            return (
                f"the results are right, but @{kernel.name} has a tile of {tile} in a loop of "
                f"{size}, which wastes the vectors"
            )
    return None


NEGATE = """
func.func @main(%x: tensor<8209xf32>) -> tensor<8209xf32> {
  %y = stablehlo.negate %x : tensor<8209xf32>
  return %y : tensor<8209xf32>
}
"""

lab3 = Lab(
    read("initialize"),
    "tile-dispatches",
    plan_loop,
    plan_kernels,
    without_vectors,
    {f"a negation of {size} elements": NEGATE.replace("8209", str(size)) for size in (8209, 21)},
    checks_kernels=True,
)
