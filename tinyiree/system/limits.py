"""How many cores and how much memory this process may use, inside a container too."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

MEMBERSHIPS, CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """How many cores this process may use."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(visible or 1, _core_quota()))


@cache
def _core_quota() -> float:
    """A container may see every core of its machine, and be granted the time of half of one."""
    quotas = [*_numbers("", "cpu.max"), *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min((time / period for time, period in quotas if time > 0), default=math.inf)


def memory_bytes() -> float:
    """Infinite where the system does not say."""
    has = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 0
    return min(has if has > 0 else math.inf, _memory_quota())


@cache
def _memory_quota() -> float:
    quotas = [*_numbers("", "memory.max"), *_numbers("memory", "memory.limit_in_bytes")]
    return min((size for [size] in quotas), default=math.inf)


def _numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """What `files` hold in this process's control group, and in each group above it.

    Version 1 of Linux's control groups has a folder for each controller. Version 2 names none.
    """
    lines = MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (CONTROL_GROUPS / controller / each for each in (group, *group.parents)):
                with suppress(OSError, ValueError):  # no such file, or "max": no limit
                    yield [int(word) for f in files for word in (folder / f).read_text().split()]
