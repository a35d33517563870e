"""The grader, and what an assignment is written with.

An assignment is a folder with a `handout.md`, a `hints.md`, a `starter.py`, and checks that set
`ASSIGNMENT`. `tinyiree/course/template/` is the smallest, and `assignments/padding/` a real one.
"""

from tinyiree.course.grading.assignment import Assignment, Check, Outcome, Random, Slot
from tinyiree.course.grading.cases import judge_cases
from tinyiree.course.grading.judging import Job, find_mistake, judge, stages
from tinyiree.course.grading.programs import Example, convolution, example
from tinyiree.course.grading.quality import credit_for_ratio, judge_size, judge_speed
from tinyiree.course.grading.work import Work

__all__ = [
    "Assignment",
    "Check",
    "Example",
    "Job",
    "Outcome",
    "Random",
    "Slot",
    "Work",
    "convolution",
    "credit_for_ratio",
    "example",
    "find_mistake",
    "judge",
    "judge_cases",
    "judge_size",
    "judge_speed",
    "stages",
]
