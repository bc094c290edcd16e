"""One device over time: activities in, readings out."""

from __future__ import annotations

import functools
from collections.abc import Container
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Capacity, Direction
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Activity, Interval, Spreads
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.routine import Routine
from iotop_sat.judge.stalls import BacklogWatch, StallWatch
from iotop_sat.judge.states import EXCUSED, Finding, State
from iotop_sat.judge.waits.archived import against_archive, better_of, usual_for
from iotop_sat.judge.waits.ceilings import Ceiling, CeilingWatch
from iotop_sat.judge.waits.comparison import Comparison
from iotop_sat.judge.waits.debouncer import Debouncer
from iotop_sat.judge.waits.load import Load
from iotop_sat.judge.waits.peers import Peers
from iotop_sat.judge.waits.weighing import Knowledge, is_mostly_discards, is_plain, weigh
from iotop_sat.measure import device_class
from iotop_sat.measure.archive import Archive
from iotop_sat.measure.baseline import since_boot_baseline
from iotop_sat.measure.direction import DirectionReading, DirectionTracker
from iotop_sat.measure.instants import Instant, Period
from iotop_sat.measure.work import directions_of, has_combined_await

UNDER_WAY_WITHIN_S = 10  # of the launch; the archive takes a moment to read
_NO_SPREADS = Spreads()
_UNKNOWN_ACTIVITY = Activity(requests=0, waited_ms=None)


class Surroundings(NamedTuple):
    """What all the devices share in one interval."""

    interval: Interval
    period: Period
    peers: Peers
    loaded_by_us: Container[str]

    @property
    def is_first_report(self) -> bool:
        return self.interval.is_report and self.period.began.clock_s == 0


class _Directions(NamedTuple):
    read: DirectionReading
    write: DirectionReading
    mixed: DirectionReading | None  # where a log has only one await for the two
    flush: DirectionReading | None

    @property
    def of_requests(self) -> tuple[DirectionReading, ...]:
        return (self.mixed,) if self.mixed else (self.read, self.write)


class _Judgement(NamedTuple):
    finding: Finding
    comparison: Comparison | None = None
    ceiling: Ceiling | None = None


