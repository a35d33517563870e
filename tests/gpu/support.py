"""Small programs for the target webgpu, and their kernels. None of this needs a GPU."""

import re
from dataclasses import replace

import numpy as np

import tinyiree
from tests.differential.cases import assert_equal
from tinyiree.codegen.generating import generate
from tinyiree.passes.pipeline import run_steps
from tinyiree.target import named

WEBGPU = named("webgpu")
# Python runs one invocation after another, so most tests use small workgroups.
SMALL = replace(WEBGPU, invocations=16)


def program(arguments, results, body):
    """@main, in which <2x3xf32> is short for a tensor type. It returns %y."""
    text = f"func.func @main({arguments}) -> ({results}) {{\n{body}\nreturn %y : {results}\n}}"
    return re.sub(r"(?<!\w)<(\w+)>", r"tensor<\1>", text)


def negate(shape, element="f32"):
    type = f"<{shape}x{element}>"
    return program(f"%x: {type}", type, f"%y = stablehlo.negate %x : {type}")


def einsum(config, left, right, result):
    body = (
        f'%y = stablehlo.einsum %a, %b, config = "{config}" : (<{left}>, <{right}>) -> <{result}>'
    )
    return program(f"%a: <{left}>, %b: <{right}>", f"<{result}>", body)


def matmul(rows, terms, columns, element="f32", result=None):
    operands = f"{rows}x{terms}x{element}", f"{terms}x{columns}x{element}"
    return einsum("ik,kj->ij", *operands, f"{rows}x{columns}x{result or element}")


def reduce(name, operand, dimension, result):
    """It starts from an argument, which must count once."""
    element = f"<{operand.split('x')[-1]}>"
    body = f"""%y = stablehlo.reduce(%x init: %start) applies stablehlo.{name}
        across dimensions = [{dimension}] : (<{operand}>, {element}) -> <{result}>"""
    return program(f"%x: <{operand}>, %start: {element}", f"<{result}>", body)


def centre(rows, length, element="f32"):
    """Like a softmax, but exact: two reductions of each row, and a whole row as the result."""
    x, each, one = f"<{rows}x{length}x{element}>", f"<{rows}x{element}>", f"<{element}>"
    across = f"across dimensions = [1] : ({x}, {one}) -> {each}"
    body = f"""%most = stablehlo.reduce(%x init: %start) applies stablehlo.maximum {across}
        %0 = stablehlo.broadcast_in_dim %most, dims = [0] : ({each}) -> {x}
        %1 = stablehlo.subtract %x, %0 : {x}
        %sum = stablehlo.reduce(%1 init: %start) applies stablehlo.add {across}
        %2 = stablehlo.broadcast_in_dim %sum, dims = [0] : ({each}) -> {x}
        %y = stablehlo.add %1, %2 : {x}"""
    return program(f"%x: {x}, %start: {one}", x, body)


def argmax(rows, length, direction="GE"):
    """Ties go to the first, or with GT to the last, by their order alone."""
    x, places, each = f"<{rows}x{length}xf32>", f"<{rows}x{length}xi32>", f"<{rows}xi32>"
    body = f"""%places = stablehlo.iota dim = 1 : {places}
        %least = stablehlo.constant dense<0xFF800000> : <f32>
        %zero = stablehlo.constant dense<0> : <i32>
        %most, %y = stablehlo.reduce(%x init: %least), (%places init: %zero) across dimensions = [1]
            : ({x}, {places}, <f32>, <i32>) -> (<{rows}xf32>, {each})
          reducer(%a: <f32>, %b: <f32>) (%i: <i32>, %j: <i32>) {{
            %stays = stablehlo.compare {direction}, %a, %b : (<f32>, <f32>) -> <i1>
            %c = stablehlo.select %stays, %a, %b : <i1>, <f32>
            %k = stablehlo.select %stays, %i, %j : <i1>, <i32>
            stablehlo.return %c, %k : <f32>, <i32>
          }}"""
    return program(f"%x: {x}", each, body)


def pipeline(*without, target=SMALL):
    passes = tinyiree.default_pipeline().for_target(target)
    for name in without:
        passes = passes.without(name)
    return passes


def kernels(text, *without, target=SMALL):
    """The loop nests, which have passed all their proofs."""
    found = []
    module = pipeline(*without, target=target).run(tinyiree.parse(text))
    generate(module, target, lambda kernel: found.append(kernel) or "")
    return found


def remarks(name, text):
    steps = run_steps(pipeline().until(name), tinyiree.parse(text))
    return "\n".join(remark.text for remark in list(steps)[-1].remarks)


def check(text, *without, target=SMALL, low=-3, high=4):
    """Against the oracle, exactly: small whole numbers give the same sum in any order."""
    random = np.random.default_rng(0)
    arguments = [
        random.integers(low, high, value.shape).astype(value.dtype)
        for value in tinyiree.parse(text)["main"].body.arguments
    ]
    compiled = tinyiree.compile(text, pipeline(*without, target=target), "python")
    assert_equal(compiled(*arguments), tinyiree.interpret(text, *arguments))
