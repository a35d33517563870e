import errno
import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tinyiree import Error
from tinyiree.storage.files import append_file, replacing, write_file

posix = pytest.mark.skipif(os.name != "posix", reason="modes, links and pipes")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").write_text("old")
    return tmp_path / "out"


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failure_leaves_the_folder_as_it_was(old, failure):
    for path in old, old.with_name("new"):
        with pytest.raises((KeyboardInterrupt, Error)), replacing(path) as file:
            file.write(b"half")
            raise failure
    assert old.read_text() == "old" and list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize("name", ["", "absent/out", "out/out", "nul\0"])
def test_a_bad_name_is_an_error(old, name):
    with pytest.raises(Error, match="cannot write"):
        write_file(old.parent / name, "new")
    assert list(old.parent.iterdir()) == [old]


def test_the_longest_name(tmp_path):
    write_file(tmp_path / ("n" * 255), "é")
    assert (tmp_path / ("n" * 255)).read_bytes() == b"\xc3\xa9"


@posix
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o750])
def test_permissions_are_kept_from_the_first_byte(old, mode):
    old.chmod(mode)
    os.utime(old, (0, 0))
    with replacing(old) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
    assert (stat.S_IMODE(old.stat().st_mode), old.read_text()) == (mode, "")
    assert old.stat().st_mtime > 0


def test_a_new_file_has_the_usual_permissions(old):
    write_file(old.with_name("new"), "new")
    assert old.with_name("new").stat().st_mode == old.stat().st_mode


@posix
def test_another_owner_is_kept_and_a_read_only_file_is_safe(old):
    if os.geteuid() == 0:
        os.chown(old, 1234, 5678)
        write_file(old, "new")
        assert (old.stat().st_uid, old.stat().st_gid) == (1234, 5678)
    else:
        old.chmod(0o444)
        with pytest.raises(Error, match="Permission denied"):
            write_file(old, "new")


@posix
def test_links_stay_links(old):
    for link, target in ("link", "out"), ("dangling", "absent"):
        old.with_name(link).symlink_to(target)
        write_file(old.with_name(link), "new")
        assert old.with_name(link).is_symlink() and old.with_name(target).read_text() == "new"
    old.with_name("loop").symlink_to("loop")
    with pytest.raises(Error, match="cannot write"):
        write_file(old.with_name("loop"), "new")


def test_a_mounted_file_is_written_in_place(old, monkeypatch):
    def busy(*paths):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(Path, "replace", busy)
    write_file(old, "new")
    assert old.read_text() == "new" and list(old.parent.iterdir()) == [old]


@posix
def test_a_failed_append_adds_nothing(old):
    import resource

    append_file(old, b"er")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(Error, match="File too large"):
            append_file(old, bytes(2**21))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert old.read_text() == "older"


@posix
def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, "new")
        assert reader.read() == b"new" and pipe.is_fifo()


@posix
@pytest.mark.parametrize("opened", [tempfile.TemporaryFile, tempfile.NamedTemporaryFile])
def test_standard_output_may_be_a_file(opened):
    code = "from tinyiree.storage.files import write_file; write_file('/dev/stdout', 'new')"
    with opened() as file:
        subprocess.run([sys.executable, "-c", code], stdout=file, check=True)
        file.seek(0)
        assert file.read() == b"new"
