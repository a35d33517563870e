"""Numba's front end, cut down to what kernels use: bytecode in, typed and lowered to LLVM IR.

`numba.njit` would load Numba's whole library of NumPy functions, run forty passes and optimize
each function three times. Kernels need none of that, and it would triple their compile time.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from llvmlite import ir
from numba.core import compiler, cpu, imputils, typed_passes, types, typing, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager

ENTRY = "entry"

# Extensions register here and not with Numba itself, which the user's own code may share.
typings = typing.templates.Registry()
lowerings = imputils.Registry("tinyiree")


def intrinsic(key: Any, call: Any, emit: Callable[..., ir.Value | None]) -> None:
    """Makes calls of `key` with the signature `call` mean `emit(builder, *arguments)`."""
    template = typing.templates.make_concrete_template(key.__name__, key, [call])
    typings.register_global(key, types.Function(template))

    @lowerings.lower(key, *call.args)
    def lower(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value:
        result = emit(builder, *arguments)
        return context.get_dummy_value() if call.return_type == types.none else result


# Numba's own `min` is a library function, which would be compiled and linked separately.
intrinsic(
    min,
    types.int64(types.int64, types.int64),
    lambda builder, x, y: builder.select(builder.icmp_signed("<", x, y), x, y),
)


class _TypingContext(typing.BaseContext):
    def load_additional_registries(self) -> None:
        self.install_registry(typings)


class _TargetContext(cpu.CPUContext):
    def load_additional_registries(self) -> None:
        from numba.cpython import builtins, iterators, numbers, rangeobj  # noqa: F401

        self.install_registry(lowerings)


class _Library(JITCodeLibrary):
    """Keeps the IR as it is, where Numba's own library would optimize and link it."""

    def add_ir_module(self, module: ir.Module) -> None:
        self.module = module

    def finalize(self) -> None:
        pass


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("tinyiree")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            typed_passes.NopythonTypeInference,
            typed_passes.NativeLowering,
        ):
            manager.add_pass(step)
        manager.finalize()
        return [manager]


@cache
def _context() -> _TargetContext:
    return _TargetContext(_TypingContext())


def lower(
    function: Callable[..., Any],
    parameters: Sequence[types.Type],
    pass_arguments: Callable[..., list[ir.Value]] = lambda builder, *arguments: list(arguments),
) -> str:
    """LLVM IR for a C function `entry` that takes three 64-bit integers and returns one.

    It calls `function` on what `pass_arguments(builder, a, b, c)` makes of the three.
    """
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"  # no test for a division by zero
    flags.noalias = flags.forceinline = True  # the buffers of a kernel never overlap
    with global_compiler_lock:
        context = _context()
        library = _Library(context.codegen(), function.__name__)
        arguments = tuple(parameters)
        pipeline = _Pipeline(context.typing_context, context, library, arguments, None, flags, {})
        description = pipeline.compile_extra(function).fndesc

        module, word = library.module, ir.IntType(64)
        entry = ir.Function(module, ir.FunctionType(word, [word] * 3), ENTRY)
        builder = ir.IRBuilder(entry.append_basic_block())
        callee = module.globals[description.llvm_func_name]
        callee.linkage = "internal"
        _, result = context.call_conv.call_function(
            builder, callee, description.restype, arguments, pass_arguments(builder, *entry.args)
        )
        builder.ret(word(0) if description.restype == types.none else result)
        return str(module)
