"""Turns one interval into problems: runs the rules, correlates their signals, updates alerts and assigns blame."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import KERNEL_LOG
from iotop_sat.data.history import HistoryRead
from iotop_sat.data.processes import ProcessScan
from iotop_sat.judge.alerts import Alert, Alerts, AlertState, net_bad_s
from iotop_sat.judge.blame.blamer import Blamer, beside_a_breach, victims_only
from iotop_sat.judge.blame.process_data import ProcessData
from iotop_sat.judge.blame.program import Blame
from iotop_sat.judge.continued import OngoingIncidents
from iotop_sat.judge.correlate import correlate, is_symptom
from iotop_sat.judge.device_state import with_alerts
from iotop_sat.judge.devices import Devices
from iotop_sat.judge.problem import Key, Problem, Severity, rank_key
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.recovery import Aftermath, Recovery
from iotop_sat.judge.remedies import remedies_for
from iotop_sat.judge.rule import Observation
from iotop_sat.judge.rules import all_rules
from iotop_sat.judge.rules.blocked import BLOCKED
from iotop_sat.judge.rules.filesystems import CORRUPT, FILLING
from iotop_sat.judge.rules.stall import STALLED
from iotop_sat.judge.rules.tolerance import TOO_SLOW, is_part_of_another
from iotop_sat.judge.stall_detection import is_stuck
from iotop_sat.judge.states import Finding, State
from iotop_sat.judge.timeline import LimitHeld, ProblemBegan, ProblemEnded, RuleFailed, TimelineEvent
from iotop_sat.measure import stack
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.usage import TracedInterval, TraceHistory


class Diagnosis(NamedTuple):
    problems: tuple[Problem, ...]  # worst first
    pending: tuple[Problem, ...]
    readings: Mapping[str, Reading]  # with the states set by alerts
    changes: list[tuple[Instant, TimelineEvent]]
    held: tuple[Problem, ...] = ()  # cgroups at a limit that was set on purpose
    recoveries: tuple[Recovery, ...] = ()
    offered: Problem | None = None


def describe_failure(rule: str, error: Exception) -> RuleFailed:
    frames = traceback.extract_tb(error.__traceback__)
    innermost = next((each for each in reversed(frames) if "iotop_sat/" in each.filename), frames[-1])
    place = f"{innermost.filename.rpartition('iotop_sat/')[2]}:{innermost.lineno}"
    return RuleFailed(rule, f"{type(error).__name__}: {error}", place)


class Diagnoser:
    """Runs the rules for each interval, and keeps the alerts, the blame and the previous interval's problems."""

    def __init__(self, devices: Devices, traced_intervals: TraceHistory) -> None:
        self.firing: dict[Key, Problem] = {}
        self._ongoing = OngoingIncidents()
        self._devices = devices
        self._rules = all_rules()
        self._alerts = Alerts()
        self._blamer = Blamer(traced_intervals)
        self._aftermath = Aftermath()
        self._held: set[int] = set()  # by incident
        self._stacks = stack.Stacks({})
        self._listed: dict[int, Problem] = {}  # by incident
        self._last_seen: dict[int, Instant] = {}

    def continue_from(self, read: HistoryRead, now: Instant) -> None:
        self._ongoing = OngoingIncidents(read.incidents)
        self._aftermath.remember_caps(read.held, now)

    def diagnose(
        self,
        observation: Observation,
        previous: Mapping[str, Reading],
        scan: ProcessScan | None,
        traced_intervals: Sequence[TracedInterval],
        swept: Container[str],
        on_failure: Callable[[str, Exception], None],
    ) -> Diagnosis:
        """Return the problems in this interval. Call `on_failure` for each rule that raises an exception.

        `previous` has the readings of the previous interval, and `swept` the devices that iosat overloads on purpose.
        """
        if self._stacks.metadata is not observation.metadata:
            observation = self._without_replaced_disks(observation)
        signals: list[Problem] = []
        for rule in self._rules:
            try:
                signals += list(
                    rule.find(observation._replace(other_signals=tuple(signals)) if rule.runs_last else observation)
                )
            except Exception as error:
                on_failure(rule.find.__module__.rpartition(".")[2], error)
        signals = [each for each in signals if not (each.device in swept and _is_expected_of_a_sweep(each))]
        if not (signals or self._alerts.all or self._listed or self._aftermath.has_recent_incidents):
            return Diagnosis((), (), observation.readings, [], offered=self._offered(observation))

        counted = [signal for signal in signals if net_bad_s(signal, observation.period) > 0]
        notices = [each for each in counted if each.kind.severity is Severity.NOTICE]
        root_problems = correlate(
            [each for each in counted if each.kind.severity > Severity.NOTICE], observation, self._alerts.problem_for
        )
        root_problems = [*self._repeated_latency_signals(observation), *root_problems]
        self._alerts.update(
            [*root_problems, *notices], observation.period, self._superseded_predicate(root_problems, observation)
        )

        alerts = list(self._alerts.listed())
        self.firing = {alert.signal.key: alert.problem for alert in alerts}
        shown = [self._with_mount(each, observation) for each in _stall_or_latency(list(self.firing.values()))]
        shown = [each for each in shown if not _is_impact_of_another(each, shown, observation)]
        self._blamer.keep_only({problem.incident for problem in self.firing.values()})
        process_data = ProcessData(scan, traced_intervals, observation.system, self._stacks)
        described = [
            self._with_blame(
                with_kernel_line(self._with_archived_onset(each, observation), observation), observation, process_data
            )
            for each in shown
        ]
        described = [
            self._with_remedies(each, observation, process_data) for each in _without_unplaced_programs(described)
        ]
        self._aftermath.follow(described, observation.period.ended)
        held = [each for each in described if self._aftermath.is_held_on_purpose(each, observation, process_data)]
        problems = tuple(sorted((each for each in described if each not in held), key=rank_key, reverse=True))
        pending = tuple(
            self._with_mount(each.problem, observation)
            for each in self._alerts.all
            if _is_shown_pending(each, observation)
        )
        readings = with_alerts(
            observation.readings, problems, pending, self._alerts.all, signals, observation.period, previous
        )
        changes = list(self._changes(problems, readings, observation.period.ended))
        changes += [(each.since, LimitHeld(each.evidence)) for each in held if each.incident not in self._held]
        self._held = {each.incident for each in held}
        self._listed = {problem.incident: problem for problem in problems}
        self._last_seen = {alert.number: alert.last_seen for alert in alerts}
        recoveries = self._aftermath.recoveries(readings, process_data)
        return Diagnosis(problems, pending, readings, changes, tuple(held), recoveries, self._offered(observation))

    def _offered(self, observation: Observation) -> Problem | None:
        return self._aftermath.offered(observation.period.ended)

    def _without_replaced_disks(self, observation: Observation) -> Observation:
        """Apply new device metadata. If a different disk has taken a name, drop the alerts of the old disk."""
        previous, self._stacks = self._stacks.metadata, stack.Stacks(observation.metadata)
        replaced = {
            name
            for name, new in observation.metadata.items()
            if previous.get(name, new).diskseq not in (None, new.diskseq)
        }
        self._alerts.forget(replaced)
        return observation._replace(
            firing={key: each for key, each in observation.firing.items() if each.device not in replaced}
        )

    def _repeated_latency_signals(self, observation: Observation) -> Iterator[Problem]:
        """Repeat the last latency signal of each device whose requests are stuck, as there is no latency to judge."""
        for alert in self._alerts.all:
            signal, reading = alert.latest, observation.readings.get(alert.latest.device or "")
            if (
                reading
                and signal.kind.family == "latency"
                and alert.last_seen.clock_s == observation.period.began.clock_s
            ):
                is_waiting = reading.delta is not None and is_stuck(observation.period, reading.delta)
                if is_waiting and (alert.is_listed or reading.finding is not Finding.STALL):
                    yield signal._replace(excess_depth=None)

    def _superseded_predicate(
        self, root_problems: Sequence[Problem], observation: Observation
    ) -> Callable[[Problem], bool]:
        """Return a test for whether an old alert's device is gone, or one of `root_problems` explains the alert."""
        explained = {(kind, name) for root in root_problems for kind in root.kind.explains for name in root.devices}
        throttled = {name for root in root_problems if root.cause == "limit" for name in root.felt_on}
        is_swap_reported = any(root.cause == "swap" and root.cause_evidence for root in root_problems)

        def is_superseded(old: Problem) -> bool:
            has_gone = old.device is not None and old.device not in observation.metadata
            is_part = (old.kind.name, old.device) in explained or (is_symptom(old) and old.device in throttled)
            return has_gone or is_part or (is_swap_reported and old.kind.name == "memory")

        return is_superseded

    def _with_mount(self, problem: Problem, observation: Observation) -> Problem:
        """Add the device's label and mount. Of several mounts, use the busiest at the time the problem began."""
        metadata = observation.metadata.get(problem.device or "")
        if metadata is None:
            return problem
        previous = self._listed.get(problem.incident)
        mount = problem.mount or (previous.mount if previous and previous.device == problem.device else None)
        if mount is None and metadata.mounts:
            above = (observation.readings.get(name) for name in self._stacks.above(metadata.name))
            tops = [each for each in above if each and each.metadata.mounts and not self._stacks.above(each.name)]
            busiest = max(tops, key=lambda reading: max(reading.queue_depth or 0, reading.in_flight or 0), default=None)
            mount = (busiest.metadata if busiest else metadata).mounts[0]
        return problem._replace(label=metadata.label, mount=mount)

    def _with_archived_onset(self, problem: Problem, observation: Observation) -> Problem:
        """Add the start time from the recorder or from sysstat to a problem that was already under way at launch.

        The archive takes a few seconds to read, so the lookup is repeated during the first 20 s.
        """
        now, previous = observation.period.ended, self._listed.get(problem.incident)
        if (problem := self._ongoing.with_recorded_start(problem)).recorded:
            return problem
        if previous and previous.archived_since:
            return problem._replace(archived_since=previous.archived_since)
        is_new = previous is None or now.clock_s < 2 * policy.WINDOW_S
        if (
            not (is_new and problem.kind.propagates_up and problem.since.clock_s < policy.WINDOW_S)
            or now.wall_s is None
        ):
            return problem
        for device in filter(None, map(self._devices.get, problem.devices)):
            if (onset_s := device.archived_onset_s()) is not None:
                return problem._replace(archived_since=Instant(min(0.0, now.clock_s - now.wall_s + onset_s), onset_s))
        return problem

    def _with_blame(self, problem: Problem, observation: Observation, process_data: ProcessData) -> Problem:
        reading = observation.readings.get(problem.device or "")
        if reading is None or problem.blame or not problem.kind.delays_programs:
            return problem
        if problem.kind is TOO_SLOW:
            return problem._replace(blame=beside_a_breach(reading, process_data))
        if not problem.kind.propagates_up:
            return problem._replace(blame=victims_only(reading, process_data))
        return self._blamer.with_blame(problem, reading, process_data, observation.period.ended.clock_s)

    def _with_remedies(self, problem: Problem, observation: Observation, process_data: ProcessData) -> Problem:
        previous, reading = self._listed.get(problem.incident), observation.readings.get(problem.device or "")
        return problem._replace(
            remedies=remedies_for(problem, reading, process_data, previous.remedies if previous else ())
        )

    def _changes(
        self, problems: Sequence[Problem], readings: Mapping[str, Reading], now: Instant
    ) -> Iterator[tuple[Instant, TimelineEvent]]:
        """Yield a timeline event for each problem that began, changed kind or ended."""
        listed = {problem.incident for problem in problems}
        affected = {name for problem in problems if problem.kind.propagates_up for name in problem.devices}
        joined = {(problem.kind, name) for problem in problems for name in problem.together}
        ended = [problem for number, problem in self._listed.items() if number not in listed]
        for problem in ended:
            # If another alert replaces this alert on the same device, log only the start of the new alert.
            is_replaced = problem.kind.propagates_up and not affected.isdisjoint(problem.devices)
            if not is_replaced and (problem.kind, problem.device) not in joined:
                yield self._last_seen[problem.incident], ProblemEnded(problem, readings.get(problem.device or ""))
        followed = {name for problem in ended for name in problem.devices}
        for problem in problems:
            previous = self._listed.get(problem.incident)
            if previous is None or previous.kind is not problem.kind:
                is_late = (
                    previous or problem.occurrences > 1 or (problem.device in followed and problem.kind is not STALLED)
                )
                yield now if is_late else problem.began, ProblemBegan(problem)


