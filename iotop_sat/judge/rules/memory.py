"""Signals programs that wait for a disk only because memory is short: they read back pages that were just evicted."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat import policy
from iotop_sat.data.health import PAGING, Paging
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rule import Observation, Rule

MEMORY = Kind("memory", Severity.WARNING, pending_s=policy.CONFIRM_S, resolve_s=policy.CONFIRM_S, delays_programs=True)


def is_swapping(paging: Paging) -> bool:
    return paging.swap_in_bytes_per_s >= paging.refault_bytes_per_s


def _read_from(paging: Paging, observation: Observation) -> list[Reading]:
    if is_swapping(paging):
        return [observation.readings[name] for name in paging.swap_devices if name in observation.readings]
    with_files = (each for each in observation.readings.values() if each.metadata.mounts and each.read.iops)
    return [each for each in with_files if not each.metadata.is_counted_below or each.metadata.kind == "loop"]


def _has_impact(paging: Paging, readings: list[Reading]) -> bool:
    """Return whether the paging delays programs.

    A backup reads evicted pages too. So with no memory pressure and no swapping, a cgroup must be at its memory limit.
    """
    if (paging.pressure_pct or 0) >= policy.MEMORY_PRESSURE_PCT:
        return True
    has_slow_reads = sum(each.read.queue_depth for each in readings) >= policy.HIGH_IMPACT_DEPTH / 2
    is_most_of_the_reading = 2 * paging.refault_bytes_per_s >= max(
        (each.read.bytes_per_s or 0 for each in readings), default=0
    )
    return has_slow_reads and (is_swapping(paging) or (is_most_of_the_reading and paging.cgroup is not None))


def find(observation: Observation) -> Iterator[Problem]:
    paging = PAGING.get(observation.records)
    if paging and _has_impact(paging, readings := _read_from(paging, observation)):
        busiest = max(readings, key=lambda each: each.read.queue_depth, default=None)
        firing = next((each for each in observation.firing.values() if each.kind is MEMORY), None)
        device = firing.device if firing else busiest.name if busiest else None
        yield Problem(MEMORY, paging, observation.period.began, device, cause="swap" if is_swapping(paging) else None)


RULE = Rule(find)
