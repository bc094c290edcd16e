"""Assigns culprits and victims to each problem."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from iotop_sat import policy
from iotop_sat.data.health import LimitUse
from iotop_sat.judge.blame import culprits, harm, maintenance
from iotop_sat.judge.blame.growth import LoadBefore, load_before_onset, with_growth
from iotop_sat.judge.blame.process_data import ProcessData
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.blame.scanned import heavy_cgroup
from iotop_sat.judge.continued import recorded_culprits
from iotop_sat.judge.problem import Cause, CulpritPolicy, Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.tolerances import PROCESS_NAMES
from iotop_sat.measure.usage import TracedInterval, TraceHistory, Usage, usage_through


@dataclasses.dataclass
class _BlameState:
    """The blame state that is kept for the duration of one incident."""

    onset_s: float
    before: list[
        tuple[TracedInterval, ...]
    ]  # traced spans from just before the onset, and perhaps from earlier; may be empty
    past: LoadBefore | None
    began_without_new_load: bool  # if True, a program that arrives later is not the cause
    first_users: set[str] = dataclasses.field(default_factory=set)
    heavy_users: set[tuple[str, int | None]] = dataclasses.field(default_factory=set)  # at any time so far
    last: Blame | None = None

    @property
    def may_have_more_load(self) -> bool:
        return self.past is None or self.past.has_load_grown


class Blamer:
    """Assigns blame. For each incident, it keeps the load from before the onset and the latest blame."""

    def __init__(self, traced_intervals: TraceHistory) -> None:
        self._traced_intervals = traced_intervals
        self._states: dict[int, _BlameState] = {}

    def keep_only(self, incidents: Collection[int]) -> None:
        self._states = {number: state for number, state in self._states.items() if number in incidents}

    def with_blame(self, problem: Problem, reading: Reading, process_data: ProcessData, now_s: float) -> Problem:
        """Return the problem with its blame and cause filled in."""
        if problem.incident not in self._states:
            self._states[problem.incident] = self._new_state(problem, reading)
        state = self._states[problem.incident]
        if process_data.who is None and not process_data.traced_intervals:
            return problem
        # Keep the last blame while the problem resolves. Once the culprit stops, the heaviest program left may be a
        # victim.
        if not (problem.is_resolving and state.last):
            traced_intervals = self._traced_intervals.between(max(state.onset_s, now_s - policy.BLAME_S), now_s)
            process_data = process_data._replace(
                traced_intervals=traced_intervals, new_within_s=now_s - state.onset_s + policy.RAMP_S
            )
            blame = self._blame(problem, reading, process_data, state, now_s)
            state.last = _with_impact(blame, problem, reading, process_data, state)
        return problem._replace(blame=state.last, cause=_cause(problem, state.last))

    def _new_state(self, problem: Problem, reading: Reading) -> _BlameState:
        onset_s = problem.since.clock_s
        past, before_ramp_s = load_before_onset(reading, onset_s), onset_s - policy.RAMP_S
        long_interval = tuple(
            span
            for span in self._traced_intervals.between(before_ramp_s, onset_s)
            if span.began_s < before_ramp_s - policy.RAMP_S
        )
        before = [self._traced_intervals.between(before_ramp_s - policy.BLAME_S, before_ramp_s) or long_interval]
        # A culprit may have run for a while before the cache filled, so compare with the oldest spans too. Do so only
        # if the load grew, because a victim also runs for a while before its disk becomes slow.
        if (
            past
            and past.has_load_grown
            and (earlier := self._traced_intervals.between(-1, before_ramp_s - policy.BLAME_S))
        ):
            before.append(self._traced_intervals.between(earlier[0].began_s, earlier[0].began_s + policy.BLAME_S))
        began_without_new_load = (
            not past.has_load_grown if past else problem.kind.culprits is not CulpritPolicy.HEAVIEST
        )
        return _BlameState(
            onset_s, [traced_intervals for traced_intervals in before if traced_intervals], past, began_without_new_load
        )

    def _blame(
        self, problem: Problem, reading: Reading, process_data: ProcessData, state: _BlameState, now_s: float
    ) -> Blame:
        usage, device_load = process_data.usage(reading), process_data.device_load(reading)
        if problem.cause in ("discards", "rebuild", "swap"):
            programs = process_data.programs(reading)
            causing = culprits.of_cause(problem.cause, programs)
            waiting = culprits.victims(programs, causing)
            return Blame(
                causing,
                waiting,
                is_traced=usage is not None,
                commit_ms=_commit_ms(reading, process_data, programs, causing),
            )
        rule = CulpritPolicy.NONE if problem.is_resolving else problem.kind.culprits
        programs, causing = self._culprits(rule, reading, process_data, state)
        if state.past is None and not state.before:
            is_overload_shown = problem.basis != "limits" or reading.load.depth >= policy.FLOOD_DEPTH
            causing = culprits.filter_at_launch(causing, programs, is_overload_shown)
        state.first_users = state.first_users or {program.name for program in programs}
        if state.began_without_new_load:
            causing = [program for program in causing if program.name in state.first_users]
        if problem.recorded and rule is not CulpritPolicy.NONE:
            causing = recorded_culprits(problem.recorded, programs, causing)
        if usage is not None and not causing and rule is not CulpritPolicy.NONE and state.before:
            causing = [
                maintenance.with_current_figures(worker, programs)
                for worker in self._maintenance_workers(reading, process_data, state, now_s)
            ]
        blame = Blame(causing, culprits.victims(programs, causing), is_traced=usage is not None)
        may_be_flooded = rule is CulpritPolicy.HEAVIEST or (rule is CulpritPolicy.BULK and state.may_have_more_load)
        if usage is not None:
            flood = sum(program.share or 0 for program in programs if program.writeback) >= policy.DOMINANT_SHARE
            return blame._replace(
                is_writeback=causing[0].writeback if causing else flood and may_be_flooded,
                commit_ms=_commit_ms(reading, process_data, programs, causing),
            )
        scan = process_data.who
        is_unexplained = rule is CulpritPolicy.HEAVIEST and not causing and state.may_have_more_load
        return blame._replace(
            cgroup=heavy_cgroup(scan, device_load) if scan and scan.unreadable and is_unexplained else None,
            is_writeback=causing[0].writeback if causing else device_load.is_writing_back and may_be_flooded,
            hidden=scan.unreadable if scan else 0,
        )

    def _culprits(
        self, rule: CulpritPolicy, reading: Reading, process_data: ProcessData, state: _BlameState
    ) -> tuple[list[Program], list[Program]]:
        """Return all programs that use the device, and the culprits among them."""
        choose = culprits.of_overload if rule is CulpritPolicy.HEAVIEST else culprits.of_slowness
        if rule is CulpritPolicy.NONE:
            return process_data.programs(reading), []
        if state.before and process_data.usage(reading) is not None:
            for traced_intervals in state.before:
                programs = process_data.programs(
                    reading, usage_through(reading.name, traced_intervals, process_data.stacks)
                )
                if causing := choose(programs):
                    return programs, causing
            return programs, []
        programs = with_growth(process_data.programs(reading), state.past)
        return programs, choose(programs)

    def _maintenance_workers(
        self, reading: Reading, process_data: ProcessData, state: _BlameState, now_s: float
    ) -> list[Program]:
        windows = (
            process_data.traced_intervals,
            self._traced_intervals.between(now_s - policy.MAINTENANCE_SILENT_S, now_s),
            state.before[0],
        )
        usages = maintenance.Usages(
            *(usage_through(reading.name, traced_intervals, process_data.stacks) for traced_intervals in windows)
        )
        return maintenance.log_filling_workers(
            state.last.causing if state.last else (), process_data.scanned(reading), usages
        )


def _with_impact(
    blame: Blame, problem: Problem, reading: Reading, process_data: ProcessData, state: _BlameState
) -> Blame:
    """Keep only the programs that are certainly victims in `waiting`, and measure how much they are hurt."""
    if isinstance(problem.evidence, LimitUse):
        return culprits.within_cgroup(blame, problem.evidence.cgroup)
    if problem.kind.culprits is CulpritPolicy.NONE:  # in a stall, the latencies that are known are all from before it
        return blame
    programs = process_data.programs(reading)
    is_overloaded = problem.kind.culprits is CulpritPolicy.HEAVIEST or blame.is_writeback
    if is_overloaded and state.may_have_more_load and problem.cause not in ("rebuild", "swap"):
        suspects = programs
    else:  # a slow disk's users are victims, unless one of them may have slowed it with large requests
        suspects = [each for each in programs if each.is_bulk and state.may_have_more_load]
    blame = culprits.with_heavy_users(blame, suspects, [each for each in programs if each.key in state.heavy_users])
    state.heavy_users.update(each.key for each in blame.users if each.share)
    if not blame.is_traced:
        return blame
    intervals = [usage_through(reading.name, [span], process_data.stacks) for span in process_data.traced_intervals]
    before = usage_through(reading.name, state.before[-1] if state.before else (), process_data.stacks)
    return blame._replace(harms=harm.measured_harms(blame, intervals, before))


def victims_only(reading: Reading, process_data: ProcessData, may_have_culprit: bool = False) -> Blame | None:
    """Return a Blame with no culprit, for a problem that no program can cause or whose culprit cannot be known."""
    if process_data.who is None and not process_data.traced_intervals:
        return None
    hidden = process_data.who.unreadable if process_data.who and not process_data.traced_intervals else 0
    programs = process_data.programs(reading)
    blame = Blame([], culprits.victims(programs), is_traced=bool(process_data.traced_intervals), hidden=hidden)
    return culprits.with_heavy_users(blame, programs) if may_have_culprit else blame


def beside_a_breach(reading: Reading, process_data: ProcessData) -> Blame:
    """Return the victims of a disk that is too slow for a program, and its other heavy users."""
    programs = process_data.programs(reading)
    others = [each for each in programs if each.name not in PROCESS_NAMES]
    blame = culprits.with_heavy_users(Blame([], culprits.victims(programs), is_traced=True), others)
    return blame._replace(harms=harm.measured_harms(blame, [process_data.usage(reading) or Usage()], Usage()))


def _is_copy(program: Program) -> bool:
    """Return whether the program looks like a file copy, whose single fsync flushes its own data and is no commit."""
    return not program.syncs and (program.share or 0) >= policy.DOMINANT_SHARE


def _commit_ms(
    reading: Reading, process_data: ProcessData, programs: list[Program], causing: list[Program]
) -> float | None:
    """Return the victims' mean fsync latency in the last interval in which any of their fsyncs completed.

    A mean over more intervals would let many fast fsyncs hide the slow fsyncs.
    """
    left_out = {each.key for each in (*causing, *programs) if each in causing or _is_copy(each)}
    for span in reversed(process_data.traced_intervals):
        syncs = usage_through(reading.name, [span], process_data.stacks).only("sync")
        if victims := syncs.by(lambda use: left_out.isdisjoint({(use.name, use.pid), (use.name, None)})).get(True):
            return victims.latencies.mean_ms
    return None


def _cause(problem: Problem, blame: Blame | None) -> Cause | None:
    if blame is None or problem.kind.culprits is CulpritPolicy.NONE:
        return problem.cause
    # A quota is reported as the cause only if no new load has run into it.
    if problem.cause_evidence and not (problem.cause == "quota" and any(each.has_grown for each in blame.causing)):
        return problem.cause
    if blame.is_writeback:
        return "writeback"
    return "process" if blame.causing else problem.cause
