"""Runs cells in a real IPython shell."""

import html
import re
import sys

import numpy as np
import pytest

import tinyiree

interactiveshell = pytest.importorskip("IPython.core.interactiveshell")

NEGATE = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.negate %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}"""


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    config = pytest.importorskip("traitlets.config").Config({"HistoryManager": {"enabled": False}})
    shell = interactiveshell.InteractiveShell.instance(config=config)
    shell.run_cell("import tinyiree\n%load_ext tinyiree").raise_error()
    shell.user_ns["text"] = NEGATE
    yield shell
    shell.clear_instance()


@pytest.fixture
def run(shell, capsys):
    def run(cell):
        capsys.readouterr()
        shell.run_cell(cell, store_history=True)
        return re.sub(r"\x1b\[[\d;]*m", "", "".join(capsys.readouterr()))

    return run


def shown(shell, thing):
    """The words that a browser would show."""
    markup = shell.display_formatter.format(thing)[0]["text/html"]
    assert "<script" not in markup
    return html.unescape(re.sub("<[^>]*>", "", markup.replace("</td>", "|")))


def test_magic_assigns_or_shows_a_module(shell, run):
    assert run(f"%%mlir negate  # a comment\n{NEGATE}") == ""
    assert tinyiree.interpret(shell.user_ns["negate"], [1, 2, 3, 4]).tolist() == [-1, -2, -3, -4]
    assert "stablehlo.negate %x" in run(f"%%mlir\n{NEGATE}")
    assert "name of a variable" in run(f"%%mlir two words\n{NEGATE}")


@pytest.mark.parametrize("blank_lines", [0, 2])
def test_magic_points_at_the_line_of_the_cell(run, blank_lines):
    cell = "\n" * blank_lines + "%%mlir\n" + NEGATE.replace("negate %x", "negate %y")
    message, line, caret = run(cell).splitlines()
    assert message.startswith(f"<cell>:{3 + blank_lines}:") and "error:" in message
    assert line == cell.splitlines()[2 + blank_lines] and caret.strip() == "^"


def test_an_error_is_only_its_message_unless_verbose(run):
    [message] = run("tinyiree.default_pipeline().without('nothing')").splitlines()
    assert message.startswith("error: the pipeline has no pass named nothing")
    run("%xmode Verbose")
    assert "_position" in run("tinyiree.default_pipeline().without('nothing')")


@pytest.mark.parametrize("is_colab", [False, True])
@pytest.mark.parametrize("fault", ["1 / 0", "module['absent']"])
def test_a_failing_pass_keeps_its_own_frames(shell, run, fault, is_colab, monkeypatch):
    if is_colab:
        monkeypatch.delattr(type(shell.compile), "format_code_name", raising=False)
    names_cells = hasattr(shell.compile, "format_code_name")
    cell = r"Cell In\[\d+\]" if names_cells else r"<ipython-input-\d+-\w+>"
    run(f"def helper(module):\n    return {fault}\ndef mine(module):\n    return helper(module)")
    output = run("tinyiree.compile(text, tinyiree.default_pipeline().insert_after('inline', mine))")
    message, _, frames = output.partition("note:")[0].partition("\n")
    assert re.findall(rf"{cell}, line (\d), in (\w+)", frames) == [
        ("4", "mine"),
        ("2", "helper"),
    ]
    assert fault in frames and ".py" not in frames and "the pass mine" in message


def test_other_exceptions_and_handlers_are_left_alone(shell, run):
    shell.set_custom_exc((KeyError,), lambda *args, **keywords: print("handled"))
    run("%reload_ext tinyiree")
    assert run("{}[0]") == "handled\n"
    assert "Traceback" in run("1 / 0")


def test_a_module_is_escaped_summarized_and_cut(shell):
    ops = "\n".join(f"%v{n} = stablehlo.constant dense<1> : tensor<i32>" for n in range(1100))
    weights = f"%w = stablehlo.constant dense<{list(range(500))}> : tensor<500xi32>"
    module = tinyiree.parse(f'func.func @"<script>"() {{\n{weights}\n{ops}\nreturn\n}}')
    for thing in module, module.functions[0]:
        words = shown(shell, thing)
        assert '@"<script>"' in words and "500 values from 0 to 499" in words
        assert "%v1099" not in words and "104 more lines" in words


def test_pipelines_programs_and_measurements(shell):
    def mine(module):
        """Keeps <script> as it is."""
        return module

    pipeline = tinyiree.default_pipeline().insert_after("inline", mine)
    words = shown(shell, pipeline)
    assert "mine|Keeps <script> as it is.|" in words
    assert all(f"|{name}|" in words for name in pipeline.names)
    program = tinyiree.compile(NEGATE, pipeline)
    assert "@main|tensor<4xf32>|tensor<4xf32>|0 B|" in shown(shell, program)
    assert "negate_4|100.0%|" in shown(shell, program.profile(np.ones(4, np.float32)))
    assert re.search(r"\|mine\|.*\|negate_4\|", shown(shell, program.compile_times))
