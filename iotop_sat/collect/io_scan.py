"""Finds who is doing I/O: the busiest and the blocked processes, with their cgroups and devices."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import islice
from typing import NamedTuple

from iotop_sat.collect.cgroups import MAX_CGROUPS, Hierarchy, PerDevice
from iotop_sat.collect.files import list_directory
from iotop_sat.collect.io_control import read_io_control
from iotop_sat.collect.process_details import Describer
from iotop_sat.collect.processes import ProcessScanner
from iotop_sat.collect.thread_names import ThreadScanner
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.users import Users
from iotop_sat.collect.wait_sites import most_common_site
from iotop_sat.data.processes import CgroupIo, LimitKind, ProcessIo, ProcessScan

MAX_LISTED = 12  # limits each of 3 lists: the busiest processes, the blocked processes and the cgroups
MAX_SHORT_LIVED_PARENTS = 3
MAX_INSPECTED = 8  # limits the threads of one process, or the children of one parent, that are read in detail
# A process still counts as blocked for this many scans after it was last seen waiting. One that calls fsync in a loop
# is sometimes scanned between calls, and is still a victim.
BLOCKED_FOR_SCANS = 2
CALL_COST_BYTES = 65536  # for ranking: a call that reaches a disk takes about as long as transferring this many bytes


def _counter_delta(before: Mapping[LimitKind, int], now: Mapping[LimitKind, int]) -> Counter[LimitKind]:
    return Counter({kind: max(0, total - before.get(kind, 0)) for kind, total in now.items()})


def cgroup_rates(
    before: Mapping[str, PerDevice],
    now: Mapping[str, PerDevice],
    names: Mapping[str, str],
    elapsed_s: float,
    nested: bool,
) -> list[CgroupIo]:
    """Return each cgroup's own I/O rates. With `nested` (v2), counters include child cgroups, which are subtracted."""
    own: defaultdict[tuple[str, str], Counter[LimitKind]] = defaultdict(Counter)
    for path in now.keys() & before.keys():
        for number, counters in now[path].items():
            delta = _counter_delta(before[path].get(number, {}), counters)
            own[path, number].update(delta)
            if nested and path != "/":
                own[path.rpartition("/")[0] or "/", number].subtract(delta)

    def rate(amount: int) -> int:
        return round(max(0, amount) / elapsed_s)

    return [
        CgroupIo(path, names[number], rate(delta["rbps"]), rate(delta["wbps"]), iops=rate(requests))
        for (path, number), delta in own.items()
        # The root cgroup's I/O is whatever belongs to no other cgroup, so it identifies no culprit.
        if path != "/" and number in names and (requests := delta["riops"] + delta["wiops"]) > 0
    ]


def _load_score(process: ProcessIo) -> float:
    """Return a score for ranking processes by disk load, counting at most 1 call for each 512 bytes transferred."""
    calls_per_s = min(
        (process.read_calls_per_s or 0) + (process.write_calls_per_s or 0), process.moved_bytes_per_s / 512
    )
    return process.moved_bytes_per_s + CALL_COST_BYTES * calls_per_s


class _Wait(NamedTuple):
    """How many threads of a process were last seen blocked, and where in the kernel they waited."""

    threads: int
    site: str | None
    scans_ago: int = 0