def _is_expected_of_a_sweep(signal: Problem) -> bool:
    """A sweep writes a large file, and then raises latency. A stall, an error or a full disk is still a problem."""
    return signal.kind.family == "latency" or signal.kind in (TOO_SLOW, FILLING)


def _is_impact_of_another(problem: Problem, problems: Sequence[Problem], observation: Observation) -> bool:
    return problem.kind is TOO_SLOW and is_part_of_another(problem.devices[-1], problems, observation.metadata)


def _without_unplaced_programs(problems: list[Problem]) -> list[Problem]:
    """If several disks have problems, leave out the programs whose disk is unknown, and not list them under each."""
    if len({each.device for each in problems if is_symptom(each)}) < 2:
        return problems

    def placed(blame: Blame) -> Blame:
        waiting, users = (
            [each for each in found if not each.is_device_unknown] for found in (blame.waiting, blame.users)
        )
        return blame._replace(waiting=waiting, users=tuple(users))

    return [
        each._replace(blame=placed(each.blame)) if each.blame and each.kind.propagates_up else each for each in problems
    ]


def _is_shown_pending(alert: Alert, observation: Observation) -> bool:
    """Return whether to show a pending alert. Bursts must add up to 1 s, so routine writeback is not shown."""
    if alert.state is not AlertState.PENDING or alert.signal.kind.severity is Severity.NOTICE:
        return False
    has_added_up = alert.bad_s >= policy.JUDGED_S - policy.JITTER_S
    return has_added_up or (alert.is_recent(observation.period) and not alert.signal.is_burst)


