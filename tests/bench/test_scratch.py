"""The scratch file's safety guarantees, tested in a temporary directory and without root."""

import errno
import fcntl
import os
import stat
import zlib
from types import SimpleNamespace

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Child, Stopped
from iotop_sat.base.units import GIB, MIB
from iotop_sat.bench.scratch import O_DIRECT, check_space, remove_leftovers, scratch_file
from iotop_sat.bench.target import LoadTarget
from iotop_sat.collect.files import Roots
from tests.support.needs import need_linux
from tests.support.running import scratch_files

LEFTOVER = ".iosat-scratch-0123456789abcdef"


@pytest.fixture
def folder(tmp_path):
    need_linux()
    made = tmp_path / "data"
    made.mkdir()
    return made


def fake_free_space(monkeypatch, free_bytes, total_bytes):
    space = SimpleNamespace(f_frsize=4096, f_bavail=free_bytes // 4096, f_blocks=total_bytes // 4096)
    monkeypatch.setattr(os, "statvfs", lambda directory: space)


def failing_with(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


def refuse_direct_opens(monkeypatch):
    real_open = os.open

    def open_without_direct(path, flags, *rest, **options):
        if flags & O_DIRECT:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        return real_open(path, flags, *rest, **options)

    monkeypatch.setattr(os, "open", open_without_direct)


def test_the_file_is_private_filled_with_random_data_and_then_removed(folder):
    shares = []
    with scratch_file(str(folder), MIB + 1, shares.append) as scratch:
        (path,) = scratch_files(folder)
        data = path.read_bytes()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert os.path.samefile(scratch.path, path)
    assert len(data) == scratch.size_bytes == 2 * MIB
    assert len(zlib.compress(data, 1)) >= len(data)
    assert data[:MIB] != data[MIB:]
    assert shares == [0, 0.5]
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    ("raised", "seen"),
    [(ValueError(), ValueError), (Stopped(), Stopped), (OSError(errno.EIO, "Input/output error"), IosatError)],
)
def test_the_file_is_removed_after_any_exception_while_it_is_filled_or_used(folder, raised, seen):
    def fail(*_):
        assert len(scratch_files(folder)) == 1
        raise raised

    with pytest.raises(seen), scratch_file(str(folder), MIB):
        fail()
    assert list(folder.iterdir()) == []
    with pytest.raises(seen), scratch_file(str(folder), MIB, on_progress=fail):
        pass
    assert list(folder.iterdir()) == []


def test_the_file_is_removed_when_its_child_process_is_stopped(folder):
    def hold_it(send):
        with scratch_file(str(folder), MIB):
            while True:
                send("holding")

    child = Child(hold_it)
    try:
        assert child.receive(timeout_s=30) == "holding"
        assert len(scratch_files(folder)) == 1
    finally:
        assert child.close(grace_s=30)
    assert list(folder.iterdir()) == []


def test_a_disk_that_fills_up_during_the_write_is_reported(folder, monkeypatch):
    monkeypatch.setattr(os, "pwrite", lambda file, data, offset: len(data) // 2)
    with pytest.raises(IosatError, match="No space left"), scratch_file(str(folder), MIB):
        pass
    assert list(folder.iterdir()) == []


def test_a_missing_directory_is_reported(folder):
    with pytest.raises(IosatError, match="choose another directory"), scratch_file(str(folder / "gone"), MIB):
        pass


def test_a_leftover_is_removed_by_the_next_load(folder):
    (folder / LEFTOVER).write_bytes(b"left by a kill -9")
    with scratch_file(str(folder), MIB):
        assert not (folder / LEFTOVER).exists()


def test_a_file_in_use_is_not_removed(folder):
    with scratch_file(str(folder), MIB), open(folder / LEFTOVER, "wb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        remove_leftovers(str(folder))
        assert len(scratch_files(folder)) == 2


@pytest.mark.parametrize("name", [".iosat-scratch-notes", f"{LEFTOVER}.bak", f"x{LEFTOVER}", LEFTOVER[:-1], "table.db"])
def test_a_file_with_another_name_is_not_removed(folder, name):
    (folder / name).write_text("precious")
    remove_leftovers(str(folder))
    assert (folder / name).read_text() == "precious"


def test_a_symlink_is_neither_followed_nor_removed(folder):
    (folder / "table.db").write_text("precious")
    (folder / LEFTOVER).symlink_to("table.db")
    remove_leftovers(str(folder))
    assert (folder / LEFTOVER).read_text() == "precious"


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_a_regular_file_is_removed(folder, make):
    make(folder / LEFTOVER)
    remove_leftovers(str(folder))
    assert (folder / LEFTOVER).exists()


def test_another_users_file_is_not_removed(folder, monkeypatch):
    (folder / LEFTOVER).touch()
    monkeypatch.setattr(os, "geteuid", lambda: (folder / LEFTOVER).stat().st_uid + 1)
    remove_leftovers(str(folder))
    assert (folder / LEFTOVER).exists()


@pytest.mark.parametrize(
    ("size_bytes", "needed_bytes", "remedy"),
    [
        (MIB, 33 * MIB, "free some space$"),
        (64 * MIB, 704 * MIB, "free some space$"),
        (2 * GIB, 7 * GIB, "or use a smaller --file-size$"),
    ],
)
def test_too_little_space_is_refused_before_anything_is_made(folder, monkeypatch, size_bytes, needed_bytes, remedy):
    fake_free_space(monkeypatch, free_bytes=needed_bytes, total_bytes=100 * GIB)
    check_space(str(folder), size_bytes)
    fake_free_space(monkeypatch, free_bytes=needed_bytes - 4096, total_bytes=100 * GIB)
    filling = scratch_file(str(folder), size_bytes, on_progress=lambda share: pytest.fail("it began to write"))
    with pytest.raises(IosatError, match=f"too full.*{remedy}"), filling:
        pass
    assert list(folder.iterdir()) == []


def test_a_filesystem_that_states_no_size_is_not_refused(folder, monkeypatch):
    fake_free_space(monkeypatch, free_bytes=0, total_bytes=0)
    check_space(str(folder), GIB)


@pytest.mark.parametrize("refused_at", ["open", "read"])
def test_without_direct_io_the_file_is_filled_but_a_direct_load_is_refused(folder, monkeypatch, refused_at):
    if refused_at == "open":
        refuse_direct_opens(monkeypatch)
    else:
        monkeypatch.setattr(os, "preadv", failing_with(errno.EINVAL))
    with scratch_file(str(folder), MIB) as scratch:
        assert os.stat(scratch.path).st_size == MIB
        assert scratch.open_direct(4096) is None
        with pytest.raises(IosatError, match=r"zfs in .* refuses O_DIRECT at 4K"):
            scratch.require_direct(4096, LoadTarget(str(folder), "zfs", Roots()))


def test_a_failing_disk_is_not_taken_for_a_refusal_of_direct_io(folder, monkeypatch):
    with scratch_file(str(folder), MIB) as scratch, monkeypatch.context() as patch:
        patch.setattr(os, "open", failing_with(errno.EIO))
        with pytest.raises(OSError, match="Input/output error"):
            scratch.open_direct(4096)
