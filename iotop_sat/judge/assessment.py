"""The answer to "is the disk the problem?" at one moment. This is the only place where the headline is decided."""

from __future__ import annotations

import enum
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.judge.blame.blamer import only_victims
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.compare import is_bottleneck
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import Finding, State


class Conclusion(enum.Enum):
    PROBLEM = enum.auto()
    RULE_FAILED = enum.auto()  # a bug in iosat, so nothing is cleared
    UNDETERMINED = enum.auto()  # a device may be in trouble, so none is cleared
    PENDING = enum.auto()  # an alarm follows if this lasts
    QUEUEING = enum.auto()
    NO_IMPACT = enum.auto()  # latency is high, but it delays little or proves no fault
    BOTTLENECK = enum.auto()  # a healthy disk is what programs wait for
    CLEAR = enum.auto()
    LITTLE_WAITING = enum.auto()
    IDLE = enum.auto()
    NOTHING_WATCHED = enum.auto()


class Assessment(NamedTuple):
    state: State
    conclusion: Conclusion
    reading: Reading | None = None  # of the device that the conclusion is about
    problems: tuple[Problem, ...] = ()  # those in scope, worst first
    blame: Blame | None = None  # for that device, where its users are worth naming
    doubted: Reading | None = None  # a device that may be in trouble too, whatever the conclusion

    @property
    def causing(self) -> list[Program]:
        """The causes of every problem, and not only of the worst."""
        return [process for problem in self.problems if problem.blame for process in problem.blame.causing]


def assess(snapshot: Snapshot, scope: Scope) -> Assessment:
    problems, otherwise = scope.covered(snapshot.problems, snapshot), _without_problems(snapshot, scope)
    if not problems:
        return otherwise
    worst = problems[0]
    states = (problem.kind.state for problem in problems if problem.kind.state)
    return Assessment(
        state=next(states, otherwise.state),
        conclusion=Conclusion.PROBLEM,
        reading=snapshot.readings.get(worst.device or ""),
        problems=problems,
        blame=worst.blame,
        doubted=otherwise.doubted,
    )


def _without_problems(snapshot: Snapshot, scope: Scope) -> Assessment:
    judged = scope.judged(snapshot)
    if not judged:
        return Assessment(State.UNKNOWN, Conclusion.NOTHING_WATCHED)
    if snapshot.failed_rules:
        return Assessment(State.UNKNOWN, Conclusion.RULE_FAILED)
    active = [reading for reading in judged if not (reading.is_idle or reading.state.is_alarm)]
    if unsettled := [reading for reading in active if reading.has_alarm_pending or _is_in_doubt(reading)]:
        worst = max(
            unsettled,
            key=lambda reading: (not reading.metadata.passes_on, reading.state is State.UNKNOWN, _depth(reading)),
        )
        conclusion = Conclusion.PENDING if worst.has_alarm_pending else Conclusion.UNDETERMINED
        doubted = max(filter(_is_in_doubt, unsettled), key=_depth, default=None)
        return Assessment(worst.state, conclusion, worst, blame=_users_of(worst, snapshot), doubted=doubted)
    if busy := [reading for reading in active if reading.state is State.BUSY]:
        return Assessment(State.BUSY, Conclusion.QUEUEING, max(busy, key=_depth))
    return _all_clear(active, judged, snapshot)


def _depth(reading: Reading) -> float:
    return reading.queue_depth or 0


def _is_in_doubt(reading: Reading) -> bool:
    if reading.state is not State.UNKNOWN:
        return reading.notice is not None and reading.notice.kind.family == "doubt"
    if reading.finding is Finding.NOT_ACCOUNTED:
        return bool(reading.metadata.mounts)  # otherwise nothing suggests that it is in use
    # The disks below it speak for a volume that has no figures of its own.
    return reading.queue_depth is not None or not reading.metadata.passes_on


def _users_of(reading: Reading, snapshot: Snapshot) -> Blame | None:
    """Until there is an alarm, a slow device cannot be told from an overloaded one, so nobody is the cause."""
    return only_victims(reading, snapshot.process_data) if reading.may_be_overloaded else None


def _all_clear(active: list[Reading], judged: list[Reading], snapshot: Snapshot) -> Assessment:
    if not active:  # a disk with a request every few seconds must not flip the headline between idle and ok
        lately = next((reading for reading in judged if reading.is_idle and reading.has_worked_lately), None)
        return (
            Assessment(State.OK, Conclusion.LITTLE_WAITING, lately)
            if lately
            else Assessment(State.IDLE, Conclusion.IDLE)
        )
    healthy = [reading for reading in active if reading.state is State.OK]
    if not healthy:
        return Assessment(State.UNKNOWN, Conclusion.UNDETERMINED, active[0], doubted=active[0])
    waited_for = [reading for reading in healthy if _depth(reading) >= policy.MIN_DEPTH]
    if not waited_for:
        return Assessment(State.OK, Conclusion.LITTLE_WAITING, max(healthy, key=_depth))
    if strained := [
        each for each in waited_for if each.finding in (Finding.BURST, Finding.RISEN, Finding.LITTLE_WAITING)
    ]:
        return Assessment(State.OK, Conclusion.NO_IMPACT, max(strained, key=_depth))
    busiest = max(waited_for, key=_depth)
    return Assessment(
        State.OK, Conclusion.BOTTLENECK if is_bottleneck(busiest.load, snapshot.system) else Conclusion.CLEAR, busiest
    )
