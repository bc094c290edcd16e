"""Reads the health of an md array from sysfs. See the kernel's Documentation/admin-guide/md.rst."""

from __future__ import annotations

import os
import re

from iotop_sat.base.units import KIB
from iotop_sat.collect.files import Roots, list_directory, read_int, read_text
from iotop_sat.data.health import ArraySync, SpeedLimit, StackHealth

ACTIONS = {"recover": "rebuild", "resync": "resync", "check": "check", "repair": "repair", "reshape": "reshape"}


def percent_done(progress: str) -> float | None:
    """Convert "done / total" to a percentage, or return None for any other text.

    >>> percent_done("512 / 2048"), percent_done("1/8"), percent_done("delayed")
    (25.0, 12.5, None)
    """
    done, _, total = progress.replace(" ", "").partition("/")
    return round(100 * int(done) / int(total), 1) if done.isdecimal() and total.isdecimal() and int(total) else None


def has_failed(level: str, members: int, missing: int) -> bool:
    """Return whether an array has lost more members than its RAID level can survive.

    RAID10 can also fail with fewer lost, depending on which they are.

    >>> has_failed("raid5_ls", 4, 2), has_failed("raid6", 4, 2), has_failed("raid1", 3, 2), has_failed("raid0", 2, 1)
    (True, False, False, True)
    """
    survivable = {"raid0": 0, "raid4": 1, "raid5": 1, "raid6": 2}.get(level.partition("_")[0], members - 1)
    return missing > max(0, survivable)


def _mdstat_entry(name: str, roots: Roots) -> str:
    return f"\n{read_text(f'{roots.proc}/mdstat')}".partition(f"\n{name} : ")[2].partition("\nmd")[0]


def _percent_in_mdstat(name: str, roots: Roots) -> float | None:
    """Return the sync progress from /proc/mdstat.

    Sysfs shows only the last checkpoint, which can be 1/16 of the array behind.
    """
    found = re.search(r"= *(\d+\.\d)%", _mdstat_entry(name, roots))
    return float(found[1]) if found else None


def _sync_progress(name: str, action: str, roots: Roots) -> ArraySync | None:
    md_dir = f"{roots.block(name)}/md"
    progress, speed_kib_s = read_text(f"{md_dir}/sync_completed") or "", read_int(f"{md_dir}/sync_speed")
    if progress == "delayed":  # waiting for another array on the same disks to finish its sync
        return None
    bytes_per_s = None if speed_kib_s is None else speed_kib_s * KIB
    done_pct = _percent_in_mdstat(name, roots) or percent_done(progress)
    limits = [(read_text(f"{md_dir}/sync_speed_{end}") or "").split() for end in ("min", "max")]  # "1000 (system)"
    speed_limits = tuple(SpeedLimit(int(each[0]), "(system)" in each) for each in limits) if all(limits) else ()
    return ArraySync(action, done_pct, bytes_per_s, f"/sys/block/{name}/md/sync_speed_max", speed_limits)


def _is_lost(member_dir: str) -> bool:
    """Return whether a member has failed, or its disk was removed. RAID0 never marks a member as faulty."""
    link = f"{member_dir}/block"
    return "faulty" in (read_text(f"{member_dir}/state") or "") or (os.path.islink(link) and not os.path.exists(link))


def read_array(name: str, roots: Roots) -> StackHealth | None:
    md_dir = f"{roots.block(name)}/md"
    missing, action = read_int(f"{md_dir}/degraded"), ACTIONS.get(read_text(f"{md_dir}/sync_action") or "")
    is_broken = read_text(f"{md_dir}/array_state") == "broken"
    if not (missing or action or is_broken):
        return None
    members = [each.removeprefix("dev-") for each in list_directory(md_dir) if each.startswith("dev-")]
    lost = tuple(each for each in members if _is_lost(f"{md_dir}/dev-{each}"))
    # During a reshape the old number follows in brackets, as in "4 (3)".
    wanted = int((read_text(f"{md_dir}/raid_disks") or "0").partition(" ")[0])
    level = read_text(f"{md_dir}/level") or "md"
    # array_state can say "write-pending" for a failed array, and older kernels never say "broken".
    is_broken |= _mdstat_entry(name, roots).startswith("broken")
    is_broken |= wanted > 0 and has_failed(level, wanted, missing or 0)
    return StackHealth(
        type=level,
        device=name,
        members=tuple(each for each in members if each not in lost),
        lost=lost,
        is_degraded=bool(missing) and not is_broken,
        wanted=wanted or None,
        missing=missing or len(lost) if is_broken else missing,
        is_broken=is_broken,
        sync=_sync_progress(name, action, roots) if action else None,
    )
