"""`grade`, `course grade` and `course grade-class`. A file costs a process, so few get one."""

import csv
import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiree
from tests.course.marking import edited, marks, solution
from tinyiree import samples
from tinyiree.cli import main
from tinyiree.course import grade, my_pipeline
from tinyiree.course.assignments import FOLDER, all_assignments, assignment_named
from tinyiree.course.grading import credit_for_ratio, students
from tinyiree.course.grading.classes import as_text
from tinyiree.course.grading.isolation import mark_file
from tinyiree.course.grading.marking import load_work, mark, no_marks
from tinyiree.course.grading.submissions import read_submission
from tinyiree.passes.pad_convolutions import pad_convolutions as built_in

PADDING = assignment_named("padding")
STARTER = (FOLDER / "padding/starter.py").read_text()
MERGES_ONES = edited("padding", "pad if filler is not None and filler == 0 else None", "pad")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


@pytest.fixture
def in_process(monkeypatch):
    """For tests of what happens around the marking: only the first check runs, and it runs here."""

    def first_check_only(assignment, file, seed, time_limit):
        try:
            first = mark(assignment.checks[0], load_work(assignment, file), seed)
        except tinyiree.Error as error:
            return no_marks(assignment.checks, error.message)
        return [first, *no_marks(assignment.checks[1:], first.feedback)]

    monkeypatch.setattr(students, "mark_file", first_check_only)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def defined(source):
    """The pass, as a notebook's cell would define it."""
    names = {}
    exec(source, names)
    return names["pad_convolutions"]


def test_assignments_are_numbered_in_a_row_and_ask_for_different_functions():
    assignments = all_assignments()
    assert [each.number for each in assignments] == list(range(1, len(assignments) + 1))
    functions = [name for each in assignments for name in each.functions]
    assert len(functions) == len(set(functions))
    assert {each.points for each in assignments} == {100}


def test_a_ratio_earns_credit_on_a_straight_line():
    assert [credit_for_ratio(r, 1, 3) for r in (0.5, 1, 2, 3, 9)] == [1, 1, 0.5, 0, 0]


def test_the_seed_decides_the_programs():
    idle = "def pad_convolutions(module): return module"
    first, again, other = (marks("padding", idle, "Two pads become one", seed=n) for n in (1, 1, 2))
    assert first == again != other


def test_a_student_gets_partial_credit_and_a_command_that_repeats_the_fault(run, tmp_path):
    noisy = "import sys\nprint('{junk'); print('junk', file=sys.stderr)\n" + MERGES_ONES
    file = write(tmp_path / "my work/padding (1).py", "\ufeff" + noisy.replace("\n", "\r\n"))
    output = run("course grade 'my work'").output
    assert "Padding a convolution: 90.6 of 100" in output and "junk" not in output
    assert "your pass pad_convolutions changed the results" in output
    [command] = [line for line in output.splitlines() if "tinyiree check" in line]
    assert sorted(path.name for path in file.parent.iterdir()) == ["counterexamples", file.name]
    assert "1 failed" in run(command.replace("tinyiree", "", 1)).output
    write(file.with_name("mended.py"), solution("padding"))
    command = command.replace(file.name, "mended.py")
    assert "1 passed" in run(command.replace("tinyiree", "", 1)).output


def test_a_function_from_a_notebook_is_graded_and_its_counterexample_runs():
    wrong = defined(MERGES_ONES)
    report = grade(wrong)
    assert (report.points, report.out_of) == (90.6, 100)
    html = report._repr_html_()
    assert html.count("<details open") == 1 and "tensor&lt;" in html and "tensor<" not in html
    small = report.counterexample
    assert max(np.size(each) for each in small.arguments) <= 3
    pipeline = my_pipeline(wrong).until("pad-convolutions")
    fault = tinyiree.blame(small.module, *small.arguments, pipeline=pipeline)
    assert fault.pass_name == "pad-convolutions"


def test_a_rule_from_the_starter_stands_for_its_pass():
    rule = defined(STARTER).__globals__["move_padding_out"]
    assert "Padding a convolution: 0 of 100\n  Not written yet." in repr(grade(rule))


