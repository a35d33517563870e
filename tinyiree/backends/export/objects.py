"""A printed kernel to an object file for any target, which a linker can place anywhere."""

from functools import cache as once

import llvmlite.binding as llvm

from tinyiree.backends.cpu import objects
from tinyiree.storage import cache
from tinyiree.target import Target


def object_code(text: str, symbol: str, target: Target) -> bytes:
    """It is optimized as the JIT's kernels are. Only the library itself can see `symbol`."""
    entry = f"kernels/{symbol}_{objects.key(text, target)}.o"
    if not (code := cache.get(entry)):
        with objects.exclusively():
            module = objects.optimize(text, target)
            kernel = module.get_function("kernel")
            kernel.name, kernel.visibility = symbol, "hidden"
            code = _machine(target).emit_object(module)
        objects.keep(entry, code)
    return code


@once
def _machine(target: Target) -> llvm.TargetMachine:
    relocation = "default" if target.triple.startswith("wasm") else "pic"
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, 2, relocation, "default"
    )
