"""Reads the health of an md array from sysfs. See the kernel's Documentation/admin-guide/md.rst."""

from __future__ import annotations

import re

from iotop_sat.base.units import KIB
from iotop_sat.collect.files import Roots, list_directory, read_int, read_text
from iotop_sat.data.health import ArraySync, StackHealth

ACTIONS = {"recover": "rebuild", "resync": "resync", "check": "check", "repair": "repair", "reshape": "reshape"}


def percent_done(progress: str) -> float | None:
    """Convert "done / total" to a percentage, or return None for any other text.

    >>> percent_done("512 / 2048"), percent_done("1/8"), percent_done("delayed")
    (25.0, 12.5, None)
    """
    done, _, total = progress.replace(" ", "").partition("/")
    return round(100 * int(done) / int(total), 1) if done.isdecimal() and total.isdecimal() and int(total) else None


def _percent_in_mdstat(name: str, roots: Roots) -> float | None:
    """Return the sync progress from /proc/mdstat.

    Sysfs shows only the last checkpoint, which can be 1/16 of the array behind.
    """
    paragraph = f"\n{read_text(f'{roots.proc}/mdstat')}".partition(f"\n{name} : ")[2].partition("\nmd")[0]
    found = re.search(r"= *(\d+\.\d)%", paragraph)
    return float(found[1]) if found else None


def _sync_progress(name: str, action: str, roots: Roots) -> ArraySync | None:
    md_dir = f"{roots.block(name)}/md"
    progress, speed_kib_s = read_text(f"{md_dir}/sync_completed") or "", read_int(f"{md_dir}/sync_speed")
    if progress == "delayed":  # waiting for another array on the same disks to finish its sync
        return None
    bytes_per_s = None if speed_kib_s is None else speed_kib_s * KIB
    done_pct = _percent_in_mdstat(name, roots) or percent_done(progress)
    return ArraySync(action, done_pct, bytes_per_s, setting=f"/sys/block/{name}/md/sync_speed_max")


def read_array(name: str, roots: Roots) -> StackHealth | None:
    md_dir = f"{roots.block(name)}/md"
    missing, action = read_int(f"{md_dir}/degraded"), ACTIONS.get(read_text(f"{md_dir}/sync_action") or "")
    if not (missing or action):
        return None
    members = [each.removeprefix("dev-") for each in list_directory(md_dir) if each.startswith("dev-")]
    lost = tuple(each for each in members if "faulty" in (read_text(f"{md_dir}/dev-{each}/state") or ""))
    # During a reshape the old number follows in brackets, as in "4 (3)".
    wanted = (read_text(f"{md_dir}/raid_disks") or "").partition(" ")[0]
    return StackHealth(
        type=read_text(f"{md_dir}/level") or "md",
        device=name,
        members=tuple(each for each in members if each not in lost),
        lost=lost,
        is_degraded=bool(missing),
        wanted=int(wanted) if wanted.isdecimal() else None,
        missing=missing,
        sync=_sync_progress(name, action, roots) if action else None,
    )