class IoScanner:
    """Scans processes and cgroups repeatedly. Each scan reports rates since the previous scan."""

    def __init__(self, topology: Topology, users: Users | None = None) -> None:
        self._topology = topology
        self._processes = ProcessScanner(topology.roots)
        self._hierarchy = Hierarchy.find(topology.roots)
        self._describer = Describer(topology, users or Users())
        self._threads = ThreadScanner(topology.roots)
        self._counters: dict[str, PerDevice] = {}
        self._pressures_us: dict[str, int | None] = {}
        self._scanned_s = 0.0
        self._waits: dict[int, _Wait] = {}
        self._with_roles: dict[int, ProcessIo] = {}
        self._with_own_roles: set[int] = set()  # pids whose process title showed a role at the last scan

    def scan(self, traced_pids: Collection[int] = ()) -> ProcessScan:
        """Return the busiest and the blocked processes, plus those in `traced_pids` even if they show no I/O."""
        now_s, describer = time.monotonic(), self._describer
        groups = self._scan_cgroups(now_s)
        self._waits = {
            pid: wait._replace(scans_ago=wait.scans_ago + 1)
            for pid, wait in self._waits.items()
            if wait.scans_ago < BLOCKED_FOR_SCANS
        }
        found = self._processes.scan(time.monotonic, extra_pids={*traced_pids, *self._waits})
        busiest = sorted((each for each in found if each.moved_bytes_per_s), key=_load_score, reverse=True)[:MAX_LISTED]
        blocked = [each for each in found if (each.blocked_threads or each.pid in self._waits) and each not in busiest]
        kept = busiest + sorted(blocked, key=lambda process: process.kernel_thread)[:MAX_LISTED]
        kept += [each for each in found if each.pid in traced_pids and each not in kept]
        threads = {} if traced_pids else self._threads.main_threads(busiest)  # the trace names threads too
        kept = [self._with_wait(process)._replace(thread=threads.get(process.pid)) for process in kept]
        short_lived_children = sorted(
            self._processes.short_lived_children, key=lambda children: -_load_score(children.reaped)
        )[:MAX_SHORT_LIVED_PARENTS]
        short_lived = tuple(
            describer.describe(children.reaped, children.running[:MAX_INSPECTED], groups)
            for children in short_lived_children
        )
        describer.read_memory(kept, self._processes.faulting)
        described = [describer.describe(process, [process.pid], groups) for process in kept]
        heaviest = sorted(groups, key=lambda group: -group.moved_bytes_per_s)[:MAX_LISTED]
        paths = [*(each.cgroup for each in (*described, *short_lived)), *(group.path for group in heaviest)]
        return ProcessScan(
            processes=self._with_last_roles(described, traced_pids),
            cgroups=tuple(each._replace(container=self._topology.containers.name_of(each.path)) for each in heaviest),
            unreadable=self._processes.unreadable,
            brief=short_lived,
            control=self._hierarchy
            and read_io_control(self._hierarchy, paths, self._topology, self._processes.name_of),
        )

    def _with_last_roles(self, described: list[ProcessIo], traced_pids: Collection[int]) -> tuple[ProcessIo, ...]:
        """Keep the last known role, such as "VACUUM", of a traced process that has gone idle or exited.

        Writeback of the pages that the process dirtied still belongs to that role. The role is dropped if the process
        goes on doing I/O without it.
        """
        last = {pid: process for pid, process in self._with_roles.items() if pid in traced_pids}
        now = {process.pid: process for process in described}
        had_roles, self._with_own_roles = self._with_own_roles, {pid for pid, each in now.items() if each.role}
        for pid, process in last.items():
            gone = ProcessIo(pid, process.name, user=process.user, unit=process.unit, devices=process.devices)
            present = now.setdefault(pid, gone)
            has_other_io = present.moved_bytes_per_s and pid not in had_roles
            if present.role is None and present.name == process.name and not has_other_io:
                now[pid] = present._replace(role=process.role)
        self._with_roles = {pid: process for pid, process in now.items() if process.role}
        return tuple(now.values())

    def _scan_cgroups(self, now_s: float) -> list[CgroupIo]:
        hierarchy = self._hierarchy
        if hierarchy is None:
            return []
        before, elapsed_s, self._scanned_s = self._counters, now_s - self._scanned_s, now_s
        self._counters = {path: hierarchy.counters(path) for path in islice(hierarchy.walk(), MAX_CGROUPS)}
        groups = cgroup_rates(before, self._counters, self._topology.numbers, elapsed_s, hierarchy.unified)
        before_us, self._pressures_us = (
            self._pressures_us,
            {path: hierarchy.pressure_us(path) for path, counters in self._counters.items() if counters},
        )

        def pressure_pct(path: str) -> float | None:
            then_us, now_us = before_us.get(path), self._pressures_us.get(path)
            if then_us is None or now_us is None or now_us < then_us:
                return None
            return min(100.0, round((now_us - then_us) / (1e4 * elapsed_s), 1))

        return [group._replace(pressure_pct=pressure_pct(group.path)) for group in groups]

    def _with_wait(self, process: ProcessIo) -> ProcessIo:
        """Add the process's blocked thread count and wait site, using a recent scan's if it is not waiting now."""
        directory = f"{self._topology.roots.proc}/{process.pid}"
        threads = self._processes.blocked_threads.get(process.pid) or list_directory(f"{directory}/task")
        site, last = most_common_site(directory, threads[:MAX_INSPECTED]), self._waits.get(process.pid, _Wait(0, None))
        if process.blocked_threads or site:
            last = self._waits[process.pid] = _Wait(process.blocked_threads or last.threads, site or last.site)
        return process._replace(blocked_threads=last.threads, waits_in=last.site)
