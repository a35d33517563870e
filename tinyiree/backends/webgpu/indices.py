"""Indices as WGSL expressions. They are i32, and their ranges prove that this is enough."""

from tinyiree.backends.webgpu.scalars import enclosed
from tinyiree.codegen.indices import Atom, Index, Quotient, Variable, Within, as_index

LARGEST = 2**31 - 1


def print_index(index: Index | int) -> str:
    """Raises `OverflowError` unless the result fits. A partial sum may wrap, and comes back."""
    index = as_index(index).unguarded()
    numbers = index.low, index.high, index.constant, *(factor for _, factor in index.terms)
    if (largest := max(map(abs, numbers))) > LARGEST:
        raise OverflowError(f"an index may reach {largest:,}, and WGSL counts in 32 bits")
    parts = [_term(*term) for term in sorted(index.terms, key=lambda term: -abs(term[1]))]
    if index.constant or not parts:
        parts.append(str(index.constant))
    return " + ".join(parts).replace("+ -", "- ")


def _term(atom: Atom, factor: int) -> str:
    if isinstance(atom, Variable):
        text = atom.name
    else:
        assert not isinstance(atom, Within)
        # WGSL divides towards zero and an index rounds down, so nothing negative is divided.
        extra = max(0, -(atom.of.low // atom.divisor))
        text = enclosed(print_index(atom.of + extra * atom.divisor))
        text += (" / " if isinstance(atom, Quotient) else " % ") + print_index(atom.divisor)
        text += f" - {extra}" if extra and isinstance(atom, Quotient) else ""
        text = text if factor == 1 else f"({text})"
    return {1: text, -1: f"-{text}"}.get(factor, f"{factor} * {text}")


def print_mask(offset: Index) -> str:
    """The condition under which an access takes place."""
    return print_inside(*dict.fromkeys(atom for atom in offset.atoms() if isinstance(atom, Within)))


def print_inside(*guards: Within) -> str:
    """Leaves out the tests that the ranges decide."""
    tests = []
    for guard in guards:
        index = guard.of.unguarded()
        if index.high < guard.low or index.low > guard.high:
            return "false"
        tests += [f"{print_index(index)} >= {guard.low}"] if index.low < guard.low else []
        tests += [f"{print_index(index)} <= {guard.high}"] if index.high > guard.high else []
    return " && ".join(tests) or "true"
