"""Parses /proc/PID/mountinfo and finds the block devices behind each mount, without accessing any mount point."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from iotop_sat.collect.files import Roots, list_directory, read_text

MEMORY_FILESYSTEMS = frozenset({"tmpfs", "ramfs", "devtmpfs", "hugetlbfs"})


class Mount(NamedTuple):
    id: int
    number: str  # major:minor
    subtree: str  # not "/" for a bind mount or a btrfs subvolume
    point: str
    read_only: bool
    filesystem: str
    source: str
    options: str  # the superblock options, which all mounts of the filesystem share
    is_mounted_writable: bool = True  # the per-mount flag; the filesystem may have turned read-only since
    parent: str = ""  # the parent mount's id


def unescaped(field: str) -> str:
    """Decode the octal escapes that the kernel uses for spaces and other special characters in mount paths."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field) if "\\" in field else field


def _parse_mount(line: str) -> Mount | None:
    """Parse a line as in proc_pid_mountinfo(5). A variable number of optional fields comes before the dash."""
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
    """Return the mount that contains `path`, which must be absolute and free of symlinks.

    Of several mounts on the same point, the last one hides the others.
    """
    containing = [mount for mount in mounts if f"{path}/".startswith(mount.point.rstrip("/") + "/")]
    parents_first = sorted(containing, key=lambda mount: len(mount.point))
    return parents_first[-1] if parents_first else None


def devices_of(mount: Mount, names: Mapping[str, str], roots: Roots) -> list[str]:
    """Return the devices that a filesystem is on. `names` maps `major:minor` to a kernel name."""
    device = names.get(mount.number)
    if device is None and mount.source.startswith("/dev/"):  # btrfs, for one, has an anonymous device number
        device = device_behind(mount.source, names.values(), roots)
    if device is None:
        return []
    return next((members for members in _member_lists(mount.filesystem, roots) if device in members), [device])


def _member_lists(filesystem_type: str, roots: Roots) -> Iterator[list[str]]:
    """Yield the devices of each filesystem of this type, if the type can span several. A mount names only one."""
    directory = f"{roots.sys}/fs/{filesystem_type}"
    for uuid in list_directory(directory) if filesystem_type in ("btrfs", "bcachefs") else ():
        if filesystem_type == "btrfs":
            yield list_directory(f"{directory}/{uuid}/devices")
        else:
            members = (each for each in list_directory(f"{directory}/{uuid}") if each.startswith("dev-"))
            links = (f"{directory}/{uuid}/{member}/block" for member in members)
            yield [os.path.basename(os.path.realpath(link)) for link in links if os.path.exists(link)]


def upperdir_of(overlay: Mount) -> str | None:
    """Return the directory that holds an overlay's changes, as seen by whoever mounted the overlay."""
    found = re.search(r"(?:^|,)upperdir=(/[^,]*)", overlay.options)
    return unescaped(found[1]) if found else None


def lost_device_of(mount: Mount, names: Mapping[str, str]) -> str | None:
    """Return the name of the mount's block device if that device has disappeared from `names`, and otherwise None."""
    is_on_a_device = mount.source.startswith("/dev/") and not mount.number.startswith("0:")
    return os.path.basename(mount.source) if is_on_a_device and mount.number not in names else None


def reachable(mounts: Sequence[Mount]) -> list[Mount]:
    """Return the mounts that are not hidden by a later mount on the same point or on a directory above it."""
    places, covered = {(mount.parent, mount.point) for mount in mounts}, set[str]()
    for mount in sorted(mounts, key=lambda mount: len(mount.point)):
        ancestors = itertools.accumulate(f"/{name}" for name in mount.point.split("/")[1:-1])
        if mount.parent in covered or any((mount.parent, ancestor) in places for ancestor in ancestors):
            covered.add(str(mount.id))
    return [mount for mount in {mount.point: mount for mount in mounts}.values() if str(mount.id) not in covered]


def one_mount_per_filesystem(mounts: Sequence[Mount]) -> list[Mount]:
    """Return one mount for each reachable filesystem, preferring its root, then writable, then the shortest path."""
    best_last = sorted(
        reachable(mounts), key=lambda each: (each.subtree == "/", each.is_mounted_writable, -len(each.point))
    )
    return list({mount.number: mount for mount in best_last}.values())


def device_behind(node: str, names: Iterable[str], roots: Roots) -> str | None:
    """Return the kernel name for a path in /dev, which may be a symlink or a device-mapper name."""
    known = set(names)
    name = os.path.realpath(node).removeprefix("/dev/")
    if name in known:
        return name
    label = node.removeprefix("/dev/mapper/")
    mapped = (name for name in sorted(known) if name.startswith("dm-"))
    return next((name for name in mapped if read_text(f"{roots.block(name)}/dm/name") == label), None)
