"""Collects the rates of swap-in and page cache thrashing, and finds the cgroup that is short of memory.

A refault is a page that is read back after it was evicted. A cgroup is named if it is at its memory limit and accounts
for at least half of the host's refaults and swap-ins.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from iotop_sat.collect.cgroups import MAX_CGROUPS, Hierarchy
from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots, read_int, read_text
from iotop_sat.collect.mounts import device_behind, devices_of, mount_of, read_mounts, unescaped
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import PAGING, Paging

AT_LIMIT_SHARE = 0.9  # usage at this share of the limit counts as at the limit, as reclaim keeps it just below


class AtMemoryLimit(NamedTuple):
    limit_bytes: int
    refaults: int  # cumulative, including descendant cgroups


class _MemoryFiles(NamedTuple):
    limits: tuple[str, ...]
    usage: str
    prefix: str  # the prefix of the memory.stat counters that include descendant cgroups


_V1 = _MemoryFiles(("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_")
_V2 = _MemoryFiles(("memory.max", "memory.high"), "memory.current", "")


def _refaults(cgroup_dir: str, files: _MemoryFiles) -> int:
    """Return a cgroup's refault count.

    Older kernels do not count all refaults. The substitutes are major faults and, on cgroup v1, the pages charged to
    the cgroup (pgpgin).
    """
    words = (read_text(f"{cgroup_dir}/memory.stat") or "").split()
    counters = {name.removeprefix(files.prefix): count for name, count in zip(words[::2], words[1::2])}
    refaults = [int(count) for name, count in counters.items() if name.startswith("workingset_refault")]
    return max(sum(refaults), int(counters.get("pgmajfault", 0))) if refaults else int(counters.get("pgpgin", 0))


def cgroups_at_memory_limit(roots: Roots) -> dict[str, AtMemoryLimit]:
    base = f"{roots.sys}/fs/cgroup"
    root, files = (f"{base}/memory", _V1) if os.path.isdir(f"{base}/memory") else (base, _V2)
    found = {}
    for cgroup in islice(Hierarchy(root, unified=files is _V2).walk(), MAX_CGROUPS):
        limit_bytes = min(filter(None, (read_int(f"{root}{cgroup}/{file}") for file in files.limits)), default=None)
        if limit_bytes and (read_int(f"{root}{cgroup}/{files.usage}") or 0) >= AT_LIMIT_SHARE * limit_bytes:
            found[cgroup] = AtMemoryLimit(limit_bytes, _refaults(root + cgroup, files))
    return found


PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
MIN_PAGES_PER_S = 20  # a lower rate of refaults and swap-ins is normal on any host, and is not reported
MIN_CULPRIT_SHARE = 0.5  # a cgroup is named only if it has this share of the host's refaults and swap-ins


class _Totals(NamedTuple):
    at_s: float
    swapped_in: int
    refaults: int
    pressure_us: int | None


def _read_totals(roots: Roots) -> _Totals:
    vmstat = "\n" + (read_text(f"{roots.proc}/vmstat") or "")
    refaults = number_after("\nworkingset_refault_file ", vmstat) or number_after("\nworkingset_refault ", vmstat)
    pressure_us = number_after("total=", read_text(f"{roots.proc}/pressure/memory") or "")
    return _Totals(time.monotonic(), number_after("\npswpin ", vmstat) or 0, refaults or 0, pressure_us)


def _swap_devices(roots: Roots) -> tuple[str, ...]:
    numbers, mounts = Diskstats(roots).numbers(), read_mounts(roots)
    found: list[str] = []
    for line in (read_text(f"{roots.proc}/swaps") or "").split("\n")[1:]:
        path, kind, *_ = map(unescaped, line.split())
        if kind == "partition":
            found += filter(None, [device_behind(path, numbers.values(), roots)])
        elif mount := mount_of(path, mounts):
            found += devices_of(mount, numbers, roots)
    return tuple(found)


def _thrashing_cgroup(before: dict[str, AtMemoryLimit], now: dict[str, AtMemoryLimit], pages: int) -> str | None:
    """Return the cgroup with at least half of the host's `pages` read back. Of nested cgroups, choose the innermost."""
    increases = {cgroup: now[cgroup].refaults - before[cgroup].refaults for cgroup in now.keys() & before.keys()}
    return max(
        (cgroup for cgroup, increase in increases.items() if increase >= MIN_CULPRIT_SHARE * pages),
        key=len,
        default=None,
    )


def follow_paging(roots: Roots) -> Iterator[Paging | None]:
    last, at_limit, cgroup = _read_totals(roots), dict[str, AtMemoryLimit](), None
    yield None
    while True:
        before, last = last, _read_totals(roots)
        elapsed_s = last.at_s - before.at_s
        swapped_in, refaults = max(0, last.swapped_in - before.swapped_in), max(0, last.refaults - before.refaults)
        if swapped_in + refaults < MIN_PAGES_PER_S * elapsed_s:
            at_limit, cgroup = {}, None
            yield None
            continue
        at_limit_before, at_limit = at_limit, cgroups_at_memory_limit(roots)
        # A cgroup's counters lag by up to 2 s, so keep naming the previous cgroup while it is still at its limit.
        cgroup = _thrashing_cgroup(at_limit_before, at_limit, swapped_in + refaults) or (
            cgroup if cgroup in at_limit else None
        )
        waited_us = None if last.pressure_us is None else max(0, last.pressure_us - (before.pressure_us or 0))
        yield Paging(
            swap_in_bytes_per_s=round(swapped_in * PAGE_BYTES / elapsed_s),
            refault_bytes_per_s=round(refaults * PAGE_BYTES / elapsed_s),
            pressure_pct=None if waited_us is None else min(100.0, round(waited_us / (1e4 * elapsed_s), 1)),
            swap_devices=_swap_devices(roots) if swapped_in else (),
            cgroup=cgroup,
            limit_bytes=at_limit[cgroup].limit_bytes if cgroup else None,
        )


class PagingReader:
    def __init__(self, topology: Topology) -> None:
        self._poll_task = PollTask(follow_paging, (topology.roots,), cpu_share=0.03)
        self._containers = topology.containers

    def read(self, sample: ReadContext) -> Paging | None:
        paging: Paging | None = sample.ask(self._poll_task)
        return paging and paging._replace(container=self._containers.name_of(paging.cgroup))


COLLECTOR = Collector(PAGING, PagingReader)