def _stall_or_latency(problems: list[Problem]) -> list[Problem]:
    """Hide the latency problem of a stalled device. Once the stall is over, show that problem and hide the stall."""
    stalls = {name: each for each in problems if each.kind is STALLED for name in each.devices}
    hidden = set()
    for problem in problems:
        stall = stalls.get(problem.device or "")
        if stall and problem.kind.family == "latency":
            is_stall_over = stall.is_resolving and not problem.is_resolving and stall.occurrences == 1
            hidden.add(stall.incident if is_stall_over else problem.incident)
    return [problem for problem in problems if problem.incident not in hidden]


# These last until they are fixed, so an old log line may explain them.
_PERSISTENT_KINDS = ("degraded", "read-only", "gone", "corrupt")


def with_kernel_line(problem: Problem, observation: Observation) -> Problem:
    """Add the kernel's last log line about the problem's devices, if the problem is critical or a device fault.

    If there is none, and requests or tasks are stuck, add the last line about a hung task.
    """
    lines = KERNEL_LOG.get(observation.records)
    is_hang = problem.kind.state is State.STALLED or problem.kind is BLOCKED
    is_fault = problem.kind.severity is Severity.CRITICAL or problem.cause == "device" or problem.kind is CORRUPT
    if not lines or not (is_hang or is_fault):
        return problem
    is_older = problem.since.at_launch and problem.kind.name in _PERSISTENT_KINDS
    oldest_s = (
        float("inf") if is_older else observation.period.ended.clock_s - problem.since.clock_s + policy.KERNEL_LINE_S
    )
    nearest_first = [lower for name in problem.devices for lower in stack.below(name, observation.metadata)]
    nearest_first += [""] if is_hang else []
    by_device = {line.device: line for line in lines if line.age_s <= oldest_s}
    return problem._replace(kernel_line=next((by_device[name] for name in nearest_first if name in by_device), None))
