"""`course start` and `course finish`: the two ends of the course."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import tinyiree
from tests.course.marking import SOLUTIONS, solution
from tinyiree.cli import main
from tinyiree.course import my_pipeline, starting
from tinyiree.course.assignments import FOLDER, all_assignments
from tinyiree.ir.definitions import DEFINITIONS


def course(*words):
    return CliRunner().invoke(main, ["course", *map(str, words)], catch_exceptions=False)


@pytest.fixture(autouse=True)
def forget_new_ops():
    known = set(DEFINITIONS)
    yield
    for name in set(DEFINITIONS) - known:
        del DEFINITIONS[name]


def test_start_writes_the_course_and_names_files_that_exist(tmp_path):
    output = course("start", tmp_path / "my course").output
    for path in re.findall(r"'(.*?)'", output):
        assert (tmp_path / path).exists()
    folder = tmp_path / "my course"
    assert f"jupyter lab --notebook-dir '{folder.as_posix()}' '" in output
    assert sorted(path.name for path in folder.iterdir()) == ["assignments", "notebooks"]
    assert list(folder.glob("notebooks/labs/*.ipynb"))
    for each in all_assignments():
        place = folder / f"assignments/{each.number}_{each.name}"
        assert {path.name for path in place.iterdir()} == {
            "handout.md",
            "hints.md",
            f"{each.name}.py",
        }
        assert "NotImplementedError" in (place / f"{each.name}.py").read_text(encoding="utf-8")


def test_start_keeps_work_and_restores_what_is_missing(tmp_path):
    course("start", tmp_path)
    work, hints = (tmp_path / "assignments/3_padding" / name for name in ("padding.py", "hints.md"))
    work.write_text("mine")
    hints.unlink()
    output = course("start", tmp_path).output
    assert work.read_text() == "mine" and hints.exists()
    assert "Wrote 1 file " in output and "hints.md" in output and "already there" in output


def test_start_leaves_litter_behind(tmp_path, monkeypatch):
    for name in ["a.ipynb", ".ipynb_checkpoints/a.ipynb", "labs/__pycache__/b.pyc"]:
        (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    monkeypatch.setattr(starting, "notebooks_folder", lambda: tmp_path / "source")
    course("start", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out/notebooks").iterdir()] == ["a.ipynb"]


def test_start_says_when_a_file_is_in_the_way(tmp_path):
    (tmp_path / "notebooks").write_text("mine")
    result = course("start", tmp_path)
    assert result.exit_code == 1 and "a file is in the way" in result.output
    assert (tmp_path / "notebooks").read_text() == "mine"


@pytest.mark.parametrize(
    "name", ["new_op", "folding", "padding", "gradients", "quantizing", "searching", "backend"]
)
def test_a_handout_lists_the_checks_that_are_run(name):
    handout = (FOLDER / name / "handout.md").read_text(encoding="utf-8")
    [assignment] = [each for each in all_assignments() if each.name == name]
    for check in assignment.checks:
        assert f"| {check.name} | {check.points} |" in handout


def test_my_pipeline_takes_the_solved_assignments_and_no_starter(tmp_path, capsys):
    starting.start(tmp_path)
    with pytest.raises(tinyiree.Error, match="no solved assignment"):
        my_pipeline(tmp_path)
    (tmp_path / "assignments/3_padding/padding.py").write_text(solution("padding"))
    my_pipeline(tmp_path)
    assert capsys.readouterr().out == "Your passes: pad-convolutions\n"
    (tmp_path / "old.py").write_text(solution("padding"))
    with pytest.raises(tinyiree.Error, match="answer the same assignment"):
        my_pipeline(tmp_path)


def test_all_the_reference_passes_together_compile_mobilenet():
    result = course("finish", SOLUTIONS)
    assert "MobileNetV3 matches the oracle" in result.output, result.output
    used = result.output.splitlines()[0].removeprefix("Your passes: ").split(", ")
    assert len(used) == sum(len(each.slots) for each in all_assignments())


def snippets(path):
    return re.findall(r"```python\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def in_notebooks(tmp_path, monkeypatch):
    """Where a notebook's kernel runs, in a student's folder."""
    starting.start(tmp_path)
    monkeypatch.chdir(tmp_path / "notebooks")


def test_each_handout_links_to_its_hints_and_shows_how_to_grade_it(in_notebooks):
    handouts = list(Path("../assignments").glob("*/handout.md"))
    assert len(handouts) == 12
    for handout in handouts:
        code = "".join(snippets(handout))
        paths = re.findall(r'(?:grade|my_pipeline)\("(.*?)"\)', code)
        assert 'grade("' in code and {Path(path) for path in paths} == {handout.parent}
        assert "](hints.md)" in handout.read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_snippets_of_the_course_page_run_in_a_notebook(in_notebooks, capsys):
    Path("../assignments/3_padding/padding.py").write_text(solution("padding"), encoding="utf-8")
    exec(solution("padding"), names := {})
    for snippet in snippets(Path(__file__).parents[2] / "docs" / "course.md"):
        exec(snippet.replace("mobilenet_v3_small", "conv_relu"), names)  # which compiles quickly
    assert names["small"] is None and names["logits"].shape == (1, 12, 12, 32)