def test_the_built_in_pass_earns_nothing_and_works_afterwards():
    assert grade(built_in).points == 0
    text, _ = samples.load("conv_relu")
    assert "stablehlo.pad" in str(built_in(tinyiree.parse(text)))


@pytest.mark.parametrize(
    ("work", "settings", "message"),
    [
        (lambda module: module, {}, "no assignment asks for a function named <lambda>"),
        (3, {}, "give a file, a folder or a function"),
        ("absent.py", {}, "no such file or folder"),
        (built_in, {"seed": -1}, "a seed is an integer"),
        (built_in, {"time_limit": float("nan")}, "a time limit is a number of seconds"),
    ],
)
def test_a_bad_call_is_an_error(work, settings, message):
    with pytest.raises(tinyiree.Error, match=message):
        grade(work, **settings)


def test_a_crash_costs_one_check_and_the_rest_go_on(tmp_path):
    source = solution("padding").replace(
        "    return rewrite(",
        "    if 'reverse = ' in str(module) and not MET:\n"
        "        import os; os._exit(7)\n"
        "    return rewrite(",
    )
    # Only the first process crashes, which is in the third check.
    source += f"\nimport pathlib\nflag = pathlib.Path({str(tmp_path / 'flag')!r})\n"
    source += "MET = flag.exists()\nflag.touch()\n"
    found = mark_file(PADDING, write(tmp_path / "padding.py", source), 0, 600)
    assert [each.points for each in found] == [25, 20, 0, 20, 15]
    assert "ended Python" in found[2].feedback and "status 7" in found[2].feedback


def test_a_hang_while_loading_is_stopped_once_and_its_line_is_named(tmp_path):
    file = write(tmp_path / "padding.py", "import time\ntime.sleep(600)\n")
    for each in mark_file(PADDING, file, 0, 2):
        assert each.points == 0 and "took more than 2 seconds" in each.feedback
        assert "line 2 of your code" in each.feedback


def test_a_hang_costs_only_its_check_and_gets_a_note_in_the_table(run, tmp_path):
    source = """import time
def pad_convolutions(module):
    if "stablehlo.pad" in str(module):
        time.sleep(600)
    raise NotImplementedError
"""
    write(tmp_path / "class/a.py", source)
    run("course grade-class class --seed=1 --time-limit=3")
    row = (tmp_path / "grades/grades.csv").read_text("utf-8-sig").splitlines()[1]
    assert "'Two pads become one' of padding took more than 3 seconds" in row
    feedback = (tmp_path / "grades/reports/a/feedback.txt").read_text("utf-8")
    assert "This check took more than 3 seconds" in feedback and "Not written yet" in feedback


def test_sys_exit_in_a_pass_is_feedback():
    source = "import sys\ndef pad_convolutions(module):\n    sys.exit(3)\n"
    [found] = marks("padding", source, "Padding moves out")
    assert found.feedback.startswith("SystemExit: 3\nSee line 3 of your code")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("def pad_convolutions(module)\n", "padding.py, line 1, is not valid Python"),
        ("import sys\nsys.exit()\n", "could not be loaded. SystemExit"),
        ("import absent_module\n", "No module named 'absent_module'"),
        (STARTER.encode("utf-16"), "saved as UTF-16"),
        ((STARTER + "# café").encode("latin-1"), "is not UTF-8 text"),
        (b"\0\0\0", "null bytes"),
    ],
)
def test_a_file_that_cannot_be_loaded_gets_the_cause(tmp_path, content, message):
    file = write(tmp_path / "padding.py", content)
    assert read_submission(file).files == {"padding": [file]}
    with pytest.raises(tinyiree.Error, match=message):
        load_work(PADDING, file)


