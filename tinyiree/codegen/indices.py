"""Integer expressions that know their ranges.

An index is a sum of atoms, each with a constant factor. Ranges let most of the divisions that a
reshape asks for cancel, and they are all that the bounds proof needs.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

Shape = tuple[int, int]  # the rows and lanes of a tile


@dataclass(frozen=True, eq=False)
class Variable:
    """A loop counter, the row or lane number in a tile, or a clamped index from data."""

    name: str
    low: int
    high: int  # inclusive
    depth: int = 0  # how many blocks enclose its definition
    shape: Shape = (1, 1)


@dataclass(frozen=True)
class Quotient:
    of: "Index"
    divisor: int


@dataclass(frozen=True)
class Remainder:
    of: "Index"
    divisor: int


@dataclass(frozen=True)
class Within:
    """An index that only matters while it is in a range: the inside of a padded tensor, say.

    A load or store whose offset holds one of these is masked off wherever it is out of range.
    """

    of: "Index"
    low: int
    high: int


Atom = Variable | Quotient | Remainder | Within


def bounds(atom: Atom) -> tuple[int, int]:
    match atom:
        case Quotient(of, divisor):
            return of.low // divisor, of.high // divisor
        case Remainder(_, divisor):
            return 0, divisor - 1
    return atom.low, atom.high


@dataclass(frozen=True, eq=False)
class Index:
    terms: tuple[tuple[Atom, int], ...] = ()
    constant: int = 0

    @cached_property
    def _key(self) -> tuple[frozenset[tuple[Atom, int]], int]:
        return frozenset(self.terms), self.constant

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def low(self) -> int:
        return self.constant + sum(factor * bounds(atom)[factor < 0] for atom, factor in self.terms)

    @cached_property
    def high(self) -> int:
        return self.constant + sum(factor * bounds(atom)[factor > 0] for atom, factor in self.terms)

    def atoms(self) -> Iterator[Atom]:
        """Every atom, however deeply nested."""
        for atom, _ in self.terms:
            yield atom
            if not isinstance(atom, Variable):
                yield from atom.of.atoms()

    @cached_property
    def depth(self) -> int:
        return max((atom.depth for atom in self.atoms() if isinstance(atom, Variable)), default=0)

    @cached_property
    def shape(self) -> Shape:
        return broadcast(atom.shape for atom in self.atoms() if isinstance(atom, Variable))

    def __add__(self, other: "Index | int") -> "Index":
        other = as_index(other)
        return _sum([*self.terms, *other.terms], self.constant + other.constant)

    def __sub__(self, other: "Index | int") -> "Index":
        return self + other * -1

    def __mul__(self, scale: int) -> "Index":
        return _sum([(atom, factor * scale) for atom, factor in self.terms], self.constant * scale)

    def __rsub__(self, other: int) -> "Index":
        return self * -1 + other

    __radd__, __rmul__ = __add__, __mul__

    def __floordiv__(self, divisor: int) -> "Index":
        multiple, rest = self._split(divisor)
        if rest.low // divisor == rest.high // divisor:
            return multiple + rest.low // divisor
        if found := rest._digits(divisor):
            base, upper, _ = found
            return multiple + upper // (divisor // base)
        return multiple + as_index(Quotient(rest, divisor))

    def __mod__(self, divisor: int) -> "Index":
        _, rest = self._split(divisor)
        if rest.low // divisor == rest.high // divisor:
            return rest - rest.low // divisor * divisor
        if found := rest._digits(divisor):
            base, upper, lower = found
            return upper % (divisor // base) * base + lower
        return as_index(Remainder(rest, divisor))

    def _split(self, base: int) -> tuple["Index", "Index"]:
        """(a, b) such that this is base * a + b."""
        whole = tuple((atom, factor // base) for atom, factor in self.terms if factor % base == 0)
        rest = tuple((atom, factor) for atom, factor in self.terms if factor % base)
        return Index(whole, self.constant // base), Index(rest, self.constant % base)

    def _digits(self, *multiples: int) -> tuple[int, "Index", "Index"] | None:
        """(base, a, b) such that this is base * a + b, 0 <= b < base, and base divides `multiples`.

        In 16 * j + lane, only j decides the quotient by 64, so the lanes stay neighbours.
        """
        for base in sorted({math.gcd(factor, *multiples) for _, factor in self.terms} - {1})[::-1]:
            upper, lower = self._split(base)
            if lower.low >= 0 and lower.high < base:
                return base, upper, lower
        return None

    def within(self, low: int, high: int) -> tuple["Index", Within | bool]:
        """This index, for use only between `low` and `high`, and the condition that it is."""
        if low <= self.low and self.high <= high:
            return self, True
        if max(low, self.low) > min(high, self.high):
            return as_index(low), False
        if found := self._digits(low, high + 1):
            base, upper, lower = found
            inner, condition = upper.within(low // base, high // base)
            return inner * base + lower, condition
        guard = Within(self, max(low, self.low), min(high, self.high))
        return as_index(guard), guard

    def unguarded(self) -> "Index":
        """The number that the machine computes: every `Within` replaced by what it holds."""
        total = as_index(self.constant)
        for atom, factor in self.terms:
            match atom:
                case Within(of):
                    total += of.unguarded() * factor
                case Quotient(of, divisor):
                    total += of.unguarded() // divisor * factor
                case Remainder(of, divisor):
                    total += of.unguarded() % divisor * factor
                case _:
                    total += as_index(atom) * factor
        return total


def as_index(x: Index | Atom | int) -> Index:
    if isinstance(x, Index):
        return x
    return Index((), x) if isinstance(x, int) else Index(((x, 1),))


def _sum(terms: Iterable[tuple[Atom, int]], constant: int) -> Index:
    factors: dict[Atom, int] = {}
    for atom, factor in terms:
        factors[atom] = factors.get(atom, 0) + factor
    for atom, factor in factors.items():
        # x // n * n + x % n is x: this is how one reshape undoes another.
        if factor and isinstance(atom, Remainder):
            quotient = Quotient(atom.of, atom.divisor)
            if factors.get(quotient) == factor * atom.divisor:
                others = tuple(term for term in factors.items() if term[0] not in (atom, quotient))
                return Index(others, constant) + atom.of * factor
    return Index(tuple(term for term in factors.items() if term[1]), constant)


def broadcast(shapes: Iterable[Shape]) -> Shape:
    rows, lanes = zip((1, 1), *shapes)
    return max(rows), max(lanes)


def flatten(index: Sequence[Index], shape: Sequence[int]) -> Index:
    """The row-major offset of an element."""
    offset = Index()
    for position, size in zip(index, shape):
        offset = offset * size + position
    return offset


def unflatten(offset: Index, shape: Sequence[int]) -> tuple[Index, ...]:
    index = []
    for size in reversed(shape[1:]):
        index.append(offset % size)
        offset //= size
    return (offset, *reversed(index)) if shape else ()
