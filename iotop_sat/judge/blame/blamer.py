"""Giving each problem its culprits and its victims."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from iotop_sat.judge.blame import chores, culprits
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.blame.scanned import heavy_cgroup
from iotop_sat.judge.blame.users import Sight
from iotop_sat.judge.problem import Cause, Culprits, Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.tail import WINDOW_S
from iotop_sat.measure.usage import RECENT_S, Span, Spans, usage_through

RAMP_S = 2  # a load may build up for this long before the waits show it
MORE_IOPS = 1.1


@dataclasses.dataclass
class _Case:
    """What is kept for as long as a device has trouble."""

    onset_s: float
    before: list[tuple[Span, ...]]  # just before it, and perhaps long before; empty if the trace does not reach back
    has_load_grown: bool | None
    last: Blame | None = None


MAJOR_SHARE = 0.25  # of the queue; a direction with less is not what fills it


def _has_load_grown(reading: Reading, problem: Problem, now_s: float) -> bool | None:
    """By the device's own counters. A disk that has turned slow never does more than it did."""
    onset_s = problem.since.clock_s
    known_before_s = onset_s - max(0.0, now_s - WINDOW_S)
    if known_before_s < RAMP_S:
        return None

    def has_grown(direction: DirectionReading) -> bool:
        requests_before = sum(part.requests for part in direction.recent if part.end_s <= onset_s)
        usual_bytes = direction.size_changed_from_bytes
        is_larger = usual_bytes is not None and (direction.size_bytes or 0) > usual_bytes
        return is_larger or (direction.iops or 0) > MORE_IOPS * requests_before / known_before_s

    return any(has_grown(each) for each in reading.directions if each.waiting >= MAJOR_SHARE * (reading.queue or 0))


class Blamer:
    """Owns what was usual before each device's trouble, and its last blame. The ProblemTracker calls it."""

    def __init__(self, spans: Spans) -> None:
        self._spans = spans
        self._cases: dict[str, _Case] = {}

    def keep_only(self, devices: Collection[str | None]) -> None:
        self._cases = {name: case for name, case in self._cases.items() if name in devices}

    def blamed(self, problem: Problem, reading: Reading, sight: Sight, now_s: float) -> Problem:
        if reading.name not in self._cases:
            self._cases[reading.name] = self._opened(problem, reading, now_s)
        case = self._cases[reading.name]
        if sight.who is None and not sight.spans:
            return problem
        # As a load ends or pauses, the heaviest user that is left may well be its victim.
        if not (problem.easing and case.last):
            sight = sight._replace(spans=self._spans.between(max(case.onset_s, now_s - RECENT_S), now_s))
            case.last = self._blame(problem, reading, sight, case, now_s)
        return problem._replace(blame=case.last, cause=_cause(problem, case.last))

    def _opened(self, problem: Problem, reading: Reading, now_s: float) -> _Case:
        onset_s = problem.since.clock_s
        has_load_grown = _has_load_grown(reading, problem, now_s)
        before = [self._spans.between(onset_s - RAMP_S - RECENT_S, onset_s - RAMP_S)]
        # The culprit may have run for a while before the cache filled. But so may a victim before its disk turned slow.
        if has_load_grown and (earlier := self._spans.between(-1, onset_s - RAMP_S - RECENT_S)):
            before.append(self._spans.between(earlier[0].began_s, earlier[0].began_s + RECENT_S))
        return _Case(onset_s, [spans for spans in before if spans], has_load_grown)

    def _blame(self, problem: Problem, reading: Reading, sight: Sight, case: _Case, now_s: float) -> Blame:
        usage, scene = sight.usage(reading), sight.scene(reading)
        rule = Culprits.NONE if problem.easing else problem.kind.culprits
        programs, causing = self._culprits(rule, reading, sight, case)
        if usage is not None and not causing and rule is not Culprits.NONE and case.before:
            causing = [chores.as_of_now(chore, programs) for chore in self._chores(reading, sight, case, now_s)]
        blame = Blame(causing, culprits.victims(programs, causing), is_traced=usage is not None)
        may_be_flooded = rule is Culprits.HEAVIEST or (rule is Culprits.BULK and case.has_load_grown is not False)
        if usage is not None:
            flood = sum(program.share or 0 for program in programs if program.writeback) >= culprits.DOMINANT
            return blame._replace(
                is_writeback=causing[0].writeback if causing else flood and may_be_flooded,
                commit_ms=_commit_ms(reading, sight, causing),
            )
        who = sight.who
        is_unexplained = rule is Culprits.HEAVIEST and not causing and case.has_load_grown is not False
        return blame._replace(
            cgroup=heavy_cgroup(who, scene) if who and who.unreadable and is_unexplained else None,
            is_writeback=causing[0].writeback if causing else scene.is_writing_back and may_be_flooded,
            hidden=who.unreadable if who else 0,
        )

    def _culprits(
        self, rule: Culprits, reading: Reading, sight: Sight, case: _Case
    ) -> tuple[list[Program], list[Program]]:
        """All of the device's users, and those that cause its trouble."""
        choose = culprits.of_overload if rule is Culprits.HEAVIEST else culprits.of_slowness
        if rule is Culprits.NONE:
            return sight.programs(reading), []
        if case.before and sight.usage(reading) is not None:
            for spans in case.before:
                programs = sight.programs(reading, usage_through(reading.name, spans, sight.stacks))
                if causing := choose(programs):
                    return programs, causing
            return programs, []
        programs = [program._replace(has_grown=case.has_load_grown) for program in sight.programs(reading)]
        return programs, choose(programs)

    def _chores(self, reading: Reading, sight: Sight, case: _Case, now_s: float) -> list[Program]:
        windows = (sight.spans, self._spans.between(now_s - chores.SILENT_FOR_S, now_s), case.before[0])
        usages = chores.Usages(*(usage_through(reading.name, spans, sight.stacks) for spans in windows))
        return chores.filling_the_log(case.last.causing if case.last else (), sight.scanned(reading), usages)


def _commit_ms(reading: Reading, sight: Sight, causing: list[Program]) -> float | None:
    """In the last interval in which a victim's commit ended. Quick ones are many, and hide slow ones in a mean."""
    named = {(program.name, program.pid) for program in causing}
    for span in reversed(sight.spans):
        syncs = usage_through(reading.name, [span], sight.stacks).only("sync")
        if victims := syncs.by(lambda use: named.isdisjoint({(use.name, use.pid), (use.name, None)})).get(True):
            return victims.waits.mean_ms
    return None


def _cause(problem: Problem, blame: Blame | None) -> Cause | None:
    if blame is None or problem.kind.culprits is Culprits.NONE:
        return problem.cause
    if blame.is_writeback:
        return "writeback"
    return "process" if blame.causing else problem.cause
