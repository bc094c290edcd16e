"""Reads the health of a device-mapper volume.

Any user can see whether a volume is suspended. Reading its status, as `dmsetup status` does, needs root.
"""

from __future__ import annotations

import fcntl
import os
import re
import struct
from collections.abc import Collection, Iterator

from iotop_sat.collect.files import Roots, read_int, read_text
from iotop_sat.collect.stacks.md import ACTIONS, has_failed, percent_done
from iotop_sat.collect.stacks.multipath import read_paths
from iotop_sat.collect.sysfs import is_dm_multipath
from iotop_sat.data.health import ArraySync, Halt, StackHealth
from iotop_sat.data.metadata import DeviceMetadata

# From include/uapi/linux/dm-ioctl.h.
_TABLE_STATUS = 0xC138FD0C
_NO_FLUSH = 1 << 11  # without this flag, a status query makes a thin pool write out its metadata
# struct dm_ioctl: version; sizes, counts and flags; device number; name; UUID.
_HEADER = struct.Struct("=3I IIIiIII Q 128s 129s 7x")
_DATA_START, _TARGET_COUNT = 4, 5
# struct dm_target_spec: start sector, length, status, offset of the next target, type. The status text follows it.
_TARGET = struct.Struct("=QQiI16s")
_BUFFER_BYTES = 16384

Status = list[tuple[str, str]]  # (type, status text) for each target


def parse_status(reply: bytes) -> Status:
    header = _HEADER.unpack_from(reply)
    found: Status = []
    offset = header[_DATA_START]
    while len(found) < header[_TARGET_COUNT] and offset + _TARGET.size < len(reply):
        *_, next_offset, kind = _TARGET.unpack_from(reply, offset)
        text = reply[offset + _TARGET.size :].partition(b"\0")[0]
        found.append((os.fsdecode(kind.rstrip(b"\0")), os.fsdecode(text)))
        if header[_DATA_START] + next_offset <= offset:  # the table did not fit in the buffer
            break
        offset = header[_DATA_START] + next_offset
    return found


def query_status(number: str, roots: Roots) -> Status:
    major, minor = map(int, number.split(":"))
    request = bytearray(_BUFFER_BYTES)
    _HEADER.pack_into(
        request, 0, 4, 0, 0, _BUFFER_BYTES, _HEADER.size, 0, 0, _NO_FLUSH, 0, 0, os.makedev(major, minor), b"", b""
    )
    try:
        with open(f"{roots.dev}/mapper/control", "rb", buffering=0) as control:
            fcntl.ioctl(control, _TABLE_STATUS, request)
    except OSError:
        return []
    return parse_status(bytes(request))


def _halt_of_pool(words: list[str]) -> Halt | None:
    """Parse a thin pool's status, whose second word is its used and total metadata. See thin-provisioning.rst."""
    if "out_of_data_space" in words:
        return "pool-full-failing" if "error_if_no_space" in words else "pool-full"
    used, _, total = words[1].partition("/")
    return "pool-read-only" if "ro" in words and ("needs_check" in words or used == total) else None


def _is_broken(kind: str, words: list[str]) -> bool:
    """Return whether the target fails all requests or all writes. Each status is described in the target's manual."""
    if kind == "writecache":
        return words[0] != "0"  # an error number
    if kind == "vdo":
        return words[1] == "read-only"
    return kind == "error" or words[:1] in (["Fail"], ["Error"], ["Invalid"], ["Overflow"])


def _members_numbered(device: DeviceMetadata, numbers: Collection[str], roots: Roots) -> tuple[str, ...]:
    """Return the members that have one of these major:minor numbers, and any that no longer exist."""
    return tuple(each for each in device.members if read_text(f"{roots.block(each)}/dev") in (None, *numbers))


