"""Sizes that a program leaves open, and how an op's constraints are checked without them."""

from typing import Any, NoReturn

DYNAMIC = -1  # a `?` in a shape


class Undecided(Exception):
    """A constraint can only be checked once the sizes are known."""


class _AnySize:
    """Stands in for each `?` while constraints that were written for numbers are checked.

    It may equal any size, so `==`, `<=` and `>=` hold, also for whatever is computed from it.
    Any other question is undecided.
    """

    def __eq__(self, other: object) -> bool:
        return True

    __le__ = __ge__ = __eq__

    def _compute(self, other: object) -> "_AnySize":
        return self

    def _ask(self, *other: object) -> NoReturn:
        raise Undecided

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _compute
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _compute
    __lt__ = __gt__ = __bool__ = __index__ = __hash__ = _ask

    def __repr__(self) -> str:
        return "?"


ANY_SIZE: Any = _AnySize()


def spelled(sizes: tuple[int, ...]) -> list[str]:
    return ["?" if size == DYNAMIC else str(size) for size in sizes]
