"""Looking again and again, for as long as some task seems to stay blocked."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from iotop_sat.collect.blocked.mount_in_use import mount_in_use
from iotop_sat.collect.blocked.threads import Thread, blocked_threads
from iotop_sat.collect.cgroups import unit_of_process
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import Mount, devices_of
from iotop_sat.collect.nfs import NFS_TYPES
from iotop_sat.collect.task_stat import pids_in
from iotop_sat.data.health import BlockedTask

PERIOD_S = 0.45
STUCK_S = 0.75  # three looks
CYCLING_S = 1.6  # five: a task that was blocked at each of them, in one wait after another, does little else
QUIET_UTIL = 0.1  # disks that are less busy do not explain that
MAX_TASKS = 12
HURRIED_LOOKS = 20  # after these, what is blocked is not about to change,
CALM_EVERY = 4  # and only one look in this many is made

_kernel_pids: set[int] = set()  # kept from search to search, in the child that makes them


class Found(NamedTuple):
    tasks: tuple[BlockedTask, ...]  # an NFS device is given by its number
    cpu_s: float  # that the search has taken
    is_over: bool


class _Search:
    """Owns since when each thread has not run, and since when each process has been found blocked at every look."""

    def __init__(self, roots: Roots) -> None:
        self._roots, self._diskstats = roots, Diskstats(roots)
        self._still_since: dict[Thread, float] = {}
        self._blocked_since: dict[int, float] = {}
        self._missed: set[int] = set()
        self._places: dict[Thread, Mount | None] = {}
        self._busy: tuple[float, dict[str, int]] | None = None

    def look(self, is_recheck: bool) -> tuple[list[BlockedTask], bool]:
        """The tasks that have stayed blocked, and whether any may yet turn out to."""
        if is_recheck:
            pids = sorted({thread.pid for thread in self._still_since})
        else:
            _kernel_pids.intersection_update(pids := pids_in(self._roots))
        threads, now_s = blocked_threads(pids, self._roots, _kernel_pids), time.monotonic()
        is_first, are_disks_quiet = self._busy is None, bool(threads) and self._are_disks_quiet(now_s)
        self._still_since = {thread: self._still_since.get(thread, now_s) for thread in threads}
        self._places = {thread: mount for thread, mount in self._places.items() if thread in self._still_since}
        # One that gets its answers from a server is making progress, and its mount's row shows how much.
        cycling = {
            each.pid
            for each in threads
            if each.site == "cost" or (are_disks_quiet and each.site not in ("nfs", "fuse"))
        }
        missed_once = self._blocked_since.keys() - cycling - self._missed
        self._blocked_since = {pid: self._blocked_since.get(pid, now_s) for pid in cycling | missed_once}
        self._missed = missed_once

        by_process = defaultdict(list)
        for thread in threads:
            by_process[thread.pid].append(thread)
        found = list(islice(filter(None, (self._task(each, now_s) for each in by_process.values())), MAX_TASKS))
        has_still_ones = any(is_first or since_s < now_s for since_s in self._still_since.values())
        return found, has_still_ones or bool(self._blocked_since)

    def _are_disks_quiet(self, now_s: float) -> bool:
        busy_ms = {name: counters.busy_ms or 0 for name, counters in self._diskstats.read().items()}
        (then_s, before), self._busy = self._busy or (now_s, busy_ms), (now_s, busy_ms)
        return all(ms - before.get(name, ms) <= 1000 * QUIET_UTIL * (now_s - then_s) for name, ms in busy_ms.items())

    def _task(self, threads: list[Thread], now_s: float) -> BlockedTask | None:
        stuck = [each for each in threads if now_s - self._still_since[each] >= STUCK_S]
        thread = min(stuck or threads, key=lambda each: (each.site != "frozen", self._still_since[each]))
        blocked_s = now_s - (self._still_since[thread] if stuck else self._blocked_since.get(thread.pid, now_s))
        if not stuck and blocked_s < CYCLING_S:
            return None
        if thread not in self._places:
            self._places[thread] = mount_in_use(thread.pid, thread.id, self._roots, thread.site == "frozen")
        mount = self._places[thread]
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
        )

    def _device_of(self, mount: Mount) -> str | None:
        if mount.filesystem in NFS_TYPES:
            return mount.number
        return next(iter(devices_of(mount, self._diskstats.numbers(), self._roots)), None)


def search(roots: Roots, _serial: int) -> Iterator[Found]:
    """A new serial number makes a new errand of it."""
    state, cpu_s, turn = _Search(roots), 0.0, 0
    while True:
        began_s = time.process_time()
        tasks, goes_on = state.look(is_recheck=turn == 1)  # most searches end there: a task was only caught waiting
        cpu_s, turn = cpu_s + time.process_time() - began_s, turn + 1
        for _ in range(1 if turn < HURRIED_LOOKS or not goes_on else CALM_EVERY):
            yield Found(tuple(tasks), cpu_s, is_over=not goes_on)
        if not goes_on:
            return
