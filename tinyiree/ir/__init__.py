"""The IR, and the tools for writing a pass or an op."""

from tinyiree.ir import ops as ops  # importing them defines them
from tinyiree.ir import printer as printer  # which gives `str` its meaning for a module
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Function, Module, Operation, Region, Value
from tinyiree.ir.remarks import remark
from tinyiree.ir.rewriting import rewrite
from tinyiree.ir.types import TensorType
from tinyiree.ir.user_ops import define_op

__all__ = [
    "Builder",
    "Function",
    "Module",
    "Operation",
    "Region",
    "TensorType",
    "Value",
    "define_op",
    "remark",
    "rewrite",
]
