"""Programs that wait for a disk only because they lack memory: they read back what was evicted a moment ago."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat import policy
from iotop_sat.data.health import PAGING, Paging
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rule import Observation, Rule

MEMORY = Kind("memory", Severity.WARNING, pending_s=policy.CONFIRM_S, resolve_s=policy.CONFIRM_S, is_waited_for=True)


def is_swapping(pages: Paging) -> bool:
    return pages.swap_in_bytes_per_s >= pages.refault_bytes_per_s


def _read_from(pages: Paging, seen: Observation) -> list[Reading]:
    if is_swapping(pages):
        return [seen.readings[name] for name in pages.swap_devices if name in seen.readings]
    with_files = (each for each in seen.readings.values() if each.metadata.mounts and each.read.iops)
    return [each for each in with_files if not each.metadata.passes_on or each.metadata.kind == "loop"]


def _has_impact(pages: Paging, readings: list[Reading]) -> bool:
    """A backup reads evicted pages too. So without memory pressure, a cgroup must be at its limit."""
    if (pages.pressure_pct or 0) >= policy.MEMORY_PRESSURE_PCT:
        return True
    is_waited_for = sum(each.read.waiting for each in readings) >= policy.HELD_UP_DEPTH / 2
    is_most_of_the_reading = 2 * pages.refault_bytes_per_s >= max(
        (each.read.bytes_per_s or 0 for each in readings), default=0
    )
    return is_waited_for and (is_swapping(pages) or (is_most_of_the_reading and pages.cgroup is not None))


def find(seen: Observation) -> Iterator[Problem]:
    pages = PAGING.get(seen.records)
    if pages and _has_impact(pages, readings := _read_from(pages, seen)):
        busiest = max(readings, key=lambda each: each.read.waiting, default=None)
        firing = next((each for each in seen.firing.values() if each.kind is MEMORY), None)
        device = firing.device if firing else busiest.name if busiest else None
        yield Problem(MEMORY, pages, seen.period.began, device, cause="swap" if is_swapping(pages) else None)


RULE = Rule(find)
