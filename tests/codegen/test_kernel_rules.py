"""The rules of code generation that only change the speed: each fires, and matches the oracle."""

import re

import numpy as np
import pytest

import tinyiree
from tests.passes.decompose_support import program as built
from tests.passes.running import program
from tests.passes.test_optimizations import assert_matches_oracle, dot, kernels
from tinyiree.codegen.generating import generate
from tinyiree.codegen.python_source import print_kernel
from tinyiree.target import host, named
from tinyiree.tiles import loading


@pytest.mark.parametrize("rows", [1, 100])
def test_each_line_of_the_next_panels_is_asked_for_before_it_is_read(rows):
    text = dot(f"<{rows}x128>", "<128x1024>", f"<{rows}x1024>")
    body = tinyiree.parse(text)["main"].body
    weights = np.arange(128 * 1024, dtype=np.float32).reshape(128, -1) % 7
    x = np.ones((rows, 128), np.float32)
    module, target = built(lambda b, x: b.inline(body, [x, b.constant(weights)]), x), named("avx2")
    np.testing.assert_array_equal(tinyiree.compile(module)(x), x @ weights)

    lowered = tinyiree.default_pipeline().for_target(target).run(module)
    [kernel] = generate(lowered, target, print_kernel).kernels
    function, lines = loading.load_function(kernel.text, kernel.name), set()
    function.__globals__["prefetch"] = lambda buffer, offset: lines.add(int(offset) // 16)
    function.__globals__["fma"] = lambda x, y, total: total
    buffers = [np.zeros(4 * each.size, np.uint8) for each in function.__annotations__.values()]
    loading.run_workgroups(function, kernel.workgroups, buffers)
    assert lines >= set(range(weights.size // 32, weights.size // 16))


def test_a_long_map_prefetches_and_wasm_does_not():
    text = program(
        "%x: <2100000>", "<2100000>", "%y = stablehlo.negate %x : <2100000>\nreturn %y : <2100000>"
    )
    assert ("prefetch(" in kernels(text)[0].text) == host().can_prefetch
    assert_matches_oracle(text)
    lowered = tinyiree.default_pipeline().for_target("wasm").run(tinyiree.parse(text))
    assert "prefetch(" not in generate(lowered, named("wasm"), print_kernel).kernels[0].text


@pytest.mark.parametrize(("steps", "in_rows"), [(2, False), (9, True)])
def test_a_long_epilogue_is_finished_a_row_at_a_time(steps, in_rows):
    lines = ["%0 = stablehlo.dot %a, %b : (<31x8>, <8x70>) -> <31x70>"]
    lines += [f"%{n + 1} = stablehlo.add %{n}, %c : <31x70>" for n in range(steps)]
    body = "\n".join([*lines, f"return %{steps} : <31x70>"])
    text = program("%a: <31x8>, %b: <8x70>, %c: <31x70>", "<31x70>", body)
    source = kernels(text)[-1].text
    assert ("for row in" in source) == in_rows
    assert len(re.findall(r"for k", source)) == len(re.findall(r"out0\[", source))  # one sum a tile
    assert_matches_oracle(text)


def test_kernels_that_print_alike_are_compiled_once():
    body = (
        "%a = stablehlo.abs %x : <4x6>\n%b = stablehlo.abs %y : <24>\nreturn %a, %b : <4x6>, <24>"
    )
    text = program("%x: <4x6>, %y: <24>", "<4x6>, <24>", body)
    first, second = tinyiree.compile(text).compile_times.kernels.values()
    assert first > 0 and second == 0
    assert_matches_oracle(text)
