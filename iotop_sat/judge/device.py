"""One device over time: activities in, readings out."""

from __future__ import annotations

from typing import NamedTuple, Optional

from iotop_sat.data.baselines import Baseline, Capacity, Direction
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Activity, LimitUse, Spreads, record
from iotop_sat.judge.ceilings import CeilingWatch
from iotop_sat.judge.debouncer import Debouncer
from iotop_sat.judge.findings import BUSY_QUEUE, STATE_OF, finding_for
from iotop_sat.judge.reading import Ceiling, DirectionReading, Finding, Onset, Reading, State
from iotop_sat.judge.stalls import MIN_BACKLOG, STALLED_AFTER_S, StallWatch, has_backlog
from iotop_sat.measure.baseline import (
    LOW_BUSY_DEPTH,
    LOW_QUEUE,
    busy_depth,
    directions_of,
    is_flushing,
    since_boot_baseline,
    waiting_depth,
)
from iotop_sat.measure.direction import DirectionTracker

MINOR_SHARE = 0.1  # a direction with less than this of both the requests and the waiting has no vote

_NO_SPREADS = Spreads()
_UNKNOWN_ACTIVITY = Activity(0, None)
_OK, _NEAR_BASELINE = State.OK, Finding.NEAR_BASELINE  # looking up an enum's member is slow
_Status = tuple[State, Onset, Finding, Optional[Direction], Optional[LimitUse], Optional[Ceiling]]


class Moment(NamedTuple):
    """The interval being judged."""

    began: Onset
    now_s: float
    elapsed_s: float
    wall_s: float | None


