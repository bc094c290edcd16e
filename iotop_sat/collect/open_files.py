"""The devices under a process's open and mapped files, found without touching the files themselves."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from iotop_sat.collect.files import Roots, names_in, read_text
from iotop_sat.collect.mounts import devices_of, read_mounts


class OpenFile(NamedTuple):
    device: str
    path: str
    is_read: bool
    is_written: bool


MAX_OPEN_FILES = 256  # looked at in one process; a server may have many thousands, and each costs two reads


def field_of(info: str, name: str) -> str:
    return next(iter(info.partition(f"{name}:")[2].split()), "0")


def opened_by(pid: int, names: Mapping[str, str], roots: Roots) -> list[OpenFile]:
    """`names` maps `major:minor` to a device."""
    folder, found = f"{roots.proc}/{pid}", []
    mounts = {str(mount.id): mount for mount in read_mounts(roots, pid)}
    for descriptor in names_in(f"{folder}/fd")[:MAX_OPEN_FILES]:
        with contextlib.suppress(OSError, ValueError):
            path = os.readlink(f"{folder}/fd/{descriptor}")
            info = read_text(f"{folder}/fdinfo/{descriptor}") or "" if path.startswith("/") else ""
            mount, access = mounts.get(field_of(info, "mnt_id")), int(field_of(info, "flags"), 8) & os.O_ACCMODE
            if path.removeprefix("/dev/") in names.values():
                devices = [path.removeprefix("/dev/")]
            else:
                devices = devices_of(mount, names, roots) if mount else []
            found += [OpenFile(device, path, access != os.O_WRONLY, access != os.O_RDONLY) for device in devices]
    return found


def mapped_by(pid: int, names: Mapping[str, str], roots: Roots) -> Iterator[OpenFile]:
    """Its data, and not its code. This takes the process's memory lock, which one stuck in a page fault may hold."""
    rows = [line.split(None, 5) for line in (read_text(f"{roots.proc}/{pid}/maps") or "").split("\n")]
    of_files = [row for row in rows if len(row) == 6 and row[5].startswith("/")]
    code = {path for _, modes, _, _, _, path in of_files if "x" in modes}
    for _, modes, _, hex_number, _, path in of_files:
        with contextlib.suppress(ValueError):
            number = ":".join(str(int(part, 16)) for part in hex_number.split(":"))
            if number in names and path not in code:
                yield OpenFile(names[number], path, is_read=True, is_written="w" in modes and "s" in modes)
