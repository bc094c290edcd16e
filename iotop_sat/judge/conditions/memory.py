"""Programs that wait for a disk only because they lack memory: they read back what was evicted a moment ago."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat.collect.collectors import paging
from iotop_sat.data.health import Paging
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.states import State
from iotop_sat.judge.waits.debouncer import Debouncer
from iotop_sat.judge.waits.harm import STILL_HELD_UP_QUEUE
from iotop_sat.measure.work import HELD_UP_QUEUE

MEMORY = Kind("memory", Severity.WARNING, is_waited_for=True)

PRESSURE_PCT = 10  # the kernel counts a wait here only if the page was in active use when it was evicted
READ_BACK_SHARE = 0.5  # of what the disks read


def is_swapping(pages: Paging) -> bool:
    return pages.swap_in_bytes_s >= pages.refault_bytes_s


def _read_from(pages: Paging, seen: Observation) -> list[Reading]:
    if is_swapping(pages):
        return [seen.readings[name] for name in pages.swap_devices if name in seen.readings]
    with_files = (each for each in seen.readings.values() if each.facts.mounts and each.read.iops)
    return [each for each in with_files if not each.facts.passes_on or each.facts.kind == "loop"]


def _is_harmful(pages: Paging, readings: list[Reading]) -> bool:
    """A backup reads evicted pages too. So without pressure, there must be a limit to blame."""
    waiting, has_pressure = sum(each.read.waiting for each in readings), (pages.pressure_pct or 0) >= PRESSURE_PCT
    if is_swapping(pages):
        return has_pressure or waiting >= STILL_HELD_UP_QUEUE
    read_bytes_s = max((each.read.bytes_s or 0 for each in readings), default=0)
    is_read_back = pages.refault_bytes_s >= READ_BACK_SHARE * read_bytes_s and waiting >= STILL_HELD_UP_QUEUE
    return has_pressure or (is_read_back and pages.cgroup is not None)


class Memory:
    def __init__(self) -> None:
        self._debouncer: Debouncer | None = None
        self._last: Problem | None = None

    def find(self, seen: Observation) -> Iterator[Problem]:
        pages = paging.COLLECTOR.record_in(seen.records)
        if pages is None and self._last is None:
            self._debouncer = None
            return
        readings = _read_from(pages, seen) if pages else []
        is_bad = pages is not None and _is_harmful(pages, readings)
        self._debouncer = debouncer = self._debouncer or Debouncer(seen.period.began)
        debouncer.vote(State.SLOW if is_bad else State.OK, seen.period, requests=0, queue=HELD_UP_QUEUE)
        if not debouncer.state.is_alarm:
            self._last = None
        elif pages and is_bad:
            busiest = max(readings, key=lambda each: each.read.waiting, default=None)
            device = self._last.device if self._last else busiest.name if busiest else None
            self._last = Problem(MEMORY, pages, debouncer.onset, device, cause="swap" if is_swapping(pages) else None)
        if self._last:
            yield self._last._replace(easing=not is_bad)


CONDITION = Memory
