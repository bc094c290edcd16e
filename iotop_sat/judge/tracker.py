"""From what the conditions find to the one list of problems, and to what has changed in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from iotop_sat.data.processes import WhoScanned
from iotop_sat.judge.blame import blame, victims
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.conditions import new_conditions
from iotop_sat.judge.layers import at_lowest_layers
from iotop_sat.judge.problem import Problem, gravity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.timeline import News, ProblemBegan, ProblemEnded
from iotop_sat.measure import stack
from iotop_sat.measure.instants import Instant

_Key = tuple[str, "str | None"]


class Diagnosis(NamedTuple):
    problems: tuple[Problem, ...]  # worst first
    suspicions: tuple[Problem, ...]
    readings: Mapping[str, Reading]  # with the states that their problems give them
    changes: list[tuple[Instant, News]]


class ProblemTracker:
    """Owns the conditions, and the problems of the interval before. The engine calls it once an interval."""

    def __init__(self) -> None:
        self._conditions = new_conditions()
        self._since: dict[_Key, Instant] = {}
        self._listed: dict[_Key, Problem] = {}

    def diagnose(self, seen: Observation, who: WhoScanned | None) -> Diagnosis:
        found = [_placed(problem, seen) for condition in self._conditions for problem in condition.find(seen)]
        if not found and not self._since:
            return Diagnosis(problems=(), suspicions=(), readings=seen.readings, changes=[])
        confirmed = [each._replace(since=self._since.get(each.key, each.since)) for each in found if each.confirmed]
        self._since = {problem.key: problem.since for problem in confirmed}
        problems = tuple(_with_blame(problem, seen, who) for problem in at_lowest_layers(confirmed, seen.facts))
        suspicions = tuple(at_lowest_layers([each for each in found if not each.confirmed], seen.facts))
        readings = _with_problems(seen.readings, confirmed)
        before, self._listed = self._listed, {problem.key: problem for problem in problems}
        changes = list(_changes(before, self._listed, readings, seen.period.ended))
        return Diagnosis(problems, suspicions, readings, changes)


def _placed(problem: Problem, seen: Observation) -> Problem:
    facts = seen.facts.get(problem.device or "")
    if facts is None:
        return problem
    return problem._replace(label=facts.label, mount=problem.mount or next(iter(facts.mounts), None))


def _with_blame(problem: Problem, seen: Observation, who: WhoScanned | None) -> Problem:
    reading = seen.readings.get(problem.device or "")
    if who is None or reading is None:
        return problem
    devices = stack.sharing_disks(reading.name, seen.facts)
    # As a load ends, the heaviest user that is left may well be its victim.
    if not problem.kind.has_culprits or problem.easing:
        return problem._replace(blame=victims(who, devices))
    found = blame(who, devices, reading.bytes_s)
    return problem._replace(blame=found, cause=problem.cause or ("process" if found.causing else None))


def _with_problems(readings: Mapping[str, Reading], problems: list[Problem]) -> dict[str, Reading]:
    updated = dict(readings)
    for problem in sorted(problems, key=gravity, reverse=True):
        reading, state = updated.get(problem.device or ""), problem.kind.state
        if reading is None:
            continue
        if state and state.rank > reading.state.rank:
            reading = reading._replace(state=state, onset=problem.since)
        updated[reading.name] = reading._replace(problems=(*reading.problems, problem))
    return updated


def _changes(
    before: Mapping[_Key, Problem], now: Mapping[_Key, Problem], readings: Mapping[str, Reading], at: Instant
) -> Iterator[tuple[Instant, News]]:
    begun = [problem for key, problem in now.items() if key not in before]
    ended = [problem for key, problem in before.items() if key not in now]
    for problem in ended:
        # An alarm that turns into another, here or on another layer, is one line and not two.
        if not any(_takes_over(successor, problem) for successor in begun):
            reading = readings.get(problem.device or "")
            has_recovered = reading is not None and reading.onset.clock_s > problem.since.clock_s
            yield reading.onset if reading and has_recovered else at, ProblemEnded(problem, reading)
    for problem in begun:
        # What a stall was hiding has an onset from before it, and would come first on the timeline.
        was_hidden = any(_takes_over(problem, old) and old.since.clock_s > problem.since.clock_s for old in ended)
        yield at if was_hidden else problem.since, ProblemBegan(problem)


def _takes_over(new: Problem, old: Problem) -> bool:
    return new.kind.is_felt_above and old.kind.is_felt_above and not set(new.devices).isdisjoint(old.devices)
