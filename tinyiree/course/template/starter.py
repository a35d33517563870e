"""The task is in handout.md."""

from tinyiree.ir import Builder, Module, Operation, Value, rewrite


def doubling_pass(module: Module) -> Module:
    return rewrite(module, rule)


def rule(op: Operation, builder: Builder) -> Value | None:
    """Returns the value that replaces the result of `op`, or None to keep `op` as it is."""
    if op.name != "stablehlo.multiply":
        return None
    raise NotImplementedError("make a sum of a product with 2")
