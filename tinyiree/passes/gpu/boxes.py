"""How invocations share a scatter or a dynamic_update_slice.

Updates may collide, and must then apply in order. So each invocation *owns* a box of the result. It
goes through all the windows of updates, and applies the part of each that falls inside its box.
"""

from tinyiree.ir import Operation
from tinyiree.passes.gpu.words import cuts_a_word, per_word

LARGEST_BOX = 1024


def window_shape(op: Operation) -> tuple[int, ...]:
    """How far one window reaches along each dimension of the result. A batch counts as one."""
    if op.name == "stablehlo.dynamic_update_slice":
        return op.operands[1].shape
    sizes = (op.operands[-1].shape[d] for d in op["update_window_dims"])
    return tuple(
        extent
        if d in op["input_batching_dims"]
        else 1
        if d in op["inserted_window_dims"]
        else next(sizes)
        for d, extent in enumerate(op.result.shape)
    )


def box_to_own(op: Operation) -> tuple[int, ...]:
    """There are about as many boxes as a window has elements, so that few invocations idle."""
    shape, box, room = op.result.shape, [], LARGEST_BOX
    for extent, size in zip(shape, window_shape(op)):
        box.append(min(room, -(-extent // max(size, 1))))
        room //= box[-1]
    packed = per_word(op.results)
    for d in reversed(range(len(shape))):  # grow it until it is whole words
        for size in -(-box[d] // packed) * packed, shape[d]:
            if cuts_a_word(shape, box, packed):
                box[d] = min(size, shape[d])
    return tuple(box)
