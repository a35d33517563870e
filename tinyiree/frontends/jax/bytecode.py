"""From MLIR bytecode, or a portable artifact, to text. jaxlib's own reader does the work.

That reader is native code, which a damaged file can crash. So this file is also a script, for a
process of its own, and imports nothing of tinyiree.
"""

import json
import sys
from typing import Any

import numpy as np
from jax.extend.mlir import ir, passmanager
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters.mlir import make_ir_context


def to_text(bytecode: bytes, platform: int | None, unused: list[tuple[int, str]]) -> str:
    """An export's @main differs from the function that was exported, and is made like it again.

    One for several platforms first takes the number of the `platform` that it runs on. And JAX
    leaves out `unused` arguments, which are given here by position and type.
    """
    with make_ir_context() as context, ir.Location.unknown():
        module = stablehlo.deserialize_portable_artifact(context, bytecode)
        if platform is not None:
            _choose_platform(module, platform)
        if platform is not None or unused:
            _restore_arguments(ir.SymbolTable(module.operation)["main"], platform, unused)
        return str(module)


def _choose_platform(module: Any, platform: int) -> None:
    """The branches for other platforms must go, since they may call those platforms' libraries."""
    for function in module.body:
        if "arg_attrs" in function.attributes and "_platform_index" in str(function.arg_attrs[0]):
            _take_branches(function.entry_block.arguments[0], platform)
    passmanager.PassManager.parse("builtin.module(symbol-dce)").run(module.operation)


def _take_branches(value: Any, index: int) -> None:
    """Puts branch `index` in the place of each `case` on `value`. It may pick another's index."""
    for op in [use.owner.operation for use in value.uses]:
        if op.name == "stablehlo.convert":
            _take_branches(op.result, index)
        elif op.name == "stablehlo.case":
            *body, end = list(op.regions[min(index, len(op.regions) - 1)].blocks[0].operations)
            for inner in body:
                inner.move_before(op)
            for old, new in zip(op.results, end.operands):
                if str(new.type) == "tensor<i32>" and isinstance(new.owner, stablehlo.ConstantOp):
                    _take_branches(old, new.owner.value[0])
                old.replace_all_uses_with(new)
            op.erase()


def _restore_arguments(main: Any, platform: int | None, unused: list[tuple[int, str]]) -> None:
    block = main.entry_block
    old = list(block.arguments)
    wanted = [(argument, argument.type) for argument in old]
    if platform is not None:
        argument, type = wanted.pop(0)
        with ir.InsertionPoint.at_block_begin(block):
            number = np.array(platform, f"int{type.element_type.width}")
            argument.replace_all_uses_with(stablehlo.constant(ir.DenseElementsAttr.get(number)))
    for position, spelled in unused:
        wanted.insert(position, (None, ir.Type.parse(spelled)))
    for argument, type in wanted:  # MLIR can only append an argument
        new = block.add_argument(type, ir.Location.unknown())
        if argument is not None:
            argument.replace_all_uses_with(new)
    for _ in old:
        block.erase_argument(0)
    signature = ir.FunctionType.get([type for _, type in wanted], main.type.results)
    main.attributes["function_type"] = ir.TypeAttr.get(signature)
    if "arg_attrs" in main.attributes:
        del main.attributes["arg_attrs"]


if __name__ == "__main__":
    try:
        text = to_text(sys.stdin.buffer.read(), *json.loads(sys.argv[1]))
    except (ValueError, ir.MLIRError) as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(text.encode())
