"""Finds the ZFS pools, and asks `zpool status` for their disks and scans. Sysfs does not tie a disk to its pool."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.base.programs import output_of
from iotop_sat.collect.files import Roots, list_directory, read_text
from iotop_sat.collect.mounts import Mount
from iotop_sat.data.health import ArraySync

_WORKING, _LOST = ("ONLINE", "DEGRADED"), ("FAULTED", "UNAVAIL", "REMOVED", "OFFLINE")
_SCAN = re.compile(r"scan: (scrub|resilver)\b.* in progress")
_ISSUE_RATE = re.compile(r"issued at ([\d.]+)([BKMGT])/s")
_SCAN_SETTINGS = {"scrub": "zpool scrub -p", "resilver": "/sys/module/zfs/parameters/zfs_resilver_min_time_ms"}


class PoolStatus(NamedTuple):
    members: tuple[str, ...] = ()  # kernel names
    lost: tuple[str, ...] = ()
    scan: ArraySync | None = None
    data_errors: int = 0


def kstat_directory(pool: str, roots: Roots) -> str:
    return f"{roots.proc}/spl/kstat/zfs/{pool}"


def is_loaded(roots: Roots) -> bool:
    return os.path.isdir(kstat_directory("", roots))


def pool_names(roots: Roots) -> list[str]:
    """Return the imported pools, whether or not anything of them is mounted. This takes no lock in ZFS."""
    names = (name for name in list_directory(kstat_directory("", roots)) if not name.startswith("$"))
    return [name for name in names if os.path.exists(f"{kstat_directory(name, roots)}/state")]


def pool_of(mount: Mount) -> str | None:
    return re.split("[/@]", mount.source)[0] if mount.filesystem == "zfs" else None


def counts_cached_reads(roots: Roots) -> bool:
    """Return whether ZFS adds reads from its cache to a process's `read_bytes`, as it did before version 2.3."""
    version = re.match(r"(\d+)\.(\d+)", read_text(f"{roots.sys}/module/zfs/version") or "")
    return version is not None and (int(version[1]), int(version[2])) < (2, 3)


def _scan(text: str, members: int) -> ArraySync | None:
    action = _SCAN.search(text)
    if action is None:
        return None
    done, rate = re.search(r"([\d.]+)% done", text), _ISSUE_RATE.search(text)
    bytes_per_s = round(float(rate[1]) * 1024 ** "BKMGT".index(rate[2]) / max(1, members)) if rate else None
    return ArraySync(action[1], float(done[1]) if done else None, bytes_per_s, _SCAN_SETTINGS[action[1]])


def parse_status(text: str) -> PoolStatus:
    """Parse `zpool status -PL`. A line that says "was /dev/sdb" is skipped, as another disk may have that name now."""
    if "\nconfig:" not in text:
        raise IosatError("`zpool status` failed")
    states = re.findall(r"^\s+/dev/(\S+) +([A-Z]+)\b(?!.* was /)", text.partition("\nconfig:")[2], re.MULTILINE)
    members = tuple(name for name, state in states if state in _WORKING)
    lost = tuple(name for name, state in states if state in _LOST)
    errors = re.search(r"^errors: (\d+) data errors", text, re.MULTILINE)
    return PoolStatus(members, lost, _scan(text, len(members)), int(errors[1]) if errors else 0)


def read_status(pool: str, roots: Roots) -> PoolStatus:
    """Run `zpool status`. It can hang, above all on a suspended pool, so call this only in a child process."""
    if read_text(f"{kstat_directory(pool, roots)}/state") == "SUSPENDED":
        raise IosatError("it is suspended, and `zpool status` might hang")
    return parse_status(output_of("zpool", "status", "-PL", pool))
