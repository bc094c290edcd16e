"""Text for `judge/rules/stacks`."""

from __future__ import annotations

from iotop_sat.data.health import Halt
from iotop_sat.judge.rules.stacks import DEGRADED, SUSPENDED, Degraded, Halted
from iotop_sat.render.causes import describe_sync
from iotop_sat.render.wording import Words

_EXTEND = "Extend the pool (`lvextend`), or remove volumes or snapshots from it. `lvs` shows its use."
_HALTS: dict[Halt, tuple[str, str]] = {
    "suspended": (
        "device-mapper blocks every request until the volume is resumed",
        "Look for a stuck LVM, snapshot or backup command. If there is none, run `dmsetup resume NAME`.",
    ),
    "no-path": (
        "it has no working path, so requests block or fail",
        "See `multipath -ll` or `nvme list-subsys`, then the storage network and the array's ports.",
    ),
    "pool-full": ("the thin pool is full, and writes that need new space block", _EXTEND),
    "pool-full-failing": ("the thin pool is full, and writes that need new space fail", _EXTEND),
    "pool-read-only": (
        "the thin pool's metadata is full or damaged, and writes that need new space fail",
        "Stop the programs that use it, and then see `lvconvert --repair` and `lvextend --poolmetadatasize`.",
    ),
}
_POOL_NEXT_STEP = "See `zpool status`. When its disks are back, run `zpool clear`."


def _halted_claim(halted: Halted) -> str:
    if halted.pool:
        return f"the ZFS pool {halted.pool} is suspended after I/O failures"
    return _HALTS[halted.why][0] + (f" (lost: {', '.join(halted.lost)})" if halted.lost else "")


def _degraded_claim(degraded: Degraded) -> str:
    if degraded.pool:
        return f"the ZFS pool {degraded.pool} has lost redundancy"
    parts = "paths" if degraded.type == "multipath" else f"{degraded.type} members"
    names = f" ({', '.join(degraded.lost)})" if degraded.lost else ""
    verb = "is" if degraded.missing == 1 else "are"
    return f"{degraded.missing} of its {degraded.wanted or ''} {parts} {verb} failed or missing{names}"


def _degraded_next_step(degraded: Degraded) -> str:
    if degraded.type == "multipath":
        return "It still works, on fewer paths. See `multipath -ll` or `nvme list-subsys`, and fix the link."
    if degraded.sync and degraded.sync.action == "rebuild":
        return "Let the rebuild finish: until then, one more failure may lose data. Check that the backups are good."
    command = {"zfs": "zpool status", "btrfs": "btrfs filesystem show"}.get(degraded.type, "mdadm --detail` or `lvs -a")
    return f"One more failure may lose data. See `{command}`, check the backups, and replace the member."


WORDS = [
    Words(
        SUSPENDED,
        meaning="a volume is suspended, has no path, or its thin pool is full",
        next_step=lambda halted: _POOL_NEXT_STEP if halted.pool else _HALTS[halted.why][1],
        claim=_halted_claim,
    ),
    Words(
        DEGRADED,
        meaning="an array, pool or multipath device has lost redundancy",
        next_step=_degraded_next_step,
        claim=_degraded_claim,
        details=lambda degraded: [f"A {describe_sync(degraded.sync)}"] if degraded.sync else [],
    ),
]
