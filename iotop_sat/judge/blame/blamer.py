"""Giving each problem its culprits and its victims."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from iotop_sat import policy
from iotop_sat.judge.blame import culprits, maintenance
from iotop_sat.judge.blame.growth import LoadBefore, past_of, with_growth
from iotop_sat.judge.blame.process_data import ProcessData
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.blame.scanned import heavy_cgroup
from iotop_sat.judge.problem import Cause, Culprits, Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.usage import Span, Spans, usage_through


@dataclasses.dataclass
class _Case:
    """What is kept for as long as a device has trouble."""

    onset_s: float
    before: list[tuple[Span, ...]]  # just before it, and perhaps long before; empty if the trace does not reach back
    past: LoadBefore | None
    is_the_devices_own: bool  # it began with no more load, so whoever comes later has not caused it
    first_users: set[str] = dataclasses.field(default_factory=set)
    last: Blame | None = None

    @property
    def may_have_more_load(self) -> bool:
        return self.past is None or self.past.has_load_grown


class Blamer:
    """Owns what was usual before each device's trouble, and its last blame. The Diagnoser calls it."""

    def __init__(self, spans: Spans) -> None:
        self._spans = spans
        self._cases: dict[int, _Case] = {}

    def keep_only(self, incidents: Collection[int]) -> None:
        self._cases = {number: case for number, case in self._cases.items() if number in incidents}

    def blamed(self, problem: Problem, reading: Reading, process_data: ProcessData, now_s: float) -> Problem:
        if problem.incident not in self._cases:
            self._cases[problem.incident] = self._opened(problem, reading)
        case = self._cases[problem.incident]
        if process_data.who is None and not process_data.spans:
            return problem
        # As a load ends or pauses, the heaviest user that is left may well be its victim.
        if not (problem.is_resolving and case.last):
            spans = self._spans.between(max(case.onset_s, now_s - policy.BLAME_S), now_s)
            process_data = process_data._replace(spans=spans, new_within_s=now_s - case.onset_s + policy.RAMP_S)
            case.last = self._blame(problem, reading, process_data, case, now_s)
        return problem._replace(blame=case.last, cause=_cause(problem, case.last))

    def _opened(self, problem: Problem, reading: Reading) -> _Case:
        onset_s = problem.since.clock_s
        past, calm_s = past_of(reading, onset_s), onset_s - policy.RAMP_S
        long_interval = tuple(
            span for span in self._spans.between(calm_s, onset_s) if span.began_s < calm_s - policy.RAMP_S
        )
        before = [self._spans.between(calm_s - policy.BLAME_S, calm_s) or long_interval]
        # The culprit may have run for a while before the cache filled. But so may a victim before its disk turned slow.
        if past and past.has_load_grown and (earlier := self._spans.between(-1, calm_s - policy.BLAME_S)):
            before.append(self._spans.between(earlier[0].began_s, earlier[0].began_s + policy.BLAME_S))
        is_the_devices_own = not past.has_load_grown if past else problem.kind.culprits is not Culprits.HEAVIEST
        return _Case(onset_s, [spans for spans in before if spans], past, is_the_devices_own)

    def _blame(self, problem: Problem, reading: Reading, process_data: ProcessData, case: _Case, now_s: float) -> Blame:
        usage, scene = process_data.usage(reading), process_data.scene(reading)
        if problem.cause in ("discards", "rebuild", "swap"):
            programs = process_data.programs(reading)
            causing = culprits.behind(problem.cause, programs)
            waiting = culprits.victims(programs, causing)
            return Blame(
                causing,
                waiting,
                is_traced=usage is not None,
                commit_ms=_commit_ms(reading, process_data, programs, causing),
            )
        rule = Culprits.NONE if problem.is_resolving else problem.kind.culprits
        programs, causing = self._culprits(rule, reading, process_data, case)
        if case.past is None and not case.before:
            is_overload_shown = problem.basis != "limits" or reading.load.depth >= policy.FLOOD_DEPTH
            causing = culprits.without_a_past(causing, programs, is_overload_shown)
        case.first_users = case.first_users or {program.name for program in programs}
        if case.is_the_devices_own:
            causing = [program for program in causing if program.name in case.first_users]
        if usage is not None and not causing and rule is not Culprits.NONE and case.before:
            causing = [
                maintenance.as_of_now(worker, programs)
                for worker in self._maintenance_workers(reading, process_data, case, now_s)
            ]
        blame = Blame(causing, culprits.victims(programs, causing), is_traced=usage is not None)
        may_be_flooded = rule is Culprits.HEAVIEST or (rule is Culprits.BULK and case.may_have_more_load)
        if usage is not None:
            flood = sum(program.share or 0 for program in programs if program.writeback) >= policy.DOMINANT_SHARE
            return blame._replace(
                is_writeback=causing[0].writeback if causing else flood and may_be_flooded,
                commit_ms=_commit_ms(reading, process_data, programs, causing),
            )
        who = process_data.who
        is_unexplained = rule is Culprits.HEAVIEST and not causing and case.may_have_more_load
        return blame._replace(
            cgroup=heavy_cgroup(who, scene) if who and who.unreadable and is_unexplained else None,
            is_writeback=causing[0].writeback if causing else scene.is_writing_back and may_be_flooded,
            hidden=who.unreadable if who else 0,
        )

    def _culprits(
        self, rule: Culprits, reading: Reading, process_data: ProcessData, case: _Case
    ) -> tuple[list[Program], list[Program]]:
        """All of the device's users, and those that cause its trouble."""
        choose = culprits.of_overload if rule is Culprits.HEAVIEST else culprits.of_slowness
        if rule is Culprits.NONE:
            return process_data.programs(reading), []
        if case.before and process_data.usage(reading) is not None:
            for spans in case.before:
                programs = process_data.programs(reading, usage_through(reading.name, spans, process_data.stacks))
                if causing := choose(programs):
                    return programs, causing
            return programs, []
        programs = with_growth(process_data.programs(reading), case.past)
        return programs, choose(programs)

    def _maintenance_workers(
        self, reading: Reading, process_data: ProcessData, case: _Case, now_s: float
    ) -> list[Program]:
        windows = (process_data.spans, self._spans.between(now_s - policy.MAINTENANCE_SILENT_S, now_s), case.before[0])
        usages = maintenance.Usages(*(usage_through(reading.name, spans, process_data.stacks) for spans in windows))
        return maintenance.filling_the_log(
            case.last.causing if case.last else (), process_data.scanned(reading), usages
        )


