"""/proc/PID/mountinfo, and the block devices behind each mount. No mount point is ever touched."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from iotop_sat.collect.files import Roots, names_in, read_text

MEMORY_FILESYSTEMS = frozenset({"tmpfs", "ramfs", "devtmpfs", "hugetlbfs"})


class Mount(NamedTuple):
    id: int
    number: str  # major:minor
    subtree: str  # not "/" for a bind mount or a btrfs subvolume
    point: str
    read_only: bool
    filesystem: str
    source: str
    options: str


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field) if "\\" in field else field


def parse_mountinfo(text: str) -> list[Mount]:
    mounts = []
    for line in text.split("\n"):
        # A variable number of optional fields comes before the dash.
        before, _, after = line.partition(" - ")
        head, tail = before.split(" "), after.split(" ")
        if len(head) >= 6 and len(tail) >= 3 and head[0].isdecimal():
            read_only = "ro" in f"{head[5]},{tail[2]}".split(",")
            subtree, point, source = map(_unescaped, (head[3], head[4], tail[1]))
            mounts.append(Mount(int(head[0]), head[2], subtree, point, read_only, tail[0], source, tail[2]))
    return mounts


def read_mounts(roots: Roots, process: int | str = "self") -> list[Mount]:
    return parse_mountinfo(read_text(f"{roots.proc}/{process}/mountinfo") or "")


def mount_of(path: str, mounts: Iterable[Mount]) -> Mount | None:
    """The mount that holds an absolute path without symlinks. A later mount covers an earlier one."""
    holding = [mount for mount in mounts if f"{path}/".startswith(mount.point.rstrip("/") + "/")]
    parents_first = sorted(holding, key=lambda mount: len(mount.point))
    return parents_first[-1] if parents_first else None


def devices_of(mount: Mount, names: Mapping[str, str], roots: Roots) -> list[str]:
    """The devices that a filesystem is on. `names` maps `major:minor` to a kernel name."""
    if mount.number in names:
        return [names[mount.number]]
    if not mount.source.startswith("/dev/"):
        return []
    # btrfs has an anonymous number, and its source names just one member.
    source = device_behind(mount.source, names.values(), roots)
    if source and mount.filesystem == "btrfs":
        for filesystem in names_in(f"{roots.sys}/fs/btrfs"):
            members = names_in(f"{roots.sys}/fs/btrfs/{filesystem}/devices")
            if source in members:
                return members
    return [source] if source else []


def device_behind(node: str, names: Iterable[str], roots: Roots) -> str | None:
    """The kernel's name for a path in /dev, which may be a link or a device-mapper name."""
    known = set(names)
    name = os.path.realpath(node).removeprefix("/dev/")
    if name in known:
        return name
    label = node.removeprefix("/dev/mapper/")
    mapped = (name for name in sorted(known) if name.startswith("dm-"))
    return next((name for name in mapped if read_text(f"{roots.block(name)}/dm/name") == label), None)
