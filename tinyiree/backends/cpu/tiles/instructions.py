"""LLVM's builder, with the few instructions on whole vectors that it lacks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir

I32, I64 = ir.IntType(32), ir.IntType(64)
FLUSH_BITS = 0x8040  # of x86's MXCSR register: subnormal results, and subnormal inputs, are zero


def width_of(value: ir.Value) -> int:
    """A vector of one lane is held as a plain number."""
    return value.type.count if isinstance(value.type, ir.VectorType) else 1


def mangled(type: ir.Type) -> str:
    """How a type is spelled in the name of an LLVM intrinsic."""
    if isinstance(type, ir.VectorType):
        return f"v{type.count}{type.element.intrinsic_name}"
    return type.intrinsic_name


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Calls a function from outside the module, which is declared on first use."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, signature, name)
    return builder.call(function, arguments)


@contextmanager
def flushing_subnormals(builder: ir.IRBuilder, is_wanted: bool) -> Iterator[None]:
    """For x86. The thread's mode is put back, since other kernels and its owner rely on it."""
    if not is_wanted:
        yield
        return
    old, new = builder.alloca(I32), builder.alloca(I32)
    call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), old)
    builder.store(builder.or_(builder.load(old), I32(FLUSH_BITS)), new)
    call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), new)
    yield
    call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), old)


def shuffle(
    builder: ir.IRBuilder, first: ir.Value, second: ir.Value, picks: Sequence[int]
) -> ir.Value:
    """The picked lanes of the two vectors, which are numbered as if they were one."""
    mask = ir.Constant(ir.VectorType(I32, len(picks)), [I32(pick) for pick in picks])
    return builder.shuffle_vector(first, second, mask)


def splat(builder: ir.IRBuilder, scalar: ir.Value, width: int) -> ir.Value:
    type = ir.VectorType(scalar.type, width)
    if isinstance(scalar, ir.Constant):
        return ir.Constant(type, [scalar] * width)
    first = builder.insert_element(ir.Constant(type, None), scalar, I32(0))
    return shuffle(builder, first, first, [0] * width)


def extract(builder: ir.IRBuilder, vector: ir.Value, start: int, count: int) -> ir.Value:
    if count == width_of(vector):
        return vector
    if count == 1:
        return builder.extract_element(vector, I32(start))
    return shuffle(builder, vector, vector, range(start, start + count))


def scalars(builder: ir.IRBuilder, vector: ir.Value) -> list[ir.Value]:
    return [extract(builder, vector, lane, 1) for lane in range(width_of(vector))]


def join(builder: ir.IRBuilder, numbers: Sequence[ir.Value], width: int | None = None) -> ir.Value:
    """A vector of `numbers`, and then zeros up to `width`."""
    if (width := width or len(numbers)) == 1:
        return numbers[0]
    vector = ir.Constant(ir.VectorType(numbers[0].type, width), None)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, I32(lane))
    return vector
