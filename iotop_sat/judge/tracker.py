"""From what the conditions find to the one list of problems, and to what has changed in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from iotop_sat.data.processes import WhoScanned
from iotop_sat.judge.blame.blamer import Blamer, only_victims
from iotop_sat.judge.blame.users import Sight
from iotop_sat.judge.causes import Causes
from iotop_sat.judge.condition import Condition, Observation
from iotop_sat.judge.conditions import new_conditions
from iotop_sat.judge.kernel_lines import with_kernel_line
from iotop_sat.judge.layers import at_lowest_layers, confirmed_from_above, without_consequences
from iotop_sat.judge.problem import Problem, gravity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.recurrence import Recurrences
from iotop_sat.judge.states import State
from iotop_sat.judge.timeline import News, ProblemBegan, ProblemEnded
from iotop_sat.measure import stack
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.usage import Span, Spans

_Key = tuple[str, "str | None"]


class Diagnosis(NamedTuple):
    problems: tuple[Problem, ...]  # worst first
    suspicions: tuple[Problem, ...]
    readings: Mapping[str, Reading]  # with the states that their problems give them
    changes: list[tuple[Instant, News]]


class ProblemTracker:
    """Owns the conditions, and the problems of the interval before. The engine calls it once an interval."""

    def __init__(self, spans: Spans) -> None:
        self._blamer = Blamer(spans)
        self._causes = Causes()
        self._conditions = sorted(new_conditions(), key=_comes_last)
        self._recurrences = Recurrences()
        self._stacks = stack.Stacks({})
        self._since: dict[_Key, Instant] = {}
        self._listed: dict[_Key, Problem] = {}

    @property
    def is_quiet(self) -> bool:
        return not (self._listed or self._since) and self._recurrences.is_empty

    def diagnose(self, seen: Observation, who: WhoScanned | None, spans: Sequence[Span]) -> Diagnosis:
        found: list[Problem] = []
        for condition in self._conditions:
            found += condition.find(seen._replace(found=tuple(found)) if found and _comes_last(condition) else seen)
        if not found and self.is_quiet:
            return Diagnosis(problems=(), suspicions=(), readings=seen.readings, changes=[])
        found = self._recurrences.merged(self._with_first_onsets(found), seen)
        confirmed = [problem for problem in found if problem.confirmed]
        suspicions = [problem for problem in found if not problem.confirmed]
        confirmed += confirmed_from_above(confirmed, suspicions, seen.facts)
        self._since = {problem.key: problem.since for problem in confirmed}
        if self._stacks.facts is not seen.facts:
            self._stacks = stack.Stacks(seen.facts)
        roots = self._without_echoes(at_lowest_layers(without_consequences(confirmed, seen.facts), seen.facts))
        roots = [
            with_kernel_line(_dated(self._placed(each, seen), seen), seen) for each in self._causes.added(roots, seen)
        ]
        sight = Sight(who, spans, seen.system, self._stacks)
        self._blamer.keep_only({root.device for root in roots if root.kind.is_felt_above})
        problems = tuple(self._with_blame(root, seen, sight) for root in roots)
        suspicions = [self._placed(problem, seen) for problem in at_lowest_layers(suspicions, seen.facts)]
        readings = _with_problems(seen.readings, problems)
        before, self._listed = self._listed, {problem.key: problem for problem in problems}
        changes = list(_changes(before, self._listed, readings, seen.period.ended))
        return Diagnosis(problems, tuple(suspicions), readings, changes)

    def _with_first_onsets(self, found: list[Problem]) -> list[Problem]:
        return [each._replace(since=self._since.get(each.key, each.since)) for each in found]

    def _without_echoes(self, roots: list[Problem]) -> list[Problem]:
        """A layer that is still easing when its cause has ended has no problem of its own: that one is ending."""
        present = {root.key: root for root in roots}
        ended = {name: each for key, each in self._listed.items() if key not in present for name in each.felt_on}
        for root in roots:
            cause = ended.get(root.device or "")
            if cause and root.easing and root.kind.is_felt_above and root.key not in self._listed:
                del present[root.key]
                present[cause.key] = cause._replace(easing=True)
        return sorted(present.values(), key=gravity, reverse=True)

    def _placed(self, problem: Problem, seen: Observation) -> Problem:
        """Of a disk's several mounts, the one that suffers is the one with the most waiting when the problem begins."""
        facts = seen.facts.get(problem.device or "")
        if facts is None:
            return problem
        mount = problem.mount or (self._listed[problem.key].mount if problem.key in self._listed else None)
        if mount is None and facts.mounts:
            above = (seen.readings.get(name) for name in self._stacks.above(facts.name))
            tops = [each for each in above if each and each.facts.mounts and not self._stacks.above(each.name)]
            busiest = max(tops, key=lambda reading: max(reading.queue or 0, reading.in_flight or 0), default=None)
            mount = (busiest.facts if busiest else facts).mounts[0]
        return problem._replace(label=facts.label, mount=mount)

    def _with_blame(self, problem: Problem, seen: Observation, sight: Sight) -> Problem:
        reading = seen.readings.get(problem.device or "")
        if reading is None or problem.blame or not problem.kind.is_waited_for:
            return problem
        if not problem.kind.is_felt_above:
            return problem._replace(blame=only_victims(reading, sight))
        return self._blamer.blamed(problem, reading, sight, seen.period.ended.clock_s)


