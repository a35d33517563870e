"""Every command that writes a file replaces it whole, and keeps its permissions."""

import errno
import os
from pathlib import Path

import pytest

WRITERS = [
    ("opt m.mlir -o", "out.mlir"),
    ("compile --sample=softmax -o", "out.tiree"),
    ("explore m.mlir -o", "out.html"),
    ("run --sample=softmax --interpret --output", "@out.npy"),
    ("run --sample=argmax --interpret --output=@out.bin --output", "+out.bin"),
    ("shrink m.mlir --function=scale --replace=simplify=broken.py:broken -o", "out.mlir"),
    ("course grade broken.py --gradescope", "out.json"),
]


@pytest.mark.parametrize(("line", "place"), WRITERS)
def test_a_full_disk_loses_nothing(tinyiree, monkeypatch, line, place):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("broken.py").write_text("def broken(module): raise ValueError")
    (path := Path(place.lstrip("@+"))).write_bytes(b"old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        result = tinyiree(f"{line} {place}")
    assert result.exit_code == 1 and f"cannot write {path}: No space" in result.stderr
    assert path.read_bytes() == b"old" and not list(Path().glob(".*"))

    assert tinyiree(f"{line} {place}").exit_code == 0
    assert not path.read_bytes().startswith(b"old") and path.stat().st_mode == mode
