"""Answers "is the disk the problem?" for one moment. This is the only place that decides the headline."""

from __future__ import annotations

import enum
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import LimitUse
from iotop_sat.judge.blame.blamer import victims_only
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.compare import is_bottleneck
from iotop_sat.judge.elsewhere import Lead
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.recovery import Recovery
from iotop_sat.judge.remedies import Remedy
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import Finding, State


class Conclusion(enum.Enum):
    PROBLEM = enum.auto()
    RULE_FAILED = enum.auto()  # a bug in iosat, so there is no all-clear
    UNDETERMINED = enum.auto()  # a device may have a problem, so there is no all-clear
    PENDING = enum.auto()  # an alert will fire if this lasts
    OWN_SWEEP = enum.auto()  # iosat is overloading a disk on purpose
    QUEUEING = enum.auto()
    NO_IMPACT = enum.auto()  # latency is high, but has little impact or does not prove a fault
    BOTTLENECK = enum.auto()  # programs are waiting for a disk that is healthy
    CLEAR = enum.auto()
    LITTLE_WAITING = enum.auto()
    IDLE = enum.auto()
    NOTHING_WATCHED = enum.auto()


class Assessment(NamedTuple):
    state: State
    conclusion: Conclusion
    reading: Reading | None = None  # for the device that the conclusion is about
    problems: tuple[Problem, ...] = ()  # the problems in scope, worst first
    blame: Blame | None = None  # for the device in `reading`, if its programs are worth listing
    inconclusive_reading: Reading | None = None  # a device that could not be judged, whatever the conclusion
    held: tuple[LimitUse, ...] = ()  # cgroups at an I/O limit that was set on purpose
    lifts: tuple[Remedy, ...] = ()  # how to lift those limits
    offered: tuple[Remedy, ...] = ()  # the remedies of the last incident, which the user may want to undo
    recovery: Recovery | None = None
    leads: tuple[Lead, ...] = ()  # set only while the disks are healthy

    @property
    def causing(self) -> list[Program]:
        """Return the culprits of every problem, and not only of the worst."""
        return [process for problem in self.problems if problem.blame for process in problem.blame.causing]


def assess(snapshot: Snapshot, scope: Scope) -> Assessment:
    verdict = _verdict(snapshot, scope)
    if not (snapshot.held or snapshot.recoveries or snapshot.leads or snapshot.offered):
        return verdict
    held, offered = (
        scope.covered(each, snapshot) for each in (snapshot.held, [snapshot.offered] if snapshot.offered else [])
    )
    return verdict._replace(
        held=tuple(each.evidence for each in held),
        lifts=tuple(remedy for each in held for remedy in each.remedies),
        offered=offered[0].remedies if offered else (),
        recovery=_recovery(verdict, snapshot, scope),
        leads=_leads(verdict, snapshot, scope),
    )


def _verdict(snapshot: Snapshot, scope: Scope) -> Assessment:
    problems, fallback = scope.covered(snapshot.problems, snapshot), _without_problems(snapshot, scope)
    if not problems:
        return fallback
    worst = problems[0]
    states = (problem.kind.state for problem in problems if problem.kind.state)
    return Assessment(
        state=next(states, fallback.state),
        conclusion=Conclusion.PROBLEM,
        reading=snapshot.readings.get(worst.device or ""),
        problems=problems,
        blame=worst.blame,
        inconclusive_reading=fallback.inconclusive_reading,
    )


def _recovery(assessment: Assessment, snapshot: Snapshot, scope: Scope) -> Recovery | None:
    """Return the latest recovery. Unless the disks are known to be healthy, it needs the victim's own figures."""
    is_delayed = any(each.kind.delays_programs for each in assessment.problems) or assessment.state is State.BUSY
    is_healthy = assessment.state in (State.OK, State.IDLE)
    shown = (each for each in snapshot.recoveries if is_healthy or each.now_ms is not None)
    return None if is_delayed else next((each for each in shown if scope.covered([each.problem], snapshot)), None)


