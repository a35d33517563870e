"""form-attention: make two products and the softmax between them one op, and so one kernel.

`softmaxes.py` recognizes the softmax, `scores.py` all that leads to it, and `masks.py` where a mask
lets it stop. The kernel is in `codegen/attention.py`.
"""

from collections import Counter
from string import ascii_letters
from typing import Any

from tinyiree.ir import Module, Operation, Value, remark, rewrite
from tinyiree.ir.ops.attention import Attention, are_attention
from tinyiree.ir.queries import subscripts
from tinyiree.ir.rewriting import Rewriter
from tinyiree.ir.types import BF16, F16, F32
from tinyiree.passes.attention.masks import last_key
from tinyiree.passes.attention.scores import Scores, scores_behind
from tinyiree.passes.attention.softmaxes import softmax_behind
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.form_contractions import MATMULS, Factor, absorb_transposed_result
from tinyiree.passes.identities import splat_element
from tinyiree.passes.layout import source
from tinyiree.passes.moving_views import before_widening, beneath_views
from tinyiree.target import current

FEWEST_KEYS = 16
MOST_FEATURES = 256  # a block of queries, and one of results, must fit in the scratch memory


def form_attention(module: Module) -> Module:
    """Works on f32. Leaves `tinyiree.attention`, whose memory is linear in the number of keys.

    Before:  %0 = einsum "qd,kd->qk" %q, %k         After:  %y = attention %q, %k, %v, %bias {
             %1 = add %0, %bias                               (%score, %b): return add %score, %b
             %2 = softmax %1, as two reduces                } {letters = "qd,kd,ke->qk->qe"}
             %y = einsum "qk,ke->qe" %2, %v
    """
    if current().is_gpu or not any(op.name == "stablehlo.exponential" for op in module.walk()):
        return module
    return rewrite(rewrite(module, absorb_transposed_result), fuse_attention)


def fuse_attention(op: Operation, builder: Rewriter) -> Value | None:
    if op.name not in MATMULS or op.result.dtype != F32:
        return None
    *inputs, output = subscripts(op)
    for side in 0, 1:
        weights, value = (Factor(op.operands[n], inputs[n]) for n in (side, 1 - side))
        inside = [op]
        while transpose := weights.value.made_by("stablehlo.transpose"):
            letters = (
                letter for _, letter in sorted(zip(transpose["permutation"], weights.letters))
            )
            weights, inside = Factor(transpose.operands[0], "".join(letters)), [*inside, transpose]
        if not (softmax := softmax_behind(weights.value)):
            continue
        if not (scores := scores_behind(softmax.scores)):
            remark(op, f"not one kernel: {softmax.scores} is no product of queries and keys")
        elif has_other_users(builder, {*inside, *softmax.operations, *scores.operations}, op):
            remark(op, "not one kernel: the scores or their softmax have other users")
        elif not (parts := parts_for(scores, weights, value, Factor(op.result, output))):
            remark(op, "not one kernel: its dimensions or its types do not suit one")
        else:
            remark(op, f"one kernel: {op.result} is attention over {scores.shape[-1]} keys")
            return builder.reshape(
                build(builder, parts, scores, softmax.zero_rows), op.result.shape
            )
    return None


def has_other_users(builder: Rewriter, inside: set[Operation], last: Operation) -> bool:
    uses = Counter(value for op in inside for value in op.operands)
    return any(builder.use_count(op.result) > uses[op.result] for op in inside - {last})


def parts_for(
    scores: Scores, weights: Factor, value: Factor, result: Factor
) -> list[Factor] | None:
    """Query, key, value, scores and result, in the first product's letters. Those of size 1 go."""
    product = scores.product
    first = [
        Factor(*pair) for pair in zip((*product.operands, product.result), subscripts(product))
    ]
    query, key, middle, weights, value, result = (
        Factor(x.value, "".join(d for d, size in zip(x.letters, x.value.shape) if size != 1))
        for x in (*first, weights, value, result)
    )
    keys = product.result.shape[-1] if product.result.rank else 0
    if scores.shape != long_shape(weights) or keys < FEWEST_KEYS:
        return None
    spare = (letter for letter in ascii_letters if letter not in query.letters + key.letters)
    names = dict(zip(value.letters, spare)) | dict(zip(weights.letters, middle.letters))
    value, result = (
        Factor(x.value, "".join(map(names.__getitem__, x.letters))) for x in (value, result)
    )
    operands = [query, key, value] if middle.letters[-1] in key.letters else [key, query, value]
    inner = [
        n for x in operands for d, n in zip(x.letters, long_shape(x)) if d not in middle.letters
    ]
    parts = [*operands, middle, result]
    is_suitable = (
        all(x.value.dtype in (F32, F16, BF16) and x.value.size for x in operands)
        and are_attention(*(x.letters for x in parts))
        and max(inner) <= MOST_FEATURES
    )
    return parts if is_suitable else None


def long_shape(x: Factor) -> tuple[int, ...]:
    return tuple(size for size in x.value.shape if size != 1)


def build(builder: Rewriter, parts: list[Factor], scores: Scores, zero_rows: str | None) -> Value:
    inputs = [as_it_lies(Tensor(builder, x.value)).reshape(*long_shape(x)).value for x in parts[:3]]
    words = tuple(x.letters for x in parts)
    attributes: dict[str, Any] = {"letters": "{},{},{}->{}->{}".format(*words)}
    if zero_rows:
        attributes["zero_rows"] = zero_rows
    plain = Attention(inputs[0], inputs[1], inputs[2], (), None, words)
    region, extras = scores.as_region(builder, plain.sizes.get(plain.queries, 1))
    if mask := last_key(builder, scores):
        extras, attributes["masked_score"] = [*extras, mask[0]], repr(mask[1])
    result = builder.op("tinyiree.attention", *inputs, *extras, regions=[region], **attributes)
    # Any `form-dispatches` stores what a barrier reads, even one that has never met this op.
    return builder.op("optimization_barrier", result)


def as_it_lies(x: Tensor) -> Tensor:
    """The kernel reads any layout and any floats. So a scale goes to the kernel that makes x, and a
    cache of 16-bit floats is not widened as a whole."""
    op = source(x.value).producer
    if op and op.name == "stablehlo.convert" and op.operands[0].dtype in (F16, BF16):
        return before_widening(x, op)
    if op and op.name == "stablehlo.multiply" and op.result.size == x.value.size:
        unscaled, scale = x.wrap(op.operands[0]), splat_element(op.operands[1])
        memory = source(unscaled.value)
        if (
            scale is not None
            and memory.size == x.value.size
            and not memory.made_by("stablehlo.pad")
        ):
            return beneath_views(x, lambda _: beneath_views(unscaled, lambda y: y * scale.item()))
    return x
