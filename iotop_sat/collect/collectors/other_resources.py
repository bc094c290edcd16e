"""Collects signs that programs are held up by something other than a disk: the CPU, a CPU limit, steal or memory.

It also finds a process whose idle wait in io_uring is counted as iowait. The record is absent on a quiet host.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.collect.cgroups import io_cgroup_of, unit_of_process
from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.cpu_limits import cgroups_with_cpu_limits, follow_cpu_limits
from iotop_sat.collect.files import Roots, list_directory, read_text
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.task_stat import pids_in, read_stat
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import OTHER_RESOURCES, CpuLimit, HostLoad, OtherResources, RingWaiter

SEARCH_PERIOD_S = 10.0
SEARCH_CPU_SHARE = 0.001
CPU_LIMITS_CPU_SHARE = 0.002
RING_SEARCH_HOLD_S = 30  # the search stays scheduled this long, because a new task would escape its CPU limit
_RING_WAITS = ("io_cqring_wait", "io_uring_enter")  # a kernel may inline the first into the second


class _CpuTicks(NamedTuple):
    """The first line of /proc/stat."""

    user: int
    nice: int
    system: int
    idle: int
    iowait: int
    irq: int
    softirq: int
    steal: int


class _Totals(NamedTuple):
    at_s: float
    ticks: _CpuTicks
    cpus: int
    runnable: int | None
    cpu_pressure_us: int | None
    memory_pressure_us: int | None


def _read_totals(roots: Roots) -> _Totals:
    stat = read_text(f"{roots.proc}/stat") or ""
    fields = stat.partition("\n")[0].split()
    running = number_after("\nprocs_running", stat)
    return _Totals(
        time.monotonic(),
        _CpuTicks._make(int(fields[1 + index]) for index in range(len(_CpuTicks._fields))),
        cpus=stat.count("\ncpu"),
        runnable=None if running is None else max(0, running - 1),  # not counting this process
        cpu_pressure_us=number_after("total=", read_text(f"{roots.proc}/pressure/cpu") or ""),
        memory_pressure_us=number_after("total=", read_text(f"{roots.proc}/pressure/memory") or ""),
    )


def _load_between(before: _Totals, now: _Totals) -> HostLoad:
    def pressure_pct(before_us: int | None, now_us: int | None) -> int | None:
        if before_us is None or now_us is None:
            return None
        return min(100, round(max(0, now_us - before_us) / (1e4 * (now.at_s - before.at_s))))

    ticks = _CpuTicks._make(max(0, new - old) for old, new in zip(before.ticks, now.ticks))
    total = sum(ticks) or 1
    return HostLoad(
        # Niced work is left out, because it gives way to everything else.
        busy_pct=round(100 * (ticks.user + ticks.system + ticks.irq + ticks.softirq) / total),
        steal_pct=round(100 * ticks.steal / total),
        cpus=now.cpus,
        runnable=now.runnable,
        cpu_pressure_pct=pressure_pct(before.cpu_pressure_us, now.cpu_pressure_us),
        memory_pressure_pct=pressure_pct(before.memory_pressure_us, now.memory_pressure_us),
    )


def follow_host_load(roots: Roots) -> Iterator[HostLoad | None]:
    last = _read_totals(roots)
    yield None
    while True:
        before, last = last, _read_totals(roots)
        load = _load_between(before, last)
        is_notable = (
            load.busy_pct >= policy.CPU_BUSY_PCT
            or load.steal_pct >= policy.STEAL_PCT
            or (load.memory_pressure_pct or 0) >= policy.MEMORY_PRESSURE_PCT
        )
        yield load if is_notable else None


def find_ring_waiter(roots: Roots) -> RingWaiter | None:
    """Return a process that has a thread asleep in io_uring."""
    for pid in pids_in(roots):
        directory = f"{roots.proc}/{pid}"
        waits = (read_text(f"{directory}/task/{thread}/wchan") or "" for thread in list_directory(f"{directory}/task"))
        if any(name in wait for wait in waits for name in _RING_WAITS) and (process := read_stat(directory)):
            return RingWaiter(pid, process.name, unit_of_process(pid, roots), io_cgroup_of(pid, roots))
    return None


class OtherResourcesReader:
    def __init__(self, topology: Topology) -> None:
        self._roots, self._name_of = topology.roots, topology.containers.name_of
        self._host_load = PollTask(follow_host_load, (self._roots,), policy.LEAD_S)
        self._limit_search = PollTask(cgroups_with_cpu_limits, (self._roots,), SEARCH_PERIOD_S, False, SEARCH_CPU_SHARE)
        self._ring_search = PollTask(find_ring_waiter, (self._roots,), SEARCH_PERIOD_S, False, SEARCH_CPU_SHARE)
        self._ring_search_until_s = 0.0
        self._last: ReadContext | None = None

    def read(self, sample: ReadContext) -> OtherResources | None:
        found = OtherResources(sample.ask(self._host_load), self._cpu_limit(sample), self._ring_waiter(sample))
        return found if any(found) else None

    def _cpu_limit(self, sample: ReadContext) -> CpuLimit | None:
        limited = sample.ask(self._limit_search)
        task = PollTask(follow_cpu_limits, (self._roots, limited), cpu_share=CPU_LIMITS_CPU_SHARE)
        limit: CpuLimit | None = sample.ask(task) if limited else None
        return limit and limit._replace(container=self._name_of(limit.cgroup))

    def _ring_waiter(self, sample: ReadContext) -> RingWaiter | None:
        before, self._last = self._last, sample
        is_unexplained = before is not None and _waits_for_idle_disks(before, sample)
        if is_unexplained:
            self._ring_search_until_s = sample.now_s + RING_SEARCH_HOLD_S
        waiter: RingWaiter | None = sample.ask(self._ring_search) if sample.now_s < self._ring_search_until_s else None
        return waiter._replace(container=self._name_of(waiter.cgroup)) if waiter and is_unexplained else None


def _waits_for_idle_disks(before: ReadContext, now: ReadContext) -> bool:
    """Return whether tasks were counted as waiting for I/O at both samples, although no disk was at all busy."""
    if not (before.system.blocked_tasks and now.system.blocked_tasks):
        return False
    old = before.counters
    busy_ms = ((each.busy_ms or 0) - (old.get(name, each).busy_ms or 0) for name, each in now.counters.items())
    return max(busy_ms, default=0) < policy.MIN_DEPTH * 1000 * (now.now_s - before.now_s)


COLLECTOR = Collector(OTHER_RESOURCES, OtherResourcesReader)
