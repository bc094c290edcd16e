"""The scratch file that benchmarks read and write: private, filled with random data, and always removed afterwards.

The file keeps its name while in use, because btrfs sends no cache flush for an unlinked file. It is written in full
before the benchmark starts, because appending, or writing into preallocated space, doubles the number of flushes.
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
from iotop_sat.base.isolation import check_for_stop, uninterrupted
from iotop_sat.bench.caching import reaches_a_disk
from iotop_sat.bench.target import LoadTarget
from iotop_sat.data.bench_results import SCRATCH_PREFIX
from iotop_sat.storage.folder import Folder, open_directory

_NAME_PATTERN = re.compile(re.escape(SCRATCH_PREFIX) + "[0-9a-f]{16}")
_FILL_BYTES = units.MIB
_PAGE_BYTES = 4096
O_DIRECT: int = getattr(os, "O_DIRECT", 0)


def random_buffer(size_bytes: int) -> mmap.mmap:
    """Return a buffer of incompressible random bytes, page-aligned as direct I/O requires."""
    buffer = mmap.mmap(-1, size_bytes)
    buffer.write(os.urandom(size_bytes))
    return buffer


def remove_leftovers(directory: str) -> None:
    """Delete this user's scratch files that were left behind, for example by kill -9.

    A scratch file is locked while in use, so any unlocked one is a leftover.
    """
    with contextlib.suppress(OSError), os.scandir(directory) as entries:
        for entry in (entry for entry in entries if _NAME_PATTERN.fullmatch(entry.name)):
            with contextlib.suppress(OSError):
                file = os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                try:
                    status = os.fstat(file)
                    if stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid():
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        os.unlink(entry.path)
                finally:
                    os.close(file)


# The margin is the space that must stay free so that the server's own writes do not fail. It is 1/20 of the filesystem,
# but at most 10 times the scratch file, so that a small file is not refused on a large filesystem.
MARGIN_DIVISOR = 20
MAX_MARGIN_MULTIPLE = 10
MIN_MARGIN_BYTES = 32 * units.MIB
# Suggest a smaller --file-size only if the file exceeds this share of the margin. Otherwise it would hardly help.
_SUGGEST_SMALLER_FILE_SHARE = 0.25


def check_space(directory: str, size_bytes: int) -> None:
    """Raise IosatError unless the filesystem has free space for the file plus a safety margin."""
    space = os.statvfs(directory)
    free_bytes, total_bytes = space.f_bavail * space.f_frsize, space.f_blocks * space.f_frsize
    margin_bytes = max(MIN_MARGIN_BYTES, min(total_bytes // MARGIN_DIVISOR, MAX_MARGIN_MULTIPLE * size_bytes))
    if space.f_blocks and free_bytes < size_bytes + margin_bytes:  # some filesystems report a size of 0
        remedy = "free some space"
        if size_bytes > _SUGGEST_SMALLER_FILE_SHARE * margin_bytes:
            remedy += ", or use a smaller --file-size"
        raise IosatError(
            f"{directory} is too full: {units.size(free_bytes)} free, and iosat needs "
            f"{units.size(size_bytes)} plus a margin of {units.size(margin_bytes)}; {remedy}"
        )


class Scratch:
    """An open scratch file, created and removed by `scratch_file`. Benchmarks reopen it with the flags they need."""

    def __init__(self, descriptor: int, size_bytes: int) -> None:
        self.descriptor = descriptor
        self.size_bytes = size_bytes

    @property
    def path(self) -> str:
        """Return a path that opens this file even if its name has been replaced.

        The path also works in child processes that inherit the descriptor.
        """
        return f"/proc/self/fd/{self.descriptor}"

    def open_direct(self, block_bytes: int, flags: int = 0) -> int | None:
        """Return a new O_DIRECT descriptor, or None if the filesystem refuses direct I/O of this block size."""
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
        """Return a new O_DIRECT descriptor, or raise IosatError. For benchmarks that are meaningless without it."""
        file = self.open_direct(block_bytes)
        if file is None:
            raise IosatError(
                f"{target.filesystem} in {target.directory} refuses O_DIRECT at {units.size(block_bytes)}, so this "
                "would measure the page cache; use a multiple of 4k, or another filesystem"
            )
        return file

    def refuse_if_cached(self, target: LoadTarget, force: bool = False) -> None:
        """Raise IosatError if direct reads of this file are served from a cache.

        `force` skips the check only when the filesystem has no known block device. In that case the reads may reach a
        disk without iosat being able to see them.
        """
        file = self.require_direct(_PAGE_BYTES, target)
        is_accepted = (force and target.device is None) or reaches_a_disk(file, target)
        os.close(file)
        if not is_accepted:
            alternative = "mount ext4 without data=journal" if target.device else "add --force"
            raise IosatError(
                f"{target.filesystem} in {target.directory} accepts O_DIRECT, but its reads reach no disk here, so "
                f"this would measure a cache; use another filesystem, or {alternative}"
            )

    def fill(self, on_progress: Callable[[float], None]) -> None:
        """Fill the whole file with random data and fsync it. `on_progress` receives the share written so far."""
        direct = self.open_direct(_PAGE_BYTES)  # avoids evicting the server's data from the page cache
        buffer = mmap.mmap(-1, _FILL_BYTES)
        for offset in range(0, self.size_bytes, _FILL_BYTES):
            check_for_stop()
            on_progress(offset / self.size_bytes)
            buffer[:] = os.urandom(_FILL_BYTES)
            if os.pwrite(self.descriptor if direct is None else direct, buffer, offset) < _FILL_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.fsync(self.descriptor)
        if direct is not None:
            os.close(direct)


def rounded_file_size(size_bytes: int) -> int:
    """Return the real size of a scratch file: the requested size, rounded up to a whole MiB."""
    return math.ceil(size_bytes / _FILL_BYTES) * _FILL_BYTES


def _remove(name: str, folder: Folder) -> None:
    with uninterrupted(), contextlib.suppress(OSError):
        os.unlink(name, dir_fd=folder.descriptor)


@contextlib.contextmanager
def scratch_file(
    directory: str, size_bytes: int, on_progress: Callable[[float], None] = lambda share: None
) -> Iterator[Scratch]:
    """Create, lock and fill a scratch file, yield it, and remove it on exit. Turn any OSError into IosatError."""
    size_bytes = rounded_file_size(size_bytes)
    name = SCRATCH_PREFIX + os.urandom(8).hex()
    try:
        with open_directory(directory) as folder, contextlib.ExitStack() as cleanup:
            remove_leftovers(directory)
            check_space(directory, size_bytes)
            with uninterrupted():
                file = os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder.descriptor)
                cleanup.callback(_remove, name, folder)
                with contextlib.suppress(OSError):  # some network filesystems have no locks
                    fcntl.flock(file, fcntl.LOCK_EX)
            scratch = Scratch(file, size_bytes)
            scratch.fill(on_progress)
            yield scratch
    except OSError as error:
        raise IosatError(f"I/O in {directory} failed: {error.strerror}; choose another directory") from None
