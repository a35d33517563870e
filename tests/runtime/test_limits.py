"""A container's limits, read from files laid out as the Linux kernel's documentation gives them."""

import os

import pytest

import tinyiree
from tests.runtime.support import DOUBLE
from tinyiree.system import limits

MEGABYTE = 2**20
VERSION_1 = "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n0::/"


@pytest.fixture
def container(tmp_path, monkeypatch):
    def forget():
        limits._core_quota.cache_clear()
        limits._memory_quota.cache_clear()

    def enter(memberships, files):
        for name, text in {"cgroup": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        forget()

    monkeypatch.setattr(limits, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    yield enter
    forget()


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": 400000, "cpu/cpu.cfs_period_us": 100000}, 4),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64),
        ("0::/", {}, 64),
    ],
)
def test_cores(container, memberships, files, cores):
    container(memberships, files)
    assert tinyiree.target.cores() == tinyiree.target.host().cores == cores


@pytest.mark.parametrize(
    ("memberships", "file"), [("0::/", "memory.max"), (VERSION_1, "memory/memory.limit_in_bytes")]
)
def test_a_call_past_the_memory_limit_is_refused(container, memberships, file):
    container(memberships, {file: 768 * MEGABYTE})
    program = tinyiree.compile("""func.func @main() -> tensor<250000000xi32> {
      %0 = stablehlo.iota dim = 0 : tensor<250000000xi32>
      return %0 : tensor<250000000xi32>
    }""")
    with pytest.raises(tinyiree.Error, match="this machine has 805,306,368"):
        program()
    assert tinyiree.compile(DOUBLE)([[1] * 6] * 4).sum() == 48
