"""A failure names its stage, saves its input, and gives a command that fails in the same way."""

import re
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

import tinyiree
from tests.passes.faults import NEGATE, shift_accesses
from tinyiree.backends.cpu import native
from tinyiree.cli import main
from tinyiree.cli.user_passes import load_pass

PASSES = """
import dataclasses

def crash(module):
    return {}["missing"]

def drop_ops(module):
    [main] = module.functions
    body = dataclasses.replace(main.body, operations=())
    return type(module)((dataclasses.replace(main, body=body),))
"""


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    folder = tmp_path / "it's a folder"
    folder.mkdir()
    (folder / "mine.py").write_text(PASSES)
    (folder / "negate.mlir").write_text(NEGATE)
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(folder))
    return folder


def failure(pipeline=None):
    with pytest.raises(tinyiree.Error) as caught:
        tinyiree.compile(NEGATE, pipeline)
    return caught.value, str(caught.value).splitlines()[-1].strip()


def repeat(command):
    name, *arguments = shlex.split(command)
    result = CliRunner().invoke(main, arguments)
    assert (name, result.exit_code) == ("tinyiree", 1)
    return result.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [("crash", "the pass crash raised KeyError"), ("drop_ops", "the pass drop_ops broke the IR")],
)
def test_a_pass_from_a_file(folder, name, message):
    mine = load_pass(f"{folder / 'mine.py'}:{name}")
    error, command = failure(tinyiree.default_pipeline().insert_after("simplify", mine))
    assert message in error.message and message in repeat(command)


def test_a_pass_without_a_file_gets_a_line_of_python():
    def mine(module):
        return 1 / 0

    error, command = failure(tinyiree.default_pipeline().replace("simplify", mine))
    assert isinstance(error.__cause__, ZeroDivisionError) and "pass simplify" in error.message
    with pytest.raises(ZeroDivisionError):
        eval(command, {"mine": mine, "tinyiree": tinyiree, "pathlib": sys.modules["pathlib"]})


def test_a_built_in_pass():
    error, command = failure(tinyiree.default_pipeline().without("outline-dispatches"))
    assert "the pass bufferize failed" in error.message and "is in no dispatch" in repeat(command)


def test_a_kernel_that_cannot_be_proven(monkeypatch):
    shift_accesses(monkeypatch, "load", 1)
    error, command = failure()
    assert "cannot prove" in error.message and "cannot prove" in repeat(command)


def test_a_kernel_that_does_not_compile(monkeypatch):
    right = native.print_kernel
    monkeypatch.setattr(native, "print_kernel", lambda *given: right(*given) + "    oops()\n")
    error, command = failure()
    assert re.match(r"the kernel negate_37 failed to compile", error.message)
    again = subprocess.run(shlex.split(command), capture_output=True, text=True)
    assert again.returncode == 1 and "oops" in again.stderr


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--replace=simplify={}:crash", "the pass simplify raised KeyError"),
        ("--insert-after=inline={}:crsh", "no function crsh; did you mean crash?"),
        ("--insert-after=inline=absent.py:crash", "cannot read absent.py"),
        ("--replace=simplify", "FILE.py:FUNCTION"),
        ("--without=schedule", "run `schedule`"),
    ],
)
def test_flags_change_the_pipeline(folder, flag, message):
    flags = [str(folder / "negate.mlir"), "--seed=0", flag.format(folder / "mine.py")]
    assert message in repeat(shlex.join(["tinyiree", "run", *flags]))
