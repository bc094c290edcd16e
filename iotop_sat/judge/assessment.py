"""The answer to "is the disk the problem?" at one moment. This is the only place where the headline is decided."""

from __future__ import annotations

import enum
from typing import NamedTuple

from iotop_sat.data.processes import ProcessIo
from iotop_sat.judge.blame import Blame, blame
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure import stack
from iotop_sat.measure.work import MATERIAL_QUEUE


class Conclusion(enum.Enum):
    PROBLEM = enum.auto()
    IN_DOUBT = enum.auto()  # a device may be in trouble, so none is cleared
    QUEUEING = enum.auto()
    CLEAR = enum.auto()
    CLEAR_SINCE_LAUNCH = enum.auto()  # as good as when iosat began, which is all that it knows
    LITTLE_WAITING = enum.auto()
    IDLE = enum.auto()
    NOTHING_WATCHED = enum.auto()


class Assessment(NamedTuple):
    state: State
    conclusion: Conclusion
    reading: Reading | None = None  # of the device that the conclusion is about
    problems: tuple[Problem, ...] = ()  # those in scope, worst first
    blame: Blame | None = None  # for that device, where its users are worth naming

    @property
    def causing(self) -> list[ProcessIo]:
        """The causes of every problem, and not only of the worst."""
        blames = [problem.blame for problem in self.problems] or [self.blame]
        return [process for each in blames if each for process in each.causing]


def assess(snapshot: Snapshot, scope: Scope) -> Assessment:
    problems = scope.covered(snapshot.problems, snapshot)
    if not problems:
        return _without_problems(snapshot, scope)
    worst = problems[0]
    states = (problem.kind.state for problem in problems if problem.kind.state)
    return Assessment(
        state=next(states, None) or _without_problems(snapshot, scope).state,
        conclusion=Conclusion.PROBLEM,
        reading=snapshot.readings.get(worst.device or ""),
        problems=problems,
        blame=worst.blame,
    )


def _without_problems(snapshot: Snapshot, scope: Scope) -> Assessment:
    watched = scope.watched(snapshot)
    if not watched:
        return Assessment(State.UNKNOWN, Conclusion.NOTHING_WATCHED)
    active = [reading for reading in watched if not reading.is_idle]
    if doubted := [reading for reading in active if _is_in_doubt(reading)]:
        worst = max(doubted, key=_depth)
        return Assessment(State.UNKNOWN, Conclusion.IN_DOUBT, worst, blame=_users_of(worst, snapshot))
    if busy := [reading for reading in active if reading.state is State.BUSY]:
        return Assessment(State.BUSY, Conclusion.QUEUEING, max(busy, key=_depth))
    return _all_clear(active)


def _depth(reading: Reading) -> float:
    return reading.queue or 0


_MAY_BE_HUNG = (Finding.BACKLOG, Finding.SILENTLY_BUSY, Finding.STALL_ENDED)


def _is_in_doubt(reading: Reading) -> bool:
    if reading.finding in _MAY_BE_HUNG:
        return True
    if reading.finding is Finding.OUTSTANDING:
        return reading.activity is not None and reading.activity.is_stuck
    return (reading.state is State.UNKNOWN or reading.is_unconfirmed) and _depth(reading) >= MATERIAL_QUEUE


def _users_of(reading: Reading, snapshot: Snapshot) -> Blame | None:
    if snapshot.who is None or not reading.may_be_overloaded:
        return None
    return blame(snapshot.who, stack.sharing_disks(reading.name, snapshot.facts), reading.bytes_s)


def _all_clear(active: list[Reading]) -> Assessment:
    if not active:
        return Assessment(State.IDLE, Conclusion.IDLE)
    timed = [reading for reading in active if reading.queue is not None and reading.facts.accounted]
    if not timed:
        return Assessment(State.UNKNOWN, Conclusion.IN_DOUBT, active[0])
    busiest = max(timed, key=_depth)
    if _depth(busiest) < MATERIAL_QUEUE:
        return Assessment(State.OK, Conclusion.LITTLE_WAITING, busiest)
    conclusion = Conclusion.CLEAR_SINCE_LAUNCH if busiest.rests_on_this_run else Conclusion.CLEAR
    return Assessment(State.OK, conclusion, busiest)
