"""A named file of random data that is ours alone, and is removed whatever happens.

It is named because btrfs issues no flush for an unlinked file, and written in full because
appending, or writing into space that is only allocated, doubles the flushes.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import math
import mmap
import os
import re
import stat
from collections.abc import Callable, Iterator

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import notice_stop, uninterrupted
from iotop_sat.bench.caching import reaches_a_disk
from iotop_sat.bench.target import LoadTarget
from iotop_sat.data.bench_results import SCRATCH_PREFIX
from iotop_sat.storage.folder import Folder, folder_at

_NAME = re.compile(re.escape(SCRATCH_PREFIX) + "[0-9a-f]{16}")
_FILL_BYTES = units.MIB
_PAGE_BYTES = 4096
O_DIRECT: int = getattr(os, "O_DIRECT", 0)


def random_buffer(size_bytes: int) -> mmap.mmap:
    """Page-aligned, as direct I/O needs, and beyond compression."""
    buffer = mmap.mmap(-1, size_bytes)
    buffer.write(os.urandom(size_bytes))
    return buffer


def remove_leftovers(directory: str) -> None:
    """A scratch file is locked while in use, so an unlocked one of ours was left by a kill -9."""
    with contextlib.suppress(OSError), os.scandir(directory) as entries:
        for entry in (entry for entry in entries if _NAME.fullmatch(entry.name)):
            with contextlib.suppress(OSError):
                file = os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                try:
                    status = os.fstat(file)
                    if stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid():
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        os.unlink(entry.path)
                finally:
                    os.close(file)


# What must stay free, so that the server's own writes do not fail: a twentieth of the filesystem,
# but a small file is not refused for the sake of a margin far larger than itself.
MARGIN_PARTS = 20
MAX_MARGIN_FILES = 10
MIN_MARGIN_BYTES = 32 * units.MIB
_SHRINKING_HELPS_FROM = 0.25  # of the margin; a smaller file is not what stands in the way


def check_space(directory: str, size_bytes: int) -> None:
    space = os.statvfs(directory)
    free_bytes, total_bytes = space.f_bavail * space.f_frsize, space.f_blocks * space.f_frsize
    margin_bytes = max(MIN_MARGIN_BYTES, min(total_bytes // MARGIN_PARTS, MAX_MARGIN_FILES * size_bytes))
    if space.f_blocks and free_bytes < size_bytes + margin_bytes:  # some filesystems state no size
        remedy = "free some space"
        if size_bytes > _SHRINKING_HELPS_FROM * margin_bytes:
            remedy += ", or use a smaller --file-size"
        raise IosatError(
            f"{directory} is too full: {units.size(free_bytes)} free, and iosat needs "
            f"{units.size(size_bytes)} plus a margin of {units.size(margin_bytes)}; {remedy}"
        )


class Scratch:
    """An open scratch file. `scratch_file` makes and removes it, and a load opens it again as it needs."""

    def __init__(self, descriptor: int, size_bytes: int) -> None:
        self.descriptor = descriptor
        self.size_bytes = size_bytes

    @property
    def path(self) -> str:
        """Leads to this very file, even if its name is swapped, in any process that inherits it."""
        return f"/proc/self/fd/{self.descriptor}"

    def open_direct(self, block_bytes: int, flags: int = 0) -> int | None:
        """A new descriptor, or None if the filesystem refuses direct I/O of this size."""
        file = None
        try:
            file = os.open(self.path, os.O_RDWR | O_DIRECT | flags)
            os.preadv(file, [mmap.mmap(-1, block_bytes)], 0)
        except OSError as error:
            if file is not None:
                os.close(file)
            if error.errno != errno.EINVAL:
                raise
            return None
        return file

    def require_direct(self, block_bytes: int, target: LoadTarget) -> int:
        """As `open_direct`, for loads that mean nothing without it."""
        file = self.open_direct(block_bytes)
        if file is None:
            raise IosatError(
                f"{target.filesystem} in {target.directory} refuses O_DIRECT at {units.size(block_bytes)}, so this "
                "would measure the page cache; use a multiple of 4k, or another filesystem"
            )
        return file

    def refuse_if_cached(self, target: LoadTarget, force: bool = False) -> None:
        """With no block device in sight the evidence may only be missing, so there it can be forced."""
        file = self.require_direct(_PAGE_BYTES, target)
        is_believed = (force and target.device is None) or reaches_a_disk(file, target)
        os.close(file)
        if not is_believed:
            remedy = "another filesystem, or on ext4 not data=journal" if target.device else "another, or add --force"
            raise IosatError(
                f"{target.filesystem} in {target.directory} accepts O_DIRECT, but its reads reach no disk here, so "
                f"this would measure a cache; use {remedy}"
            )

    def fill(self, on_progress: Callable[[float], None]) -> None:
        direct = self.open_direct(_PAGE_BYTES)  # so as not to push a server's data out of its page cache
        buffer = mmap.mmap(-1, _FILL_BYTES)
        for offset in range(0, self.size_bytes, _FILL_BYTES):
            notice_stop()
            on_progress(offset / self.size_bytes)
            buffer[:] = os.urandom(_FILL_BYTES)
            if os.pwrite(self.descriptor if direct is None else direct, buffer, offset) < _FILL_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.fsync(self.descriptor)
        if direct is not None:
            os.close(direct)


def whole_size(size_bytes: int) -> int:
    """The size of the file that is made when this much is asked for."""
    return math.ceil(size_bytes / _FILL_BYTES) * _FILL_BYTES


def _remove(name: str, folder: Folder) -> None:
    with uninterrupted(), contextlib.suppress(OSError):
        os.unlink(name, dir_fd=folder.descriptor)


@contextlib.contextmanager
def scratch_file(
    directory: str, size_bytes: int, on_progress: Callable[[float], None] = lambda share: None
) -> Iterator[Scratch]:
    size_bytes = whole_size(size_bytes)
    name = SCRATCH_PREFIX + os.urandom(8).hex()
    try:
        with folder_at(directory) as folder, contextlib.ExitStack() as tidy:
            remove_leftovers(directory)
            check_space(directory, size_bytes)
            with uninterrupted():
                file = os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder.descriptor)
                tidy.callback(_remove, name, folder)
                with contextlib.suppress(OSError):  # some network filesystems have no locks
                    fcntl.flock(file, fcntl.LOCK_EX)
            scratch = Scratch(file, size_bytes)
            scratch.fill(on_progress)
            yield scratch
    except OSError as error:
        raise IosatError(f"I/O in {directory} failed: {error.strerror}; choose another directory") from None
