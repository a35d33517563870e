"""Indices as WGSL expressions. They are i32, and their ranges prove that this is enough.

A division or a mask gets a name when it is first needed, and serves for the rest of its block.
"""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from tinyiree.backends.webgpu.scalars import enclosed
from tinyiree.codegen.indices import Atom, Index, Quotient, Variable, Within, as_index

LARGEST = 2**31 - 1


def require_32_bits(*numbers: int) -> None:
    if (largest := max(map(abs, numbers))) > LARGEST:
        raise OverflowError(f"an index may reach {largest:,}, and WGSL counts in 32 bits")


class Indices:
    def __init__(self) -> None:
        self._names: ChainMap[str, str] = ChainMap()  # by expression
        self._numbers = count(1)
        self._unprinted: list[str] = []

    def definitions(self) -> list[str]:
        """The lines that must stand before what has just been asked for."""
        lines, self._unprinted = self._unprinted, []
        return lines

    @contextmanager
    def block(self) -> Iterator[None]:
        self._names = self._names.new_child()
        yield
        self._names = self._names.parents

    def _named(self, stem: str, text: str) -> str:
        if text not in self._names:
            self._names[text] = f"{stem}{next(self._numbers)}"
            self._unprinted.append(f"let {self._names[text]} = {text};")
        return self._names[text]

    def text(self, index: Index | int) -> str:
        """Only the whole must fit. A partial sum that wraps comes back."""
        index = as_index(index).unguarded()
        require_32_bits(index.low, index.high, index.constant, *(n for _, n in index.terms))
        parts = []
        for atom, factor in sorted(index.terms, key=lambda term: -abs(term[1])):
            parts.append({1: "", -1: "-"}.get(factor, f"{factor} * ") + self._atom(atom))
        if index.constant or not parts:
            parts.append(str(index.constant))
        return " + ".join(parts).replace("+ -", "- ")

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Variable):
            return atom.name
        assert not isinstance(atom, Within)
        # WGSL divides towards zero and an index rounds down, so nothing negative is divided.
        extra = max(0, -(atom.of.low // atom.divisor))
        of, divisor = enclosed(self.text(atom.of + extra * atom.divisor)), self.text(atom.divisor)
        if isinstance(atom, Quotient):
            return self._named("q", f"{of} / {divisor}" + f" - {extra}" * bool(extra))
        return self._named("r", f"{of} % {divisor}")

    def mask(self, offset: Index) -> str:
        """The condition under which an access takes place."""
        guards = (atom for atom in offset.atoms() if isinstance(atom, Within))
        tests = [test for test in dict.fromkeys(map(self.inside, guards)) if test != "true"]
        return "false" if "false" in tests else " && ".join(tests) or "true"

    def inside(self, guard: Within) -> str:
        """Leaves out the tests that the ranges decide."""
        index = guard.of.unguarded()
        if index.high < guard.low or index.low > guard.high:
            return "false"
        varying, tests = index - index.constant, []
        if index.low < guard.low:
            tests.append(f"{self.text(varying)} >= {guard.low - index.constant}")
        if index.high > guard.high:
            tests.append(f"{self.text(varying)} <= {guard.high - index.constant}")
        return self._named("inside", " && ".join(tests)) if tests else "true"
