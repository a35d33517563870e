"""Compiles a function of the scheduler. Numba learns from the annotations what each record holds.

At run time a record, a list or an array is only an address.
"""

import operator
from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir

from tinyiree.backends.cpu import frontend
from tinyiree.backends.cpu.frontend import INTEGER, NOTHING, WORD, define
from tinyiree.backends.cpu.scheduling import tables
from tinyiree.backends.cpu.scheduling.records import Record


def to_llvm(function: Callable[..., int]) -> str:
    *parameters, _ = function.__annotations__.values()
    return frontend.lower(function, [_type_of(annotation) for annotation in parameters])


def _type_of(annotation: Any) -> Any:
    if get_origin(annotation) is list:
        return ListType(_type_of(*get_args(annotation)))
    if annotation is np.ndarray:
        return ListType(INTEGER)
    return RecordType(annotation) if issubclass(annotation, Record) else INTEGER


def _word(builder: ir.IRBuilder, address: ir.Value, position: ir.Value) -> ir.Value:
    return builder.gep(builder.inttoptr(address, WORD.as_pointer()), [position])


class RecordType(frontend.Structure):
    def __init__(self, record: type[Record]) -> None:
        self.record = record
        super().__init__(f"record {record.__name__}", WORD)

    def attribute_type(self, name: str) -> Any:
        return _type_of(get_type_hints(self.record, vars(tables))[name])

    def attribute_pointer(self, builder: ir.IRBuilder, value: ir.Value, name: str) -> ir.Value:
        return _word(builder, value, WORD(self.record._positions[name]))


class ListType(frontend.Iterable):
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"words of {item}", WORD)

    def advance(self, builder: ir.IRBuilder, position: ir.Value) -> tuple[ir.Value, ...]:
        item = builder.load(_word(builder, position, WORD(0)))
        return builder.icmp_signed("!=", item, WORD(0)), item, builder.add(position, WORD(8))


define(
    operator.getitem,
    lambda words, position: words.item if isinstance(words, ListType) else None,
    lambda builder, types, values: builder.load(_word(builder, *values)),
)
define(
    operator.setitem,
    lambda words, position, value: NOTHING if isinstance(words, ListType) else None,
    lambda builder, types, values: builder.store(values[2], _word(builder, *values[:2])),
)
