"""LLVM IR to object code, and object code to a function in this process."""

import ctypes
import sys
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache as once
from importlib.metadata import version
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from tinyiree import tiles
from tinyiree.storage import cache
from tinyiree.system.forks import lock_against_forks
from tinyiree.system.interrupts import uninterrupted
from tinyiree.target import Target, host

# Calling through ctypes releases the GIL.
EntryType = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)

_LOCK = lock_against_forks()
# Any thread may drop a function at any time, but its engine must be freed under the lock.
_dropped_engines: list[llvm.ExecutionEngine] = []


@contextmanager
def exclusively() -> Iterator[None]:
    """Numba and LLVM keep tables that another thread, a fork or a Ctrl-C would find half made."""
    with _LOCK, uninterrupted():
        _dropped_engines.clear()
        yield


def key(source: str, target: Target) -> str:
    """A name for the object code of `source`. It changes with all that has a hand in making it."""
    instructions = target.triple, target.cpu, target.features, target.vector_bytes
    return cache.key(source, instructions, _TOOLCHAIN)


def keep(name: str, data: bytes) -> None:
    """Fills the cache, unless a student has edited the compiler under this process.

    Part of it is imported late, so the code might then be other than its key says.
    """
    _SOURCES_SEEN.add(_own_source())
    if len(_SOURCES_SEEN) == 1:
        cache.put(name, data)


def _own_source() -> tuple[bytes, ...]:
    return tuple(cache.fingerprint(Path(file).parent) for file in (__file__, tiles.__file__))


_SOURCES_SEEN = {_own_source()}
_TOOLCHAIN = sys.version, version("numba"), version("llvmlite"), *_SOURCES_SEEN


def _machine(triple: str, cpu: str, features: str) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    relocation = "static" if triple.startswith("x86") else "default"
    is_here = triple == host().triple
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, 2, relocation, "jitdefault" if is_here else "default", jit=is_here
    )


_shared_machine = once(_machine)


def machine_for(target: Target) -> llvm.TargetMachine:
    return _shared_machine(target.triple, target.cpu, target.features)


def optimize(text: str, target: Target) -> llvm.ModuleRef:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = target.triple, str(machine_for(target).target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False  # tiles are vectors already
    options.loop_unrolling = not target.has("simd128")  # V8 would load for all steps, and spill
    # The optimizer is not told the CPU's name. Given a big one, it unrolls every loop many times
    # over, which costs compile time and gains nothing on loops that handle a tile at a time.
    machine = _shared_machine(target.triple, "", target.features)
    # A kernel is a function inside its entry point, and would be optimized once as each.
    inliner = llvm.create_new_module_pass_manager()
    inliner.add_always_inliner_pass()
    inliner.run(module, llvm.create_pass_builder(machine, options))
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return module


def assemble(text: str, target: Target) -> bytes:
    return machine_for(target).emit_object(optimize(text, target))


class NativeFunction:
    """The `entry` of an object file. Its code is freed after this object, so whoever keeps
    the address must keep the object."""

    def __init__(self, code: bytes, imports: Mapping[str, Any] | None = None) -> None:
        """`imports` are the C functions that the code calls, by the names that it has for them."""
        here = host()
        with exclusively():
            for name, function in (imports or {}).items():
                llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
            machine = _machine(here.triple, here.cpu, here.features)  # the engine takes it over
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            weakref.finalize(self, _dropped_engines.append, self._engine)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()
            self.address = self._engine.get_function_address("entry")
        self.call = EntryType(self.address)