def only_victims(reading: Reading, process_data: ProcessData) -> Blame | None:
    """For trouble that no user of the device can have caused, or where none can be told to have."""
    if process_data.who is None and not process_data.spans:
        return None
    hidden = process_data.who.unreadable if process_data.who and not process_data.spans else 0
    return Blame(
        [], culprits.victims(process_data.programs(reading)), is_traced=bool(process_data.spans), hidden=hidden
    )


def _is_copy(program: Program) -> bool:
    """Its one fsync is for its own flood of pages, and is no commit."""
    return not program.syncs and (program.share or 0) >= policy.DOMINANT_SHARE


def _commit_ms(
    reading: Reading, process_data: ProcessData, programs: list[Program], causing: list[Program]
) -> float | None:
    """In the last interval in which a victim's commit ended. Quick ones are many, and hide slow ones in a mean."""
    left_out = {each.key for each in (*causing, *programs) if each in causing or _is_copy(each)}
    for span in reversed(process_data.spans):
        syncs = usage_through(reading.name, [span], process_data.stacks).only("sync")
        if victims := syncs.by(lambda use: left_out.isdisjoint({(use.name, use.pid), (use.name, None)})).get(True):
            return victims.latencies.mean_ms
    return None


def _cause(problem: Problem, blame: Blame | None) -> Cause | None:
    if blame is None or problem.kind.culprits is Culprits.NONE:
        return problem.cause
    # A flat ceiling is the cause only where no new load has run into it.
    if problem.because and not (problem.cause == "quota" and any(each.has_grown for each in blame.causing)):
        return problem.cause
    if blame.is_writeback:
        return "writeback"
    return "process" if blame.causing else problem.cause
