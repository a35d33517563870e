"""The handouts of assignments 4 to 6, tried with their reference solutions."""

import re
import sys

import pytest

from tests.course.marking import SOLUTIONS
from tinyiree.course.assignments import FOLDER, assignment_named


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("transposing", "[b, 0, 1, f]x[o, 0, 1, i]->[b, 0, 1, f]"),
        ("grouping", "stablehlo.dot_general"),
        ("dispatches", "flow.region"),
    ],
)
def test_the_example_runs_and_the_marks_are_as_listed(name, printed, monkeypatch, capsys):
    handout = (FOLDER / name / "handout.md").read_text(encoding="utf-8")
    for check in assignment_named(name).checks:
        assert f"| {check.name} | {check.points} |" in handout
    script, _ = re.findall(r"```python\n(.*?)```", handout, re.DOTALL)
    monkeypatch.syspath_prepend(SOLUTIONS)
    exec(script, {})
    del sys.modules[name]
    output = capsys.readouterr().out
    assert printed in output
    assert output.endswith("None\n")
