"""Beginners' mistakes. Each message names the student's line and the mend, in under ten lines."""

import pickle
import re
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiree
from tinyiree.cli import main
from tinyiree.cli.user_passes import load_file, load_pass
from tinyiree.course import grade
from tinyiree.explore.page.data import page_data
from tinyiree.ir import Module, rewrite
from tinyiree.ir.definitions import DEFINITIONS

PROGRAM = """func.func @main(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %four = stablehlo.constant dense<4.0> : tensor<2x3xf32>
  %y = stablehlo.divide %x, %four : tensor<2x3xf32>
  %t = stablehlo.transpose %y, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %z = stablehlo.tanh %t : tensor<3x2xf32>
  return %z : tensor<3x2xf32>
}"""
IMPORTS = """from dataclasses import replace
import numpy as np
from tinyiree.ir import Builder, Module, TensorType, define_op, remark, rewrite
"""
FLAT = "[*module.walk()]"


def in_rule(lines, name="divide", repeat=False):
    """The student's file. The line that is to be named ends in `# here`."""
    lines = lines if "# here" in lines else f"{lines}  # here"
    return f"""{IMPORTS}
def mine(module):
    def rule(op, builder):
        if op.name != "stablehlo.{name}":
            return None
        x, c = op.operands[0], op.operands[-1]
{textwrap.indent(lines, " " * 8)}
        return None

    return rewrite(module, rule, repeat={repeat})
"""


def in_pass(lines):
    body = textwrap.indent(f"{lines}  # here", " " * 4)
    return f"{IMPORTS}\ndef rule(op, builder):\n    return None\n\ndef mine(module):\n{body}\n"


def in_op(**changes):
    parts = {
        "type": "return op.operands[0].type",
        "meaning": "return x / 4",
        "decomposition": 'return builder.op("multiply", op.operands[0], 0.25)',
    } | {part: f"{line}  # here" for part, line in changes.items()}
    return f"""{in_rule('return builder.op("my.quarter", x)').replace("# here", "")}
def quarter_type(op):
    {parts["type"]}

def decompose(op, builder):
    {parts["decomposition"]}

@define_op("my.quarter", result_type=quarter_type, decomposition=decompose)
def quarter(op, x):
    {parts["meaning"]}
"""


