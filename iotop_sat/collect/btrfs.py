"""Finds a btrfs filesystem in sysfs, and reads the error counters of each of its members."""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct

from iotop_sat.collect.files import Roots, list_directory, read_int, read_text
from iotop_sat.collect.mounts import device_behind
from iotop_sat.collect.topology import Filesystem

# BTRFS_IOC_DEV_INFO and its argument, from include/uapi/linux/btrfs.h. It needs no privileges.
_DEVICE_INFO = 0xD000941E
_DEVICE_INFO_BYTES, _PATH_OFFSET = 4096, 3072


def sysfs_directory(devices: tuple[str, ...], roots: Roots) -> str | None:
    directories = (f"{roots.sys}/fs/btrfs/{name}" for name in list_directory(f"{roots.sys}/fs/btrfs"))
    return next((each for each in directories if set(devices) & set(list_directory(f"{each}/devices"))), None)


def member_ids(sysfs_dir: str) -> list[str]:
    return [member for member in list_directory(f"{sysfs_dir}/devinfo") if member.isdecimal()]


def ask_about_member(point: str, command: int, member_id: str, reply_bytes: int) -> bytes | None:
    """Return the reply to an ioctl whose argument begins with a member's ID, or None if the call fails."""
    request = bytearray(struct.pack("=Q", int(member_id)).ljust(reply_bytes, b"\0"))
    with contextlib.suppress(OSError):
        root = os.open(point, os.O_RDONLY | os.O_NONBLOCK)
        try:
            fcntl.ioctl(root, command, request)
        finally:
            os.close(root)
        return bytes(request)
    return None


def _device_of(member_id: str, filesystem: Filesystem, roots: Roots) -> str | None:
    """Return a member's kernel name, or None if it is unknown. Sysfs lists IDs and names, but does not pair them."""
    if len(filesystem.devices) == 1:
        return filesystem.devices[0]
    reply = ask_about_member(filesystem.mount.point, _DEVICE_INFO, member_id, _DEVICE_INFO_BYTES)
    path = os.fsdecode(reply[_PATH_OFFSET:].partition(b"\0")[0]) if reply else None
    return device_behind(path, filesystem.devices, roots) if path else None


class ErrorCounters:
    """Reads the error counters of a filesystem's members."""

    def __init__(self, filesystem: Filesystem, roots: Roots) -> None:
        self._filesystem, self._roots = filesystem, roots
        self._sysfs_dir = sysfs_directory(filesystem.devices, roots)
        self._devices: dict[str, str | None] = {}  # by member ID

    def read(self) -> list[tuple[str | None, int]]:
        """Return the name and the total count of each member that has had errors.

        Missing members are skipped: every write to those fails, which is not a new error.
        """
        found = []
        for member in member_ids(self._sysfs_dir) if self._sysfs_dir else ():
            directory = f"{self._sysfs_dir}/devinfo/{member}"
            count = sum(int(word) for word in (read_text(f"{directory}/error_stats") or "").split() if word.isdecimal())
            if count and not read_int(f"{directory}/missing"):
                if member not in self._devices:
                    self._devices[member] = _device_of(member, self._filesystem, self._roots)
                found.append((self._devices[member], count))
        return found
