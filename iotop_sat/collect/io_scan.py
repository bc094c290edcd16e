"""Who is doing I/O: the heaviest and the blocked processes, with their cgroups and devices."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import islice
from typing import NamedTuple

from iotop_sat.collect.cgroups import MAX_CGROUPS, Hierarchy, PerDevice
from iotop_sat.collect.files import names_in
from iotop_sat.collect.process_details import Describer
from iotop_sat.collect.processes import ProcessScanner
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.users import Users
from iotop_sat.collect.wait_sites import commonest_site
from iotop_sat.data.health import LimitKind
from iotop_sat.data.processes import CgroupIo, ProcessIo, ProcessScan

KEPT = 12  # each of the heaviest processes, the blocked ones and the cgroups
MAX_SHORT_LIVED_PARENTS = 3
LOOKED_AT = 8  # threads of one process, or children of one parent
BLOCKED_FOR_SCANS = 2  # a committer is out of its wait now and then, and is still a victim
CALL_BYTES = 65536  # for ranking: a call that reaches a disk takes about as long as moving this much


def _growth(before: Mapping[LimitKind, int], now: Mapping[LimitKind, int]) -> Counter[LimitKind]:
    return Counter({kind: max(0, total - before.get(kind, 0)) for kind, total in now.items()})


def cgroup_rates(
    before: Mapping[str, PerDevice],
    now: Mapping[str, PerDevice],
    names: Mapping[str, str],
    elapsed_s: float,
    nested: bool,
) -> list[CgroupIo]:
    """Each cgroup's own rates. With `nested`, a cgroup's counters include those of its children."""
    own: defaultdict[tuple[str, str], Counter[LimitKind]] = defaultdict(Counter)
    for path in now.keys() & before.keys():
        for number, counters in now[path].items():
            done = _growth(before[path].get(number, {}), counters)
            own[path, number].update(done)
            if nested and path != "/":
                own[path.rpartition("/")[0] or "/", number].subtract(done)

    def rate(amount: int) -> int:
        return round(max(0, amount) / elapsed_s)

    return [
        CgroupIo(path, names[number], rate(done["rbps"]), rate(done["wbps"]), iops=rate(requests))
        for (path, number), done in own.items()
        # The root's share is whatever no other cgroup claims, which names nobody.
        if path != "/" and number in names and (requests := done["riops"] + done["wiops"]) > 0
    ]


def _weight(process: ProcessIo) -> float:
    calls_per_s = min(
        (process.read_calls_per_s or 0) + (process.write_calls_per_s or 0), process.moved_bytes_per_s / 512
    )
    return process.moved_bytes_per_s + CALL_BYTES * calls_per_s


class _Wait(NamedTuple):
    threads: int
    site: str | None
    scans_ago: int = 0


class IoScanner:
    """One run of scans, each measured from the one before."""

    def __init__(self, topology: Topology, users: Users | None = None) -> None:
        self._topology = topology
        self._processes = ProcessScanner(topology.roots)
        self._hierarchy = Hierarchy.find(topology.roots)
        self._describer = Describer(topology, self._hierarchy, users or Users())
        self._counters: dict[str, PerDevice] = {}
        self._pressures_us: dict[str, int | None] = {}
        self._scanned_s = 0.0
        self._waits: dict[int, _Wait] = {}
        self._with_roles: dict[int, ProcessIo] = {}
        self._with_own_roles: set[int] = set()  # by their titles at the last scan

    def scan(self, traced_pids: Collection[int] = ()) -> ProcessScan:
        """The processes that the trace has named are described too, whatever their counters say."""
        now_s, describer = time.monotonic(), self._describer
        groups = self._scan_cgroups(now_s)
        self._waits = {
            pid: wait._replace(scans_ago=wait.scans_ago + 1)
            for pid, wait in self._waits.items()
            if wait.scans_ago < BLOCKED_FOR_SCANS
        }
        found = self._processes.scan(time.monotonic, also={*traced_pids, *self._waits})
        heaviest = sorted((each for each in found if each.moved_bytes_per_s), key=_weight, reverse=True)[:KEPT]
        blocked = [each for each in found if (each.blocked_threads or each.pid in self._waits) and each not in heaviest]
        kept = heaviest + sorted(blocked, key=lambda process: process.kernel_thread)[:KEPT]
        kept += [each for each in found if each.pid in traced_pids and each not in kept]
        kept = [self._with_wait(process) for process in kept]
        short_lived_children = sorted(
            self._processes.short_lived_children, key=lambda children: -_weight(children.reaped)
        )[:MAX_SHORT_LIVED_PARENTS]
        brief = tuple(
            describer.described(children.reaped, children.running[:LOOKED_AT], groups)
            for children in short_lived_children
        )
        describer.read_memory(kept, self._processes.faulting)
        described = [describer.described(process, [process.pid], groups) for process in kept]
        return ProcessScan(
            processes=self._with_last_roles(described, traced_pids),
            cgroups=tuple(sorted(groups, key=lambda group: -group.moved_bytes_per_s)[:KEPT]),
            unreadable=self._processes.unreadable,
            brief=brief,
        )

    def _with_last_roles(self, described: list[ProcessIo], traced_pids: Collection[int]) -> tuple[ProcessIo, ...]:
        """What a process has dirtied is still its doing once it is idle or has ended, but not if it works on."""
        last = {pid: process for pid, process in self._with_roles.items() if pid in traced_pids}
        now = {process.pid: process for process in described}
        had_roles, self._with_own_roles = self._with_own_roles, {pid for pid, each in now.items() if each.role}
        for pid, process in last.items():
            gone = ProcessIo(pid, process.name, user=process.user, unit=process.unit, devices=process.devices)
            present = now.setdefault(pid, gone)
            works_on = present.moved_bytes_per_s and pid not in had_roles
            if present.role is None and present.name == process.name and not works_on:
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
        folder = f"{self._topology.roots.proc}/{process.pid}"
        threads = self._processes.blocked_threads.get(process.pid) or names_in(f"{folder}/task")
        site, last = commonest_site(folder, threads[:LOOKED_AT]), self._waits.get(process.pid, _Wait(0, None))
        if process.blocked_threads or site:
            last = self._waits[process.pid] = _Wait(process.blocked_threads or last.threads, site or last.site)
        return process._replace(blocked_threads=last.threads, waits_in=last.site)
