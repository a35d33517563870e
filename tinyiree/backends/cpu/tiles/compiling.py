"""Compiles the source of one kernel."""

from llvmlite import ir

from tinyiree.backends.cpu import frontend
from tinyiree.backends.cpu.tiles.accesses import in_memory
from tinyiree.backends.cpu.tiles.instructions import I64
from tinyiree.backends.cpu.tiles.numba_types import BufferType
from tinyiree.backends.cpu.tiles.vectors import scalar_type
from tinyiree.tiles.loading import load_function, scratch_offsets
from tinyiree.tiles.primitives import Buffer, Scratch


def to_llvm(source: str, file: str) -> str:
    """The runtime calls a kernel with a workgroup, a table of addresses and its scratch memory."""
    kernel = load_function(source, file)
    buffers: list[Buffer] = list(kernel.__annotations__.values())
    offsets = iter(scratch_offsets(buffers))

    def pass_arguments(builder: ir.IRBuilder, *words: ir.Value) -> list[ir.Value]:
        workgroup, table, scratch = words
        arguments, table = [workgroup], builder.inttoptr(table, I64.as_pointer())
        for position, buffer in enumerate(buffers):
            if isinstance(buffer, Scratch):
                address = builder.add(scratch, I64(next(offsets)))
            else:
                address = builder.load(builder.gep(table, [I64(position)]))
            element = scalar_type(in_memory(buffer.element.dtype))
            arguments.append(builder.inttoptr(address, element.as_pointer()))
        return arguments

    parameters = [frontend.INTEGER, *(BufferType(buffer.element.dtype) for buffer in buffers)]
    return frontend.lower(kernel, parameters, pass_arguments, hasattr(kernel, "may_flush"))
