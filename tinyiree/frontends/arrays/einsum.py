"""NumPy's `einsum`, as one `dot_general` for each factor after the first."""

import re
from collections.abc import Sequence

from tinyiree.frontends.arrays.checks import require
from tinyiree.frontends.arrays.indexing import diagonal_indices, read
from tinyiree.frontends.arrays.reductions import reduce
from tinyiree.frontends.arrays.shapes import transpose
from tinyiree.passes.decompose.notation import Tensor

Letters = list[str]  # one for each axis; those that "..." stands for are numbered from the last
TERM = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"


def einsum(equation: str, factors: Sequence[Tensor]) -> Tensor:
    terms, output = _parse(equation.replace(" ", ""), factors)
    pairs = [_diagonals(x, term) for x, term in zip(factors, terms)]
    sizes = {k: n for x, term in pairs for k, n in zip(term, x.shape) if n != 1}
    pairs = [(x.broadcast([sizes.get(k, 1) for k in term]), term) for x, term in pairs]
    x, left = pairs[0]
    for number, (y, right) in enumerate(pairs[1:], 2):
        later = output + [letter for _, term in pairs[number:] for letter in term]
        x, left = _contract(
            *_summed(x, left, later + right), *_summed(y, right, later + left), later
        )
    x, left = _summed(x, left, output)
    return transpose(x, [left.index(letter) for letter in output])


def _parse(equation: str, factors: Sequence[Tensor]) -> tuple[list[Letters], Letters]:
    """Without an arrow, the result has the letters that occur once, in their order."""
    is_valid = re.fullmatch(f"{TERM}(,{TERM})*(->{TERM})?", equation)
    inputs, arrow, output = equation.partition("->")
    require(is_valid and inputs.count(",") == len(factors) - 1, f"cannot read {equation!r}")
    pairs = list(zip(inputs.split(","), factors))
    extras = [x.rank - len(term.replace("...", "")) for term, x in pairs]
    terms = [_letters(term, extra) for (term, _), extra in zip(pairs, extras)]
    fits = all(len(term) == x.rank for term, x in zip(terms, factors))
    require(fits, f"{equation!r} does not fit the ranks of its operands")
    once = sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1)
    return terms, _letters(output if arrow else "..." + "".join(once), max(extras))


def _letters(term: str, extra: int) -> Letters:
    before, dots, after = term.partition("...")
    return [*before, *map(str, range(extra if dots else 0, 0, -1)), *after]


def _diagonals(x: Tensor, term: Letters) -> tuple[Tensor, Letters]:
    """A letter that is there twice picks a diagonal."""
    for letter in dict.fromkeys(term):
        while len(axes := [axis for axis, each in enumerate(term) if each == letter][:2]) == 2:
            require(x.shape[axes[0]] == x.shape[axes[1]], f"{letter} stands for two sizes")
            x = read(*diagonal_indices(x, 0, axes))
            term = [each for axis, each in enumerate(term) if axis not in axes] + [letter]
    return x, term


def _summed(x: Tensor, term: Letters, needed: Letters) -> tuple[Tensor, Letters]:
    axes = [axis for axis, letter in enumerate(term) if letter not in needed]
    return reduce("sum", x, axes), [letter for letter in term if letter in needed]


def _contract(
    x: Tensor, left: Letters, y: Tensor, right: Letters, needed: Letters
) -> tuple[Tensor, Letters]:
    shared = [letter for letter in left if letter in right]
    batch, summed = [k for k in shared if k in needed], [k for k in shared if k not in needed]
    product = x.apply(
        "dot_general",
        y,
        lhs_batching_dimensions=[*map(left.index, batch)],
        rhs_batching_dimensions=[*map(right.index, batch)],
        lhs_contracting_dimensions=[*map(left.index, summed)],
        rhs_contracting_dimensions=[*map(right.index, summed)],
    )
    return product, batch + [letter for letter in left + right if letter not in shared]
