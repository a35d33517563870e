"""Checks that students never get. They count when you grade with `--with`."""

from checks import check_sums, product

from tinyiree.course.grading import Check, Outcome, Random, Work, judge


def check_other_factors(work: Work, random: Random) -> Outcome:
    """A pass that does nothing would keep these products too, and must earn nothing."""
    if (sums := check_sums(work, random)).credit < 1:
        return sums
    return judge(work, [product(random, n) for n in (3, -2, 0.5)], lambda before, after: None)


CHECKS = (Check("Other products stay", 30, check_other_factors),)
