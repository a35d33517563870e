"""Other CPUs under QEMU, and other systems as far as the link."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

import tinyiree
from tests.export.programs import EVERYTHING, assert_agrees_with_the_oracle

pytestmark = pytest.mark.slow
on_request = pytest.mark.skipif(
    not os.environ.get("TINYIREE_TEST_ALL_TARGETS"), reason="zig takes a minute to build its libc"
)


def emulator(architecture, cpu):
    if sys.platform != "linux" or not shutil.which(f"qemu-{architecture}"):
        pytest.skip("needs qemu-user")
    return [f"qemu-{architecture}", "-cpu", cpu]


def assert_is_refused(command, level):
    done = subprocess.run([*command, "--function=fibonacci", "/dev/null"], capture_output=True)
    assert done.returncode == 1 and f"lacks instructions of {level}".encode() in done.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="exports for the host")
@pytest.mark.parametrize(
    ("level", "lacks", "has"),
    [
        ("x86-64", None, "qemu64"),
        ("x86-64-v2", "qemu64", "Nehalem"),
        ("x86-64-v3", "IvyBridge", "Haswell"),
        ("x86-64-v4", "Haswell", None),  # QEMU has no AVX-512
    ],
)
def test_a_level_runs_on_its_cpu_and_refuses_an_older_one(tmp_path, level, lacks, has):
    tinyiree.export(EVERYTHING, tmp_path, cpu=level)
    if lacks:
        assert_is_refused([*emulator("x86_64", lacks), tmp_path / "run"], level)
    if has:
        assert_agrees_with_the_oracle([*emulator("x86_64", has), tmp_path / "run"])


def test_arm_runs_on_four_workers_and_a_small_stack(tmp_path):
    command = [*emulator("aarch64", "cortex-a53"), "-s", "32k", tmp_path / "run", "--workers=4"]
    tinyiree.export(EVERYTHING, tmp_path, target="aarch64-linux")
    assert_agrees_with_the_oracle(command)


def test_a_newer_arm_level_refuses_an_older_cpu(tmp_path):
    old, new = (emulator("aarch64", cpu) for cpu in ("cortex-a72", "cortex-a76"))
    tinyiree.export(EVERYTHING, tmp_path, target="aarch64-linux", cpu="armv8.2-a")
    assert_is_refused([*old, tmp_path / "run"], "armv8.2-a")
    assert_agrees_with_the_oracle([*new, tmp_path / "run"])


def test_macos_links(tmp_path):
    tinyiree.export(EVERYTHING, tmp_path, target="aarch64-macos")
    for name in "run", "libmodel.dylib":
        assert (tmp_path / name).read_bytes()[:8] == bytes.fromhex("cffaedfe0c000001")  # arm64


@on_request
def test_windows_links(tmp_path):
    tinyiree.export(EVERYTHING, tmp_path, target="x86_64-windows")
    assert (tmp_path / "run.exe").read_bytes().startswith(b"MZ")
    assert b"model_fibonacci" in (tmp_path / "model.lib").read_bytes()


@on_request
def test_x86_linux_runs_alone(tmp_path):
    command = [*emulator("x86_64", "Haswell"), tmp_path / "run"]
    tinyiree.export(EVERYTHING, tmp_path, target="x86_64-linux")
    assert b"ld-linux" not in (tmp_path / "run").read_bytes()
    assert_agrees_with_the_oracle(command)
