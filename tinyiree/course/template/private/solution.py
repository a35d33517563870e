"""The reference solution. Students never get it."""

from tinyiree.ir import Builder, Module, Operation, Value, rewrite


def doubling_pass(module: Module) -> Module:
    return rewrite(module, rule)


def rule(op: Operation, builder: Builder) -> Value | None:
    if op.name != "stablehlo.multiply":
        return None
    x, factor = op.operands
    if factor.constant is None or (factor.constant != 2).any():
        return None
    return builder.op("add", x, x)