class Device:
    def __init__(self, facts: DeviceFacts, began: Onset) -> None:
        self.facts = facts
        self.capacity: Capacity | None = None
        self._lanes: dict[Direction, DirectionTracker] = {
            "read": DirectionTracker("read"),
            "write": DirectionTracker("write"),
        }
        self._judge = Debouncer(began)
        self._ceiling = CeilingWatch()
        self._stalls = StallWatch()
        self._throttle: Onset | None = None
        self._resting: Reading | None = None

    def _lane(self, direction: Direction) -> DirectionTracker:
        if direction not in self._lanes:
            self._lanes[direction] = DirectionTracker(direction)
        return self._lanes[direction]

    def describe(self, facts: DeviceFacts) -> None:
        self.facts, self._resting = facts, None

    def adopt(self, baselines: tuple[Baseline, ...], capacity: Capacity | None = None) -> None:
        for baseline in baselines:
            if baseline.await_ms > 1e-6:
                self._lane(baseline.direction).adopt(baseline)
        self.capacity, self._resting = capacity or self.capacity, None

    def lend(self, baselines: tuple[Baseline, ...]) -> None:
        """For the moment only; an empty tuple ends the loan."""
        for lane in self._lanes.values():
            lane.lend(
                next((each for each in baselines if each.direction == lane.direction and each.await_ms > 1e-6), None)
            )
        self._resting = None

    def offer_since_boot(self, totals: Activity) -> None:
        # A loop device's counters outlive its backing file, so their average may be another disk's.
        if self.facts.kind == "loop" and self.facts.diskseq is not None:
            return
        for direction in directions_of(totals):
            baseline = since_boot_baseline(totals, direction)
            if baseline and not self._lane(direction).baselines:
                self.adopt((baseline,))

    def step(
        self,
        activity: Activity | None,
        moment: Moment,
        spreads: Spreads | None = None,
        held: tuple[LimitUse, float] | None = None,
        may_learn: bool = True,
    ) -> Reading:
        resting = self._resting
        if resting is not None and activity is resting.activity and held is None:
            return resting
        _, now_s, elapsed_s, _ = moment
        work = activity or _UNKNOWN_ACTIVITY
        depth, flushing = waiting_depth(work, elapsed_s), is_flushing(work, "write")
        read_spread, write_spread = spreads or _NO_SPREADS
        reads, writes = self._lanes["read"], self._lanes["write"]
        read = reads.side(work.reads, work.read_bytes, work.read_ms, False, depth, now_s, elapsed_s, read_spread)
        write = writes.side(
            work.writes, work.write_bytes, work.write_ms, flushing, depth, now_s, elapsed_s, write_spread
        )
        queue = None if work.weighted_ms is None else work.weighted_ms / (1000 * elapsed_s)
        util_pct = None if work.busy_ms is None else min(100.0, work.busy_ms / (10 * elapsed_s))

        figures = (self.facts.name, self.facts, activity, queue, util_pct)
        if reads.is_calm and writes.is_calm and held is None and self._is_routine(work):
            self._resting = None
            status: _Status = (_OK, self._judge.onset, _NEAR_BASELINE, None, None, None)
            return record(Reading, (*figures, read, write, None, *status, self.capacity, None))

        mixed = None
        if work.stated_sizes:
            read, write = (side._replace(size_bytes=size) for side, size in zip((read, write), work.stated_sizes))
        if work.read_ms is None and work.waited_ms is not None:
            lane = self._lane("mixed")
            mixed = lane.side(work.requests, work.total_bytes, work.waited_ms, False, depth, now_s, elapsed_s, None)
            read, write = _sole_direction(read, write, mixed), _sole_direction(write, read, mixed)
        status = self._status(activity, (mixed,) if mixed else (read, write), util_pct, moment, held, may_learn)
        reading = record(Reading, (*figures, read, write, mixed, *status, self.capacity, None))
        at_rest = reading.state is State.IDLE and not any(side.recent for side in reading.directions)
        self._resting = reading if at_rest else None
        return reading

    def _is_routine(self, work: Activity) -> bool:
        """Most working devices are near their baselines most of the time, and need no more thought."""
        if self._stalls.onset or self._throttle or work.stated_sizes or (work.in_flight or 0) >= MIN_BACKLOG:
            return False
        return bool(work.read_ms or work.write_ms) and self._judge.stays_ok()

    def _status(
        self,
        activity: Activity | None,
        sides: tuple[DirectionReading, ...],
        util_pct: float | None,
        moment: Moment,
        held: tuple[LimitUse, float] | None,
        may_learn: bool,
    ) -> _Status:
        blamed = ceiling = None
        if activity is None:
            finding = Finding.RESET
        elif found := self._unweighed(activity, util_pct, moment):
            finding = found
        else:
            finding, blamed = self._weigh(sides, activity, moment, may_learn)
            ceiling = self._ceiling.update(activity, moment.elapsed_s)
        return (*self._state(finding, held, moment), finding, blamed, held[0] if held else None, ceiling)

    def _unweighed(self, work: Activity, util_pct: float | None, moment: Moment) -> Finding | None:
        """The finding for an interval whose awaits say nothing, or None if they do."""
        if finding := self._stalls.update(work, util_pct, moment.began, moment.now_s):
            return finding
        if work.requests or work.flushes:
            return Finding.NO_TIMES if work.waited_ms is None else None
        self._judge.idle(moment.elapsed_s, moment.began)
        return Finding.NOTHING_DONE if self.facts.accounted else Finding.NOT_ACCOUNTED

    def _weigh(
        self, sides: tuple[DirectionReading, ...], work: Activity, moment: Moment, may_learn: bool
    ) -> tuple[Finding, Direction | None]:
        """Let the worst direction that matters vote, and learn from the interval if its load is low."""
        judge, elapsed_s = self._judge, moment.elapsed_s
        depth, while_busy = waiting_depth(work, elapsed_s), busy_depth(work)
        learning = may_learn and depth <= LOW_QUEUE and while_busy <= LOW_BUSY_DEPTH
        finding, blamed, worst = Finding.NO_BASELINE, None, (-1, 0.0)
        for side in sides:
            if side.await_ms is None or side.iops is None:
                continue
            flushing = is_flushing(work, side.direction)
            waiting = side.iops * side.await_ms / 1000
            if side.iops * elapsed_s >= MINOR_SHARE * work.requests or waiting >= MINOR_SHARE * depth:
                found = finding_for(side, flushing, depth, while_busy, judge.state)
                # At low load, a side with a baseline speaks for one that has none yet.
                lacking = found is Finding.NO_BASELINE and depth < BUSY_QUEUE
                rank = (0 if lacking else int(STATE_OF[found]), waiting)
                if rank > worst:
                    finding, blamed, worst = found, side.direction, rank
            if learning:
                self._lanes[side.direction].learn(work, side, flushing, elapsed_s, moment.wall_s)
        if has_backlog(work, depth) and not STATE_OF[finding].is_alarm:
            finding = Finding.BACKLOG
        judge.vote(STATE_OF[finding], elapsed_s, work.requests, depth, moment.began)
        return finding, blamed

    def _state(self, finding: Finding, held: tuple[LimitUse, float] | None, moment: Moment) -> tuple[State, Onset]:
        judge = self._judge
        if held is None:
            self._throttle = None
        elif self._throttle is None:
            wall_s = None if moment.wall_s is None else moment.wall_s - held[1]
            clock_s = moment.now_s - held[1]
            self._throttle = Onset(clock_s, wall_s, clock_s < STALLED_AFTER_S)
        if self._stalls.onset and self._stalls.is_stalled(finding):
            return State.STALLED, self._stalls.onset
        if self._throttle and judge.state is not State.SATURATED:
            return State.THROTTLED, self._throttle
        if finding is Finding.STALL_ENDED and not judge.state.is_alarm:
            return State.UNKNOWN, moment.began
        if finding in (Finding.RESET, Finding.NO_TIMES, Finding.NOT_ACCOUNTED):
            return State.UNKNOWN, judge.onset
        if judge.state is State.IDLE and finding is not Finding.NOTHING_DONE:
            return State.UNKNOWN, moment.began
        return judge.state, judge.onset


def _sole_direction(side: DirectionReading, other: DirectionReading, mixed: DirectionReading) -> DirectionReading:
    """A combined await belongs to a direction when nothing else was going on."""
    if side.bytes_s and other.bytes_s == 0 and side.iops and side.iops == mixed.iops:
        return mixed._replace(direction=side.direction)
    return side
