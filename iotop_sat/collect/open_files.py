"""Finds the devices that a process's open and mapped files are on, without accessing the files themselves."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from iotop_sat.collect.files import Roots, list_directory, read_text
from iotop_sat.collect.mounts import Mount, read_mounts


class OpenFile(NamedTuple):
    device: str
    path: str
    is_read: bool
    is_written: bool
    is_direct: bool = False


MAX_OPEN_FILES = 256  # inspected per process; a server may have many thousands, and each costs 2 reads


def fdinfo_field(info: str, name: str) -> str:
    """Return the value of a field in the text of an fdinfo file, or "0" if the field is missing."""
    return next(iter(info.partition(f"{name}:")[2].split()), "0")


def opened_by(
    pid: int, names: Mapping[str, str], roots: Roots, devices_of: Callable[[Mount], list[str]]
) -> list[OpenFile]:
    """Return the process's open files, once for each device that a file is on. `names` maps `major:minor` to a name."""
    directory, found = f"{roots.proc}/{pid}", []
    mounts = {str(mount.id): mount for mount in read_mounts(roots, pid)}
    for descriptor in list_directory(f"{directory}/fd")[:MAX_OPEN_FILES]:
        with contextlib.suppress(OSError, ValueError):
            path = os.readlink(f"{directory}/fd/{descriptor}")
            info = read_text(f"{directory}/fdinfo/{descriptor}") or "" if path.startswith("/") else ""
            mount, flags = mounts.get(fdinfo_field(info, "mnt_id")), int(fdinfo_field(info, "flags"), 8)
            access, is_direct = flags & os.O_ACCMODE, bool(flags & os.O_DIRECT)
            if path.removeprefix("/dev/") in names.values():
                devices = [path.removeprefix("/dev/")]
            else:
                devices = devices_of(mount) if mount else []
            found += [
                OpenFile(device, path, access != os.O_WRONLY, access != os.O_RDONLY, is_direct) for device in devices
            ]
    return found


def mapped_by(pid: int, names: Mapping[str, str], roots: Roots) -> Iterator[OpenFile]:
    """Yield the data files that the process has mapped, leaving out executables and libraries.

    This can block: it takes the process's mmap lock, which a thread stuck in a page fault may hold.
    """
    rows = [line.split(None, 5) for line in (read_text(f"{roots.proc}/{pid}/maps") or "").split("\n")]
    file_rows = [row for row in rows if len(row) == 6 and row[5].startswith("/")]
    executables = {path for _, modes, _, _, _, path in file_rows if "x" in modes}
    for _, modes, _, hex_number, _, path in file_rows:
        with contextlib.suppress(ValueError):
            number = ":".join(str(int(part, 16)) for part in hex_number.split(":"))
            if number in names and path not in executables:
                yield OpenFile(names[number], path, is_read=True, is_written="w" in modes and "s" in modes)
