"""Which lessons each week brings, for `course start --week`. `docs/teaching.md` has the topics.

A lesson is a notebook's number, "lab" and a lab's number, or an assignment's name.
"""

from tinyiree.errors import Error

ONE_TERM = (
    "1 2",
    "3 new_op",
    "4 folding",
    "5 padding",
    "11 lab5",
    "6 dispatches",
    "7 8 lab4",
    "9 10 lab2",
    "13 searching",
    "14 lab1 gradients",
    "15 16",
    "12 19",
)
TWO_TERMS = (
    "1 2",
    "3 new_op",
    "4 folding",
    "5 padding",
    "transposing",
    "11 lab5 grouping",
    "6 dispatches",
    "7 lab4 memory",
    "8 lab1",
    "9 lab2",
    "10 lab3 tiling",
    "12",
    # The second term gives most topics two weeks.
    "13",
    "searching",
    "14",
    "gradients",
    "15",
    "quantizing",
    "16",
    "17",
    "18",
    "backend",
    "19",
)


def lessons_until(week: int, terms: int) -> list[str]:
    weeks = ONE_TERM if terms == 1 else TWO_TERMS
    if not 1 <= week <= len(weeks):
        raise Error(f"that syllabus has the weeks 1 to {len(weeks)}, and no week {week}")
    return " ".join(weeks[:week]).split()
