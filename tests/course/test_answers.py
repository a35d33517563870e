"""Runs each notebook and lab as a student gets it, and again with its folded answers.

That takes minutes, so it needs `pytest -m notebooks`. TINYIREE_TEST_NOTEBOOKS names another folder
of them, such as a release's.
"""

import json
import os
import re
from pathlib import Path

import pytest

from tinyiree.course.starting import course_files

FOLDER = Path(os.environ.get("TINYIREE_TEST_NOTEBOOKS") or Path(__file__).parents[2] / "notebooks")
NOTEBOOKS = sorted([*FOLDER.glob("*.ipynb"), *FOLDER.glob("labs/*.ipynb")])
STARTED = {place for _, place in course_files()}  # what `course start` writes
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def answers(markdown):
    for folded in re.findall(r"<details>(.*?)</details>", markdown, re.DOTALL):
        yield from re.findall(r"```python\n(.*?)```", folded, re.DOTALL)


@pytest.mark.notebooks
@each_notebook
def test_it_runs_unsolved_and_solved(path, tmp_path, monkeypatch):
    import nbclient
    from nbformat import read
    from nbformat.v4 import new_code_cell

    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path / "cache"))
    unsolved, solved = read(path, as_version=4), read(path, as_version=4)
    solved.cells = [
        each
        for cell in solved.cells
        for each in (
            [cell] if cell.cell_type == "code" else map(new_code_cell, answers(cell.source))
        )
    ]
    folder = tmp_path / "work"
    folder.mkdir()
    for notebook in unsolved, solved:
        nbclient.execute(notebook, cwd=str(folder), timeout=180)
    assert not list(folder.iterdir())
    for cell in unsolved.cells:
        if cell.cell_type == "code" and 'check_answer("' in cell.source:
            assert "Not yet." in str(cell.outputs), cell.source


@each_notebook
def test_it_is_stored_clean(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    prose = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] != "code")
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    assert list(answers(prose))
    assert path.stem.startswith("12") or not re.search(r"(import|from) jax", code)
    for link in re.findall(r"\]\((?!https?:|#)([\w./]+\.(?:ipynb|md))", prose):
        assert (
            Path(os.path.normpath("notebooks" / path.parent.relative_to(FOLDER) / link)) in STARTED
        ), link


@each_notebook
def test_an_extra_that_it_needs_is_named_in_the_first_cell_with_the_command(path):
    first, *cells = ("".join(c["source"]) for c in json.loads(path.read_text("utf-8"))["cells"])
    imported = re.findall(r"^(?:import (jax|onnx)$|tinyiree\.(export)\()", "\n".join(cells), re.M)
    for extra in {"".join(each) for each in imported}:
        assert f'pip install ".[{extra}]"' in first and f'require_extra("{extra}")' in cells[0]


def test_the_notebooks_link_to_each_handout_and_its_hints():
    text = "".join(path.read_text(encoding="utf-8") for path in NOTEBOOKS)
    pages = [place for place in STARTED if place.name in ("handout.md", "hints.md")]
    assert len(pages) == 24 and all(f"(../{page.as_posix()})" in text for page in pages)