class DeviceJudge:
    """Owns all that is remembered of one device: its baselines, its state, and any stall.

    `Devices` steps it once an interval. It judges the device's own counters; conditions add whatever else is known.
    """

    def __init__(self, facts: DeviceFacts, began: Instant) -> None:
        self.facts = facts
        self.device_class = device_class.UNKNOWN
        self._capacity: Capacity | None = None
        self._trackers: dict[Direction, DirectionTracker] = {}
        self._debouncer = Debouncer(began)
        self._ceiling = CeilingWatch()
        self._stalls = StallWatch()
        self._backlog = BacklogWatch()
        self._since_boot = _UNKNOWN_ACTIVITY
        self._archive: Archive | None = None
        self._archived_onset_s: float | None = None
        self._at_rest: Reading | None = None  # most devices are idle, and this is their reading until they stir

    def describe(self, facts: DeviceFacts) -> None:
        self.facts, self._at_rest = facts, None

    def adopt(self, baselines: tuple[Baseline, ...], capacity: Capacity | None = None) -> None:
        for baseline in baselines:
            self._tracker(baseline.direction).adopt(baseline)
        self._capacity, self._at_rest = capacity or self._capacity, None

    def adopt_archive(self, archive: Archive) -> None:
        self._archive = archive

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
        self._since_boot = totals
        for direction in directions_of(totals):
            baseline = since_boot_baseline(totals, direction)
            if baseline and not self._tracker(direction).baselines:
                self.adopt((baseline,))

    def routine(self) -> Routine | None:
        """None unless it is at peace."""
        if self._stalls.onset or self._backlog.onset or not self._debouncer.is_calm or self._archive:
            return None
        return Routine(self.facts, self.device_class, self._trackers) if self.facts.accounted else None

    def step(self, activity: Activity | None, around: Surroundings) -> Reading:
        if self._at_rest is not None and activity is self._at_rest.activity:
            return self._at_rest
        known, period = activity or _UNKNOWN_ACTIVITY, around.period
        directions = self._measure(known, period, around.interval.spreads.get(self.facts.name, _NO_SPREADS))
        util_pct = None if known.busy_ms is None else min(100.0, known.busy_ms / (10 * period.elapsed_s))

        if activity is None:
            judgement = _Judgement(Finding.RESET)
        elif finding := self._finding_without_awaits(activity, util_pct, period):
            judgement = _Judgement(finding)
        else:
            judgement = self._judge_waits(directions, activity, util_pct, around)

        state, onset = self._state(judgement.finding, period)
        reading = Reading(
            name=self.facts.name,
            facts=self.facts,
            device_class=self.device_class,
            activity=activity,
            queue=None if known.weighted_ms is None else known.weighted_ms / (1000 * period.elapsed_s),
            util_pct=util_pct,
            read=directions.read,
            write=directions.write,
            mixed=directions.mixed,
            state=state,
            onset=onset,
            finding=judgement.finding,
            comparison=judgement.comparison,
            ceiling=judgement.ceiling,
            capacity=self._capacity,
            archived_onset_s=self._onset_by_archive(state, onset, known) if self._archive else None,
        )
        self._at_rest = reading if reading.is_idle and not reading.has_worked_lately else None
        return reading

    def _tracker(self, direction: Direction) -> DirectionTracker:
        if direction not in self._trackers:
            self._trackers[direction] = DirectionTracker(direction)
        return self._trackers[direction]

    def _measure(self, activity: Activity, period: Period, spreads: Spreads) -> _Directions:
        read = self._tracker("read").read(activity, period, spreads.read)
        write = self._tracker("write").read(activity, period, spreads.write)
        flush = self._tracker("flush").read(activity, period) if activity.flushes else None
        if flush:
            write = write._replace(flush_await_ms=flush.await_ms)
        if flush and flush.baseline and write.iops:
            write = write._replace(usual_flush_ms=min(1.0, (flush.iops or 0) / write.iops) * flush.baseline.await_ms)
        if activity.stated_sizes:
            read_bytes, write_bytes = activity.stated_sizes
            read, write = read._replace(size_bytes=read_bytes), write._replace(size_bytes=write_bytes)
        if not has_combined_await(activity):
            return _Directions(read, write, None, flush)
        mixed = self._tracker("mixed").read(activity, period)
        return _Directions(_if_alone(read, write, mixed), _if_alone(write, read, mixed), mixed, flush)

    def _finding_without_awaits(self, activity: Activity, util_pct: float | None, period: Period) -> Finding | None:
        """For an interval whose awaits say nothing; None if they do."""
        if finding := self._stalls.update(activity, util_pct, period):
            return finding
        if activity.has_completions:
            return Finding.NO_TIMES if activity.waited_ms is None else None
        self._debouncer.idle(period)
        self._backlog.clear()
        # An NVMe head may count nothing by design, and leave it to its paths.
        return Finding.NOTHING_DONE if self.facts.accounted or self.facts.members else Finding.NOT_ACCOUNTED

    def _judge_waits(
        self, directions: _Directions, activity: Activity, util_pct: float | None, around: Surroundings
    ) -> _Judgement:
        period, load = around.period, Load.of(activity, around.period.elapsed_s)
        peer_waits = functools.partial(around.peers.waits, self.facts.name, activities=around.interval.activities)
        known = Knowledge(self.device_class, self._trackers, peer_waits)
        comparison = weigh(directions.of_requests, directions.flush, load, known, self._debouncer.state)
        if self._archive:
            state, of_requests = self._debouncer.state, directions.of_requests
            archived = against_archive(
                self._archive, self._since_boot, of_requests, activity, load, self.device_class, state
            )
            comparison = better_of(comparison, archived)
        finding = comparison.finding if comparison else Finding.LITTLE_WAITING
        backlog = self._backlog.update(activity, util_pct, period, at_once=around.is_first_report)
        if backlog is Finding.PARTIAL_STALL:
            return _Judgement(backlog)
        if not finding.state.is_alarm and (backlog or is_mostly_discards(activity, load)):
            finding = backlog or Finding.DISCARDING

        if comparison and is_plain(comparison, load, around.interval, around.is_first_report):
            self._debouncer.decide(finding.state, period)
        self._debouncer.vote(finding.state, period, activity.requests, load.with_unbooked(load.queue))
        if finding not in _NOTHING_TO_LEARN_FROM and self.facts.name not in around.loaded_by_us:
            self._learn(directions, activity, period)
        return _Judgement(finding, comparison, self._ceiling.update(activity, period.elapsed_s))

    def _learn(self, directions: _Directions, activity: Activity, period: Period) -> None:
        for direction in (*directions.of_requests, directions.flush):
            if direction and direction.await_ms is not None:
                self._trackers[direction.name].learn(direction, activity, period, self.device_class)

    def _onset_by_archive(self, state: State, onset: Instant, activity: Activity) -> float | None:
        """Only of an alarm that iosat found under way."""
        if not (self._archive and state.is_alarm and onset.clock_s < UNDER_WAY_WITHIN_S):
            return None
        if self._archived_onset_s is None:
            await_ms = activity.waited_ms / activity.requests if activity.requests and activity.waited_ms else None
            usual = usual_for(activity, self._archive, self.device_class) if activity.requests else None
            self._archived_onset_s = self._archive.onset_s(await_ms, usual)
        return self._archived_onset_s

    def _state(self, finding: Finding, period: Period) -> tuple[State, Instant]:
        debouncer = self._debouncer
        if self._stalls.onset and self._stalls.is_stalled(finding):
            return State.STALLED, self._stalls.onset
        if self._backlog.onset and finding is Finding.PARTIAL_STALL:
            return State.STALLED, self._backlog.onset
        if finding in _BLIND:
            return State.UNKNOWN, debouncer.onset
        if finding in _NOT_VOTED_ON and not debouncer.state.is_alarm:
            debouncer.decide(finding.state, period)
        return debouncer.state, debouncer.onset


_NOTHING_TO_LEARN_FROM = (Finding.SATURATION, Finding.SLOWNESS, Finding.BACKLOG, *EXCUSED)
_BLIND = (Finding.RESET, Finding.NO_TIMES, Finding.NOT_ACCOUNTED)
_NOT_VOTED_ON = (Finding.OUTSTANDING, Finding.STUCK, Finding.STALL_ENDED, Finding.SILENTLY_BUSY)


def _if_alone(direction: DirectionReading, other: DirectionReading, mixed: DirectionReading) -> DirectionReading:
    """A combined await belongs to a direction when nothing else was going on."""
    if direction.bytes_s and other.bytes_s == 0 and direction.iops and direction.iops == mixed.iops:
        return mixed._replace(name=direction.name)
    return direction
