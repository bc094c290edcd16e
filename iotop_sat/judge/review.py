"""The answer for a span of time, from the assessment of each interval. `check`, the summary and the report show it.

How much of a span could not be judged, and whether that denies it an all-clear.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.judge.assessment import Assessment, Conclusion, assess
from iotop_sat.judge.episodes import Episode, Episodes
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import Finding, State
from iotop_sat.judge.timeline import RuleFailed
from iotop_sat.measure.instants import Instant, Period

_UNDECIDED = (Finding.UNDECIDED, Finding.BOTTLENECK)
MAX_DEVICES = 100  # in doubt at one time or another, that are told apart


@dataclasses.dataclass
class UnknownTime:
    """The intervals in which one device could not be judged."""

    reading: Reading  # the one with the highest latency
    at: Instant
    seconds: float = 0.0
    highest_latency_ms: float | None = 0.0  # None unless a reference is all that they lacked

    def is_settled_by(self, later: Reading | None) -> bool:
        """Evidence that came later, such as hours at the same level, can show that the latency was normal all along."""
        comparison = later.comparison if later else None
        if not (later and comparison) or self.highest_latency_ms is None or later.state is not State.OK:
            return False
        if comparison.finding is not Finding.NEAR_BASELINE or not comparison.is_proven_by_past:
            return False
        same_direction = comparison.work.operation in (self.reading.main_direction.name, "mixed")
        return same_direction and self.highest_latency_ms < policy.SATURATED_MULTIPLE * (
            comparison.reference.usual_ms or 0
        )


class UnknownTimes:
    """Owns a Review's doubts, by device."""

    def __init__(self) -> None:
        self._doubts: dict[str, UnknownTime] = {}
        self._present: UnknownTime | None = None
        self._span_s = 0.0

    def add(self, snapshot: Snapshot, doubted: Reading | None) -> None:
        elapsed_s, readings = snapshot.interval_s or 1, snapshot.readings
        self._span_s += elapsed_s
        self._doubts = {name: each for name, each in self._doubts.items() if not each.is_settled_by(readings.get(name))}
        self._present = None
        if doubted is None:
            return
        name = doubted.name if len(self._doubts) < MAX_DEVICES or doubted.name in self._doubts else ""
        doubt = self._present = self._doubts.setdefault(name, UnknownTime(doubted, snapshot.now))
        doubt.seconds += elapsed_s
        if (doubted.main_direction.await_ms or 0) >= (doubt.reading.main_direction.await_ms or 0):
            doubt.reading, doubt.at = doubted, snapshot.now
        lacks_reference = doubted.notice is not None and doubted.notice.evidence.finding in _UNDECIDED
        if lacks_reference and doubt.highest_latency_ms is not None:
            doubt.highest_latency_ms = max(doubt.highest_latency_ms, doubted.main_direction.await_ms or 0)
        else:
            doubt.highest_latency_ms = None

    def standing(self) -> UnknownTime | None:
        """The greatest, if there was too much in all; otherwise that of the last interval."""
        doubts = self._doubts.values()
        if sum(each.seconds for each in doubts) > min(policy.MAX_UNKNOWN_S, self._span_s / 2):
            return max(doubts, key=lambda each: each.seconds)
        return self._present


class NearMiss(NamedTuple):
    """An interval whose waits were too long, but too few or too brief for an alarm."""

    reading: Reading
    at: Instant


class Outcome(NamedTuple):
    state: State
    episodes: list[Episode]  # worst first
    doubt: UnknownTime | None  # enough of it to deny an all-clear, whether or not there were episodes
    near_miss: NearMiss | None  # the worst that raised no alarm
    last: Snapshot
    assessment: Assessment  # of the last
    began: Instant
    episodes_left_out: int
    failed_rule: RuleFailed | None  # the last, if any did


class Review:
    """Owns the episodes and the doubts of a run of snapshots, in bounded memory."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._episodes = Episodes()
        self._pending_throughout: dict[object, Episode] = {}
        self._doubts = UnknownTimes()
        self._near_miss: NearMiss | None = None
        self._began = Instant(0, None)
        self._failed_rule: RuleFailed | None = None
        self._last: tuple[Snapshot, Assessment] | None = None

    def add(self, snapshot: Snapshot) -> None:
        assessment = assess(snapshot, self._scope)
        self._episodes.follow(assessment.problems, snapshot)
        self._follow_pending(snapshot)
        self._failed_rule = next(iter(snapshot.failed_rules), self._failed_rule)
        self._doubts.add(snapshot, assessment.doubted)
        if assessment.reading and assessment.conclusion in (Conclusion.NO_IMPACT, Conclusion.PENDING):
            near_misses = filter(None, (self._near_miss, NearMiss(assessment.reading, snapshot.now)))
            self._near_miss = max(near_misses, key=lambda near_miss: near_miss.reading.queue_depth or 0)
        if self._last is None:
            self._began = Period.after(0, snapshot.clock_s, snapshot.wall_s).began
        self._last = snapshot, assessment

    def outcome(self) -> Outcome:
        """There must have been a snapshot."""
        assert self._last is not None
        last, assessment = self._last
        # A span too short to confirm a problem still counts when every interval of it was bad.
        episodes = self._episodes.worst_first or list(self._pending_throughout.values())
        episodes = sorted(episodes, key=lambda episode: episode.weight, reverse=True)
        doubt, left_out = self._doubts.standing(), self._episodes.left_out
        if doubt or self._failed_rule or assessment.conclusion is Conclusion.NOTHING_WATCHED:
            otherwise = State.UNKNOWN
        else:
            otherwise = State.BUSY if assessment.conclusion is Conclusion.PENDING else State.OK
        states = (episode.worst.kind.state for episode in episodes if episode.worst.kind.state)
        return Outcome(
            next(states, otherwise),
            episodes,
            doubt,
            self._near_miss,
            last,
            assessment,
            self._began,
            left_out,
            self._failed_rule,
        )

    def _follow_pending(self, snapshot: Snapshot) -> None:
        before, self._pending_throughout = self._pending_throughout, {}
        for problem in self._scope.covered(snapshot.pending, snapshot):
            episode = Episode(problem, problem.since, snapshot.now) if self._last is None else before.get(problem.key)
            if episode:
                episode.extend(problem, snapshot)
                self._pending_throughout[problem.key] = episode
