"""Everything known about one device at one moment."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.baselines import Capacity
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Activity
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.states import Finding, State
from iotop_sat.judge.waits.ceilings import Ceiling
from iotop_sat.judge.waits.comparison import Comparison
from iotop_sat.measure.baseline import are_like_sizes
from iotop_sat.measure.device_class import DeviceClass
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.tail import Tail, estimate
from iotop_sat.measure.traces import Measured
from iotop_sat.measure.work import SATURATED_QUEUE

MIXED_IN_SHARE = 0.1  # with more requests in the other direction, a one-way sweep says nothing of the headroom


class Reading(NamedTuple):
    name: str
    facts: DeviceFacts
    device_class: DeviceClass
    activity: Activity | None
    queue: float | None
    util_pct: float | None
    read: DirectionReading
    write: DirectionReading
    mixed: DirectionReading | None  # only for logs with a combined await
    state: State
    onset: Instant  # of the state
    finding: Finding
    comparison: Comparison | None = None  # of the direction that the finding is about
    ceiling: Ceiling | None = None
    capacity: Capacity | None = None
    measured: Measured | None = None
    problems: tuple[Problem, ...] = ()  # that it has or suffers from, worst first
    archived_onset_s: float | None = None  # the wall time at which its alarm began, by sysstat's archive

    @property
    def directions(self) -> tuple[DirectionReading, ...]:
        return (self.mixed,) if self.mixed else (self.read, self.write)

    @property
    def main_direction(self) -> DirectionReading:
        """The one that the finding is about, or else the one that waits more."""
        if self.comparison and (self.mixed or self.comparison.direction.name != "mixed"):
            judged = self.comparison.direction
            return self.write if judged.name == "flush" else judged
        return max(self.directions, key=lambda each: (each.waiting, each.iops or 0, len(each.recent)))

    @property
    def is_idle(self) -> bool:
        return self.state is State.IDLE

    @property
    def has_worked_lately(self) -> bool:
        return any(direction.recent for direction in self.directions)

    @property
    def is_queueing(self) -> bool:
        return (self.queue or 0) >= SATURATED_QUEUE

    @property
    def has_alarm_pending(self) -> bool:
        """This interval looks bad, but not yet for long enough."""
        return (self.finding.state.is_alarm or self.finding is Finding.STUCK) and not self.state.is_alarm

    @property
    def has_stuck_requests(self) -> bool:
        """Now, and not only in the stalls that keep coming back."""
        return self.finding.state is State.STALLED or (
            self.state is State.STALLED and self.finding is Finding.STALL_ENDED
        )

    @property
    def may_be_overloaded(self) -> bool:
        """It has no alarm yet, but its queue is long enough for its users to be worth naming."""
        return (self.state is State.UNKNOWN or self.has_alarm_pending) and self.is_queueing

    @property
    def is_unproven(self) -> bool:
        """It does as it did when iosat began, and nothing shows that it was well then."""
        return self.comparison is not None and self.comparison.unproven

    @property
    def is_traced(self) -> bool:
        """Its own requests are measured, and not only those of the disks below it."""
        return self.measured is not None and self.measured.disks == (self.name,)

    @property
    def bytes_s(self) -> float:
        return sum(direction.bytes_s or 0 for direction in self.directions)

    @property
    def known_bytes_s(self) -> float | None:
        return _total([direction.bytes_s for direction in self.directions])

    @property
    def iops(self) -> float | None:
        return _total([direction.iops for direction in self.directions])

    @property
    def depth(self) -> float | None:
        """The queue. A stuck request books nothing on newer kernels, so the backlog stands in where it is known."""
        if not self.has_stuck_requests:
            return self.queue
        return (self.queue or None) if self.in_flight is None else self.in_flight

    @property
    def in_flight(self) -> int | None:
        return self.activity.in_flight if self.activity else None

    @property
    def flush_await_ms(self) -> float | None:
        return _mean(self.activity.flush_ms, self.activity.flushes) if self.activity else None

    @property
    def discard_await_ms(self) -> float | None:
        return _mean(self.activity.discard_ms, self.activity.discards) if self.activity else None

    def tail(self, direction: DirectionReading) -> Tail | None:
        """The p95 of the last ten seconds. It is worked out on demand: few are ever looked at."""
        if self.has_stuck_requests:  # the slowest requests are the ones that have not ended
            return None
        if self.measured and self.is_traced and direction.name != "mixed":
            recent = self.measured.recent
            p95_ms = (recent.read if direction.name == "read" else recent.write).percentile_ms(95)
            return None if p95_ms is None else Tail(p95_ms)
        return estimate(direction.recent, direction.baseline) if direction.recent else None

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
    return -reading.state.rank, -(reading.queue or 0)


def _total(parts: list[float | None]) -> float | None:
    return None if None in parts else sum(filter(None, parts))


def _mean(total: float | None, count: float | None) -> float | None:
    return total / count if count and total is not None else None
