"""One sample's way from rules to problems: signals, correlation, alerts, and then blame.

Giving each problem the kernel's last line about its devices.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import KERNEL_LOG
from iotop_sat.data.processes import ProcessScan
from iotop_sat.judge.alerts import Alert, Alerts, AlertState, gain_s
from iotop_sat.judge.blame.blamer import Blamer, only_victims
from iotop_sat.judge.blame.process_data import ProcessData
from iotop_sat.judge.correlate import correlate, is_symptom
from iotop_sat.judge.device_state import with_alerts
from iotop_sat.judge.devices import Devices
from iotop_sat.judge.problem import Key, Problem, Severity, rank_key
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rule import Observation
from iotop_sat.judge.rules import all_rules
from iotop_sat.judge.rules.stall import STALLED
from iotop_sat.judge.stall_detection import is_stuck
from iotop_sat.judge.states import Finding
from iotop_sat.judge.timeline import News, ProblemBegan, ProblemEnded, RuleFailed
from iotop_sat.measure import stack
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.usage import Span, Spans


class Diagnosis(NamedTuple):
    problems: tuple[Problem, ...]  # worst first
    pending: tuple[Problem, ...]
    readings: Mapping[str, Reading]  # with the states that their alerts give them
    changes: list[tuple[Instant, News]]


def describe_failure(rule: str, error: Exception) -> RuleFailed:
    sample = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{sample.filename.rpartition('iotop_sat/')[2]}:{sample.lineno}"
    return RuleFailed(rule, f"{type(error).__name__}: {error}", place)


class Diagnoser:
    """Owns the alerts, the blame, and the problems of the sample before."""

    def __init__(self, devices: Devices, spans: Spans) -> None:
        self.firing: dict[Key, Problem] = {}
        self._devices = devices
        self._rules = all_rules()
        self._alerts = Alerts()
        self._blamer = Blamer(spans)
        self._stacks = stack.Stacks({})
        self._listed: dict[int, Problem] = {}  # by incident
        self._last_seen: dict[int, Instant] = {}

    def diagnose(
        self,
        seen: Observation,
        before: Mapping[str, Reading],
        who: ProcessScan | None,
        spans: Sequence[Span],
        on_failure: Callable[[str, Exception], None],
    ) -> Diagnosis:
        """`before` has the readings of the sample before, and `on_failure` is told of a rule that raises."""
        if self._stacks.metadata is not seen.metadata:
            seen = self._without_replaced_disks(seen)
        signals: list[Problem] = []
        for rule in self._rules:
            try:
                signals += list(rule.find(seen._replace(found=tuple(signals)) if rule.comes_last else seen))
            except Exception as error:
                on_failure(rule.find.__module__.rpartition(".")[2], error)
        if not (signals or self._alerts.all or self._listed):
            return Diagnosis((), (), seen.readings, [])

        counted = [signal for signal in signals if gain_s(signal, seen.period) > 0]
        notices = [each for each in counted if each.kind.severity is Severity.NOTICE]
        roots = correlate(
            [each for each in counted if each.kind.severity > Severity.NOTICE], seen, self._alerts.problem_for
        )
        roots = [*self._without_completions(seen), *roots]
        self._alerts.update([*roots, *notices], seen.period, self._superseded_test(roots, seen))

        alerts = list(self._alerts.listed())
        self.firing = {alert.signal.key: alert.problem for alert in alerts}
        shown = [self._placed(each, seen) for each in _one_for_each_device(list(self.firing.values()))]
        self._blamer.keep_only({problem.incident for problem in self.firing.values()})
        process_data = ProcessData(who, spans, seen.system, self._stacks)
        described = (
            self._with_blame(with_kernel_line(self._dated(each, seen), seen), seen, process_data) for each in shown
        )
        problems = tuple(sorted(described, key=rank_key, reverse=True))
        pending = tuple(self._placed(each.problem, seen) for each in self._alerts.all if _is_shown_pending(each, seen))
        readings = with_alerts(seen.readings, problems, pending, self._alerts.all, signals, seen.period, before)
        changes = list(self._changes(problems, readings, seen.period.ended))
        self._listed = {problem.incident: problem for problem in problems}
        self._last_seen = {alert.number: alert.last_seen for alert in alerts}
        return Diagnosis(problems, pending, readings, changes)

    def _without_replaced_disks(self, seen: Observation) -> Observation:
        """Take in new facts. A disk that takes the name of another does not take over its alerts."""
        before, self._stacks = self._stacks.metadata, stack.Stacks(seen.metadata)
        replaced = {
            name for name, new in seen.metadata.items() if before.get(name, new).diskseq not in (None, new.diskseq)
        }
        self._alerts.forget(replaced)
        return seen._replace(firing={key: each for key, each in seen.firing.items() if each.device not in replaced})

    def _without_completions(self, seen: Observation) -> Iterator[Problem]:
        """While requests wait and none ends, there is no latency to judge, so an alert on latency goes on as it was."""
        for alert in self._alerts.all:
            signal, reading = alert.latest, seen.readings.get(alert.latest.device or "")
            if reading and signal.kind.family == "latency" and alert.last_seen.clock_s == seen.period.began.clock_s:
                is_waiting = reading.delta is not None and is_stuck(seen.period, reading.delta)
                if is_waiting and (alert.is_listed or reading.finding is not Finding.STALL):
                    yield signal._replace(excess_depth=None)

    def _superseded_test(self, roots: Sequence[Problem], seen: Observation) -> Callable[[Problem], bool]:
        explained = {(kind, name) for root in roots for kind in root.kind.explains for name in root.devices}
        felt = {name for root in roots if root.cause == "limit" for name in root.felt_on}
        is_swap_told = any(root.cause == "swap" and root.because for root in roots)

        def is_superseded(old: Problem) -> bool:
            has_gone = old.device is not None and old.device not in seen.metadata
            is_part = (old.kind.name, old.device) in explained or (is_symptom(old) and old.device in felt)
            return has_gone or is_part or (is_swap_told and old.kind.name == "memory")

        return is_superseded

    def _placed(self, problem: Problem, seen: Observation) -> Problem:
        """Of a disk's several mounts, name the one with the most waiting when the problem began."""
        metadata = seen.metadata.get(problem.device or "")
        if metadata is None:
            return problem
        before = self._listed.get(problem.incident)
        mount = problem.mount or (before.mount if before and before.device == problem.device else None)
        if mount is None and metadata.mounts:
            above = (seen.readings.get(name) for name in self._stacks.above(metadata.name))
            tops = [each for each in above if each and each.metadata.mounts and not self._stacks.above(each.name)]
            busiest = max(tops, key=lambda reading: max(reading.queue_depth or 0, reading.in_flight or 0), default=None)
            mount = (busiest.metadata if busiest else metadata).mounts[0]
        return problem._replace(label=metadata.label, mount=mount)

    def _dated(self, problem: Problem, seen: Observation) -> Problem:
        """For a problem that was under way at launch. The archive takes a few seconds to read."""
        now, before = seen.period.ended, self._listed.get(problem.incident)
        if before and before.archived_since:
            return problem._replace(archived_since=before.archived_since)
        is_new = before is None or now.clock_s < 2 * policy.WINDOW_S
        if (
            not (is_new and problem.kind.is_felt_above and problem.since.clock_s < policy.WINDOW_S)
            or now.wall_s is None
        ):
            return problem
        for device in filter(None, map(self._devices.get, problem.devices)):
            if (onset_s := device.archived_onset_s()) is not None:
                return problem._replace(archived_since=Instant(min(0.0, now.clock_s - now.wall_s + onset_s), onset_s))
        return problem

    def _with_blame(self, problem: Problem, seen: Observation, process_data: ProcessData) -> Problem:
        reading = seen.readings.get(problem.device or "")
        if reading is None or problem.blame or not problem.kind.is_waited_for:
            return problem
        if not problem.kind.is_felt_above:
            return problem._replace(blame=only_victims(reading, process_data))
        return self._blamer.blamed(problem, reading, process_data, seen.period.ended.clock_s)

    def _changes(
        self, problems: Sequence[Problem], readings: Mapping[str, Reading], now: Instant
    ) -> Iterator[tuple[Instant, News]]:
        listed = {problem.incident for problem in problems}
        in_trouble = {name for problem in problems if problem.kind.is_felt_above for name in problem.devices}
        ended = [problem for number, problem in self._listed.items() if number not in listed]
        for problem in ended:
            # An alert that gives way to another on the same device is one line of the timeline, and not two.
            if not problem.kind.is_felt_above or in_trouble.isdisjoint(problem.devices):
                yield self._last_seen[problem.incident], ProblemEnded(problem, readings.get(problem.device or ""))
        followed = {name for problem in ended for name in problem.devices}
        for problem in problems:
            before = self._listed.get(problem.incident)
            if before is None or before.kind is not problem.kind:
                is_late = (
                    before or problem.occurrences > 1 or (problem.device in followed and problem.kind is not STALLED)
                )
                yield now if is_late else problem.began, ProblemBegan(problem)


