"""Numba's front end, cut down to what kernels use: bytecode in, typed and lowered to LLVM IR.

`numba.njit` would load Numba's whole library of NumPy functions, run forty passes and optimize
each function three times. Kernels need none of that, and it would triple their compile time.

It takes Numba's private interfaces, which change between releases, so no other file imports Numba.
They add types with `Type`, `Structure` and `Iterable`, and functions with `define`.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import (
    cgutils,
    compiler,
    cpu,
    imputils,
    lowering,
    typed_passes,
    typing,
    untyped_passes,
)
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.datamodel import models, register_default
from numba.core.typing import builtins, templates

from tinyiree.backends.cpu.tiles.instructions import flushing_subnormals
from tinyiree.target import current

WORD = ir.IntType(64)
INTEGER, BOOLEAN, NOTHING = types.int64, types.boolean, types.none

# Extensions register here and not with Numba itself, which the user's own code may share.
_typings = templates.Registry()
_lowerings = imputils.Registry("tinyiree")
_OWN_TYPES: dict[int, Any] = {}  # of functions, by their `id`. These hide any that Numba has


class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, type: "Type") -> None:
        super().__init__(manager, type, type.held_as)


class Type(types.Type):
    """A type of our own. Numba takes two with the same name to be the same."""

    def __init__(self, name: str, held_as: ir.Type) -> None:
        self.held_as = held_as
        super().__init__(name)

    def __init_subclass__(cls) -> None:
        register_default(cls)(_Model)

    def to_store(self, builder: ir.IRBuilder, value: Any) -> ir.Value:
        """A value may be any object, until it goes into a variable that is assigned twice."""
        return value


def known_value(type: Any, value: ir.Value) -> Any:
    """The number, string or object that the source spells out, or else None."""
    match type:
        case types.Literal():
            return type.literal_value
        case types.Function():  # an element type, as in `bitcast(x, f32)`
            return type.typing_key
        case types.Float():  # Numba has no literal type for these, but LLVM has the number
            return 0.0 if value.constant is ir.Undefined else value.constant
    return None


def undefined(type: Any) -> ir.Value:
    return ir.Constant(_context().get_value_type(type), ir.Undefined)


def define(key: Any, result_type: Callable[..., Any], emit: Callable[..., ir.Value | None]) -> None:
    """Gives a meaning to calls of `key`, which is a function or one of `operator`'s.

    `result_type(*types)` is None for arguments that this meaning is not for.
    `emit(builder, types, values)` writes the instructions, and returns the result.
    """

    class Template(templates.AbstractTemplate):
        prefer_literal = True

        def generic(self, arguments: tuple[Any, ...], keywords: dict) -> Any:
            result = result_type(*arguments)
            return None if result is None else templates.signature(result, *arguments)

        def get_impl_key(self, call: Any) -> Any:
            return lower

    def lower(context: Any, builder: ir.IRBuilder, call: Any, values: list[ir.Value]) -> ir.Value:
        result = emit(builder, call.args, values)
        return context.get_dummy_value() if call.return_type == NOTHING else result

    Template.key = key
    if getattr(key, "__module__", None) == "_operator":
        _typings.register_global(key, types.Function(Template))
        _typings.register(Template)  # where Numba looks for the meanings of `+` and `[]`
    else:
        _OWN_TYPES[id(key)] = types.Function(Template)
    _lowerings.lower(lower, types.VarArg(types.Any))(lower)


# Numba's own `min` is a library function, which would be compiled and linked separately.
define(
    min,
    lambda x, y: INTEGER,
    lambda builder, _, pair: builder.select(builder.icmp_signed("<", *pair), *pair),
)


class Structure(Type):
    """A type with attributes in memory."""

    def attribute_type(self, name: str) -> Any:
        raise NotImplementedError

    def attribute_pointer(self, builder: ir.IRBuilder, value: ir.Value, name: str) -> ir.Value:
        raise NotImplementedError


@_typings.register_attr
class _Attributes(templates.AttributeTemplate):
    key = Structure

    def generic_resolve(self, type: Structure, name: str) -> Any:
        return type.attribute_type(name)


@_lowerings.lower_getattr_generic(Structure)
def _get(context: Any, builder: ir.IRBuilder, type: Structure, value: Any, name: str) -> ir.Value:
    return builder.load(type.attribute_pointer(builder, value, name))


@_lowerings.lower_setattr_generic(Structure)
def _set(context: Any, builder: ir.IRBuilder, call: Any, values: Any, name: str) -> None:
    builder.store(values[1], call.args[0].attribute_pointer(builder, values[0], name))


class Iterable(Type, types.IterableType):
    """A type that `for` can walk. It is held as the walk's first position."""

    item: Any

    @property
    def iterator_type(self) -> "_Position":
        return _Position(self)

    def advance(self, builder: ir.IRBuilder, position: ir.Value) -> tuple[ir.Value, ...]:
        """Whether there is an item at `position`, that item, and the next position."""
        raise NotImplementedError


class _Position(Type, types.IteratorType):
    def __init__(self, walked: Iterable) -> None:
        self.walked, self.held_as, self.name = (
            walked,
            walked.held_as.as_pointer(),
            f"position in {walked}",
        )

    @property
    def yield_type(self) -> Any:
        return self.walked.item


