import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tinyiree.course import show
from tinyiree.explore.displays import ir_html
from tinyiree.ir import Region, Value, core, parser


def smaller(a, b):
    return "<script>" if a < b else "&amp;"


def test_the_heading_leads_to_the_same_lines_of_the_file():
    excerpt = show(Region)
    start = int(excerpt.heading.removeprefix("tinyiree.ir.core, line "))
    lines = Path(core.__file__).read_text(encoding="utf-8").splitlines()[start - 1 :]
    assert "class Region:" in excerpt.text
    assert "\n".join(lines).startswith(excerpt.text)
    assert repr(excerpt) == f"# {excerpt.heading}\n{excerpt.text}"


def test_methods_properties_modules_and_wrapped_functions():
    assert show(Region.walk).text.startswith("def walk(")
    assert show(Value.shape).text.startswith("@property\ndef shape(")
    assert show(core).heading == "tinyiree.ir.core"
    assert show(parser.parse_with_resources).heading.startswith("tinyiree.ir.parser, line ")


def test_the_source_stays_text_in_html():
    html = show(smaller)._repr_html_()
    assert "<script>" not in html
    assert show(smaller).text in unescape(re.sub("<[^>]*>", "", html))


def test_source_and_ir_bring_their_own_monospace_font():
    module = tinyiree.parse("func.func @main() { return }")
    for html in show(smaller)._repr_html_(), ir_html(module):
        assert re.search(r'<pre style="[^"]*font:[^;"]*monospace', html)


def test_colours_read_on_light_and_on_dark():
    html = show(core)._repr_html_()
    colours = set(re.findall(r"color: ?#(\w{6})", html))
    assert len(colours) > 3
    assert set(re.findall(r"background[\w-]*: ?(\w+)", html)) == {"none"}
    for colour in colours:
        channels = np.array(list(bytes.fromhex(colour))) / 255
        luminance = ((channels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]
        assert min(1.05 / (luminance + 0.05), (luminance + 0.05) / 0.056) > 3  # WCAG contrast


@pytest.mark.parametrize("thing", [len, np.add, "simplify", 3])
def test_what_has_no_source_is_refused(thing):
    with pytest.raises(tinyiree.Error, match="show takes a function, class or module"):
        show(thing)


@pytest.mark.notebooks
def test_a_chart_takes_the_colours_of_its_page(tmp_path):
    import nbclient
    from nbformat.v4 import new_code_cell, new_notebook

    cells = [
        "import matplotlib.pyplot as plt\nfrom tinyiree.course import follow_theme\nfollow_theme()",
        "plt.plot([1, 2], label='a')\nplt.legend()\nplt.title('b')\nplt.xlabel('c');",
    ]
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells])
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=180)
    [output] = notebook.cells[1].outputs
    svg = output.data["text/html"]
    assert not notebook.cells[0].outputs and "image/png" in output.data and "<style" not in svg
    assert set(re.findall(r"(?:fill|stroke): (#\w+|current\w+)", svg)) == {
        "currentColor",
        "#1f77b4",
    }