def _is_shown_pending(alert: Alert, seen: Observation) -> bool:
    """A burst is shown only while it adds up to a second, so that routine writeback leaves the state alone."""
    if alert.state is not AlertState.PENDING or alert.signal.kind.severity is Severity.NOTICE:
        return False
    has_added_up = alert.bad_s >= policy.JUDGED_S - policy.JITTER_S
    return has_added_up or (alert.is_recent(seen.period) and not alert.signal.is_burst)


def _one_for_each_device(problems: list[Problem]) -> list[Problem]:
    """A device that is stalled is not also slow. When the stall is over, the alert on its latency is shown again."""
    stalls = {name: each for each in problems if each.kind is STALLED for name in each.devices}
    hidden = set()
    for problem in problems:
        stall = stalls.get(problem.device or "")
        if stall and problem.kind.family == "latency":
            is_stall_over = stall.is_resolving and not problem.is_resolving and stall.occurrences == 1
            hidden.add(stall.incident if is_stall_over else problem.incident)
    return [problem for problem in problems if problem.incident not in hidden]


_LASTING = ("degraded", "read-only", "gone")  # these last until they are fixed, so a line of any age may explain them


def with_kernel_line(problem: Problem, seen: Observation) -> Problem:
    lines = KERNEL_LOG.get(seen.records)
    if not lines or not (problem.kind.severity is Severity.CRITICAL or problem.cause == "device"):
        return problem
    is_older = problem.since.at_launch and problem.kind.name in _LASTING
    oldest_s = float("inf") if is_older else seen.period.ended.clock_s - problem.since.clock_s + policy.KERNEL_LINE_S
    nearest_first = dict.fromkeys(lower for name in problem.devices for lower in stack.below(name, seen.metadata))
    by_device = {line.device: line for line in lines if line.age_s <= oldest_s}
    return problem._replace(kernel_line=next((by_device[name] for name in nearest_first if name in by_device), None))
