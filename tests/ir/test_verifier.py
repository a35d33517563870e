"""The faults that a pass can leave behind, built without the parser."""

from dataclasses import replace

import numpy as np
import pytest

from tinyiree import Error, parse
from tinyiree.errors import Location
from tinyiree.ir import Function, Module, Operation, Region, TensorType, Value
from tinyiree.ir.definitions import DEFINITIONS, STRING, Definition
from tinyiree.ir.types import BOOL, F32
from tinyiree.ir.verifier import verify

VECTOR = TensorType((4,), F32)
X, FLAG = Value(VECTOR, "x"), Value(TensorType((), BOOL), "flag")
PLACE = Location("model.mlir", 7, 3)


def op(name, *operands, type=VECTOR, regions=(), **attributes):
    return Operation(name, operands, (Value(type, "y"),), attributes, regions, PLACE)


def negate(value, type=VECTOR):
    return op("stablehlo.negate", value, type=type)


def module(*operations, results=()):
    return Module((Function("main", Region((X, FLAG), operations, results), location=PLACE),))


def refused(module, cause, seen=None):
    with pytest.raises(Error, match=rf"model\.mlir:7:3: .*{cause}"):
        verify(module, seen)


def test_a_value_is_defined_before_its_use():
    first = negate(X)
    second = negate(first.result)
    verify(module(first, second))
    refused(module(second, first), "%y is used before it is defined")
    refused(module(results=first.results), "%y is used before it is defined")


def test_a_value_is_defined_once():
    twice = negate(X)
    refused(module(twice, twice), "%y is defined twice")


def test_regions_see_outer_values_but_hide_their_own():
    inner = negate(X)
    then = Region((), (inner,), inner.results)
    branch = op("stablehlo.if", FLAG, regions=(then, Region((), (), (X,))))
    verify(module(branch))
    refused(module(branch, negate(inner.result)), "outside the region")
    sibling = op("stablehlo.if", FLAG, regions=(then, Region((), (), inner.results)))
    refused(module(sibling), "outside the region")


def test_declared_types_are_the_inferred_ones():
    refused(module(negate(X, TensorType((5,), F32))), r"tensor<4xf32>.*tensor<5xf32>")
    refused(module(replace(negate(X), results=())), "declared as nothing")


def test_what_was_seen_is_skipped_and_nothing_else(monkeypatch):
    inferred = []
    entry = DEFINITIONS["stablehlo.reverse"]
    counting = replace(entry, constraints=lambda op: inferred.append(op) or entry.constraints(op))
    monkeypatch.setitem(DEFINITIONS, entry.name, counting)
    seen = set()
    for _ in range(3):
        verify(module(op(entry.name, X, dimensions=(0,))), seen)
    assert len(inferred) == 1
    for wrong in [(1,), (0.0,), (False,), {0}, (1,)]:
        refused(module(op(entry.name, X, dimensions=wrong)), "dimensions", seen)
    refused(module(op(entry.name, FLAG, dimensions=(0,))), "dimension", seen)
    refused(module(op(entry.name, Value(VECTOR, "z"), dimensions=(0,))), "%z is used", seen)


def test_any_callee_must_exist(monkeypatch):
    entry = Definition("later.launch", lambda op: [VECTOR], print, attributes={"callee": STRING})
    monkeypatch.setitem(DEFINITIONS, entry.name, entry)
    refused(
        module(op(entry.name, X, callee="mian")), "undefined function @mian; did you mean @main"
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("%0 = call @f() : () -> tensor<f32>", "@f takes tensor<f32>, but .* has nothing"),
        ("%0 = call @f(%x) : (tensor<f32>) -> tensor<i8>", "@f returns tensor<f32>, .* tensor<i8>"),
        ('stablehlo.composite "a.b" {decomposition = @f} : () -> ()', "@f takes tensor<f32>"),
        ("call @g(%x) : (tensor<f32>) -> ()", "@main -> @g -> @main"),
    ],
)
def test_calls(call, cause):
    with pytest.raises(Error, match=cause):
        parse(f"""
            func.func @main(%x: tensor<f32>) {{ {call} return }}
            func.func @f(%x: tensor<f32>) -> tensor<f32> {{ return %x : tensor<f32> }}
            func.func @g(%x: tensor<f32>) {{ call @main(%x) : (tensor<f32>) -> () return }}
        """)


def test_a_function_is_defined_once():
    [main] = module().functions
    refused(Module((main, main)), "redefinition of @main")
    refused(Module((main, replace(main))), "redefinition of @main")


def test_a_result_may_not_pass_the_limits():
    huge = op("stablehlo.iota", type=TensorType((2**41,), F32), iota_dimension=0)
    refused(module(huge), "too large")


def test_a_regions_argument_is_hidden_outside_it():
    carried, tested = Value(VECTOR, "carried"), Value(VECTOR, "tested")
    regions = Region((tested,), (), (FLAG,)), Region((carried,), (), (carried,))
    loop = op("stablehlo.while", X, regions=regions)
    verify(module(loop))
    refused(module(loop, negate(carried)), "%carried is used outside the region")


def test_a_sound_op_does_not_vouch_for_one_that_differs():
    def branch(result):
        return op("stablehlo.if", FLAG, regions=[Region((), (), (each,)) for each in (X, result)])

    def constant(size):
        return op("stablehlo.constant", value=np.zeros(size, F32))

    refused(module(branch(X), branch(FLAG)), "stablehlo.if")
    refused(module(negate(X), negate(X, TensorType((5,), F32))), "tensor<5xf32>")
    refused(module(constant(4), constant(5)), "tensor<5xf32>")