MISTAKES = {
    # What a rule returns.
    "a number": (in_rule("return 0"), r"builder.like\(op.result, 0\)"),
    "an array": (in_rule("return c.constant * 2"), r"builder.constant\(array\)"),
    "False": (in_rule("return c.constant is None and x"), "return None to keep"),
    "the op": (in_rule("return op"), "return None to keep"),
    "another op": (in_rule("return c.producer"), "use its .result"),
    "its own result": (in_rule("return op.result"), "return None to keep"),
    "its own results": (in_rule("return op.results", "tanh"), "return None to keep"),
    "a value made of its result": (
        in_rule('return builder.op("negate", op.result)'),
        "made without op.result",
    ),
    "a name": (in_rule('return "%x"'), "values come from"),
    "an empty list": (in_rule("return []"), "one value for each"),
    "both operands": (in_rule("return op.operands"), "one value for each"),
    "None in a list": (in_rule("return [None]"), "return None alone"),
    "another shape": (in_rule("return x", "transpose"), "the shape must stay"),
    "another element type": (
        in_rule("return builder.constant(np.zeros(op.result.shape))"),
        "builder.convert",
    ),
    "a value from further down": (
        in_rule(f"return builder.reshape({FLAT}[-1].result, x.shape)"),
        "only values from further up",
    ),
    "a builder of its own": (
        in_rule('return Builder().op("negate", x)'),
        "the builder that the rule is given",
    ),
    # What it asks of the builder.
    "use_count of an op": (in_rule("builder.use_count(op)"), "use its .result"),
    "users of an op": (in_rule("builder.users(op)"), "use its .result"),
    "replace an earlier op": (in_rule("builder.replace(c.producer, x)"), "ahead=True"),
    "replace a value": (in_rule("builder.replace(op.result, x)"), "value.producer"),
    "an op as operand": (in_rule('return builder.op("add", x, c.producer)'), "use its .result"),
    "None as operand": (in_rule('return builder.op("add", x, x.constant)'), "give None"),
    "operands in a list": (in_rule('return builder.op("add", [x, c])'), r"\*values"),
    "a number for ops": (in_rule('return builder.ops("add", x, 1)'), "builder.like"),
    "a value as constant": (in_rule("return builder.constant(c)"), "value.constant"),
    "an attribute by position": (
        in_rule('return builder.op("transpose", x, [1, 0])', "transpose"),
        r"keywords: permutation=",
    ),
    "an attribute left out": (in_rule('return builder.op("reverse", x)'), "dimensions=..."),
    "an attribute as it is printed": (
        in_rule('return builder.op("transpose", x, dims=[1, 0])', "transpose"),
        "it has permutation",
    ),
    "a misspelled op": (in_rule('return builder.op("multipy", x, c)'), "mean stablehlo.multiply"),
    "NumPy's name for an op": (in_rule('return builder.op("exp", x)'), "stablehlo.exponential"),
    "a method for an op": (in_rule("return builder.add(x, c)"), r'builder.op\("add"'),
    "a permutation spread out": (
        in_rule("return builder.transpose(x, 1, 0)"),
        "value, permutation",
    ),
    "a number for a shape": (in_rule("return builder.reshape(x, 6)"), "is a sequence"),
    "too few edges": (in_rule("return builder.pad(x, [1], [1])"), "each of the 2 dimensions"),
    "attributes as a dict": (
        in_rule('return builder.op("transpose", x, op.attributes)', "transpose"),
        r"\*\*attributes",
    ),
    "an attribute twice": (
        in_rule("return builder.op(op.name, x, permutation=[0, 1], **op.attributes)", "transpose"),
        "set permutation in the copy",
    ),
    "no type": (in_rule('return builder.op("reshape", x)'), "type=TensorType"),
    "no dtype": (
        in_rule("return builder.full(x.shape, 0)"),
        r"builder.full\(shape, element, dtype\)",
    ),
    "an f64 constant": (
        in_rule('return builder.op("multiply", x, builder.constant(0.25))'),
        "neither broadcast nor convert",
    ),
    "a size by true division": (in_rule("return builder.reshape(x, [x.size / 2, 2])"), "//"),
    "a size of -1": (in_rule("return builder.reshape(x, [-1, 2])"), "every size"),
    "a rule that never ends": (
        in_rule('return builder.op("divide", x, c)', repeat=True),
        "return None for an op that is as it should be",
    ),
    # What it asks of ops and values.
    "the shape of an op": (in_rule("op.shape"), "op.result.shape"),
    "the operands of a value": (in_rule("c.operands"), "value.producer.operands"),
    "the shape of the operands": (in_rule("op.operands.shape"), "pick a value"),
    "made_by gives None": (in_rule('x.made_by("stablehlo.add").operands'), "test for None"),
    "constant gives None": (in_rule("1 / x.constant"), "value.constant"),
    "an array as a condition": (in_rule("bool(c.constant == 4)"), "np.all"),
    "arithmetic on values": (in_rule("return x * 0.25"), r'builder.op\("add"'),
    "a value as an array": (in_rule("return x.T", "transpose"), "compute with the builder"),
    "a misread attribute": (in_rule('op["dims"]', "transpose"), "it has permutation"),
    "an attribute after a dot": (in_rule("op.permutation", "transpose"), r'op\["permutation"\]'),
    "a misread key": (in_rule('op.attributes["dims"]', "transpose"), "it has permutation"),
    "an operand too many": (in_rule("op.operands[1]", "tanh"), "has 1 operand: test op.name"),
    "unpacking any op": (in_rule("a, b = op.operands", "tanh"), "test op.name first"),
    "MLIR's name for a dtype": (in_rule('return builder.convert(x, "bf16")'), "np.float32"),
    "operands by index": (in_rule("a, b = op"), "op.operands"),
    "changing an op": (in_rule('op.name = "stablehlo.multiply"'), "build a new op"),
    "changing attributes": (in_rule('op.attributes["a"] = 1'), r"dict\(op.attributes\)"),
    "changing a shape": (in_rule("x.shape[0] = 1"), r"list\(...\)"),
    "changing a constant": (in_rule("c.constant[0] = 1"), "array.copy"),
    "a remark without its op": (in_rule('remark("kept")'), r"remark\(op, text\)"),
    "a misspelled attribute of an op": (
        in_rule('return builder.insert(replace(op, attributes={"permutations": 1}))', "transpose"),
        "did you mean permutation",
    ),
    # The pass around it.
    "no return": (in_pass("rewritten = rewrite(module, rule)"), "return rewrite"),
    "a function for a module": (in_pass('return module["main"]'), r"Module\(\[function\]\)"),
    "arguments swapped": (in_pass("return rewrite(rule, module)"), "the module first"),
    "rewriting a function": (in_pass('return rewrite(module["main"], rule)'), "whole module"),
    "looping over a module": (in_pass("return [op for op in module]"), r"module.walk\(\)"),
    "a rule for a pass": (f"{IMPORTS}def mine(op, builder):  # here\n    pass", "this is a rule"),
    "a rule without a builder": (
        in_pass("return rewrite(module, lambda op: None)"),
        r"\(op, builder\)",
    ),
    "a misspelled plan": (
        in_pass("return Module(f.with_attributes(tiles=(1, 1)) for f in module.functions)"),
        "write tile$",
    ),
    # An op of one's own.
    "a shape for a type": (in_op(type="return op.operands[0].shape"), "TensorType"),
    "a type from the result": (in_op(type="return op.result.type"), "from op.operands"),
    "a meaning of another shape": (in_op(meaning="return x.sum()"), "an array of the shape"),
    "a meaning in place": (in_op(meaning="x /= 4"), "array.copy"),
    "a decomposition without return": (in_op(decomposition="y = op.operands"), "return the value"),
    "a decomposition to itself": (in_op(decomposition="return op.result"), "from op.operands"),
    "a decomposition to a number": (in_op(decomposition="return 0"), "builder.like"),
}
# These leave the program right, so they are warnings.
OVERSIGHTS = {
    "a name without its dialect": (in_rule('op.name == "divide"'), "mean stablehlo.divide"),
    "a misspelled name": (in_rule('op.name in ("stablehlo.devide",)'), "mean stablehlo.divide"),
    "made_by without a dialect": (in_rule('c.made_by("constant")'), "mean stablehlo.constant"),
    "a dtype as it is printed": (in_rule('x.dtype == "f32"'), "write 'float32'"),
    "an op that is not returned": (in_rule('builder.op("multiply", x, 0.25)'), "return it"),
    "a module that is not returned": (
        in_pass('rewrite(module, lambda op, b: op.operands[0] if "tanh" in op.name else None)')
        + "    return module",
        "return the new module",
    ),
}


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path))
    (tmp_path / "quarter.mlir").write_text(PROGRAM)
    yield tmp_path / "mine.py"
    DEFINITIONS.pop("my.quarter", None)
    load_file.cache_clear()


