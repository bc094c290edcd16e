"""Judges a span of time from the assessments of its intervals, for `check`, the summary and the report.

It also tracks how much of the span could not be judged, and whether that is too much for an all-clear.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import LimitUse
from iotop_sat.judge.assessment import Assessment, Conclusion, assess
from iotop_sat.judge.elsewhere import Lead
from iotop_sat.judge.episodes import Episode, Episodes
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.slowest_fsyncs import ProgramFsyncs
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import Finding, State
from iotop_sat.judge.timeline import RuleFailed
from iotop_sat.measure.instants import Instant

_UNDECIDED = (Finding.UNDECIDED, Finding.BUSY_UNDECIDED)
MAX_DEVICES = 100  # bounds memory: the unknown time of any further devices is added up in one entry
MAX_HELD = 3


@dataclasses.dataclass
class UnknownTime:
    """The intervals in which one device could not be judged."""

    reading: Reading  # the reading with the highest latency
    at: Instant
    seconds: float = 0.0
    # None if any interval was unknown for a reason other than a missing reference.
    highest_latency_ms: float | None = 0.0

    def is_ruled_out_by(self, later: Reading | None) -> bool:
        """Return whether later evidence, such as hours at the same level, shows that the latency was normal."""
        comparison = later.comparison if later else None
        if not (later and comparison) or self.highest_latency_ms is None or later.state is not State.OK:
            return False
        if comparison.finding is not Finding.NEAR_BASELINE or not comparison.is_healthy_by_history:
            return False
        same_direction = comparison.workload.operation in (self.reading.main_direction.name, "mixed")
        return same_direction and self.highest_latency_ms < policy.SATURATED_MULTIPLE * (
            comparison.reference.usual_ms or 0
        )


class UnknownTimes:
    """Adds up, for each device, the time in a Review that could not be judged."""

    def __init__(self) -> None:
        self._unknown_times: dict[str, UnknownTime] = {}
        self._current: UnknownTime | None = None
        self._span_s = 0.0

    def add(self, snapshot: Snapshot, inconclusive: Reading | None) -> None:
        elapsed_s, readings = snapshot.interval_s or 1, snapshot.readings
        self._span_s += elapsed_s
        self._unknown_times = {
            name: each for name, each in self._unknown_times.items() if not each.is_ruled_out_by(readings.get(name))
        }
        self._current = None
        if inconclusive is None:
            return
        name = (
            inconclusive.name
            if len(self._unknown_times) < MAX_DEVICES or inconclusive.name in self._unknown_times
            else ""
        )
        unknown = self._current = self._unknown_times.setdefault(name, UnknownTime(inconclusive, snapshot.now))
        unknown.seconds += elapsed_s
        if (inconclusive.main_direction.await_ms or 0) >= (unknown.reading.main_direction.await_ms or 0):
            unknown.reading, unknown.at = inconclusive, snapshot.now
        lacks_reference = inconclusive.notice is not None and inconclusive.notice.evidence.finding in _UNDECIDED
        if lacks_reference and unknown.highest_latency_ms is not None:
            unknown.highest_latency_ms = max(unknown.highest_latency_ms, inconclusive.main_direction.await_ms or 0)
        else:
            unknown.highest_latency_ms = None

    def significant(self) -> UnknownTime | None:
        """Return the unknown time that prevents an all-clear, or None.

        If the total is too long, return the device with the most. Otherwise only the last interval counts.
        """
        unknown_times = self._unknown_times.values()
        if sum(each.seconds for each in unknown_times) > min(policy.MAX_UNKNOWN_S, self._span_s / 2):
            return max(unknown_times, key=lambda each: each.seconds)
        return self._current


class NearMiss(NamedTuple):
    """An interval in which latency was high, but for too few requests or too briefly to fire an alert."""

    reading: Reading
    at: Instant


class ReviewResult(NamedTuple):
    state: State
    episodes: list[Episode]  # worst first
    doubt: UnknownTime | None  # set if there was too much for an all-clear, with or without episodes
    near_miss: NearMiss | None  # the worst interval that fired no alert
    last: Snapshot
    assessment: Assessment  # for the last snapshot
    began: Instant
    episodes_left_out: int
    failed_rule: RuleFailed | None  # the last rule that raised an exception
    held: tuple[LimitUse, ...] = ()  # the first few cgroups that ran at an intended limit
    leads: tuple[tuple[Lead, Instant], ...] = ()  # the last of each kind, with its time
    slowest_fsyncs: tuple[ProgramFsyncs, ...] = ()


class Review:
    """Collects the episodes and the unknown time of a series of snapshots, in bounded memory."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._episodes = Episodes()
        self._pending_throughout: dict[object, Episode] = {}
        self._unknown_times = UnknownTimes()
        self._near_miss: NearMiss | None = None
        self._began = Instant(0, None)
        self._held: dict[str, LimitUse] = {}
        self._leads: dict[str, tuple[Lead, Instant]] = {}
        self._failed_rule: RuleFailed | None = None
        self._last: tuple[Snapshot, Assessment] | None = None

    def add(self, snapshot: Snapshot) -> None:
        assessment = assess(snapshot, self._scope)
        self._episodes.follow(assessment.problems, snapshot)
        self._follow_pending(snapshot)
        self._held.update((use.cgroup, use) for use in assessment.held if len(self._held) < MAX_HELD)
        self._leads.update((lead.kind, (lead, snapshot.now)) for lead in assessment.leads)
        self._failed_rule = next(iter(snapshot.failed_rules), self._failed_rule)
        self._unknown_times.add(snapshot, assessment.inconclusive_reading)
        if assessment.reading and assessment.conclusion in (Conclusion.NO_IMPACT, Conclusion.PENDING):
            near_misses = filter(None, (self._near_miss, NearMiss(assessment.reading, snapshot.now)))
            self._near_miss = max(near_misses, key=lambda near_miss: near_miss.reading.queue_depth or 0)
        if self._last is None:
            self._began = snapshot.now.earlier_by(snapshot.interval_s or snapshot.clock_s)
        self._last = snapshot, assessment

    def outcome(self) -> ReviewResult:
        """Return the result for the span so far. At least one snapshot must have been added."""
        assert self._last is not None
        last, assessment = self._last
        # If the span is too short for an alert to fire, report alerts that were pending in every interval.
        episodes = self._episodes.worst_first or list(self._pending_throughout.values())
        episodes = sorted(episodes, key=lambda episode: episode.weight, reverse=True)
        unknown, left_out = self._unknown_times.significant() or self._lone_near_miss(last), self._episodes.left_out
        if unknown or self._failed_rule or assessment.conclusion is Conclusion.NOTHING_WATCHED:
            fallback = State.UNKNOWN
        else:
            fallback = State.BUSY if assessment.conclusion is Conclusion.PENDING else State.OK
        states = (episode.worst.kind.state for episode in episodes if episode.worst.kind.state)
        return ReviewResult(
            next(states, fallback),
            episodes,
            unknown,
            self._near_miss,
            last,
            assessment,
            self._began,
            left_out,
            self._failed_rule,
            tuple(self._held.values()),
            tuple(self._leads.values()),
            tuple(self._scope.slowest_fsyncs(last)),
        )

    def _lone_near_miss(self, last: Snapshot) -> UnknownTime | None:
        """Return the span as unknown if it is one interval, whose few requests took too long for any healthy disk.

        They are too few for an alert, but there is nothing else to clear the disk with.
        """
        miss = self._near_miss if last.tick == 0 else None
        comparison = miss.reading.comparison if miss and miss.reading.finding is Finding.LITTLE_WAITING else None
        if miss and comparison and comparison.workload.latency_ms >= comparison.reference.slow_ms:
            return UnknownTime(miss.reading, miss.at, last.interval_s or 1)
        return None

    def _follow_pending(self, snapshot: Snapshot) -> None:
        before, self._pending_throughout = self._pending_throughout, {}
        for problem in self._scope.covered(snapshot.pending, snapshot):
            episode = Episode(problem, problem.since, snapshot.now) if self._last is None else before.get(problem.key)
            if episode:
                episode.extend(problem, snapshot)
                self._pending_throughout[problem.key] = episode
