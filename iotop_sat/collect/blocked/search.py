"""Scans all threads repeatedly, for as long as any task seems to stay blocked."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from iotop_sat.collect.blocked.mount_in_use import mount_in_use
from iotop_sat.collect.blocked.threads import Thread, blocked_threads
from iotop_sat.collect.cgroups import io_cgroup_of, unit_of_process
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import Mount, devices_of
from iotop_sat.collect.nfs import NFS_TYPES
from iotop_sat.collect.task_stat import pids_in
from iotop_sat.data.health import BlockedTask

PERIOD_S = 0.45  # the time between scans
STUCK_S = 0.75  # a thread that has not run for this long (3 scans) is stuck
# A process that is blocked at every scan for this long (5 scans), in one wait after another, is doing little else.
CYCLING_S = 1.6
QUIET_UTIL_SHARE = 0.1  # disks at or below this utilization are too idle to explain such repeated blocking
MAX_TASKS = 12
FAST_SCANS = 20  # after this many scans the set of blocked tasks is unlikely to change soon
SLOW_SCAN_PERIODS = 4  # from then on, scan only once in this many periods

_kernel_pids: set[int] = set()  # kernel threads to skip, cached between searches in the poller's child process


class SearchResult(NamedTuple):
    tasks: tuple[BlockedTask, ...]  # for an NFS mount, `device` is its major:minor number
    cpu_s: float  # CPU time used by the search so far
    is_over: bool


class _Search:
    """Tracks, across scans, how long each thread has not run and how long each process has kept blocking."""

    def __init__(self, roots: Roots) -> None:
        self._roots, self._diskstats = roots, Diskstats(roots)
        self._not_run_since: dict[Thread, float] = {}
        self._blocked_since: dict[int, float] = {}
        self._missed_once: set[int] = set()
        self._mounts: dict[Thread, Mount | None] = {}
        self._last_busy: tuple[float, dict[str, int]] | None = None

    def scan(self, is_recheck: bool) -> tuple[list[BlockedTask], bool]:
        """Return the tasks that have stayed blocked, and whether another scan is needed.

        With `is_recheck`, scan only the processes that were blocked in the previous scan.
        """
        if is_recheck:
            pids = sorted({thread.pid for thread in self._not_run_since})
        else:
            _kernel_pids.intersection_update(pids := pids_in(self._roots))
        threads, now_s = blocked_threads(pids, self._roots, _kernel_pids), time.monotonic()
        is_first, are_disks_quiet = self._last_busy is None, bool(threads) and self._are_disks_quiet(now_s)
        self._not_run_since = {thread: self._not_run_since.get(thread, now_s) for thread in threads}
        self._mounts = {thread: mount for thread, mount in self._mounts.items() if thread in self._not_run_since}
        # Repeated waits for an NFS or FUSE server are left out. A process that gets replies is making progress, and its
        # mount's row shows how much.
        cycling = {
            each.pid
            for each in threads
            if each.site == "cost" or (are_disks_quiet and each.site not in ("nfs", "fuse"))
        }
        missed_once = self._blocked_since.keys() - cycling - self._missed_once
        self._blocked_since = {pid: self._blocked_since.get(pid, now_s) for pid in cycling | missed_once}
        self._missed_once = missed_once

        by_process = defaultdict(list)
        for thread in threads:
            by_process[thread.pid].append(thread)
        found = list(islice(filter(None, (self._task(each, now_s) for each in by_process.values())), MAX_TASKS))
        may_be_stuck = any(is_first or since_s < now_s for since_s in self._not_run_since.values())
        return found, may_be_stuck or bool(self._blocked_since)

    def _are_disks_quiet(self, now_s: float) -> bool:
        """Return whether every device's utilization since the last call was at most QUIET_UTIL_SHARE."""
        busy_ms = {name: counters.busy_ms or 0 for name, counters in self._diskstats.read().items()}
        (then_s, before), self._last_busy = self._last_busy or (now_s, busy_ms), (now_s, busy_ms)
        return all(
            ms - before.get(name, ms) <= 1000 * QUIET_UTIL_SHARE * (now_s - then_s) for name, ms in busy_ms.items()
        )

    def _task(self, threads: list[Thread], now_s: float) -> BlockedTask | None:
        """Summarize the blocked threads of one process, or return None if they were not blocked for long enough."""
        stuck = [each for each in threads if now_s - self._not_run_since[each] >= STUCK_S]
        thread = min(stuck or threads, key=lambda each: (each.site != "frozen", self._not_run_since[each]))
        blocked_s = now_s - (self._not_run_since[thread] if stuck else self._blocked_since.get(thread.pid, now_s))
        if not stuck and blocked_s < CYCLING_S:
            return None
        if thread not in self._mounts:
            self._mounts[thread] = mount_in_use(thread.pid, thread.id, self._roots, thread.site == "frozen")
        mount = self._mounts[thread]
        return BlockedTask(
            pid=thread.pid,
            name=thread.name,
            threads=len(stuck or threads),
            blocked_s=round(blocked_s, 1),
            is_stuck=bool(stuck),
            site=thread.site,
            unit=unit_of_process(thread.pid, self._roots),
            mount=(mount.point or None) if mount else None,
            device=self._device_of(mount) if mount else None,
            cgroup=io_cgroup_of(thread.pid, self._roots),
        )

    def _device_of(self, mount: Mount) -> str | None:
        if mount.filesystem in NFS_TYPES:
            return mount.number
        return next(iter(devices_of(mount, self._diskstats.numbers(), self._roots)), None)


def search(roots: Roots, _serial: int) -> Iterator[SearchResult]:
    """Yield a result every period, until no task seems to stay blocked.

    Poll tasks are identified by their arguments, so the caller passes a new `_serial` to start a new search.
    """
    state, cpu_s, scans = _Search(roots), 0.0, 0
    while True:
        began_s = time.process_time()
        # Most searches end at the second scan, because the first only caught a task in a short wait.
        tasks, continues = state.scan(is_recheck=scans == 1)
        cpu_s, scans = cpu_s + time.process_time() - began_s, scans + 1
        for _ in range(1 if scans < FAST_SCANS or not continues else SLOW_SCAN_PERIODS):
            yield SearchResult(tuple(tasks), cpu_s, is_over=not continues)
        if not continues:
            return
