"""A device-mapper volume. Anybody can see that it is suspended; its status, as `dmsetup` shows it, needs root."""

from __future__ import annotations

import fcntl
import os
import re
import struct
from collections.abc import Iterator

from iotop_sat.collect.files import Roots, read_int, read_text
from iotop_sat.collect.stacks.md import ACTIONS, percent_done
from iotop_sat.collect.stacks.multipath import read_paths
from iotop_sat.data.health import Halt, StackHealth, Sync
from iotop_sat.data.metadata import DeviceMetadata

# From include/uapi/linux/dm-ioctl.h.
_TABLE_STATUS = 0xC138FD0C
_NO_FLUSH = 1 << 11  # without it, asking a thin pool for its status commits its metadata
_HEADER = struct.Struct("=3I IIIiIII Q 128s 129s 7x")  # version; sizes, counts and flags; number; name; uuid
_DATA_START, _TARGET_COUNT = 4, 5
_TARGET = struct.Struct("=QQiI16s")  # its sectors, a status, where the next begins, and its type; then its text
_ROOM_BYTES = 16384

Status = list[tuple[str, str]]  # each target's type and text


def parse_status(reply: bytes) -> Status:
    header = _HEADER.unpack_from(reply)
    found: Status = []
    at = header[_DATA_START]
    while len(found) < header[_TARGET_COUNT] and at + _TARGET.size < len(reply):
        *_, following, kind = _TARGET.unpack_from(reply, at)
        text = reply[at + _TARGET.size :].partition(b"\0")[0]
        found.append((os.fsdecode(kind.rstrip(b"\0")), os.fsdecode(text)))
        if header[_DATA_START] + following <= at:  # a table too long for the room
            break
        at = header[_DATA_START] + following
    return found


def _ask_status(number: str, roots: Roots) -> Status:
    major, minor = map(int, number.split(":"))
    request = bytearray(_ROOM_BYTES)
    _HEADER.pack_into(
        request, 0, 4, 0, 0, _ROOM_BYTES, _HEADER.size, 0, 0, _NO_FLUSH, 0, 0, os.makedev(major, minor), b"", b""
    )
    try:
        with open(f"{roots.dev}/mapper/control", "rb", buffering=0) as control:
            fcntl.ioctl(control, _TABLE_STATUS, request)
    except OSError:
        return []
    return parse_status(bytes(request))


def _halt_of_pool(words: list[str]) -> Halt | None:
    if "out_of_data_space" in words:
        return "pool-full-failing" if "error_if_no_space" in words else "pool-full"
    return "pool-read-only" if "ro" in words and "needs_check" in words else None


def _dead_legs(device: DeviceMetadata, letters: str, roots: Roots) -> tuple[str, ...]:
    """LVM names each leg by its place."""
    endings = tuple(f"_rimage_{place}" for place, letter in enumerate(letters) if letter == "D")
    return tuple(each for each in device.members if (read_text(f"{roots.block(each)}/dm/name") or "").endswith(endings))


def _raid(device: DeviceMetadata, words: list[str], roots: Roots) -> StackHealth | None:
    """Its level, a count, a letter for each member, its progress and its action. See dm-raid.rst."""
    level, _, letters, progress, action, *_ = words
    missing = letters.count("D") + (letters.count("a") if action == "recover" else 0)
    sync = (
        Sync(ACTIONS[action], percent_done(progress), setting="lvchange --maxrecoveryrate")
        if action in ACTIONS
        else None
    )
    if not (missing or sync):
        return None
    return StackHealth(
        level,
        device.name,
        members=device.members,
        lost=_dead_legs(device, letters, roots),
        is_degraded=missing > 0,
        wanted=len(letters),
        missing=missing,
        sync=sync,
    )


def health_by_status(device: DeviceMetadata, status: Status, roots: Roots) -> StackHealth | None:
    for kind, text in status:
        words = text.split()
        if kind == "error" or words[:1] in (["Fail"], ["Error"], ["Invalid"], ["Overflow"]):
            return StackHealth(kind, device.name, is_broken=True)
        if kind == "thin-pool" and (halt := _halt_of_pool(words)):
            return StackHealth(kind, device.name, halt=halt)
        if kind == "raid":
            return _raid(device, words, roots)
        if kind == "multipath":
            numbers = re.findall(r"(\d+:\d+) F ", text)
            failed = [path for path in device.members if read_text(f"{roots.block(path)}/dev") in (None, *numbers)]
            return read_paths(device, roots, failed)
    return None


def follow_volume(device: DeviceMetadata, roots: Roots) -> Iterator[StackHealth | None]:
    folder = roots.block(device.name)
    number, is_multipath = read_text(f"{folder}/dev"), (read_text(f"{folder}/dm/uuid") or "").startswith("mpath-")
    while True:
        if read_int(f"{folder}/dm/suspended") and read_int(f"{folder}/size"):  # one with no table yet has no users
            yield StackHealth("dm", device.name, halt="suspended")
        elif number and (status := _ask_status(number, roots)):
            yield health_by_status(device, status, roots)
        else:
            yield read_paths(device, roots) if is_multipath else None
