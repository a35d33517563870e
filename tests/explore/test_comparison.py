import pytest

import tinyiree
from tinyiree import default_pipeline, samples

T = "tensor<256xf32>"  # 1 KiB
CHAIN = f"""func.func @main(%x: {T}, %y: {T}) -> {T} {{
  %a = stablehlo.negate %x : {T}
  %b = stablehlo.abs %y : {T}
  %c = stablehlo.add %a, %b : {T}
  return %c : {T}
}}"""


def test_what_fusion_is_worth():
    unfused = default_pipeline().without("form-dispatches")
    comparison = tinyiree.trace(CHAIN, pipeline=unfused).compare(default_pipeline())
    left, right = comparison.left, comparison.right
    assert (left.label, right.label) == ("without form-dispatches", "default")
    # Apart, they move 2 + 2 + 3 arrays, and one waits in the arena. Fused, they move 3.
    names = "kernels", "tasks", "operations", "bytes moved", "arena"
    assert [left.totals[name] for name in names] == [3, 3, 768, 7 * 1024, 1024]
    assert [right.totals[name] for name in names] == [1, 1, 768, 3 * 1024, 0]
    assert all(side.totals["one call"] > 0 and side.tasks[0].seconds > 0 for side in (left, right))
    assert "bytes moved 7 KiB 3 KiB -57.1%" in " ".join(str(comparison).split())


def test_a_target_that_cannot_run_here_has_all_but_times():
    text = samples.load("matmul")[0]
    wide, narrow = (default_pipeline().for_target(name) for name in ("avx512", "wasm"))
    comparison = tinyiree.trace(text, pipeline=wide).compare(tinyiree.trace(text, pipeline=narrow))
    assert (comparison.left.label, comparison.right.label) == ("avx512", "wasm")
    assert comparison.left.tasks[-1].tile != comparison.right.tasks[-1].tile
    assert "one call" not in comparison.right.totals and "wasm: not timed" in str(comparison)


def test_a_pass_that_fails_is_given_as_the_reason():
    broken = default_pipeline().replace("bufferize", lambda module: 1 / 0)
    text = str(tinyiree.trace(CHAIN).compare(broken))
    assert "with another bufferize: no kernels, since the pass bufferize raised" in text


def test_only_one_program_is_compared():
    trace = tinyiree.trace(CHAIN)
    with pytest.raises(tinyiree.Error, match="one program"):
        trace.compare(tinyiree.trace(CHAIN.replace("abs", "sine")))
    with pytest.raises(tinyiree.Error, match="a pipeline or a trace, not a str"):
        trace.compare("neon")
