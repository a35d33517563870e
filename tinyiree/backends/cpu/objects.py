"""LLVM IR to object code, and object code to a function in this process."""

import ctypes
from functools import cache

import llvmlite.binding as llvm

from tinyiree.target import host

# Calling through ctypes releases the GIL.
EntryType = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)


def _machine(cpu: str, features: str) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(host().triple)
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(cpu, features, opt=2, reloc=relocation, jit=True)


@cache
def _machines() -> tuple[llvm.TargetMachine, llvm.TargetMachine]:
    # The optimizer is not told the CPU's name. Given a big one, it unrolls every loop many times
    # over, which costs compile time and gains nothing on loops that handle a tile at a time.
    return _machine("", host().features), _machine(host().cpu, host().features)


def optimize(text: str) -> llvm.ModuleRef:
    module = llvm.parse_assembly(text)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False  # tiles are vectors already
    builder = llvm.create_pass_builder(_machines()[0], options)
    builder.getModulePassManager().run(module, builder)
    return module


def assemble(text: str) -> bytes:
    return _machines()[1].emit_object(optimize(text))


class NativeFunction:
    """The `entry` of an object file. Its code is freed along with this object."""

    def __init__(self, code: bytes) -> None:
        machine = _machine(host().cpu, host().features)  # the engine takes it over
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.address = self._engine.get_function_address("entry")
        self.call = EntryType(self.address)
