"""Bursts and short stalls that keep coming back are one lasting problem, with a count."""

from __future__ import annotations

import dataclasses

from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Problem, gravity
from iotop_sat.measure.instants import Instant, Period

LEAST_GAP_S = 1.5  # one good interval does not end a bout
LONGEST_GAP_S = 30  # bouts further apart are separate incidents
LONGEST_BOUT_S = 5  # and so is a longer bout
HOLD_GAPS = 1.5  # it is over when the next bout is this late, by the longest gap so far

# Bouts too short for an alarm of their own must add up to one, and to more than routine writeback does.
LEAST_BAD_S = 3.0
LEAST_BAD_SHARE = 0.1


@dataclasses.dataclass
class _Series:
    """One device's bouts."""

    problem: Problem  # the latest of the most severe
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

    def add(self, problem: Problem, period: Period, busy_share: float) -> None:
        gap_s = period.began.clock_s - self.bout_ended_s
        if gap_s >= LEAST_GAP_S:
            self.count += 1
            self.bout_began_s, self.longest_gap_s = period.began.clock_s, max(self.longest_gap_s, gap_s)
        self.bout_ended_s = period.ended.clock_s
        self.bad_s += busy_share * period.elapsed_s
        if problem.confirmed and not self.is_lasting:
            self.alarms.add(self.count)
        if problem.kind.severity >= self.problem.kind.severity or not self.is_brief:
            self.problem = problem
        adds_up = self.bad_s >= max(LEAST_BAD_S, LEAST_BAD_SHARE * (self.bout_ended_s - self.since.clock_s))
        self.is_lasting = self.is_lasting or (self.count > 1 and (len(self.alarms) > 1 or adds_up))

    def as_one(self, is_bad_now: bool) -> Problem:
        return self.problem._replace(since=self.since, bouts=self.count, confirmed=True, easing=not is_bad_now)


class Recurrences:
    """Owns each device's series of bouts. The ProblemTracker passes it all that the conditions found."""

    def __init__(self) -> None:
        self._series: dict[str, _Series] = {}

    @property
    def is_empty(self) -> bool:
        return not self._series

    def merged(self, found: list[Problem], seen: Observation) -> list[Problem]:
        period = seen.period
        self._series = {
            name: series
            for name, series in self._series.items()
            if name in seen.readings and series.can_go_on_at(period.began.clock_s)
        }
        bad: dict[str, Problem] = {}
        for problem in sorted(found, key=gravity):
            if problem.kind.recurs and problem.device in seen.readings and problem.device and not problem.easing:
                bad[problem.device] = problem
        for name, problem in bad.items():
            if name not in self._series:
                self._series[name] = _Series(problem, problem.since, period.began.clock_s, period.began.clock_s)
            util_pct = seen.readings[name].util_pct
            self._series[name].add(problem, period, 1.0 if problem.confirmed or util_pct is None else util_pct / 100)

        lasting = {name: series for name, series in self._series.items() if series.is_lasting}
        others = [problem for problem in found if not (problem.kind.recurs and problem.device in lasting)]
        return others + [series.as_one(series.problem is bad.get(name)) for name, series in lasting.items()]
