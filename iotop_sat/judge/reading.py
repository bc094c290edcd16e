"""Everything known about one device at one moment."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.baselines import Capacity
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Delta, Spreads
from iotop_sat.judge.compare import Comparison
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure.baseline import are_similar_sizes
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.tail import IntervalTotals, Tail, estimate
from iotop_sat.measure.traces import TracedLatencies
from iotop_sat.measure.window import Window
from iotop_sat.measure.workload import Load, totals_of
from iotop_sat.policy import DeviceClass

MAX_OTHER_DIRECTION_SHARE = 0.1  # above this, the load is too mixed to compare with a read-only or write-only sweep


class Reading(NamedTuple):
    name: str
    metadata: DeviceMetadata
    device_class: DeviceClass
    delta: Delta | None
    queue_depth: float | None
    util_pct: float | None
    read: DirectionReading
    write: DirectionReading
    mixed: DirectionReading | None  # only for logs with a combined await
    state: State
    onset: Instant  # when the state began
    finding: Finding
    window: Window[Delta]
    spreads: Window[Spreads]  # empty unless the device has been subsampled
    load: Load
    comparison: Comparison | None  # for the operation that the finding is about
    capacity: Capacity | None
    measured: TracedLatencies | None = None
    # The remaining fields are set from the device's alerts.
    problems: tuple[Problem, ...] = ()  # problems on this device or affecting it, worst first
    notice: Problem | None = None  # the pending alert or notice that sets the state if there is no problem
    is_alerting: bool = False  # the device has a pending or firing latency alert

    @property
    def directions(self) -> tuple[DirectionReading, ...]:
        return (self.mixed,) if self.mixed else (self.read, self.write)

    @property
    def main_direction(self) -> DirectionReading:
        """Return the direction that the finding is about, or else the direction with the greater queue depth."""
        operation = self.comparison.workload.operation if self.comparison else None
        if not self.mixed and operation in ("read", "write", "flush", "fsync"):
            return self.read if operation == "read" else self.write
        return max(self.directions, key=lambda each: (each.queue_depth, each.iops or 0, len(self.recent(each))))

    @property
    def is_idle(self) -> bool:
        return self.state is State.IDLE

    @property
    def has_recent_requests(self) -> bool:
        return any(delta.requests for delta in self.window.last(policy.WINDOW_S).values)

    @property
    def is_queueing(self) -> bool:
        return (self.queue_depth or 0) >= policy.LOW_LOAD_BUSY_DEPTH

    @property
    def has_pending_alert(self) -> bool:
        """Return whether the device looks bad, but not yet for long enough to fire an alert."""
        return self.notice is not None and self.notice.kind.delays_programs

    @property
    def has_stuck_requests(self) -> bool:
        """Return whether requests are stuck right now. This is False between two stalls of one incident."""
        return self.state is State.STALLED and self.finding.state is State.STALLED

    @property
    def may_be_overloaded(self) -> bool:
        """Return whether no alert has fired yet, but the queue is long enough to list the programs that use it."""
        return (self.state is State.UNKNOWN or self.has_pending_alert) and self.is_queueing

    @property
    def archived_onset_s(self) -> float | None:
        """Return the wall time at which the device's problem began, according to sysstat's archive."""
        return next((each.archived_since.wall_s for each in self.problems if each.archived_since), None)

    @property
    def is_traced(self) -> bool:
        """Return whether the trace measures this device itself, and not only the disks below it."""
        return self.measured is not None and self.measured.disks == (self.name,)

    @property
    def bytes_per_s(self) -> float:
        return sum(direction.bytes_per_s or 0 for direction in self.directions)

    @property
    def known_bytes_per_s(self) -> float | None:
        return self.mixed.bytes_per_s if self.mixed else _total(self.read.bytes_per_s, self.write.bytes_per_s)

    @property
    def iops(self) -> float | None:
        return self.mixed.iops if self.mixed else _total(self.read.iops, self.write.iops)

    @property
    def depth(self) -> float | None:
        """Return the queue depth. In a stall, prefer the in-flight count: newer kernels omit stuck requests."""
        if not self.has_stuck_requests:
            return self.queue_depth
        return (self.queue_depth or None) if self.in_flight is None else self.in_flight

    @property
    def in_flight(self) -> int | None:
        return self.delta.in_flight if self.delta else None

    @property
    def flush_await_ms(self) -> float | None:
        return _mean(self.delta.flush_ms, self.delta.flushes) if self.delta else None

    @property
    def discard_await_ms(self) -> float | None:
        return _mean(self.delta.discard_ms, self.delta.discards) if self.delta else None

    def tail(self, direction: DirectionReading) -> Tail | None:
        """Return the p95 latency of the last 10 s. It is computed on demand, because few are ever displayed."""
        if self.has_stuck_requests:  # the slowest requests have not completed, so they cannot be measured
            return None
        if self.measured and self.is_traced and direction.name != "mixed":
            recent = self.measured.recent
            p95_ms = (recent.read if direction.name == "read" else recent.write).percentile_ms(95)
            return None if p95_ms is None else Tail(p95_ms)
        slices = self.recent(direction)
        return estimate(slices, direction.baseline) if slices else None

    def recent(self, direction: DirectionReading) -> list[IntervalTotals]:
        """Return the requests that one direction completed in each interval of the last 10 s."""
        spreads = {period.ended.clock_s: getattr(each, direction.name, None) for period, each in self.spreads.samples}
        operation = "mixed" if self.mixed and direction.await_ms == self.mixed.await_ms else direction.name
        totals = ((period, *totals_of(operation, delta)) for period, delta in self.window.last(policy.WINDOW_S).samples)
        return [
            IntervalTotals(period.ended.clock_s, requests, total_ms, spreads.get(period.ended.clock_s))
            for period, requests, total_ms in totals
            if requests and total_ms is not None
        ]

    @property
    def headroom_pct(self) -> float | None:
        """Return the unused part of the capacity that a sweep measured, or None if the workload is different."""
        capacity = self.capacity
        if capacity is None or not capacity.iops or not capacity.size_bytes:
            return None
        swept, other = (self.read, self.write) if capacity.direction == "read" else (self.write, self.read)
        if not swept.iops or not swept.size_bytes or (other.iops or 0) > MAX_OTHER_DIRECTION_SHARE * swept.iops:
            return None
        if not are_similar_sizes(swept.size_bytes, capacity.size_bytes):
            return None
        return max(0.0, 100 * (1 - swept.iops / capacity.iops))


def worst_device_first(reading: Reading) -> tuple[int, float]:
    """Return a sort key that puts the worst device first."""
    return -reading.state.rank, -(reading.queue_depth or 0)


def _total(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else one + other


def _mean(total: float | None, count: float | None) -> float | None:
    return total / count if count and total is not None else None
