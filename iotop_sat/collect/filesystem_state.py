"""One filesystem's room and errors. All of this may block, and none of it writes."""

from __future__ import annotations

import errno
import os
import time
from collections import deque
from collections.abc import Iterator
from typing import Literal

from iotop_sat.collect.files import Roots, names_in, read_int, read_text
from iotop_sat.collect.mounts import Mount, read_mounts
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.task_stat import read_stat
from iotop_sat.collect.topology import Filesystem
from iotop_sat.data.health import FilesystemHealth, FreeSpace

_EXT = ("ext2", "ext3", "ext4")
_TURN_READ_ONLY = ("btrfs", "f2fs", "vfat", "exfat", "ocfs2", "jfs")  # by themselves, after an error

STEADY_LOOKS = 3  # in each of which there was less room
PACE_LOOKS = 15  # that the pace is the mean of
NOTED_SHARE = 0.02  # of the whole; with more free, and none going, there is nothing to record


class _Gauge:
    """Follows what is free, of bytes or of inodes."""

    def __init__(self) -> None:
        self._falling: deque[tuple[float, int]] = deque(maxlen=PACE_LOOKS)
        self._has_paused = False

    def room(self, total: int, free: int, reserved: int) -> FreeSpace | None:
        points, now_s = self._falling, time.monotonic()
        is_pause = bool(points) and free == points[-1][1]
        if points and (free > points[-1][1] or (is_pause and (self._has_paused or len(points) <= STEADY_LOOKS))):
            points.clear()
        self._has_paused = is_pause
        points.append((now_s, free))
        then_s, then_free = points[0]
        consumed_per_s = round((then_free - free) / (now_s - then_s)) if len(points) > STEADY_LOOKS else None
        is_noted = total > 0 and (consumed_per_s or free <= NOTED_SHARE * total)
        return FreeSpace(total, free, max(0, reserved), consumed_per_s) if is_noted else None


def _error_files(filesystem: Filesystem, roots: Roots) -> list[str]:
    mount, devices = filesystem
    if mount.filesystem in _EXT:
        return [f"{roots.sys}/fs/ext4/{device.replace('/', '!')}/errors_count" for device in devices]
    if mount.filesystem == "btrfs" and (folder := btrfs_folder(devices, roots)):
        return [f"{folder}/devinfo/{member}/error_stats" for member in names_in(f"{folder}/devinfo")]
    return []


def btrfs_folder(devices: tuple[str, ...], roots: Roots) -> str | None:
    folders = (f"{roots.sys}/fs/btrfs/{name}" for name in names_in(f"{roots.sys}/fs/btrfs"))
    return next((folder for folder in folders if set(devices) & set(names_in(f"{folder}/devices"))), None)


def _count_errors(files: list[str]) -> int:
    """A member that btrfs has lost fails every write, which is no news."""
    present = (file for file in files if file.endswith("count") or not read_int(f"{os.path.dirname(file)}/missing"))
    return sum(int(word) for file in present for word in (read_text(file) or "").split() if word.isdecimal())


def _is_shut_down(mount: Mount) -> bool:
    """Then ext4 and XFS refuse even to say that an attribute is absent. Anybody may ask for one of this class."""
    try:
        os.getxattr(mount.point, "security.iosat")
    except OSError as error:
        return error.errno == errno.EIO
    return False


def _was_forced_read_only(mount: Mount, roots: Roots, is_errors_doing: bool) -> bool:
    """A remount marks the mount that it names. An error marks only the filesystem, or on newer kernels an option."""
    mounts = [each for each in read_mounts(roots) if each.number == mount.number]
    options = mounts[0].options.split(",") if mounts else []
    whole = (each for each in mounts if each.subtree == mount.subtree)  # a part is often bound read-only
    is_unasked = is_errors_doing or all(each.is_mounted_writable for each in whole)
    return "emergency_ro" in options or ("ro" in options and is_unasked)


def _has_aborted(device: str, roots: Roots) -> bool:
    """Some kernels mark a stopped ext4 in no way. Its last error tells, if that came after its journal was started."""
    folder = f"{roots.sys}/fs/ext4/{device}"
    journal = read_stat(f"{roots.proc}/{read_int(f'{folder}/journal_task')}")
    booted_s = number_after("\nbtime ", read_text(f"{roots.proc}/stat") or "")
    if not (journal and booted_s) or (read_int(f"{folder}/last_error_time") or 0) <= booted_s + journal.started_s + 1:
        return False
    options = (read_text(f"{roots.proc}/fs/ext4/{device}/options") or "").split()
    is_fatal = "errors=remount-ro" in options or read_text(f"{folder}/last_error_func") == "ext4_journal_check_start"
    return is_fatal and "rw" in options


def follow(filesystem: Filesystem, roots: Roots) -> Iterator[FilesystemHealth]:
    """Here `errors` is the count so far."""
    mount, error_files = filesystem.mount, _error_files(filesystem, roots)
    space, inodes, is_ext = _Gauge(), _Gauge(), mount.filesystem in _EXT
    is_writable, first_errors = "ro" not in mount.options.split(","), _count_errors(error_files)
    while True:
        health = FilesystemHealth(mount.point, mount.filesystem, filesystem.devices, errors=_count_errors(error_files))
        try:
            usage = os.statvfs(mount.point)
        except OSError:  # it is hidden from this user, or has just gone
            usage = None
        may_be_forced = mount.filesystem in _TURN_READ_ONLY and mount.is_mounted_writable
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
                space=space.room(unit * usage.f_blocks, unit * usage.f_bavail, unit * reserved if is_ext else 0),
                inodes=inodes.room(usage.f_files, usage.f_favail, 0),
            )
        yield health._replace(stopped=stopped)