@_lowerings.lower("getiter", Iterable)
def _start(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
    return cgutils.alloca_once_value(builder, values[0])


@_lowerings.lower("iternext", _Position)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next(context: Any, builder: ir.IRBuilder, call: Any, values: Any, result: Any) -> None:
    is_there, item, following = call.args[0].walked.advance(builder, builder.load(values[0]))
    result.set_valid(is_there)
    result.yield_(item)
    builder.store(following, values[0])


class _Range(Iterable):
    """Numba's own has any step, and takes five times the instructions."""

    item = INTEGER

    def advance(self, builder: ir.IRBuilder, position: ir.Value) -> tuple[ir.Value, ...]:
        number, stop = (builder.extract_value(position, n) for n in (0, 1))
        following = builder.insert_value(position, builder.add(number, WORD(1), flags=["nsw"]), 0)
        return builder.icmp_signed("<", number, stop), number, following


_RANGE = _Range("range", ir.ArrayType(WORD, 2))
define(
    range,
    lambda *limits: _RANGE,
    lambda builder, _, limits: cgutils.pack_array(builder, [WORD(0), *limits][-2:]),
)


@cache
def _plain_builtins() -> templates.Registry:
    """Operators on numbers, and iteration. A look at the rest would load all of Numba."""
    plain = templates.Registry()
    for key, type in templates.builtin_registry.globals:
        meanings = getattr(type, "templates", ())
        if meanings and all(
            builtins.__name__ in (x.__module__, x.__base__.__module__) for x in meanings
        ):
            plain.globals.append((key, type))
    plain.functions = [builtins.GetIter, builtins.IterNext, builtins.PairFirst, builtins.PairSecond]
    return plain


class _TypingContext(typing.BaseContext):
    def init(self) -> None:
        self._signatures: dict[Any, Any] = {}

    def load_additional_registries(self) -> None:
        self.install_registry(_typings)

    def _load_builtins(self) -> None:
        self.install_registry(_plain_builtins())

    def resolve_value_type(self, value: Any) -> Any:
        return _OWN_TYPES.get(id(value)) or super().resolve_value_type(value)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        """Numba would search anew for each `+`, and in each round of its inference."""
        key = function, tuple(arguments), current().vector_bytes
        if key not in self._signatures:
            self._signatures[key] = super().resolve_function_type(function, arguments, keywords)
        return self._signatures[key]


class _Lower(lowering.Lower):
    """Numba puts every variable that outlives a block on the stack, and LLVM must take it off."""

    def init(self) -> None:
        super().init()
        assignments = self.func_ir._definitions.items()
        self._once = {name for name, values in assignments if len(values) == 1}
        self._values: dict[str, Any] = {}

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._once:
            self._values[name] = value
        else:
            type = self.typeof(name)
            stored = type.to_store(self.builder, value) if isinstance(type, Type) else value
            self.builder.store(stored, self.getvar(name))

    def loadvar(self, name: str) -> Any:
        return self._values[name] if name in self._once else self.builder.load(self.getvar(name))

    def lower_block(self, block: Any) -> None:
        for statement in block.body:
            self.loc = statement.loc
            self.lower_inst(statement)

    def lower_binop(self, result: Any, expression: Any, operator: Any) -> Any:
        """Numba would first try three more ways, in which an operand is known at compile time."""
        typing, names = self.context.typing_context, (expression.lhs.name, expression.rhs.name)
        operator = typing.resolve_value_type(operator)
        call = typing.resolve_function_type(operator, self.fndesc.calltypes[expression].args, {})
        operands = [
            self.context.cast(self.builder, self.loadvar(name), self.typeof(name), type)
            for name, type in zip(names, call.args)
        ]
        function = self.context.get_function(operator, call)
        return self.context.cast(
            self.builder, function(self.builder, operands), call.return_type, result
        )

    def incref(self, type: Any, value: Any) -> None:
        """Nothing here is allocated, and so nothing is counted."""

    decref = incref


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):
    _name, lowering_class = "tinyiree_lowering", _Lower


class _TargetContext(cpu.CPUContext):
    def load_additional_registries(self) -> None:
        from numba.cpython import builtins, iterators, numbers  # noqa: F401

        self.install_registry(_lowerings)

    def post_lowering(self, module: ir.Module, library: Any) -> None:
        """Links no runtime, since kernels allocate nothing."""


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
            _Lowering,
        ):
            manager.add_pass(step)
        manager.finalize()
        return [manager]


@cache
def _context() -> _TargetContext:
    return _TargetContext(_TypingContext())


def lower(
    function: Callable[..., Any],
    parameters: Sequence[Any],
    pass_arguments: Callable[..., list[ir.Value]] = lambda builder, *arguments: list(arguments),
    may_flush: bool = False,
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

        module = library.module
        entry = ir.Function(module, ir.FunctionType(WORD, [WORD] * 3), "entry")
        builder = ir.IRBuilder(entry.append_basic_block())
        callee = module.globals[description.llvm_func_name]
        callee.linkage = "internal"
        with flushing_subnormals(builder, may_flush):
            _, result = context.call_conv.call_function(
                builder,
                callee,
                description.restype,
                arguments,
                pass_arguments(builder, *entry.args),
            )
        builder.ret(WORD(0) if description.restype == NOTHING else result)
        return str(module)
