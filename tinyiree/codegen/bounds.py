"""The proof that a kernel stays inside its buffers, scratch and workgroup memory included.

Every variable gets its range from what defines it: a loop, a tile's size or a clamp. The range of
an offset follows by interval arithmetic, and covers each active lane of a vector.
"""

from collections.abc import Iterator

from tinyiree.codegen.loops import Kernel, Load, Loop, Store, walk
from tinyiree.errors import Error
from tinyiree.target import current


def faults(kernel: Kernel) -> Iterator[Error]:
    """Everything about the kernel that cannot be proven safe."""
    if kernel.scratch_bytes > (limit := current().scratch_bytes):
        message = f"needs {kernel.scratch_bytes} bytes of scratch; the limit is {limit}"
        yield Error(f"kernel @{kernel.name} {message}", kernel.location)
    if kernel.shared_bytes > (limit := current().shared_bytes):
        message = f"needs {kernel.shared_bytes} bytes of workgroup memory; the limit is {limit}"
        yield Error(f"kernel @{kernel.name} {message}", kernel.location)
    for statement in walk(kernel.body):
        match statement:
            case Loop(counter, start, stops):
                last = min(stop.high for stop in stops) - 1
                if start.low < counter.low or last > counter.high:
                    message = (
                        f"a loop of kernel @{kernel.name} runs from {start.low} to {last}, but "
                        f"its counter is taken to be within {counter.low} to {counter.high}"
                    )
                    yield Error(message, kernel.location)
            case Load(buffer=buffer, offset=offset) | Store(buffer=buffer, offset=offset):
                if offset.low < 0 or offset.high >= buffer.size:
                    access = "load from" if isinstance(statement, Load) else "store to"
                    message = (
                        f"cannot prove that kernel @{kernel.name} stays in bounds: a {access} "
                        f"{buffer.name} has offsets from {offset.low} to {offset.high}, and the "
                        f"buffer has {buffer.size} elements"
                    )
                    yield Error(message, statement.location or kernel.location)
