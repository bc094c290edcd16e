"""An md array, from sysfs. See Documentation/admin-guide/md.rst."""

from __future__ import annotations

from iotop_sat.base.units import KIB
from iotop_sat.collect.files import Roots, names_in, read_int, read_text
from iotop_sat.data.health import StackHealth, Sync

ACTIONS = {"recover": "rebuild", "resync": "resync", "check": "check", "repair": "repair", "reshape": "reshape"}


def percent_done(progress: str) -> float | None:
    """
    >>> percent_done("512 / 2048"), percent_done("1/8"), percent_done("delayed")
    (25.0, 12.5, None)
    """
    done, _, whole = progress.replace(" ", "").partition("/")
    return round(100 * int(done) / int(whole), 1) if done.isdecimal() and whole.isdecimal() and int(whole) else None


def _sync(name: str, folder: str, action: str) -> Sync | None:
    progress, speed_kib_s = read_text(f"{folder}/sync_completed") or "", read_int(f"{folder}/sync_speed")
    if progress == "delayed":  # until another array on its disks is done
        return None
    bytes_s = None if speed_kib_s is None else speed_kib_s * KIB
    return Sync(action, percent_done(progress), bytes_s, setting=f"/sys/block/{name}/md/sync_speed_max")


def read_array(name: str, roots: Roots) -> StackHealth | None:
    folder = f"{roots.block(name)}/md"
    missing, action = read_int(f"{folder}/degraded"), ACTIONS.get(read_text(f"{folder}/sync_action") or "")
    if not (missing or action):
        return None
    members = [each.removeprefix("dev-") for each in names_in(folder) if each.startswith("dev-")]
    lost = tuple(each for each in members if "faulty" in (read_text(f"{folder}/dev-{each}/state") or ""))
    wanted = (read_text(f"{folder}/raid_disks") or "").partition(" ")[0]  # in a reshape, the old number follows
    return StackHealth(
        type=read_text(f"{folder}/level") or "md",
        device=name,
        members=tuple(each for each in members if each not in lost),
        lost=lost,
        is_degraded=bool(missing),
        wanted=int(wanted) if wanted.isdecimal() else None,
        missing=missing,
        sync=_sync(name, folder, action) if action else None,
    )
