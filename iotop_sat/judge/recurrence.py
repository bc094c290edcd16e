"""Bursts and short stalls that keep coming back are one lasting problem, with a count."""

from __future__ import annotations

import dataclasses

from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Problem, Severity, gravity
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.instants import Instant, Period
from iotop_sat.measure.work import MATERIAL_QUEUE

LEAST_GAP_S = 1.5  # one good interval does not end a bout
LONGEST_GAP_S = 30  # bouts further apart are separate incidents
LONGEST_BOUT_S = 5  # and so is a longer bout
HOLD_GAPS = 1.5  # it is over when the next bout is this late, by the longest gap so far

# Bouts too short for an alarm of their own must add up to one, and to more than routine writeback does.
LEAST_BAD_S = 3.0
LEAST_BAD_SHARE = 0.1
WRITEBACK_WEIGHT = 0.5  # for the time of bouts in which only plain writes wait


@dataclasses.dataclass
class _Series:
    """One device's bouts of one severity: its stalls, or its long waits."""

    problem: Problem  # the latest
    since: Instant
    bout_began_s: float
    bout_ended_s: float
    count: int = 1
    alarms: set[int] = dataclasses.field(default_factory=set)  # the bouts that were confirmed by themselves
    bad_s: float = 0.0
    longest_gap_s: float = 0.0
    is_lasting: bool = False

    @property
    def is_brief(self) -> bool:
        return self.bout_ended_s - self.bout_began_s <= LONGEST_BOUT_S

    def can_go_on_at(self, now_s: float) -> bool:
        gap_s = now_s - self.bout_ended_s
        if gap_s < LEAST_GAP_S:
            return True
        if self.is_lasting:
            return self.is_brief and gap_s <= HOLD_GAPS * self.longest_gap_s
        return self.is_brief and gap_s <= LONGEST_GAP_S

    def add(self, problem: Problem, period: Period, weight: float) -> None:
        gap_s = period.began.clock_s - self.bout_ended_s
        if gap_s >= LEAST_GAP_S:
            self.count += 1
            self.bout_began_s, self.longest_gap_s = period.began.clock_s, max(self.longest_gap_s, gap_s)
        self.bout_ended_s = period.ended.clock_s
        self.bad_s += weight * period.elapsed_s
        if problem.confirmed and not self.is_lasting:
            self.alarms.add(self.count)
        self.problem = problem
        adds_up = self.bad_s >= max(LEAST_BAD_S, LEAST_BAD_SHARE * (self.bout_ended_s - self.since.clock_s))
        self.is_lasting = self.is_lasting or (self.count > 1 and (len(self.alarms) > 1 or adds_up))

    def bridge(self, period: Period) -> None:
        """A stall within a bout of long waits is no gap in it."""
        if period.began.clock_s - self.bout_ended_s < LEAST_GAP_S:
            self.bout_ended_s = period.ended.clock_s

    def as_one(self, is_bad_now: bool) -> Problem:
        return self.problem._replace(since=self.since, bouts=self.count, confirmed=True, easing=not is_bad_now)


def _weight_of(problem: Problem, reading: Reading) -> float:
    """The part of an interval that counts as bad."""
    if problem.confirmed:
        return 1.0
    busy_share = 1.0 if reading.util_pct is None else reading.util_pct / 100
    is_writeback = reading.main_direction.is_plain_writes and reading.read.waiting < MATERIAL_QUEUE
    return WRITEBACK_WEIGHT * busy_share if is_writeback else busy_share


class Recurrences:
    """Owns each device's series of bouts. The ProblemTracker passes it all that the conditions found."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, Severity], _Series] = {}

    @property
    def is_empty(self) -> bool:
        return not self._series

    def merged(self, found: list[Problem], seen: Observation) -> list[Problem]:
        period = seen.period
        self._series = {
            (name, severity): series
            for (name, severity), series in self._series.items()
            if name in seen.readings and series.can_go_on_at(period.began.clock_s)
        }
        bad = {
            (problem.device, problem.kind.severity): problem
            for problem in found
            if problem.kind.recurs and problem.device and problem.device in seen.readings and not problem.easing
        }
        for (name, severity), problem in bad.items():
            began = _Series(problem, problem.since, period.began.clock_s, period.began.clock_s)
            series = self._series.setdefault((name, severity), began)
            series.add(problem, period, _weight_of(problem, seen.readings[name]))
            if severity is Severity.CRITICAL and (milder := self._series.get((name, Severity.WARNING))):
                milder.bridge(period)

        lasting = [series.as_one(key in bad) for key, series in self._series.items() if series.is_lasting]
        worst = {problem.device: problem for problem in sorted(lasting, key=gravity)}
        others = []
        for problem in found:
            if not problem.kind.recurs or problem.device not in worst:
                others.append(problem)
            elif problem.kind.severity > worst[problem.device].kind.severity:
                worst[problem.device] = problem
        return others + list(worst.values())
