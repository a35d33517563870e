"""Whole words for each invocation.

A GPU stores nothing smaller than a word. To store one i8, it loads the word, changes a byte and
stores the word again. If two invocations did that to one word, one change would be lost.
"""

import math
from collections.abc import Sequence

from tinyiree.ir import Region, Value
from tinyiree.ir.queries import interior
from tinyiree.passes.plans import Plan
from tinyiree.target import current


def per_word(results: Sequence[Value]) -> int:
    """The most elements of one of these that share a word."""
    return max(current().per_word(result.dtype) for result in results)


def cuts_a_word(shape: Sequence[int], box: Sequence[int], packed: int) -> bool:
    """Whether cutting an array into boxes splits a word of `packed` elements between two."""
    for d, (extent, size) in enumerate(zip(shape, box)):
        if size < extent:
            inner, repeats = math.prod(shape[d + 1 :]), math.prod(shape[:d]) > 1
            if size * inner % packed or (repeats and extent * inner % packed):
                return True
    return False


def shares_a_word(plan: Plan, body: Region) -> Value | None:
    """A result of which two invocations might write one word, if there is any."""
    for result in body.results:
        packed, length = per_word([result]), result.size // plan.points
        if packed == 1 or not length:
            continue
        if plan.interleaved or (interior(body, result) is not result and plan.points > 1):
            return result
        # The invocations of a tree take turns along a row, a word at a time.
        row = packed if plan.tree_leaves else length
        if cuts_a_word((*plan.loops, length), (*plan.share, row), packed):
            return result
    return None
