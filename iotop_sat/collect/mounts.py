"""/proc/PID/mountinfo, and the block devices behind each mount. No mount point is ever touched."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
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
    options: str  # the filesystem's, which all its mounts share
    is_mounted_writable: bool = True  # though the filesystem may since have turned read-only
    parent: str = ""  # the id of the mount that it is on


def unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field) if "\\" in field else field


def _parse_mount(line: str) -> Mount | None:
    """The fields are those of proc_pid_mountinfo(5). A variable number of optional ones comes before the dash."""
    before, _, after = line.partition(" - ")
    try:
        mount_id, parent, number, subtree, point, mount_options, *_ = before.split(" ")
        filesystem, source, options, *_ = after.split(" ")
    except ValueError:
        return None
    if not mount_id.isdecimal():
        return None
    return Mount(
        id=int(mount_id),
        number=number,
        subtree=unescaped(subtree),
        point=unescaped(point),
        read_only="ro" in f"{mount_options},{options}".split(","),
        filesystem=filesystem,
        source=unescaped(source),
        options=options,
        is_mounted_writable="ro" not in mount_options.split(","),
        parent=parent,
    )


def parse_mountinfo(text: str) -> list[Mount]:
    return [mount for line in text.split("\n") if (mount := _parse_mount(line))]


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


def lost_device_of(mount: Mount, names: Mapping[str, str]) -> str | None:
    """The name that a mount's block device had, if no device has its number now."""
    is_on_a_device = mount.source.startswith("/dev/") and not mount.number.startswith("0:")
    return os.path.basename(mount.source) if is_on_a_device and mount.number not in names else None


def reachable(mounts: Sequence[Mount]) -> list[Mount]:
    """Those that no later mount has covered, at their own point or at a folder above it."""
    places, covered = {(mount.parent, mount.point) for mount in mounts}, set[str]()
    for mount in sorted(mounts, key=lambda mount: len(mount.point)):
        folders = itertools.accumulate(f"/{name}" for name in mount.point.split("/")[1:-1])
        if mount.parent in covered or any((mount.parent, folder) in places for folder in folders):
            covered.add(str(mount.id))
    return [mount for mount in {mount.point: mount for mount in mounts}.values() if str(mount.id) not in covered]


def one_of_each(mounts: Sequence[Mount]) -> list[Mount]:
    """For each filesystem that can be reached, the mount that best stands for it."""
    best_last = sorted(
        reachable(mounts), key=lambda each: (each.subtree == "/", each.is_mounted_writable, -len(each.point))
    )
    return list({mount.number: mount for mount in best_last}.values())


def device_behind(node: str, names: Iterable[str], roots: Roots) -> str | None:
    """The kernel's name for a path in /dev, which may be a link or a device-mapper name."""
    known = set(names)
    name = os.path.realpath(node).removeprefix("/dev/")
    if name in known:
        return name
    label = node.removeprefix("/dev/mapper/")
    mapped = (name for name in sorted(known) if name.startswith("dm-"))
    return next((name for name in mapped if read_text(f"{roots.block(name)}/dm/name") == label), None)
