import shlex
import sys

import pytest

from tinyiree.errors import shell_command


def test_a_command_for_sh(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    words = ["tinyiree", "my work/it's $HOME;.mlir", "", "--passes=a.py:f"]
    assert shlex.split(shell_command(*words)) == words


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"--passes=C:\Users\zoë\a.py:f", r"--passes=C:\Users\zoë\a.py:f"),
        (r"C:\My Work\a.mlir", r'"C:\My Work\a.mlir"'),
        (r"C:\tinyiree[jax]", r'"C:\tinyiree[jax]"'),
        ("R&D^(it's).py", '"R&D^(it\'s).py"'),
        ("My Work\\", r'"My Work\\"'),
        (r"a\%PATH%b", r'"a\\"^%"PATH"^%"b"'),
        ('a"&b', '"a""&b"'),
        ("", '""'),
    ],
)
def test_a_command_for_cmd(monkeypatch, word, quoted):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_command("tinyiree", word) == f"tinyiree {quoted}"
