"""Reads one filesystem's free space and errors. Any of these reads may block. Nothing here writes."""

from __future__ import annotations

import errno
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Literal

from iotop_sat.collect import btrfs
from iotop_sat.collect.files import Roots, read_int, read_text
from iotop_sat.collect.mounts import Mount, read_mounts
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.task_stat import read_stat
from iotop_sat.collect.topology import Filesystem
from iotop_sat.data.health import FilesystemHealth, FreeSpace

_EXT = ("ext2", "ext3", "ext4")
_READ_ONLY_ON_ERROR = ("btrfs", "f2fs", "vfat", "exfat", "ocfs2", "jfs")  # these turn read-only after an error

MIN_FALLING_READINGS = 3  # free space must fall at this many consecutive readings before a rate is reported
MAX_RATE_READINGS = 15  # the consumption rate is the mean over at most this many readings
LOW_FREE_SHARE = 0.02  # above this share of the total, free space is recorded only while it is falling


class _FreeSpaceTracker:
    """Tracks free bytes or free inodes, and how fast they are being consumed."""

    def __init__(self) -> None:
        self._falling: deque[tuple[float, int]] = deque(maxlen=MAX_RATE_READINGS)
        self._was_unchanged = False

    def update(self, total: int, free: int, reserved: int) -> FreeSpace | None:
        """Add a reading. Return the free space if it is low or falling steadily, and None otherwise.

        A rise restarts the trend. So does an unchanged reading, except that an established trend tolerates one at a
        time.
        """
        points, now_s = self._falling, time.monotonic()
        is_unchanged = bool(points) and free == points[-1][1]
        if points and (
            free > points[-1][1] or (is_unchanged and (self._was_unchanged or len(points) <= MIN_FALLING_READINGS))
        ):
            points.clear()
        self._was_unchanged = is_unchanged
        points.append((now_s, free))
        first_s, first_free = points[0]
        consumed_per_s = round((first_free - free) / (now_s - first_s)) if len(points) > MIN_FALLING_READINGS else None
        should_record = total > 0 and (consumed_per_s or free <= LOW_FREE_SHARE * total)
        return FreeSpace(total, free, max(0, reserved), consumed_per_s) if should_record else None


def _error_counter(filesystem: Filesystem, roots: Roots) -> Callable[[], list[tuple[str | None, int]]]:
    """Return a function that reads the filesystem's error counts, each with its device if that is known."""
    if filesystem.mount.filesystem == "btrfs":
        return btrfs.ErrorCounters(filesystem, roots).read
    devices = filesystem.devices if filesystem.mount.filesystem in _EXT else ()
    return lambda: [
        (name, read_int(f"{roots.sys}/fs/ext4/{name.replace('/', '!')}/errors_count") or 0) for name in devices
    ]


def _is_shut_down(mount: Mount) -> bool:
    """Return whether an ext4 or XFS filesystem has shut down.

    After a shutdown, getxattr fails with EIO even for an attribute that does not exist. Reading an attribute in the
    "security" namespace needs no privileges.
    """
    try:
        os.getxattr(mount.point, "security.iosat")
    except OSError as error:
        return error.errno == errno.EIO
    return False


def _was_forced_read_only(mount: Mount, roots: Roots, has_new_errors: bool) -> bool:
    """Return whether an error made the filesystem read-only, as opposed to a deliberate remount.

    A remount sets "ro" on the mount that it names. An error sets "ro" only in the filesystem's shared options, or sets
    "emergency_ro" on newer kernels.
    """
    mounts = [each for each in read_mounts(roots) if each.number == mount.number]
    options = mounts[0].options.split(",") if mounts else []
    # Ignore bind mounts of other subtrees, which are often read-only on purpose.
    same_subtree = (each for each in mounts if each.subtree == mount.subtree)
    is_involuntary = has_new_errors or all(each.is_mounted_writable for each in same_subtree)
    return "emergency_ro" in options or ("ro" in options and is_involuntary)


def _has_aborted(device: str, roots: Roots) -> bool:
    """Return whether an ext4 filesystem has aborted its journal, which some kernels do not flag in any way.

    The evidence is the filesystem's last error, if that error is fatal and came after the journal thread started.
    """
    directory = f"{roots.sys}/fs/ext4/{device}"
    journal = read_stat(f"{roots.proc}/{read_int(f'{directory}/journal_task')}")
    booted_s = number_after("\nbtime ", read_text(f"{roots.proc}/stat") or "")
    if (
        not (journal and booted_s)
        or (read_int(f"{directory}/last_error_time") or 0) <= booted_s + journal.started_s + 1
    ):
        return False
    options = (read_text(f"{roots.proc}/fs/ext4/{device}/options") or "").split()
    is_fatal = "errors=remount-ro" in options or read_text(f"{directory}/last_error_func") == "ext4_journal_check_start"
    return is_fatal and "rw" in options


def _blocks_kept_for_the_kernel(filesystem: Filesystem, roots: Roots) -> int:
    """Return the part of ext4's reserve that not even root may use."""
    return sum(read_int(f"{roots.sys}/fs/ext4/{name}/reserved_clusters") or 0 for name in filesystem.devices)


def poll_filesystem(filesystem: Filesystem, roots: Roots) -> Iterator[FilesystemHealth]:
    """Yield the filesystem's current health at each step. Here the error counts are totals, and not deltas."""
    mount, read_errors = filesystem.mount, _error_counter(filesystem, roots)
    space, inodes, is_ext = _FreeSpaceTracker(), _FreeSpaceTracker(), mount.filesystem in _EXT
    is_writable, first_errors = "ro" not in mount.options.split(","), sum(count for _, count in read_errors())
    kernel_blocks = _blocks_kept_for_the_kernel(filesystem, roots) if is_ext else 0
    while True:
        counts = read_errors()
        health = FilesystemHealth(
            mount.point,
            mount.filesystem,
            filesystem.devices,
            errors=sum(count for _, count in counts),
            member_errors=tuple((name, count) for name, count in counts if name and len(filesystem.devices) > 1),
        )
        try:
            usage = os.statvfs(mount.point)
        except OSError:  # this user cannot reach the mount point, or it has just been unmounted
            usage = None
        may_be_forced = mount.filesystem in _READ_ONLY_ON_ERROR and mount.is_mounted_writable
        is_suspect = health.errors > 0 if is_ext else may_be_forced and (usage is None or usage.f_flag & os.ST_RDONLY)
        stopped: Literal["read-only", "shut-down"] | None = None
        if is_suspect and _was_forced_read_only(mount, roots, is_writable and health.errors > first_errors):
            stopped = "read-only"
        elif (is_ext or mount.filesystem == "xfs") and _is_shut_down(mount):
            stopped = "shut-down"
        elif is_ext and is_suspect and any(_has_aborted(device, roots) for device in filesystem.devices):
            stopped = "read-only"
        elif usage and is_writable:
            unit, reserved = usage.f_frsize, usage.f_bfree - usage.f_bavail
            health = health._replace(
                space=space.update(
                    unit * usage.f_blocks,
                    unit * usage.f_bavail,
                    unit * max(0, reserved - kernel_blocks) if is_ext else 0,
                ),
                inodes=inodes.update(usage.f_files, usage.f_favail, 0),
            )
        yield health._replace(stopped=stopped)
