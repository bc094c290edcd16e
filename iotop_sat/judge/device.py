"""One device over time: activities in, readings out."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Capacity, Direction
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Activity, Spreads
from iotop_sat.judge.ceilings import Ceiling, CeilingWatch
from iotop_sat.judge.debouncer import Debouncer
from iotop_sat.judge.findings import BUSY_ENDS_MULTIPLE, Load, finding_for
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.stalls import MIN_BACKLOG, StallWatch, has_backlog
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure.baseline import since_boot_baseline
from iotop_sat.measure.direction import DirectionReading, DirectionTracker
from iotop_sat.measure.instants import Instant, Period
from iotop_sat.measure.work import (
    BUSY_QUEUE,
    busy_depth,
    directions_of,
    has_combined_await,
    is_low_load,
    waiting_depth,
)

MINOR_SHARE = 0.1  # a direction with less than this of both the requests and the waiting has no vote

_NO_SPREADS = Spreads()
_UNKNOWN_ACTIVITY = Activity(requests=0, waited_ms=None)


class _Judgement(NamedTuple):
    finding: Finding
    direction: Direction | None = None
    ceiling: Ceiling | None = None


_ROUTINE = _Judgement(Finding.NEAR_BASELINE)


class DeviceJudge:
    """Owns all that is remembered of one device: its baselines, its state, and any stall.

    `Devices` steps it once an interval. It judges the device's own counters; conditions add whatever else is known.
    """

    def __init__(self, facts: DeviceFacts, began: Instant) -> None:
        self.facts = facts
        self._capacity: Capacity | None = None
        self._trackers: dict[Direction, DirectionTracker] = {}
        self._debouncer = Debouncer(began)
        self._ceiling = CeilingWatch()
        self._stalls = StallWatch()
        self._at_rest: Reading | None = None  # most devices are idle, and this is their reading until they stir

    def describe(self, facts: DeviceFacts) -> None:
        self.facts, self._at_rest = facts, None

    def adopt(self, baselines: tuple[Baseline, ...], capacity: Capacity | None = None) -> None:
        for baseline in baselines:
            self._tracker(baseline.direction).adopt(baseline)
        self._capacity, self._at_rest = capacity or self._capacity, None

    def lend(self, baselines: tuple[Baseline, ...]) -> None:
        """For the moment only; an empty tuple ends the loan."""
        by_direction = {baseline.direction: baseline for baseline in baselines}
        for direction in by_direction.keys() | self._trackers.keys():
            self._tracker(direction).lend(by_direction.get(direction))
        self._at_rest = None

    def offer_since_boot(self, totals: Activity) -> None:
        # A loop device's counters outlive its backing file, so their average may be another disk's.
        if self.facts.kind == "loop" and self.facts.diskseq is not None:
            return
        for direction in directions_of(totals):
            baseline = since_boot_baseline(totals, direction)
            if baseline and not self._tracker(direction).baselines:
                self.adopt((baseline,))

    def step(self, activity: Activity | None, period: Period, spreads: Spreads | None, may_learn: bool) -> Reading:
        if self._at_rest is not None and activity is self._at_rest.activity:
            return self._at_rest
        known = activity or _UNKNOWN_ACTIVITY
        read, write, mixed = self._measure(known, period, spreads or _NO_SPREADS)
        util_pct = None if known.busy_ms is None else min(100.0, known.busy_ms / (10 * period.elapsed_s))
        directions = (mixed,) if mixed else (read, write)

        if activity is None:
            judgement = _Judgement(Finding.RESET)
        elif self._is_routine(activity, directions):
            judgement = _ROUTINE
        elif finding := self._finding_without_awaits(activity, util_pct, period):
            judgement = _Judgement(finding)
        else:
            judgement = self._weigh(directions, activity, period)
            if may_learn and is_low_load(activity, period.elapsed_s):
                self._learn(directions, activity, period)

        state, onset = self._state(judgement.finding, period)
        reading = Reading(
            name=self.facts.name,
            facts=self.facts,
            activity=activity,
            queue=None if known.weighted_ms is None else known.weighted_ms / (1000 * period.elapsed_s),
            util_pct=util_pct,
            read=read,
            write=write,
            mixed=mixed,
            state=state,
            onset=onset,
            finding=judgement.finding,
            judged=judgement.direction,
            ceiling=judgement.ceiling,
            capacity=self._capacity,
        )
        self._at_rest = reading if reading.is_idle and not reading.has_worked_lately else None
        return reading

    def _tracker(self, direction: Direction) -> DirectionTracker:
        if direction not in self._trackers:
            self._trackers[direction] = DirectionTracker(direction)
        return self._trackers[direction]

    def _measure(
        self, activity: Activity, period: Period, spreads: Spreads
    ) -> tuple[DirectionReading, DirectionReading, DirectionReading | None]:
        """Reads, writes, and the two together where a log has only one await for them."""
        read = self._tracker("read").read(activity, period, spreads.read)
        write = self._tracker("write").read(activity, period, spreads.write)
        if activity.stated_sizes:
            read_bytes, write_bytes = activity.stated_sizes
            read, write = read._replace(size_bytes=read_bytes), write._replace(size_bytes=write_bytes)
        if not has_combined_await(activity):
            return read, write, None
        mixed = self._tracker("mixed").read(activity, period)
        return _if_alone(read, write, mixed), _if_alone(write, read, mixed), mixed

    def _is_routine(self, activity: Activity, directions: tuple[DirectionReading, ...]) -> bool:
        """Most working devices are near their baselines most of the time, and this halves what they cost."""
        if not self._debouncer.is_firmly_ok or self._stalls.onset or (activity.in_flight or 0) >= MIN_BACKLOG:
            return False
        working = [direction for direction in directions if direction.await_ms is not None]
        for direction in working:
            is_near = direction.saturation is not None and direction.saturation < BUSY_ENDS_MULTIPLE
            if not (is_near and self._trackers[direction.name].has_nothing_to_learn(direction)):
                return False
        return bool(working)

    def _finding_without_awaits(self, activity: Activity, util_pct: float | None, period: Period) -> Finding | None:
        """For an interval whose awaits say nothing; None if they do."""
        if finding := self._stalls.update(activity, util_pct, period):
            return finding
        if activity.has_completions:
            return Finding.NO_TIMES if activity.waited_ms is None else None
        self._debouncer.idle(period)
        return Finding.NOTHING_DONE if self.facts.accounted else Finding.NOT_ACCOUNTED

    def _weigh(self, directions: tuple[DirectionReading, ...], activity: Activity, period: Period) -> _Judgement:
        """The worst direction that matters votes."""
        load = Load(waiting_depth(activity, period.elapsed_s), busy_depth(activity))
        iops = activity.requests / period.elapsed_s
        finding, judged, worst = Finding.NO_BASELINE, None, (-1, 0.0)
        for direction in directions:
            if direction.await_ms is None or direction.iops is None:
                continue
            if direction.iops < MINOR_SHARE * iops and direction.waiting < MINOR_SHARE * load.queue:
                continue
            found = finding_for(direction, load, self._debouncer.state)
            # At low load, a direction with a baseline speaks for one that has none yet.
            abstains = found is Finding.NO_BASELINE and load.queue < BUSY_QUEUE
            weight = (0 if abstains else found.state.rank, direction.waiting)
            if weight > worst:
                finding, judged, worst = found, direction.name, weight
        if has_backlog(activity, load.queue) and not finding.state.is_alarm:
            finding = Finding.BACKLOG
        self._debouncer.vote(finding.state, period, activity.requests, load.queue)
        return _Judgement(finding, judged, self._ceiling.update(activity, period.elapsed_s))

    def _learn(self, directions: tuple[DirectionReading, ...], activity: Activity, period: Period) -> None:
        for direction in directions:
            if direction.await_ms is not None:
                self._trackers[direction.name].learn(activity, period)

    def _state(self, finding: Finding, period: Period) -> tuple[State, Instant]:
        debouncer = self._debouncer
        if finding is Finding.NEAR_BASELINE:
            return debouncer.state, debouncer.onset
        if self._stalls.onset and self._stalls.is_stalled(finding):
            return State.STALLED, self._stalls.onset
        if finding is Finding.STALL_ENDED and not debouncer.state.is_alarm:
            return State.UNKNOWN, period.began
        if finding in (Finding.RESET, Finding.NO_TIMES, Finding.NOT_ACCOUNTED):
            return State.UNKNOWN, debouncer.onset
        if debouncer.state is State.IDLE and finding is not Finding.NOTHING_DONE:
            return State.UNKNOWN, period.began
        return debouncer.state, debouncer.onset


def _if_alone(direction: DirectionReading, other: DirectionReading, mixed: DirectionReading) -> DirectionReading:
    """A combined await belongs to a direction when nothing else was going on."""
    if direction.bytes_s and other.bytes_s == 0 and direction.iops and direction.iops == mixed.iops:
        return mixed._replace(name=direction.name)
    return direction
