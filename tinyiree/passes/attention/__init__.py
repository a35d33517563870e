"""form-attention: make two products and the softmax between them one op, and so one kernel.

`softmaxes.py` recognizes the softmax, and `scores.py` all that leads to it. The kernel is in
`codegen/attention.py`.
"""

from collections import Counter
from string import ascii_letters

from tinyiree.ir import Module, Operation, Value, remark, rewrite
from tinyiree.ir.ops.attention import are_attention
from tinyiree.ir.queries import subscripts
from tinyiree.ir.rewriting import Rewriter
from tinyiree.ir.types import BF16, F16, F32
from tinyiree.passes.attention.scores import Scores, last_key, scores_behind
from tinyiree.passes.attention.softmaxes import softmax_behind
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.form_contractions import MATMULS, absorb_transposed_result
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
    for side in 0, 1:
        if not (softmax := softmax_behind(op.operands[side])):
            continue
        scores = scores_behind(softmax.scores)
        words = scores and letters_of(scores, op, side)
        if not scores or not words:
            remark(op, f"not one kernel: {softmax.scores} is no product of queries and keys")
            return None
        inside = {op, *softmax.operations, *scores.operations}
        uses = Counter(value for each in inside for value in each.operands)
        if any(builder.use_count(each.result) > uses[each.result] for each in inside - {op}):
            remark(op, "not one kernel: the scores or their softmax have other users")
            return None
        query, key = scores.product.operands[:: 1 if words[3][-1] in words[1] else -1]
        words[:2] = words[:2][:: 1 if words[3][-1] in words[1] else -1]
        operands = query, key, op.operands[1 - side]
        sizes = dict(zip("".join(words), (n for each in operands for n in each.shape)))
        if not are_attention(*words) or not is_worth_it(sizes, words[3]):
            remark(op, "not one kernel: its dimensions do not suit one")
            return None
        remark(op, f"one kernel: {op.result} is attention over {sizes[words[3][-1]]} keys")
        return build(builder, operands, scores, words, softmax.zero_rows)
    return None


def letters_of(scores: Scores, second: Operation, side: int) -> list[str] | None:
    """The words of both products, with the second's letters renamed to agree with the first's."""
    if second.operands[side].shape != scores.product.result.shape:
        return None
    left, right, middle = subscripts(scores.product)
    *inputs, output = subscripts(second)
    spare = (letter for letter in ascii_letters if letter not in left + right)
    names = dict(zip(inputs[1 - side], spare)) | dict(zip(inputs[side], middle))
    value, result = (
        "".join(names[letter] for letter in word) for word in (inputs[1 - side], output)
    )
    return [left, right, value, middle, result]


def is_worth_it(sizes: dict[str, int], scores: str) -> bool:
    inner = (size for letter, size in sizes.items() if letter not in scores)
    return sizes[scores[-1]] >= FEWEST_KEYS and max(inner) <= MOST_FEATURES and all(sizes.values())


def build(
    builder: Rewriter,
    operands: tuple[Value, ...],
    scores: Scores,
    words: list[str],
    zero_rows: str | None,
) -> Value:
    attributes = {"letters": f"{','.join(words[:3])}->{words[3]}->{words[4]}"}
    if zero_rows:
        attributes["zero_rows"] = zero_rows
    region, extras = scores.as_region(builder)
    if mask := last_key(builder, scores):
        extras, attributes["masked_score"] = [*extras, mask[0]], repr(mask[1])
    inputs = [as_it_lies(Tensor(builder, each)).value for each in operands]
    result = builder.op("tinyiree.attention", *inputs, *extras, regions=[region], **attributes)
    # Any `form-dispatches` stores what a barrier reads, even one that has never met this op.
    return builder.op("optimization_barrier", result)


def as_it_lies(x: Tensor) -> Tensor:
    """The kernel reads any layout and any floats. So a scale goes to the kernel that makes x, and a
    cache of 16-bit floats is not widened as a whole."""
    op = source(x.value).producer
    if op and op.name == "stablehlo.convert" and op.operands[0].dtype in (F16, BF16):
        return before_widening(x, op)
    if op and op.name == "stablehlo.multiply" and splat_element(op.operands[1]) is not None:
        unscaled, scale = x.wrap(op.operands[0]), splat_element(op.operands[1])
        if source(unscaled.value).made_by("stablehlo.pad") is None:
            return beneath_views(x, lambda _: beneath_views(unscaled, lambda y: y * scale))
    return x
