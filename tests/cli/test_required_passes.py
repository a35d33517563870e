"""Without a pass that the program needs, every command fails and names that pass."""

from pathlib import Path

import pytest

from tests.cli.test_explore import data_of

TEXT = """
func.func private @cosh(%x: T) -> T {
  %0 = chlo.cosh %x : T -> T
  return %0 : T
}
func.func @main(%x: T) -> T {
  %0 = call @cosh(%x) : (T) -> T
  %1 = stablehlo.dot_general %0, %0, contracting_dims = [1] x [0] : (T, T) -> T
  return %1 : T
}
""".replace("T", "tensor<3x3xf32>")
REQUIRED = "inline decompose outline-dispatches tile-dispatches bufferize plan-memory schedule"


@pytest.mark.parametrize("name", REQUIRED.split())
@pytest.mark.parametrize(
    "command",
    ["run --seed=0", "bench", "opt --compile-to=executable", "explore", "blame", "shrink"],
)
def test_the_missing_pass_is_named(tinyiree, command, name):
    Path("p.mlir").write_text(TEXT)
    result = tinyiree(f"{command} p.mlir --without={name}")
    assert result.exit_code == 1 and f"`{name}`" in result.stderr
    if command == "explore":
        page = data_of("p.html")
        assert f"`{name}`" in page.get("failure", {}).get("error", page["whyNoKernels"])


def test_a_function_without_ops_needs_buffers_too(tinyiree):
    text = "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"
    result = tinyiree("run - --input=f32=1 --without=bufferize", text)
    assert result.exit_code == 1 and "`bufferize`" in result.stderr


def test_a_pass_that_leaves_its_work_undone_is_still_a_fault(tinyiree):
    Path("p.mlir").write_text(TEXT)
    Path("idle.py").write_text("def idle(module): return module")
    result = tinyiree("blame p.mlir --replace=plan-memory=idle.py:idle")
    assert result.exit_code == 1 and "has no place in memory" in result.stdout
