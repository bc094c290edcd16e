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
from iotop_sat.measure.baseline import are_like_sizes
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.tail import Slice, Tail, estimate
from iotop_sat.measure.traces import Measured
from iotop_sat.measure.window import Window
from iotop_sat.measure.work import Load, works_of
from iotop_sat.policy import DeviceClass

MIXED_IN_SHARE = 0.1  # with more requests in the other direction, a one-way sweep says nothing of the headroom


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
    onset: Instant  # of the state
    finding: Finding
    window: Window[Delta]
    spreads: Window[Spreads]  # empty unless it has been subsampled
    load: Load
    comparison: Comparison | None  # of the operation that the finding is about
    capacity: Capacity | None
    measured: Measured | None = None
    # The rest come from its alerts.
    problems: tuple[Problem, ...] = ()  # that it has or suffers from, worst first
    notice: Problem | None = None  # with no problem: the pending alert, doubt or queueing that gives it its state
    is_alerting: bool = False  # it has a pending or firing alert on latency

    @property
    def directions(self) -> tuple[DirectionReading, ...]:
        return (self.mixed,) if self.mixed else (self.read, self.write)

    @property
    def main_direction(self) -> DirectionReading:
        """The direction that the finding is about, or else the one with more waiting."""
        operation = self.comparison.work.operation if self.comparison else None
        if not self.mixed and operation in ("read", "write", "flush", "fsync"):
            return self.read if operation == "read" else self.write
        return max(self.directions, key=lambda each: (each.waiting, each.iops or 0, len(self.recent(each))))

    @property
    def is_idle(self) -> bool:
        return self.state is State.IDLE

    @property
    def has_worked_lately(self) -> bool:
        return any(delta.requests for delta in self.window.last(policy.WINDOW_S).values)

    @property
    def is_queueing(self) -> bool:
        return (self.queue_depth or 0) >= policy.LOW_LOAD_BUSY_DEPTH

    @property
    def has_alarm_pending(self) -> bool:
        """It looks bad, but has not for long enough yet."""
        return self.notice is not None and self.notice.kind.is_waited_for

    @property
    def has_stuck_requests(self) -> bool:
        """Now, and not only in stalls that keep coming back."""
        return self.state is State.STALLED and self.finding.state is State.STALLED

    @property
    def may_be_overloaded(self) -> bool:
        """It has no alarm yet, but its queue is long enough for its users to be worth naming."""
        return (self.state is State.UNKNOWN or self.has_alarm_pending) and self.is_queueing

    @property
    def archived_onset_s(self) -> float | None:
        """The wall time at which its problem began, by sysstat's archive."""
        return next((each.archived_since.wall_s for each in self.problems if each.archived_since), None)

    @property
    def is_traced(self) -> bool:
        """Its own requests are measured, and not only those of the disks below it."""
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
        """The queue. A stuck request books nothing on newer kernels, so the backlog stands in where it is known."""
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
        """The p95 of the last ten seconds. It is worked out on demand: few are ever looked at."""
        if self.has_stuck_requests:  # the slowest requests are the ones that have not ended
            return None
        if self.measured and self.is_traced and direction.name != "mixed":
            recent = self.measured.recent
            p95_ms = (recent.read if direction.name == "read" else recent.write).percentile_ms(95)
            return None if p95_ms is None else Tail(p95_ms)
        slices = self.recent(direction)
        return estimate(slices, direction.baseline) if slices else None

    def recent(self, direction: DirectionReading) -> list[Slice]:
        """What one direction completed in each sample of the last ten seconds."""
        spreads = {period.ended.clock_s: getattr(each, direction.name, None) for period, each in self.spreads.samples}
        operation = "mixed" if self.mixed and direction.await_ms == self.mixed.await_ms else direction.name
        return [
            Slice(
                period.ended.clock_s, work.requests, work.requests * work.latency_ms, spreads.get(period.ended.clock_s)
            )
            for period, delta in self.window.last(policy.WINDOW_S).samples
            for work in works_of(delta, period.elapsed_s)
            if work.operation == operation
        ]

    @property
    def headroom_pct(self) -> float | None:
        """What is left of the swept capacity, where the present requests are like the swept ones."""
        capacity = self.capacity
        if capacity is None or not capacity.iops or not capacity.size_bytes:
            return None
        swept, other = (self.read, self.write) if capacity.direction == "read" else (self.write, self.read)
        if not swept.iops or not swept.size_bytes or (other.iops or 0) > MIXED_IN_SHARE * swept.iops:
            return None
        if not are_like_sizes(swept.size_bytes, capacity.size_bytes):
            return None
        return max(0.0, 100 * (1 - swept.iops / capacity.iops))


def concern(reading: Reading) -> tuple[int, float]:
    """A sort key that puts the worst device first."""
    return -reading.state.rank, -(reading.queue_depth or 0)


def _total(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else one + other


def _mean(total: float | None, count: float | None) -> float | None:
    return total / count if count and total is not None else None
