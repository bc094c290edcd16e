"""The flight recorder: decides how much each sample matters, and adds the judge's state and verdicts to the samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Protocol

from iotop_sat import policy
from iotop_sat.base.units import MINUTE_S
from iotop_sat.data.events import Event, Gap
from iotop_sat.data.history import FileBegan, Incident, IncidentsNoted, LevelsLearned
from iotop_sat.data.samples import Sample
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.output.incident_log import IncidentLog
from iotop_sat.storage.flight.segments import CALM_PERIOD_S, MARGIN_S, Importance, Segmenter
from iotop_sat.storage.flight.store import Chunk, Limits

CHECKPOINT_PERIOD_S = 5 * MINUTE_S  # for all levels. One that is new or still changing is written sooner
LASTING_PROBLEM_PERIOD_S = (
    MINUTE_S  # how often a lasting problem that delays no program, such as a lost mirror, is noted
)
MAX_UNWRITTEN_INCIDENTS = 200


class Destination(Protocol):
    def has_room(self) -> bool: ...

    def put(self, chunk: Chunk) -> None: ...


class FlightRecorder:
    """Call `add` for each sample, with the snapshot that the live judge made of it. No method touches a disk."""

    def __init__(
        self,
        began: FileBegan,
        limits: Limits,
        destination: Destination,
        checkpoint: Callable[[bool], list[LevelsLearned]],
    ) -> None:
        self._destination, self._checkpoint = destination, checkpoint
        self._segments = Segmenter(began, limits, self._put)
        self._log = IncidentLog(began.run)
        self._scope = Scope()
        self._levels: Sequence[Event] = ()  # as of the last sample, so they belong before the next
        self._listed: set[tuple[int, str]] = set()
        self._has_begun_file = False
        self._detail_until_s = self._noted_s = self._levels_s = -math.inf
        self._all_levels_s = 0.0
        self._skipped = 0
        self._unwritten: dict[str, Incident] = {}  # noted in samples that were skipped

    def add(self, sample: Sample, snapshot: Snapshot | None) -> None:
        events, importance = [*self._levels], Importance.NOTABLE
        if snapshot:
            problems = self._scope.covered(snapshot.problems, snapshot)
            has_news = self._follow(problems, snapshot)
            importance = self._importance(snapshot)
            self._levels = self._changed_levels(snapshot, has_news)
            period_s = CALM_PERIOD_S if importance is Importance.INCIDENT else LASTING_PROBLEM_PERIOD_S
            if has_news or self._has_begun_file or snapshot.clock_s - self._noted_s >= period_s - policy.JITTER_S:
                self._noted_s, self._has_begun_file = snapshot.clock_s, False
                events += filter(None, [self._log.take_changes(snapshot)])
        # The checkpoint comes first, so that it does not undo a baseline that arrives with this sample.
        sample = sample._replace(events=(*events, *sample.events)) if events else sample
        if self._destination.has_room():
            self._segments.add(self._after_gap(sample) if self._skipped else sample, importance)
        else:
            self._skip(sample)

    def close(self) -> None:
        self._segments.end_file()

    def _put(self, chunk: Chunk) -> None:
        self._has_begun_file = self._has_begun_file or chunk.new_file_s is not None
        self._destination.put(chunk)

    def _follow(self, problems: Sequence[Problem], snapshot: Snapshot) -> bool:
        """Return whether a problem has begun, changed its kind or ended."""
        self._log.follow(problems, snapshot)
        before, self._listed = self._listed, {(each.incident, each.kind.name) for each in (*problems, *snapshot.held)}
        if before != self._listed or any(each.kind.delays_programs for each in problems):
            self._detail_until_s = snapshot.clock_s + MARGIN_S
        return before != self._listed

    def _importance(self, snapshot: Snapshot) -> Importance:
        if snapshot.clock_s <= self._detail_until_s:
            return Importance.INCIDENT
        is_suspect = snapshot.pending or any(each.finding.state.is_alarm for each in snapshot.readings.values())
        return Importance.NOTABLE if is_suspect else Importance.CALM

    def _changed_levels(self, snapshot: Snapshot, has_news: bool) -> list[LevelsLearned]:
        now_s = snapshot.clock_s
        # Levels change quickly at first. Later, a change matters only if a problem follows.
        if not has_news and now_s - self._levels_s < min(MINUTE_S, max(CALM_PERIOD_S, now_s / 10)) - policy.JITTER_S:
            return []
        wants_all = now_s - self._all_levels_s >= CHECKPOINT_PERIOD_S
        self._levels_s, self._all_levels_s = now_s, now_s if wants_all else self._all_levels_s
        levels = self._checkpoint(not wants_all)
        self._log.identities = {} if wants_all else self._log.identities
        self._log.identities.update((each.device, each.identity) for each in levels)
        return levels

    def _skip(self, sample: Sample) -> None:
        self._skipped += 1
        self._segments.skip(sample)
        for event in sample.events:
            for incident in event.incidents if isinstance(event, IncidentsNoted) else ():
                if incident.id in self._unwritten or len(self._unwritten) < MAX_UNWRITTEN_INCIDENTS:
                    self._unwritten[incident.id] = incident

    def _after_gap(self, sample: Sample) -> Sample:
        missed = (Gap(self._skipped), IncidentsNoted(tuple(self._unwritten.values())))
        self._skipped, self._unwritten = 0, {}
        return sample._replace(events=(*missed, *sample.events))