def _dated(problem: Problem, seen: Observation) -> Problem:
    now, readings = seen.period.ended, (seen.readings.get(name) for name in problem.devices)
    onsets_s = [each.archived_onset_s for each in readings if each and each.archived_onset_s is not None]
    if not (onsets_s and problem.kind.is_felt_above and now.wall_s is not None):
        return problem
    return problem._replace(archived_since=Instant(min(0.0, now.clock_s - now.wall_s + onsets_s[0]), onsets_s[0]))


def _comes_last(condition: Condition) -> bool:
    return getattr(condition, "comes_last", False)


def _with_problems(readings: Mapping[str, Reading], problems: tuple[Problem, ...]) -> dict[str, Reading]:
    """A device that suffers from a problem has that problem's state, whatever its own counters made of it."""
    by_device: dict[str, list[Problem]] = {}
    for problem in problems:
        for name in problem.devices:
            by_device.setdefault(name, []).append(problem)
    updated = dict(readings)
    for name in by_device.keys() & readings.keys():
        reading = readings[name]._replace(problems=tuple(by_device[name]))
        worst = reading.problems[0]
        if worst.kind.state and (worst.kind.is_felt_above or worst.kind.state.rank > reading.state.rank):
            reading = reading._replace(state=worst.kind.state, onset=worst.began)
        if reading.state is State.STALLED and reading.facts.kind == "nfs":  # its calls are booked only as they end
            reading = reading._replace(queue=None)
        updated[name] = reading
    return updated


def _changes(
    before: Mapping[_Key, Problem], now: Mapping[_Key, Problem], readings: Mapping[str, Reading], at: Instant
) -> Iterator[tuple[Instant, News]]:
    begun = [problem for key, problem in now.items() if key not in before]
    ended = [problem for key, problem in before.items() if key not in now]
    taken_over, ended_since_s = _devices_of(begun), _latest_onsets_s(ended)
    for problem in ended:
        # An alarm that turns into another, here or on another layer, is one line and not two.
        if taken_over.isdisjoint(_devices_of([problem])):
            reading = readings.get(problem.device or "")
            has_recovered = reading is not None and reading.onset.clock_s > problem.since.clock_s
            yield reading.onset if reading and has_recovered else at, ProblemEnded(problem, reading)
    for problem in begun:
        # What a stall was hiding has an onset from before it, and would come first on the timeline.
        was_hidden = any(ended_since_s.get(name, 0) > problem.since.clock_s for name in _devices_of([problem]))
        yield at if was_hidden or problem.bouts > 1 else problem.began, ProblemBegan(problem)


def _devices_of(problems: list[Problem]) -> set[str]:
    """Of those that are about a device's waits, of which it has one at a time."""
    return {name for problem in problems if problem.kind.is_felt_above for name in problem.devices}


def _latest_onsets_s(problems: list[Problem]) -> dict[str, float]:
    in_order = sorted(problems, key=lambda problem: problem.since.clock_s)
    return {name: problem.since.clock_s for problem in in_order for name in _devices_of([problem])}
