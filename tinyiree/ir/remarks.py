"""Remarks: what a pass decided about an op, and why."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from tinyiree.errors import Location
from tinyiree.ir.core import Function, Operation


@dataclass(frozen=True)
class Remark:
    location: Location | None
    text: str

    def __str__(self) -> str:
        return f"{self.location}: remark: {self.text}" if self.location else f"remark: {self.text}"


_collected: ContextVar[list[Remark] | None] = ContextVar("remarks", default=None)


def remark(op: Operation | Function, text: str) -> None:
    record(Remark(op.location, text))


def record(remark: Remark) -> None:
    if (remarks := _collected.get()) is not None:
        remarks.append(remark)


@contextmanager
def collect_remarks() -> Iterator[list[Remark]]:
    remarks: list[Remark] = []
    token = _collected.set(remarks)
    try:
        yield remarks
    finally:
        _collected.reset(token)


def counted(count: int, noun: str) -> str:
    """`1 buffer`, and `2 buffers`."""
    ending = "" if count == 1 else "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{ending}"
