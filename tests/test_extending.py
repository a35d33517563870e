"""Users' passes and ops, as docs/extending.md shows them."""

import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiree
from tests.runtime.support import DOUBLE
from tinyiree.cli import main
from tinyiree.ir import TensorType, define_op
from tinyiree.ir.definitions import DEFINITIONS
from tinyiree.passes.decompose.registry import RULES
from tinyiree.storage import warm_start

DOCS = Path(__file__).parents[1] / "docs"
TWICE = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = "my.twice"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
"""


@pytest.fixture(autouse=True)
def forget_ops():
    known = set(DEFINITIONS)
    yield
    for name in set(DEFINITIONS) - known:
        del DEFINITIONS[name]


def script(page):
    text = (DOCS / page).read_text(encoding="utf-8")
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


def same_type(op):
    return op.operands[0].type


def define_twice(factor=2, meaning=lambda op, x: 2 * x, **changes):
    def decomposition(op, builder):
        return builder.op("multiply", op.operands[0], factor)

    details = {"result_type": same_type, "decomposition": decomposition, **changes}
    define_op("my.twice", **details)(meaning)


def test_the_page_runs_and_its_op_keeps_its_constraints():
    names = {}
    exec(script("extending.md"), names)
    text = names["RMS"].replace("axis = 1", "axis = 0, epsilon = 4.0")
    printed = str(tinyiree.parse(text))
    assert str(tinyiree.parse(printed)) == printed
    assert tinyiree.interpret(printed, [[1, 0], [3, 0]]).tolist() == [3, 2]
    for old, new, message in [
        ("axis = 1", "axis = 2", r"3:\d+: error: my.rms: tensor<2x2xf32> has no axis 2"),
        ("f32", "i32", "must hold floats"),
        ("{axis = 1}", "", "axis .* is missing"),
        ("axis", "axes", "did you mean axis"),
        ("tensor<2xf32>", "tensor<3xf32>", "must be tensor<2xf32>"),
    ]:
        with pytest.raises(tinyiree.Error, match=message):
            tinyiree.parse(names["RMS"].replace(old, new))
    third = tinyiree.parse(names["QUARTER"].replace("4.0", "3.0"))
    assert "divide" in str(names["multiply_by_reciprocal"](third))


PROJECTIONS = """
func.func @main(%a: tensor<2x3x4xf32>, %w: tensor<4x5xf32>, %n: tensor<i32>) -> (Y, Z, Y, Y, Y) {
  %x = stablehlo.tanh %a : tensor<2x3x4xf32>
  %inside = "stablehlo.case"(%n) ({
    %0 = stablehlo.dot_general %x, %w, contracting_dims = [2] x [0] : (X, W) -> Y
    stablehlo.return %0 : Y
  }) : (tensor<i32>) -> Y
  %q = stablehlo.dot_general %x, %w, contracting_dims = [2] x [0] : (X, W) -> Y
  %late = stablehlo.constant dense<[[1.0], [2.0], [3.0], [4.0]]> : tensor<4x1xf32>
  %k = stablehlo.dot_general %x, %late, contracting_dims = [2] x [0] : (X, tensor<4x1xf32>) -> Z
  %computed = stablehlo.negate %w : W
  %apart = stablehlo.dot_general %x, %computed, contracting_dims = [2] x [0] : (X, W) -> Y
  %square = stablehlo.constant dense<0.5> : tensor<5x5xf32>
  %u = stablehlo.dot_general %q, %square, contracting_dims = [2] x [0] : (Y, tensor<5x5xf32>) -> Y
  %v = stablehlo.dot_general %q, %square, contracting_dims = [2] x [0] : (Y, tensor<5x5xf32>) -> Y
  return %inside, %k, %apart, %u, %v : Y, Z, Y, Y, Y
}
"""


def test_the_page_merges_the_projections_of_two_layers_and_leaves_the_rest():
    exec(script("extending.md"), names := {})
    shapes = {"X": "2x3x4", "W": "4x5", "Y": "2x3x5", "Z": "2x3x1"}
    text = re.sub("[WXYZ]", lambda name: f"tensor<{shapes[name[0]]}xf32>", PROJECTIONS)
    after = names["merge_projections"](tinyiree.parse(text))
    widths = [op.result.shape[-1] for op in after.walk() if op.name == "stablehlo.dot_general"]
    assert widths == [5, 5 + 1, 5, 5 + 5]
    assert tinyiree.blame(text, pipeline=names["merging"].until("merge_projections")) is None


def test_the_page_works_as_a_file_for_the_command(tmp_path):
    (tmp_path / "mine.py").write_text(script("extending.md"))
    (tmp_path / "rms.mlir").write_text(
        re.search(r'RMS = """(.*?)"""', script("extending.md"), re.DOTALL)[1]
    )
    flags = [f"--load={tmp_path / 'mine.py'}", "--input=2x2xf32=1 7 3 -3"]
    assert (
        "2xf32=5 3" in CliRunner().invoke(main, ["run", str(tmp_path / "rms.mlir"), *flags]).output
    )


def test_the_debugging_page_shows_what_its_code_prints(capsys):
    exec(script("debugging.md"), {})
    page = (DOCS / "debugging.md").read_text(encoding="utf-8")
    lines = capsys.readouterr().out.splitlines()
    assert lines and [line for line in lines if line.rstrip() not in page] == []


def test_a_new_definition_replaces_the_old_one_even_for_a_long_text():
    text = TWICE + "//" + "-" * warm_start.SHORTEST_TEXT
    for factor in (3, 2):
        define_twice(factor)
        assert tinyiree.compile(text)([1, 2]).tolist() == [factor, 2 * factor]


def test_the_cache_of_programs_is_off_while_anything_is_added(monkeypatch, tmp_path):
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(warm_start, "_own_source", lambda: warm_start._IMPORTED_SOURCE)

    def entries_after_compiling(comment):
        tinyiree.compile(f"{DOUBLE}// {comment * warm_start.SHORTEST_TEXT}", device="python")
        return len(list(tmp_path.glob("programs/*")))

    assert entries_after_compiling("a") == 1
    with monkeypatch.context() as patch:
        patch.setitem(RULES, "stablehlo.add", [lambda op, builder: None])
        assert entries_after_compiling("b") == 1
    define_twice()
    assert entries_after_compiling("c") == 1


def test_a_wrong_decomposition_is_blamed_and_shrunk():
    define_twice(3)
    assert tinyiree.blame(TWICE).pass_name == "decompose"
    assert tinyiree.shrink(TWICE).arguments[0].shape == (1,)


def test_several_operands_and_results():
    def decomposition(op, builder):
        return [builder.op(name, *op.operands) for name in ("minimum", "maximum")]

    @define_op("my.order", result_type=lambda op: [same_type(op)] * 2, decomposition=decomposition)
    def order(op, x, y):
        return np.minimum(x, y), np.maximum(x, y)

    text = """func.func @main(%x: T, %y: T) -> (T, T) {
      %r:2 = "my.order"(%x, %y) : (T, T) -> (T, T)
      return %r#0, %r#1 : T, T
    }""".replace("T", "tensor<i32>")
    assert tinyiree.interpret(text, 5, 2) == tinyiree.compile(text)(5, 2) == (2, 5)


def overwrite(op, x):
    x *= 2
    return x


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"meaning": lambda op, x: x[:1]}, r"must give tensor<2xf32>, but gave shape \(1,\)"),
        ({"meaning": lambda op, x: None}, "gave no array"),
        ({"meaning": overwrite}, "the meaning of my.twice raised ValueError: .*read-only"),
        ({"meaning": lambda op, x, y: x}, "takes 2 operands, but has 1"),
        ({"result_type": lambda op: op["size"]}, "its result_type raised KeyError"),
        ({"result_type": lambda op: (2,)}, "must give a TensorType"),
        ({"result_type": lambda op: TensorType([3], "f4")}, "must be tensor<3xf32>"),
        ({"decomposition": None}, "my.twice cannot be compiled"),
        (
            {"decomposition": lambda op, b: b.op(op.name, *op.operands)},
            "decompose raised Recursion",
        ),
        ({"attributes": {"size": list}}, "the attribute size must be bool, int"),
    ],
)
def test_mistakes_in_a_definition_are_errors(changes, message):
    with pytest.raises(tinyiree.Error, match=message):
        define_twice(**changes)
        tinyiree.interpret(TWICE, [1, 2])
        tinyiree.compile(TWICE)


@pytest.mark.parametrize("name", ["twice", "stablehlo.add", "mhlo.twice", 'my."op"', None])
def test_a_name_must_be_in_a_dialect_of_ones_own(name):
    with pytest.raises(tinyiree.Error, match="dialect"):
        define_op(name, result_type=same_type)
