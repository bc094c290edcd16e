"""Everything known about one device at one moment."""

from __future__ import annotations

import enum
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Capacity, Direction
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Activity, LimitUse
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.tail import Slice, Tail, estimate
from iotop_sat.measure.traces import Measured

SATURATED_QUEUE = 2.0  # the least queue that can explain a long wait


class State(enum.IntEnum):
    """In rising order of concern."""

    IDLE = 0
    OK = 1
    UNKNOWN = 2
    BUSY = 3
    SLOW = 4
    THROTTLED = 5
    SATURATED = 6
    STALLED = 7

    @property
    def word(self) -> str:
        return self.name.lower()

    @property
    def is_alarm(self) -> bool:
        return self in ALARMS


ALARMS = frozenset({State.SLOW, State.THROTTLED, State.SATURATED, State.STALLED})


class Finding(enum.Enum):
    """What a single interval shows. The state follows only when findings last."""

    NOTHING_DONE = enum.auto()
    OUTSTANDING = enum.auto()  # requests have just been made, and none has ended yet
    NEAR_BASELINE = enum.auto()
    SMALL_RISE = enum.auto()  # above the baseline, but by too little to matter
    BURST = enum.auto()
    HEAVIER_REQUESTS = enum.auto()
    QUEUEING = enum.auto()
    SATURATION = enum.auto()
    SLOWNESS = enum.auto()
    STALL = enum.auto()
    STALL_ENDED = enum.auto()
    BACKLOG = enum.auto()  # far more is outstanding than the completions account for
    SILENTLY_BUSY = enum.auto()  # in a log: full util and no completions, from the start
    NO_BASELINE = enum.auto()
    DOUBTFUL_BASELINE = enum.auto()
    NO_TIMES = enum.auto()
    NOT_ACCOUNTED = enum.auto()
    RESET = enum.auto()


class DirectionReading(NamedTuple):
    """One direction of one device."""

    direction: Direction
    iops: float | None = None
    bytes_s: float | None = None
    size_bytes: float | None = None
    await_ms: float | None = None
    baseline: Baseline | None = None
    fit: Fit = Fit.LIKE
    saturation: float | None = None
    usual_size_bytes: float | None = None  # what the size is said to have changed from
    recent: tuple[Slice, ...] = ()


class Ceiling(NamedTuple):
    """Rates that stayed flat while the queue grew."""

    iops: float | None
    bytes_s: float | None
    from_queue: float


class Onset(NamedTuple):
    """When a state began."""

    clock_s: float  # since the first frame
    wall_s: float | None
    at_launch: bool = False


class Reading(NamedTuple):
    name: str
    facts: DeviceFacts
    activity: Activity | None
    queue: float | None
    util_pct: float | None
    read: DirectionReading
    write: DirectionReading
    mixed: DirectionReading | None  # only for logs with a combined await
    state: State
    onset: Onset
    finding: Finding
    blamed: Direction | None = None  # the side that the finding is about
    limit: LimitUse | None = None
    ceiling: Ceiling | None = None
    capacity: Capacity | None = None
    measured: Measured | None = None

    @property
    def directions(self) -> tuple[DirectionReading, ...]:
        return (self.mixed,) if self.mixed else (self.read, self.write)

    @property
    def main_direction(self) -> DirectionReading:
        """The side that the finding is about, or else the one that waits more."""
        sides = self.directions
        for side in sides:
            if side.direction == self.blamed:
                return side
        return max(sides, key=lambda side: ((side.iops or 0) * (side.await_ms or 0), side.iops or 0, len(side.recent)))

    @property
    def is_bad_now(self) -> bool:
        """By this interval alone, whatever the state."""
        return self.finding in (Finding.SATURATION, Finding.SLOWNESS, Finding.STALL) or self.limit is not None

    @property
    def is_queueing(self) -> bool:
        return (self.queue or 0) >= SATURATED_QUEUE

    @property
    def in_flight(self) -> int | None:
        return self.activity.in_flight if self.activity else None

    @property
    def flush_await_ms(self) -> float | None:
        return _mean(self.activity.flush_ms, self.activity.flushes) if self.activity else None

    @property
    def discard_await_ms(self) -> float | None:
        return _mean(self.activity.discard_ms, self.activity.discards) if self.activity else None

    def tail(self, side: DirectionReading) -> Tail | None:
        """The p95 of the last ten seconds. It is worked out on demand: few are ever looked at."""
        if self.state is State.STALLED:  # the slowest requests are the ones that have not ended
            return None
        if self.measured and side.direction != "mixed":
            recent = self.measured.recent
            p95_ms = (recent.read if side.direction == "read" else recent.write).percentile_ms(95)
            return None if p95_ms is None else Tail(p95_ms)
        return estimate(side.recent, side.baseline) if side.recent else None

    @property
    def headroom_pct(self) -> float | None:
        """What is left of the swept capacity, where the present requests are like the swept ones."""
        capacity = self.capacity
        if capacity is None or not capacity.iops or not capacity.size_bytes:
            return None
        side, other = (self.read, self.write) if capacity.direction == "read" else (self.write, self.read)
        if not side.iops or not side.size_bytes or (other.iops or 0) > 0.1 * side.iops:
            return None
        if not 0.5 <= side.size_bytes / capacity.size_bytes <= 2:
            return None
        return max(0.0, 100 * (1 - side.iops / capacity.iops))


def _mean(total: float | None, count: float | None) -> float | None:
    return total / count if count and total is not None else None