def marked_line(source):
    [number] = [n for n, line in enumerate(source.splitlines(), 1) if line.endswith("# here")]
    return number


def pipeline_with(file, source):
    file.write_text(source)
    return tinyiree.default_pipeline().insert_after("inline", load_pass(f"{file}:mine"))


def assert_helps(message, place, mend):
    assert place in message and re.search(mend, message, re.MULTILINE), message
    assert len(message.splitlines()) < 10 and "Traceback" not in message, message


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_told_at_its_line(file, name):
    source, mend = MISTAKES[name]
    pipeline = pipeline_with(file, source).until("decompose")
    try:
        message = str(tinyiree.blame(PROGRAM, pipeline=pipeline))
    except tinyiree.UnsupportedError as error:
        message = str(error)
    assert_helps(message, f"{file}, line {marked_line(source)}, in", mend)


@pytest.mark.parametrize("name", [name for name in MISTAKES if "meaning" not in name])
def test_the_command_says_the_same(file, name):
    source, mend = MISTAKES[name]
    file.write_text(source)
    program, flag = str(file.with_name("quarter.mlir")), f"--insert-after=inline={file}:mine"
    result = CliRunner().invoke(main, ["opt", program, flag, "--compile-to=decompose"])
    assert result.exit_code == 1
    assert_helps(result.stderr, f"{file}, line {marked_line(source)}, in", mend)


@pytest.fixture
def run_cell(file, monkeypatch, capsys):
    shells = pytest.importorskip("IPython.core.interactiveshell")
    monkeypatch.setenv("IPYTHONDIR", str(file.parent))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    config = pytest.importorskip("traitlets.config").Config({"HistoryManager": {"enabled": False}})
    shell = shells.InteractiveShell.instance(config=config)
    shell.run_cell("import tinyiree\n%load_ext tinyiree").raise_error()
    shell.user_ns["module"] = tinyiree.parse(PROGRAM)

    def run(cell):
        capsys.readouterr()
        shell.run_cell(cell, store_history=True)
        return re.sub(r"\x1b\[[\d;]*m", "", "".join(capsys.readouterr()))

    yield run
    shell.clear_instance()
    del tinyiree.Error._render_traceback_


def test_a_notebook_says_the_same_with_a_pipeline_or_without(run_cell):
    for name in "a number", "its own result", "the shape of an op", "a misread attribute":
        source, mend = MISTAKES[name]
        run_cell(source)
        for cell in (
            "mine(module)",
            "tinyiree.compile(module, tinyiree.default_pipeline().insert_after('inline', mine))",
        ):
            message = run_cell(cell)
            assert_helps(message, f"], line {marked_line(source)}, in rule", mend)
            assert "Cell In[" in message and "stablehlo." in message and ".py" not in message


