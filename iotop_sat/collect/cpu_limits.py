"""Finds the cgroup that is held back most by its CPU quota, on cgroup v2 or v1."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice

from iotop_sat import policy
from iotop_sat.collect.cgroups import MAX_CGROUPS, Hierarchy
from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.task_stat import read_stat
from iotop_sat.data.health import CpuLimit

MIN_PERIODS = 3  # a cgroup that ran in fewer of its periods, which last 0.1 s by default, was mostly idle
MAX_PROCESSES = 64  # of one cgroup, to choose the busiest from


def _hierarchy(roots: Roots) -> Hierarchy:
    base = f"{roots.sys}/fs/cgroup"
    return Hierarchy(f"{base}/cpu", unified=False) if os.path.isdir(f"{base}/cpu") else Hierarchy(base, unified=True)


def _quota_cpus(hierarchy: Hierarchy, cgroup: str) -> float | None:
    directory = hierarchy.root + cgroup
    if hierarchy.unified:
        quota, _, period = (read_text(f"{directory}/cpu.max") or "").partition(" ")
    else:
        quota = read_text(f"{directory}/cpu.cfs_quota_us") or ""
        period = read_text(f"{directory}/cpu.cfs_period_us") or "" if quota.isdecimal() else ""
    return int(quota) / int(period) if quota.isdecimal() and period.isdecimal() and int(period) else None


def cgroups_with_cpu_limits(roots: Roots) -> tuple[str, ...]:
    hierarchy = _hierarchy(roots)
    return tuple(each for each in islice(hierarchy.walk(), MAX_CGROUPS) if _quota_cpus(hierarchy, each))


def _periods(directory: str) -> tuple[int, int]:
    """Return the number of periods in which the cgroup ran, and the number in which it used up its quota."""
    text = read_text(f"{directory}/cpu.stat") or ""
    return number_after("nr_periods", text) or 0, number_after("nr_throttled", text) or 0


def _with_busiest_process(limit: CpuLimit, hierarchy: Hierarchy, roots: Roots) -> CpuLimit:
    pids = (read_text(f"{hierarchy.root}{limit.cgroup}/cgroup.procs") or "").split()[:MAX_PROCESSES]
    stats = {int(pid): stat for pid in pids if (stat := read_stat(f"{roots.proc}/{pid}"))}
    pid = max(stats, key=lambda pid: (stats[pid].state == "R", stats[pid].threads), default=None)
    return limit if pid is None else limit._replace(pid=pid, name=stats[pid].name)


def follow_cpu_limits(roots: Roots, cgroups: tuple[str, ...]) -> Iterator[CpuLimit | None]:
    hierarchy, last = _hierarchy(roots), dict[str, tuple[int, int]]()
    while True:
        before, last, throttled_pct = last, {each: _periods(hierarchy.root + each) for each in cgroups}, {}
        for cgroup, (periods, throttled) in before.items():
            if (ran := last[cgroup][0] - periods) >= MIN_PERIODS:
                throttled_pct[cgroup] = round(100 * (last[cgroup][1] - throttled) / ran)
        worst = max(throttled_pct, key=lambda each: (throttled_pct[each], len(each)), default=None)
        if worst and throttled_pct[worst] >= policy.CPU_THROTTLED_PCT and (cpus := _quota_cpus(hierarchy, worst)):
            yield _with_busiest_process(CpuLimit(worst, cpus, min(100, throttled_pct[worst])), hierarchy, roots)
        else:
            yield None
