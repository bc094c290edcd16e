"""Reads a ZFS pool's state and transaction groups from its kstats, which do not wait for the pool's disks."""

from __future__ import annotations

import time

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.zpool import kstat_directory
from iotop_sat.data.health import StackHealth

RECENT_ROWS = 5  # at most 3 transaction groups are unfinished, so these include the last finished one
FINISHED_COUNTS_S = 5.0  # a finished group counts until the next is due to begin syncing


def txg_sync_s(txgs: str, now_ns: int) -> float | None:
    """Return how long the current transaction group has been syncing, or how long the last one took if that is more.

    A row ends with the nanoseconds spent open, quiescing, waiting and syncing. Its state is S while it syncs, and C
    once it is committed.
    """
    rows = [row for row in map(str.split, txgs.rsplit("\n", RECENT_ROWS)[-RECENT_ROWS:]) if len(row) == 12]
    began_ns = {row[2]: int(row[1]) + sum(map(int, row[8:11])) for row in rows if row[2] in ("C", "S")}
    found_ns = [now_ns - began_ns["S"]] if "S" in began_ns else []
    if "C" in began_ns:
        took_ns = next(int(row[11]) for row in reversed(rows) if row[2] == "C")
        is_recent = now_ns - began_ns["C"] - took_ns < FINISHED_COUNTS_S * 1e9
        found_ns += [took_ns] if is_recent or found_ns else []
    return round(max(0, *found_ns) / 1e9, 1) if found_ns else None


def read_pool(pool: str, mount: str | None, roots: Roots) -> StackHealth:
    directory = kstat_directory(pool, roots)
    state = read_text(f"{directory}/state")
    if state is None:
        raise FileNotFoundError(directory)  # it has been exported
    return StackHealth(
        "zfs",
        mount=mount,
        pool=pool,
        is_degraded=state == "DEGRADED",
        halt="suspended" if state == "SUSPENDED" else None,
        is_broken=state in ("FAULTED", "UNAVAIL"),
        txg_s=txg_sync_s(read_text(f"{directory}/txgs") or "", time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)),
    )
