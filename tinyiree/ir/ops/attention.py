"""Attention as one op, which `form-attention` makes so that its scores are never stored."""

import re
from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.core import Operation, Value
from tinyiree.ir.definitions import STRING, Frame, define, one_of
from tinyiree.ir.ops.constraints import require, require_equal, require_signature, scalar
from tinyiree.ir.types import F32, F64, TensorType, Type, kind


@dataclass(frozen=True)
class Attention:
    """The op's parts by name. `letters` has words for three, the scores and the result."""

    query: Value
    key: Value
    value: Value
    extras: tuple[Value, ...]  # what the region takes beside a score, in the scores' shape
    last_key: Value | None  # for each row of scores
    letters: tuple[str, ...]

    @property
    def sizes(self) -> dict[str, int]:
        shapes = self.query.shape + self.key.shape + self.value.shape
        return dict(zip("".join(self.letters), shapes))

    @property
    def keys(self) -> str:
        """The letter along which the softmax runs."""
        return self.letters[3][-1]

    @property
    def depth(self) -> str:
        """The letter that a score is summed over."""
        return next(letter for letter in self.letters[0] if letter not in self.letters[3])

    @property
    def features(self) -> str:
        """The letter that the values give to the result."""
        return next(letter for letter in self.letters[4] if letter not in self.letters[3])

    @property
    def queries(self) -> str:
        """The longest dimension whose scores share their keys and values, if there is one."""
        sharing = set(self.letters[3]).difference(self.letters[1], self.letters[2])
        return max(sorted(sharing), key=self.sizes.__getitem__, default="")


def parts_of(op: Operation) -> Attention:
    query, key, value, *extras = op.operands
    last_key = extras.pop() if extras and "masked_score" in op.attributes else None
    letters = tuple(re.split(",|->", op["letters"]))
    return Attention(query, key, value, tuple(extras), last_key, letters)


def are_attention(query: str, key: str, value: str, scores: str, result: str) -> bool:
    """Whether two products with these letters each sum over one, and add one to the rows'."""
    words, rows, keys = (query, key, value, scores, result), set(scores[:-1]), set(scores[-1:])
    depth, features = set(query) - rows, set(value) - rows - keys
    return (
        all(len(set(word)) == len(word) for word in words)
        and len(keys) == len(depth) == len(features) == 1
        and len(keys | depth | features) == 3
        and set(key) - rows == keys | depth
        and keys <= set(value)
        and rows <= set(query + key)
        and set(result) == rows | features
    )


def _infer_attention(op: Operation) -> list[Type]:
    is_spelled = re.fullmatch(r"(\w+,){2}\w+->\w+->\w+", op["letters"], re.ASCII)
    require(is_spelled and len(op.operands) >= 3, "", "needs three operands, and letters for them")
    parts = parts_of(op)
    require(are_attention(*parts.letters), "", f"{op['letters']} does not spell an attention")
    sizes, (*_, scores, result) = parts.sizes, parts.letters
    for operand, letters in zip(op.operands[:3], parts.letters):
        fits = operand.shape == tuple(sizes.get(letter) for letter in letters) and operand.size
        require(fits and kind(operand.dtype) == "f", "", f"'{letters}' does not fit {operand.type}")
    shape = tuple(sizes[letter] for letter in scores)
    require_equal("", "the scores' and the extras' shapes", shape, *(x.shape for x in parts.extras))
    if "masked_score" in op.attributes:
        is_number = re.fullmatch(r"-(inf|[0-9]+\.?[0-9]*(e[-+]?[0-9]+)?)", op["masked_score"])
        require(is_number, "", 'its masked_score must spell a negative number, such as "-inf"')
        last = parts.last_key
        is_sound = last and last.shape == shape[:-1] and kind(last.dtype) == "i"
        require(is_sound, "", "with a masked_score, its last operand is an integer for each row")
    arguments = [scalar(F32), *(scalar(each.dtype) for each in parts.extras)]
    require_signature("", "the region", op.regions[0], arguments, [scalar(F32)])
    return [TensorType(tuple(sizes[letter] for letter in result), F32)]


@define(
    "tinyiree.attention",
    _infer_attention,
    operands=None,
    regions=1,
    attributes={
        "letters": STRING,
        "masked_score": STRING.optional(),
        "zero_rows": one_of("MASKED", "UNDEFINED").optional(),
    },
    uses_frame=True,
)
def attention(op: Operation, frame: Frame, *operands: Array) -> Array:
    """`softmax(region(query · key, extras...)) · value`, with dimensions named as in
    "qd,kd,ke->qk->qe". With a `masked_score`, the last operand gives each row's last key, and those
    after it get that score. Rows give zeros in place of NaN if all their scores are -inf
    (`MASKED`), or for any reason (`UNDEFINED`)."""
    parts, (query, key, value) = parts_of(op), (x.astype(F64) for x in operands[:3])
    of_query, of_key, of_value, of_scores, of_result = parts.letters
    products = np.einsum(f"{of_query},{of_key}->{of_scores}", query, key, optimize=True)
    [scores] = frame.map(op.regions[0], [products.astype(F32), *operands[3:][: len(parts.extras)]])
    scores = scores.astype(F64)
    if parts.last_key:
        is_seen = np.arange(scores.shape[-1]) <= operands[-1][..., None]
        scores = np.where(is_seen, scores, float(op["masked_score"]))
    top = scores.max(-1, keepdims=True)
    powers = np.exp(scores - top)
    weights = powers / powers.sum(-1, keepdims=True)
    if rule := op.attributes.get("zero_rows"):
        weights = np.where(top == -np.inf if rule == "MASKED" else np.isnan(weights), 0, weights)
    config = f"{of_scores},{of_value}->{of_result}"
    return np.einsum(config, weights, value, optimize=True).astype(F32)
