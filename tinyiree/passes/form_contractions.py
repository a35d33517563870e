"""form-contractions: write every matmul as an einsum, in as few dimensions as possible."""

from dataclasses import dataclass

from tinyiree.ir import Builder, Module, Operation, TensorType, Value, remark, rewrite
from tinyiree.ir.queries import subscripts
from tinyiree.ir.rewriting import Rewriter
from tinyiree.passes.layout import strides
from tinyiree.passes.moving_views import folded, is_rearranged_constant

MATMULS = "stablehlo.dot_general", "stablehlo.einsum"


@dataclass
class Factor:
    value: Value
    letters: str


def form_contractions(module: Module) -> Module:
    """Needs nothing. Leaves einsums with no transpose around them and no dimension of size 1.

    An einsum can read and write in any order of dimensions, so it absorbs transposes for free.
    Dimensions that lie one after the other everywhere are merged, to give tiles room.

    Before:  %0 = einsum "nhwc,co->nhwo" %x, %k : (1x7x7x96, 96x576) -> 1x7x7x576
    After:   %0 = einsum "hc,co->ho" (reshape %x), %k : (49x96, 96x576) -> 49x576, reshaped
    """
    return rewrite(rewrite(module, absorb_transposed_result), form_contraction)


def absorb_transposed_result(op: Operation, builder: Rewriter) -> Value | None:
    matmul = op.operands[0].made_by(*MATMULS) if op.name == "stablehlo.transpose" else None
    if not matmul or builder.use_count(matmul.result) > 1:
        return None
    left, right, output = subscripts(matmul)
    config = f"{left},{right}->{''.join(output[d] for d in op['permutation'])}"
    remark(op, f"{matmul.result} now writes its result already transposed")
    return builder.op("einsum", *matmul.operands, type=op.result.type, einsum_config=config)


def form_contraction(op: Operation, builder: Builder) -> Value | None:
    if op.name not in MATMULS or 0 in (value.size for value in op.operands):
        return None
    *inputs, output = subscripts(op)
    sizes = dict(zip("".join(inputs), op.operands[0].shape + op.operands[1].shape))
    output = "".join(letter for letter in output if sizes[letter] > 1)
    factors = [in_memory_order(builder, *pair) for pair in zip(op.operands, inputs)]
    factors[1] = in_order_of_input(builder, factors[0], factors[1], output)

    for first, second in [pair for f in factors for pair in zip(f.letters, f.letters[1:])][::-1]:
        if can_merge(factors, output, first, second):
            sizes[first] *= sizes[second]
            output = output.replace(second, "")
            for factor in factors:
                factor.letters = factor.letters.replace(second, "")
                factor.value = builder.reshape(factor.value, [sizes[d] for d in factor.letters])

    config = f"{factors[0].letters},{factors[1].letters}->{output}"
    type = TensorType(tuple(sizes[letter] for letter in output), op.result.dtype)
    remark(op, f'{op.result} is the einsum "{config}", of type {type}')
    result = builder.op("einsum", *(f.value for f in factors), type=type, einsum_config=config)
    return builder.reshape(result, op.result.shape)


def in_memory_order(builder: Builder, value: Value, letters: str) -> Factor:
    """Sorts the dimensions from the largest stride down, and drops those of size 1."""
    steps = strides(value)
    order = sorted(range(value.rank), key=lambda d: (value.shape[d] > 1, -abs(steps[d])))
    long = [d for d in order if value.shape[d] > 1]
    value = builder.reshape(builder.transpose(value, order), [value.shape[d] for d in long])
    return Factor(value, "".join(letters[d] for d in long))


def in_order_of_input(builder: Builder, x: Factor, weights: Factor, output: str) -> Factor:
    """A sum runs in the order of the right operand's letters. Weights can be stored in any order,
    so theirs becomes that in which the input lies."""
    summed = [letter for letter in x.letters if letter not in output]
    is_in_order = summed == [letter for letter in weights.letters if letter not in output]
    if is_in_order or not is_rearranged_constant(weights.value):
        return weights
    letters = "".join(summed + [letter for letter in weights.letters if letter in output])
    moved = builder.transpose(weights.value, [weights.letters.index(letter) for letter in letters])
    return Factor(folded(builder, moved), letters)


def can_merge(factors: list[Factor], output: str, first: str, second: str) -> bool:
    """Whether stepping off the end of `second` is one step of `first`, wherever either occurs."""
    words = [output, *(factor.letters for factor in factors)]
    touched = [word for word in words if first in word or second in word]
    if not touched or not all(first + second in word for word in touched):
        return False
    for factor in factors:
        if (d := factor.letters.find(first)) >= 0:
            steps = strides(factor.value)
            if steps[d] != steps[d + 1] * factor.value.shape[d + 1]:
                return False
    return True