def test_the_explorer_says_the_same(file):
    source, mend = MISTAKES["a number"]
    trace = tinyiree.trace(PROGRAM, pipeline=pipeline_with(file, source))
    message = page_data(trace)["failure"]["error"]
    assert_helps(message, f"{file}, line {marked_line(source)}, in rule: return 0", mend)


@pytest.mark.parametrize(
    ("source", "mend"),
    [
        (in_rule("return op.result", "convolution"), "To mend it: return None to keep"),
        (in_rule('x.made_by("pad")', "convolution"), "mean stablehlo.pad"),
    ],
    ids=["a mistake", "an oversight"],
)
def test_the_grader_says_the_same(file, source, mend):
    file.write_text(source.replace("mine", "pad_convolutions"))
    [first, *_] = grade(load_pass(f"{file}:pad_convolutions")).sheets[0].marks
    head = "\n".join(first.feedback.splitlines()[:9])
    assert_helps(head, f"See line {marked_line(source)} of your code", mend)


@pytest.mark.parametrize("name", OVERSIGHTS)
def test_an_oversight_is_a_warning_and_a_remark(file, name):
    source, mend = OVERSIGHTS[name]
    with pytest.warns(UserWarning, match=mend) as caught:
        trace = tinyiree.trace(PROGRAM, pipeline=pipeline_with(file, source).until("mine"))
    assert [(each.filename, each.lineno) for each in caught] == [(str(file), marked_line(source))]
    assert [each.text for each in trace["mine"].remarks] == [str(caught[0].message)]


def test_blame_shows_the_pass_that_wrote_a_bad_plan():
    def halve(module):
        return Module(f.with_attributes(tile=(0.5,)) for f in module.functions)

    pipeline = tinyiree.default_pipeline().insert_after("tile-dispatches", halve)
    message = str(tinyiree.blame(PROGRAM, pipeline=pipeline))
    assert_helps(message, "in halve: def halve(module):", "`tile` must be a tuple")


def test_a_file_that_does_not_load_is_told_at_its_line(file):
    file.write_text("import numpy as np\n\nnp.zeros(2).shape[0] = 1\n")
    with pytest.raises(tinyiree.Error, match=r"raised TypeError.*\n.*mine.py, line 3, in"):
        load_pass(f"{file}:mine")


@pytest.mark.filterwarnings("error")
def test_what_only_looks_like_a_mistake_still_works():
    class Found(Exception):
        pass

    def find(op, builder):
        raise Found(op)

    def reinsert(op, builder):
        builder.insert(op)
        yield from op.results

    def cancel(op, builder):  # it deletes the transpose, and then its only use
        if op.name == "stablehlo.tanh":
            return builder.like(op.result, 1)
        return op.result if op.name == "stablehlo.transpose" else None

    module = tinyiree.parse(PROGRAM)
    with pytest.raises(Found):
        rewrite(module, find)
    rewrite(module, lambda op, builder: None)  # as a visitor
    assert str(rewrite(module, reinsert)) == str(module)
    assert tinyiree.interpret(rewrite(module, cancel), np.zeros((2, 3), np.float32)).all()
    marked = module["main"].with_attributes(tiled=True, costs=[1.5], old_tile=[1])
    assert marked.attributes == {"tiled": True, "costs": [1.5], "old_tile": [1]}


@pytest.mark.parametrize("name", ["a number", "a misread attribute"])
def test_what_a_rule_raises_can_cross_to_another_process(file, name):
    file.write_text(MISTAKES[name][0])
    with pytest.raises((tinyiree.Error, KeyError)) as caught:
        load_pass(f"{file}:mine")(tinyiree.parse(PROGRAM))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_profiler_is_left_running(file):
    pipeline, events = pipeline_with(file, MISTAKES["a number"][0]), []
    sys.setprofile(profiler := lambda *event: events.append(1))
    try:
        with pytest.raises(tinyiree.Error, match=r"mine.py, line \d+, in rule"):
            pipeline.run(tinyiree.parse(PROGRAM))
        assert sys.getprofile() is profiler
    finally:
        sys.setprofile(None)


def test_numpy_integers_and_lists_are_attributes_too():
    def rule(op, builder):
        if op.name == "stablehlo.transpose":
            return builder.insert(replace(op, attributes={"permutation": [*np.array([1, 0])]}))

    def replan(module):
        def again(f):
            names = {"loops", "tile", "lanes"} & f.attributes.keys()
            return f.with_attributes(**{name: np.array(f.attributes[name])[()] for name in names})

        return Module(map(again, module.functions))

    pipeline = tinyiree.default_pipeline().insert_after("tile-dispatches", replan)
    pipeline = pipeline.insert_after("inline", lambda module: rewrite(module, rule))
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert np.allclose(tinyiree.compile(PROGRAM, pipeline, device="python")(x), np.tanh(x.T / 4))
