"""Swapping and a thrashing page cache, and the cgroup that lacks the memory."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from typing import NamedTuple, Optional

from iotop_sat.collect.collector import Collector, Sample
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.errands import Errand
from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.memory_cgroups import Pinched, pinched_cgroups
from iotop_sat.collect.mounts import device_behind, devices_of, mount_of, read_mounts, unescaped
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.survey import Survey
from iotop_sat.data.health import Paging

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
NOTED_PAGES_S = 20  # any host reads a few back
MAIN_SHARE = 0.5  # of the host's, for a cgroup to be named


class _Totals(NamedTuple):
    at_s: float
    swapped_in: int
    refaults: int
    pressure_us: Optional[int]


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


def _neediest(before: dict[str, Pinched], now: dict[str, Pinched], pages: int) -> str | None:
    """Of several within one another, the innermost."""
    growths = {cgroup: now[cgroup].refaults - before[cgroup].refaults for cgroup in now.keys() & before.keys()}
    return max((cgroup for cgroup, growth in growths.items() if growth >= MAIN_SHARE * pages), key=len, default=None)


def follow_paging(roots: Roots) -> Iterator[Paging | None]:
    last, pinched, cgroup = _read_totals(roots), dict[str, Pinched](), None
    yield None
    while True:
        before, last = last, _read_totals(roots)
        elapsed_s = last.at_s - before.at_s
        swapped_in, refaults = max(0, last.swapped_in - before.swapped_in), max(0, last.refaults - before.refaults)
        if swapped_in + refaults < NOTED_PAGES_S * elapsed_s:
            pinched, cgroup = {}, None
            yield None
            continue
        pinched_before, pinched = pinched, pinched_cgroups(roots)
        # A cgroup's counters lag by up to two seconds, so the last to be named stays while it is at its limit.
        cgroup = _neediest(pinched_before, pinched, swapped_in + refaults) or (cgroup if cgroup in pinched else None)
        waited_us = None if last.pressure_us is None else max(0, last.pressure_us - (before.pressure_us or 0))
        yield Paging(
            swap_in_bytes_s=round(swapped_in * PAGE_BYTES / elapsed_s),
            refault_bytes_s=round(refaults * PAGE_BYTES / elapsed_s),
            pressure_pct=None if waited_us is None else min(100.0, round(waited_us / (1e4 * elapsed_s), 1)),
            swap_devices=_swap_devices(roots) if swapped_in else (),
            cgroup=cgroup,
            limit_bytes=pinched[cgroup].limit_bytes if cgroup else None,
        )


class PagingReader:
    def __init__(self, survey: Survey) -> None:
        self._errand = Errand(follow_paging, (survey.roots,), cpu_share=0.03)

    def read(self, sample: Sample) -> Paging | None:
        paging: Paging | None = sample.ask(self._errand)
        return paging


COLLECTOR = Collector(key="paging", record_type=Paging, reader=PagingReader)
