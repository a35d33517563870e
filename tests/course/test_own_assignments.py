"""An instructor's own assignment, from `course new` to `grades.csv`, and lessons week by week."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tinyiree.cli import main
from tinyiree.course import grade, own, syllabus
from tinyiree.course.grading import Assignment, Check, Outcome, Work, judge_size
from tinyiree.course.grading.faults import CheckError
from tinyiree.course.grading.marking import load_work, mark
from tinyiree.course.starting import course_files

HOME = Path("my sums/twice")
SOLUTION, OPTION = HOME / "private/solution.py", f"'--with={HOME.as_posix()}'"


def run(line):
    return CliRunner().invoke(main, shlex.split(line.strip())[1:], catch_exceptions=False)


@pytest.fixture
def advice(tmp_path, monkeypatch):
    """The commands that `course new` prints."""
    monkeypatch.chdir(tmp_path)
    return re.findall("  tinyiree.*", run(f"tinyiree course new '{HOME.as_posix()}'").output)


def change(file, old, new):
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, new), "utf-8")


def test_it_is_handed_out_without_its_secrets_and_graded_with_them(advice):
    for name in "solution.py", "answers.md", "private/notes.md":
        (HOME / name).write_text("secret")
    assert "100 of 100" in run(advice[0]).output
    run(advice[1])
    files = sorted(path for path in Path("handout").rglob("*") if path.is_file())
    place = Path("handout/assignments/13_twice")
    names = "grader/checks.py", "handout.md", "hints.md", "twice.py"
    assert files == [place / name for name in names]
    assert not re.search(r'secret|"add"|Other products', "".join(f.read_text() for f in files))

    shutil.copy(SOLUTION, place / "twice.py")
    report = grade("handout")
    assert (report.points, report.out_of, report.notes) == (70, 70, ())

    # The second student's pass is too eager, and comes with kinder checks.
    shutil.copytree(place, "class/a")
    shutil.copytree(place, "class/b")
    change(Path("class/b/twice.py"), " or (factor.constant != 2).any()", "")
    change(Path("class/b/grader/checks.py"), "70", "100")
    assert run(f"tinyiree course grade-class class --seed=5 {OPTION}").exit_code == 0
    rows = list(csv.reader(Path("grades/grades.csv").read_text("utf-8-sig").splitlines()))
    assert [row[:2] for row in rows] == [["submission", "twice"], ["a", "100.0"], ["b", "70.0"]]
    run("tinyiree course grade class/b --gradescope=results.json")
    assert json.loads(Path("results.json").read_text())["score"] == 0


def test_a_faulty_check_stops_the_grading(advice):
    change(HOME / "private/more_checks.py", "product(random, n)", "prodcut(random, n)")
    Path("class").mkdir()
    shutil.copy(SOLUTION, "class/a.py")
    result = run(f"tinyiree course grade-class class --seed=5 {OPTION}")
    assert result.exit_code == 1 and "'Other products stay' of twice is faulty" in result.output
    assert re.search(r"NameError.*\n.*more_checks.py, line \d+: return judge", result.output)
    assert len(Path("grades/grades.csv").read_text("utf-8-sig").splitlines()) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("after.walk()", "after.wlak()", "AttributeError"),
        ('builder.op("multiply"', 'builder.op("multiplied"', "fails on solution.py too"),
        ("    return judge(", "    judge(", "must return an Outcome"),
    ],
)
def test_so_does_any_other_slip_in_a_check(advice, old, new, message):
    change(HOME / "checks.py", old, new)
    assignment = own.load(HOME.absolute())
    with pytest.raises(CheckError, match=message):
        mark(assignment.checks[0], load_work(assignment, SOLUTION), 0)


def test_a_students_slip_costs_only_marks(advice):
    assignment = own.load(HOME.absolute())
    Path("mine.py").write_text("def twice_pass(module):\n    return modul\n")
    found = mark(assignment.checks[0], load_work(assignment, Path("mine.py")), 0)
    assert (found.points, found.note) == (0, "") and "modul" in found.feedback


def test_an_answer_that_a_check_cannot_handle_gets_a_note():
    check = Check("Sum", 10, lambda work, random: Outcome(work.function("f")() + 1))
    work = Work(Assignment("sums", 13, "Sums", (), (check,), (), ("f",)), {"f": dict})
    assert "TypeError outside the submission's code" in mark(check, work, 0).note


def test_the_size_after_an_added_pass_is_compared_with_the_pipeline_without_it(advice):
    assignment = own.load(HOME.absolute())
    product = assignment.checks[0].run.__globals__["product"]

    def products(module):
        return sum(op.name == "stablehlo.multiply" for op in module.walk())

    def check(work, random):
        return judge_size(
            work, [product(random, n) for n in (2, 3)], products, "products", full=0.5, none=1
        )

    found = mark(Check("Few", 10, check), load_work(assignment, SOLUTION), 0)
    assert found.points == 10 and "without your pass needs 2" in found.feedback


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"new '{HOME.as_posix()}'", "already exists"),
        ("new padding", "has an assignment named padding"),
        ("new 'week 3'", "needs a name like my_pass"),
        ("start out --with=.", "has no checks.py"),
        ("start out --only=paddings", "there is no lesson 'paddings'"),
        ("start out --week=13 --terms=1", "the weeks 1 to 12"),
    ],
)
def test_bad_input_is_an_error(advice, line, message):
    result = run(f"tinyiree course {line}")
    assert result.exit_code == 1 and message in result.output and not Path("out").exists()


def test_each_week_adds_its_lessons(advice):
    run("tinyiree course start out --week=1")
    assert len(list(Path("out").rglob("*.*"))) == 3  # two notebooks and the guide
    output = run("tinyiree course start out --week=2").output
    assert "Wrote 4 files" in output and "03_the_oracle" in output and "new_op.py" in output


def test_two_terms_hold_every_lesson_and_the_docs_give_both_syllabuses():
    lessons = syllabus.lessons_until(len(syllabus.TWO_TERMS), 2)
    assert list(course_files(lessons)) == list(course_files())
    page = (Path(__file__).parents[2] / "docs/teaching.md").read_text("utf-8")
    rows = re.findall(r"^\| \d+ \|.*?\|(.*?)\|(.*?)\|(.*?)\|$", page, re.MULTILINE)
    weeks = [
        {
            *re.findall(r"\d+", a),
            *(f"lab{n}" for n in re.findall(r"\d", b)),
            *re.findall(r"`(\w+)`", c),
        }
        for a, b, c in rows
    ]
    assert weeks == [set(week.split()) for week in (*syllabus.ONE_TERM, *syllabus.TWO_TERMS)]