def _leads(assessment: Assessment, snapshot: Snapshot, scope: Scope) -> tuple[Lead, ...]:
    if assessment.problems or assessment.state not in (State.OK, State.IDLE):
        return ()
    stopped = [lead for lead in snapshot.leads if lead.kind == "load-stopped"]
    leads = [lead for lead in snapshot.leads if lead not in stopped]
    if not snapshot.recoveries:  # every layer of a stack shows the same stop, so one is enough
        leads += scope.on_devices(stopped, lambda lead: lead.evidence.device, snapshot)[:1]
    return tuple(leads)


def _without_problems(snapshot: Snapshot, scope: Scope) -> Assessment:
    judged = scope.judged(snapshot)
    if not judged:
        return Assessment(State.UNKNOWN, Conclusion.NOTHING_WATCHED)
    if snapshot.failed_rules:
        return Assessment(State.UNKNOWN, Conclusion.RULE_FAILED)
    active = [reading for reading in judged if not (reading.is_idle or reading.state.is_alarm)]
    not_swept = (reading for reading in active if reading.name not in snapshot.swept)
    if unsettled := [reading for reading in not_swept if reading.has_pending_alert or _is_inconclusive(reading)]:
        worst = max(
            unsettled,
            key=lambda reading: (
                not reading.metadata.is_counted_below,
                reading.state is State.UNKNOWN,
                _depth(reading),
            ),
        )
        conclusion = Conclusion.PENDING if worst.has_pending_alert else Conclusion.UNDETERMINED
        inconclusive_reading = max(filter(_is_inconclusive, unsettled), key=_depth, default=None)
        return Assessment(
            worst.state,
            conclusion,
            worst,
            blame=_victims_of(worst, snapshot),
            inconclusive_reading=inconclusive_reading,
        )
    if swept := [reading for reading in judged if reading.name in snapshot.swept]:
        return Assessment(State.BUSY, Conclusion.OWN_SWEEP, max(swept, key=_depth))
    if busy := [reading for reading in active if reading.state is State.BUSY]:
        return Assessment(State.BUSY, Conclusion.QUEUEING, max(busy, key=_depth))
    return _all_clear(active, judged, snapshot)


def _depth(reading: Reading) -> float:
    return reading.queue_depth or 0


def _is_inconclusive(reading: Reading) -> bool:
    if reading.state is not State.UNKNOWN:
        return reading.notice is not None and reading.notice.kind.family == "doubt"
    if reading.finding is Finding.NOT_ACCOUNTED:
        return bool(reading.metadata.mounts)  # an unmounted device is probably not in use
    # A volume with no figures of its own is judged by the disks below it.
    return reading.queue_depth is not None or not reading.metadata.is_counted_below


def _victims_of(reading: Reading, snapshot: Snapshot) -> Blame | None:
    """Return victims but no culprit. Until an alert fires, a slow device and an overloaded device look the same."""
    return victims_only(reading, snapshot.process_data, may_have_culprit=True) if reading.may_be_overloaded else None


def _all_clear(active: list[Reading], judged: list[Reading], snapshot: Snapshot) -> Assessment:
    if not active:  # one request every few seconds must not flip the headline between IDLE and OK
        recently_active = next((reading for reading in judged if reading.is_idle and reading.has_recent_requests), None)
        return (
            Assessment(State.OK, Conclusion.LITTLE_WAITING, recently_active)
            if recently_active
            else Assessment(State.IDLE, Conclusion.IDLE)
        )
    healthy = [reading for reading in active if reading.state is State.OK]
    if not healthy:
        return Assessment(State.UNKNOWN, Conclusion.UNDETERMINED, active[0], inconclusive_reading=active[0])
    loaded = [reading for reading in healthy if _depth(reading) >= policy.MIN_DEPTH]
    if not loaded:
        return Assessment(State.OK, Conclusion.LITTLE_WAITING, max(healthy, key=_depth))
    if elevated := [each for each in loaded if each.finding in (Finding.BURST, Finding.RISEN, Finding.LITTLE_WAITING)]:
        return Assessment(State.OK, Conclusion.NO_IMPACT, max(elevated, key=_depth))
    busiest = max(loaded, key=_depth)
    return Assessment(
        State.OK, Conclusion.BOTTLENECK if is_bottleneck(busiest.load, snapshot.system) else Conclusion.CLEAR, busiest
    )