def _mirror_or_stripe_health(kind: str, device: DeviceMetadata, words: list[str], roots: Roots) -> StackHealth | None:
    """Parse the status of a mirror or a stripe, and return None if it is healthy and not copying.

    The words are the member count, the members, a mirror's sync progress, "1", and a letter per member. Any letter but
    A (alive) means that the member has had an I/O error since the volume was activated.
    """
    count = int(words[0])
    numbers, rest = words[1 : 1 + count], words[1 + count :]
    progress, letters = (rest[0], rest[2]) if kind == "mirror" else ("", rest[1])
    failed = [number for number, letter in zip(numbers, letters) if letter != "A"]
    is_copying = len(set(progress.split("/"))) > 1
    if not (failed or is_copying):
        return None
    is_broken = len(failed) == count and kind == "mirror"
    return StackHealth(
        kind,
        device.name,
        members=device.members,
        lost=_members_numbered(device, failed, roots),
        is_degraded=bool(failed) and not is_broken,
        wanted=count,
        missing=len(failed),
        is_broken=is_broken,
        sync=None if failed else ArraySync("resync", percent_done(progress)),
    )


def _failed_legs(device: DeviceMetadata, letters: str, roots: Roots) -> tuple[str, ...]:
    """Return the members marked D (dead) in the status. LVM names the leg at index N with the suffix _rimage_N."""
    endings = tuple(f"_rimage_{index}" for index, letter in enumerate(letters) if letter == "D")
    return tuple(each for each in device.members if (read_text(f"{roots.block(each)}/dm/name") or "").endswith(endings))


def _raid_health(device: DeviceMetadata, words: list[str], roots: Roots) -> StackHealth | None:
    """Parse the status of a dm-raid target, and return None if it is healthy and not syncing.

    The words are the RAID level, the member count, a health letter per member, the sync progress and the sync action.
    See the kernel's dm-raid.rst.
    """
    level, _, letters, progress, action, *_ = words
    missing = letters.count("D") + (letters.count("a") if action == "recover" else 0)
    sync = (
        ArraySync(ACTIONS[action], percent_done(progress), setting="lvchange --maxrecoveryrate")
        if action in ACTIONS
        else None
    )
    if not (missing or sync):
        return None
    is_broken = has_failed(level, len(letters), letters.count("D"))
    return StackHealth(
        level,
        device.name,
        members=device.members,
        lost=_failed_legs(device, letters, roots),
        is_degraded=missing > 0 and not is_broken,
        wanted=len(letters),
        missing=missing,
        is_broken=is_broken,
        sync=sync,
    )


def health_by_status(device: DeviceMetadata, status: Status, roots: Roots) -> StackHealth | None:
    for kind, text in status:
        words = text.split()
        if _is_broken(kind, words):
            return StackHealth(kind, device.name, is_broken=True)
        if kind == "thin-pool" and (halt := _halt_of_pool(words)):
            return StackHealth(kind, device.name, halt=halt)
        if (
            kind == "cache" and "needs_check" in words
        ):  # it still serves requests, but can no longer change its contents
            return StackHealth(kind, device.name, is_degraded=True)
        if kind in ("mirror", "striped") and (health := _mirror_or_stripe_health(kind, device, words, roots)):
            return health
        if kind == "raid":
            return _raid_health(device, words, roots)
        if kind == "multipath":
            return read_paths(device, roots, _members_numbered(device, re.findall(r"(\d+:\d+) F ", text), roots))
    return None


def follow_volume(device: DeviceMetadata, roots: Roots) -> Iterator[StackHealth | None]:
    sysfs_dir = roots.block(device.name)
    number, is_multipath = read_text(f"{sysfs_dir}/dev"), is_dm_multipath(device.name, roots)
    while True:
        # A new volume is suspended, with size 0, until it gets a table. Nothing can be using it yet.
        if read_int(f"{sysfs_dir}/dm/suspended") and read_int(f"{sysfs_dir}/size"):
            yield StackHealth("dm", device.name, halt="suspended")
        elif number and (status := query_status(number, roots)):
            yield health_by_status(device, status, roots)
        else:
            yield read_paths(device, roots) if is_multipath else None
