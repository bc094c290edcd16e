"""Reads a btrfs filesystem's missing devices and its scrub progress. Only root can query the scrub."""

from __future__ import annotations

import struct
import time
from collections.abc import Iterator

from iotop_sat.collect import btrfs
from iotop_sat.collect.files import Roots, read_int
from iotop_sat.collect.topology import Filesystem
from iotop_sat.data.health import ArraySync, StackHealth

# From include/uapi/linux/btrfs.h.
_SCRUB_PROGRESS = 0xC400941D
_SCRUB_BYTES = struct.Struct("=48x QQ")  # data_bytes_scrubbed and tree_bytes_scrubbed in the ioctl's reply
_REQUEST_BYTES = 1024


def _scrubbed_bytes(point: str, members: list[str]) -> dict[str, int]:
    """Return the bytes scrubbed so far, by device ID, for each member that is being scrubbed."""
    replies = {member: btrfs.ask_about_member(point, _SCRUB_PROGRESS, member, _REQUEST_BYTES) for member in members}
    return {member: sum(_SCRUB_BYTES.unpack_from(reply)) for member, reply in replies.items() if reply}


def _scrub_progress(
    sysfs_dir: str, before: dict[str, int], now: dict[str, int], members: int, elapsed_s: float
) -> ArraySync:
    used_bytes = sum(read_int(f"{sysfs_dir}/allocation/{kind}/disk_used") or 0 for kind in ("data", "metadata"))
    increases = [now[member] - before[member] for member in now.keys() & before.keys()]
    # A member that has finished no longer reports its bytes, so the percentage is unknown from then on.
    is_scrubbing_all = len(now) == members and used_bytes > 0
    return ArraySync(
        "scrub",
        done_pct=min(100.0, round(100 * sum(now.values()) / used_bytes, 1)) if is_scrubbing_all else None,
        bytes_per_s=max(0, round(sum(increases) / members / elapsed_s)) if increases else None,
        setting="btrfs scrub limit",
    )


def follow_btrfs(filesystem: Filesystem, roots: Roots) -> Iterator[StackHealth | None]:
    (mount, devices), sysfs_dir = filesystem, btrfs.sysfs_directory(filesystem.devices, roots)
    scrubbed: dict[str, int] = {}
    read_at_s = 0.0
    while sysfs_dir:
        members = btrfs.member_ids(sysfs_dir)
        missing = sum(read_int(f"{sysfs_dir}/devinfo/{member}/missing") or 0 for member in members)
        before, scrubbed = scrubbed, _scrubbed_bytes(mount.point, members)
        then_s, read_at_s = read_at_s, time.monotonic()
        sync = _scrub_progress(sysfs_dir, before, scrubbed, len(members), read_at_s - then_s) if scrubbed else None
        health = StackHealth("btrfs", devices[0], mount.point, members=devices, wanted=len(members), missing=missing)
        yield health._replace(is_degraded=missing > 0, sync=sync) if missing or sync else None
