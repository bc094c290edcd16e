"""Finds where else to look when the disks are healthy. A lead needs evidence, and is never an alert."""

from __future__ import annotations

import dataclasses
from collections.abc import Container, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import BLOCKED_TASKS, OTHER_RESOURCES, HostLoad
from iotop_sat.data.samples import Records
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.instants import Instant, Period
from iotop_sat.measure.window import Window

LeadKind = Literal["cpu-limit", "steal", "memory", "cpu", "load-stopped", "io-uring"]


class Lead(NamedTuple):
    kind: LeadKind  # appears in JSON
    evidence: Any  # a CpuLimit, HostLoad, RingWaiter or StoppedLoad


class StoppedLoad(NamedTuple):
    device: str
    at: Instant
    from_iops: float
    to_iops: float


def _is_cpu_saturated(load: HostLoad) -> bool:
    """Return whether programs wait for a CPU. Busy CPUs alone do not show that, just as util does not for a disk."""
    if load.busy_pct < policy.CPU_BUSY_PCT:
        return False
    if load.cpu_pressure_pct is not None:
        return load.cpu_pressure_pct >= policy.WAITING_PCT
    return (load.runnable or 0) > load.cpus > 0


def _leads_in(records: Records) -> Iterator[Lead]:
    found = OTHER_RESOURCES.get(records)
    if found is None:
        return
    if found.cpu_limit:
        yield Lead("cpu-limit", found.cpu_limit)
    if load := found.host:
        if load.steal_pct >= policy.STEAL_PCT:
            yield Lead("steal", load)
        if (load.memory_pressure_pct or 0) >= policy.MEMORY_PRESSURE_PCT:
            yield Lead("memory", load)
        if _is_cpu_saturated(load):
            yield Lead("cpu", load)
    blocked = BLOCKED_TASKS.get(records)
    if found.ring_waiter and not (blocked and blocked.tasks):
        yield Lead("io-uring", found.ring_waiter)


def lasting_leads(window: Window[Records]) -> list[Lead]:
    """Return the leads that every sample of the last `policy.LEAD_S` has, with their latest evidence."""
    if not window.samples or OTHER_RESOURCES.get(window.samples[-1][1]) is None or not window.covers(policy.LEAD_S):
        return []
    *earlier, latest = window.last(policy.LEAD_S).values
    kinds = [{lead.kind for lead in _leads_in(records)} for records in earlier]
    return [lead for lead in _leads_in(latest) if all(lead.kind in each for each in kinds)]


@dataclasses.dataclass
class _SteadyLoad:
    iops: float  # the mean over about `policy.WINDOW_S`
    seconds: float = 0.0
    stopped_at: Instant | None = None


class StoppedLoads:
    """Notices a device whose steady load stops, as when a database waits for a lock or loses its clients."""

    def __init__(self) -> None:
        self._loads: dict[str, _SteadyLoad] = {}

    def follow(self, readings: Mapping[str, Reading], period: Period, own_loads: Container[str]) -> list[Lead]:
        before, self._loads, leads = self._loads, {}, []
        for name, reading in readings.items():
            load = before.get(name)
            if (load is None and reading.is_idle) or not reading.metadata.mounts:
                continue
            # The end of an incident or of iosat's own test is no news.
            if (iops := reading.iops) is None or reading.problems or name in own_loads:
                continue
            if load and iops <= policy.STOPPED_SHARE * load.iops:
                load.stopped_at = load.stopped_at or period.began
                stopped_s = period.ended.clock_s - load.stopped_at.clock_s
                if load.seconds >= policy.STEADY_LOAD_S - policy.JITTER_S and stopped_s <= policy.STOPPED_LOAD_S:
                    self._loads[name] = load
                    if stopped_s >= policy.CONFIRM_S and not reading.has_stuck_requests:
                        leads.append(Lead("load-stopped", StoppedLoad(name, load.stopped_at, load.iops, iops)))
            elif iops >= policy.MIN_IOPS:
                load = self._loads[name] = load if load and not load.stopped_at else _SteadyLoad(iops)
                load.seconds += period.elapsed_s
                load.iops += (iops - load.iops) * min(1.0, period.elapsed_s / min(load.seconds, policy.WINDOW_S))
        return sorted(leads, key=lambda lead: -lead.evidence.from_iops)
