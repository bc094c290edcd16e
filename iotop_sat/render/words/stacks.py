"""Text for `judge/rules/stacks`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.health import Halt
from iotop_sat.judge.rules.stacks import DEGRADED, SLOW_TXG, SUSPENDED, Degraded, Halted, SlowTxg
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
        return "after I/O failures, it blocks every request until it is cleared"
    return _HALTS[halted.why][0] + (f" (lost: {', '.join(halted.lost)})" if halted.lost else "")


def _degraded_claim(degraded: Degraded) -> str:
    names = f" ({', '.join(degraded.lost)})" if degraded.lost else ""
    if degraded.pool:
        return f"a member is failing, failed or missing{names}"
    if degraded.type == "cache":
        return "its cache's metadata is damaged, so the cache no longer takes in new data"
    if degraded.type == "striped":
        return f"{degraded.missing} of its {degraded.wanted} stripes had I/O errors{names}, and it has no redundancy"
    if degraded.type == "btrfs":
        return (
            f"its filesystem has lost {degraded.missing} of its {degraded.wanted} btrfs members (this disk still works)"
        )
    parts = "paths" if degraded.type == "multipath" else f"{degraded.type} members"
    verb = "is" if degraded.missing == 1 else "are"
    return f"{degraded.missing} of its {degraded.wanted or ''} {parts} {verb} failed or missing{names}"


def _degraded_next_step(degraded: Degraded) -> str:
    if degraded.type == "multipath":
        return "It still works, on fewer paths. See `multipath -ll` or `nvme list-subsys`, and fix the link."
    if degraded.type == "striped":
        return "Data may have been lost. Read `dmesg -T` and `smartctl -x`. This shows until the volume is reactivated."
    if degraded.type == "cache":
        return "The cache may hold the only copy of recent writes. Do not detach it: see `lvconvert --repair`."
    if degraded.sync and degraded.sync.restores_redundancy:
        return "Let the rebuild finish: until then, one more failure may lose data. Check that the backups are good."
    command = {"zfs": "zpool status", "btrfs": "btrfs filesystem show"}.get(degraded.type, "mdadm --detail` or `lvs -a")
    return f"One more failure may lose data. See `{command}`, check the backups, and replace the member."


def _sync_sentences(evidence: Degraded | SlowTxg) -> list[str]:
    return [f"A {describe_sync(evidence.sync)}"] if evidence.sync else []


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
        details=_sync_sentences,
    ),
    Words(
        SLOW_TXG,
        meaning="a ZFS pool takes in writes faster than its disks can store them",
        next_step="ZFS will delay writers until it catches up. Look for a slow member in the table, and press w to see "
        "who writes. `zpool iostat -lv 1` shows where the time goes.",
        claim=lambda slow: f"a transaction group takes {units.duration(slow.txg_s)} to sync, and one is due every 5s",
        details=_sync_sentences,
        adjective="behind with its writes",
    ),
]