def test_a_class_gets_a_row_for_every_submission(run, tmp_path, in_process):
    right = solution("padding")
    files = {
        "007.py": right,
        "007/hw3/Final Version.PY": STARTER,
        "=1+1/padding.py": "def pad_convolutions(:",
        "student-a_LATE_12_345_padding-1.py": right,
        "student-b_6_assignsubmission_file/padding.py": STARTER,
        "student-b_6_assignsubmission_file/padding-1.py.txt": right,
        "student-b_6_assignsubmission_file/__MACOSX/._padding.py": b"\0\5",
        "student-c/.ipynb_checkpoints/padding-checkpoint.py": right,
        "student-d.zip": b"PK",
        "student-e/padding.ipynb": "{}",
        "student-f/notes.py": "x = 1",
        "étudiant-学生.py": right,
        "__MACOSX/._007.py": b"\0\5",
    }
    for name, content in files.items():
        write(tmp_path / "class" / name, content)
    result = run("course grade-class class --seed=31415926535897932384626")
    assert result.exit_code == 0 and "Not submissions: __MACOSX" in result.output

    data = (tmp_path / "grades/grades.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf")
    heading, *rows = csv.reader(data.decode("utf-8-sig").splitlines())
    assert heading == ["submission", "padding", "total", "notes"]
    expected = {
        "'007": (0, "Not written yet."),
        "'007.py": (25, ""),
        "'=1+1": (0, "line 1, is not valid Python"),
        "student-a_LATE_12_345_padding-1": (25, ""),
        "student-b_6_assignsubmission_file": (25, "the best counts"),
        "student-c": (0, "The folder has no work in it."),
        "student-d": (0, "student-d.zip is an archive"),
        "student-e": (0, "padding.ipynb is a notebook"),
        "student-f": (0, "notes.py defines no function that an assignment asks for"),
        "étudiant-学生": (25, ""),
    }
    assert sorted(row[0] for row in rows) == sorted(expected)
    for name, points, total, notes in rows:
        assert float(points) == float(total) == expected[name][0] and expected[name][1] in notes
        report = tmp_path / "grades/reports" / name.removeprefix("'")
        assert json.loads((report / "results.json").read_text())["score"] == float(total)
        feedback = (report / "feedback.txt").read_text(encoding="utf-8")
        assert "31415926" not in feedback and "class" not in feedback

    again = run("course grade-class class --seed=1")
    assert again.exit_code == 1 and "already exists" in again.output
    assert (tmp_path / "grades/grades.csv").read_bytes() == data


def test_what_a_spreadsheet_would_convert_gets_an_apostrophe():
    for name in [
        "=A1",
        "+1",
        "-1",
        "@x",
        "\t=1",
        " 7",
        "007",
        "1e5",
        "1-2",
        "TRUE",
        "Mar-01",
        "'a",
    ]:
        assert as_text(name) == f"'{name}"
    for name in ["student-a", "s007", "学生", "may", ""]:
        assert as_text(name) == name


def test_gradescope_gets_a_test_for_each_check_even_without_a_file(run, tmp_path, in_process):
    swapped = edited("padding", 'op["padding"][s][0]', 'op["padding"][s][1]')
    write(tmp_path / "submission/padding.py", swapped)
    run("course grade submission --assignment=padding --assignment=folding --gradescope=a/b.json")
    results = json.loads((tmp_path / "a/b.json").read_text())
    assert results["score"] == 0 and results["output"] == "No file defines fold_constants."
    assert results["output_format"] == results["test_output_format"] == "text"
    assert sum(test["max_score"] for test in results["tests"]) == 200
    first = results["tests"][0]
    assert (first["number"], first["status"], first["score"]) == ("3.1", "failed", 0)
    assert "check.expect" in first["output"]
    assert [path.name for path in (tmp_path / "submission").iterdir()] == ["padding.py"]


def test_nothing_to_grade_is_an_error_that_says_why(run, tmp_path):
    write(tmp_path / "class/work.zip", b"PK")
    for command in ["grade class", "grade class/work.zip", "grade-class class --seed=1"]:
        result = run(f"course {command}")
        assert result.exit_code == 1 and "work.zip is an archive" in result.output
    assert "choose from new_op, folding" in run("course grade class --assignment=pad").output
