"""Joins a problem that is under way at launch to the incident that the recorder has been following."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from iotop_sat import policy
from iotop_sat.data.history import Incident
from iotop_sat.judge.blame.program import Program
from iotop_sat.judge.problem import Problem
from iotop_sat.measure.instants import Instant


def _is_same(problem: Problem, incident: Incident) -> bool:
    family, _, subject = problem.key
    if (family, subject) != (incident.family, incident.subject):
        return False
    if problem.kind.propagates_up or problem.together:
        return not set(problem.devices).isdisjoint(incident.devices)
    return problem.place == next(iter(incident.devices), incident.mount)


class OngoingIncidents:
    """The incidents that the recorder was following at launch. Each is continued by at most one alert."""

    def __init__(self, incidents: Iterable[Incident] = ()) -> None:
        self._unclaimed = [each for each in incidents if each.is_ongoing]
        self._by_alert: dict[int, Incident] = {}

    def with_recorded_start(self, problem: Problem) -> Problem:
        """Return the problem with the start, the impact and the occurrences of its incident, if it has one."""
        since = problem.since
        if problem.incident not in self._by_alert and since.clock_s <= policy.SAME_INCIDENT_S:
            incident = next((each for each in self._unclaimed if _is_same(problem, each)), None)
            if incident:
                self._by_alert[problem.incident] = incident
                self._unclaimed.remove(incident)
        found = self._by_alert.get(problem.incident)
        if found is None or since.wall_s is None:
            return problem
        # The wall clock may have been changed during the incident, so go back by its length and not to its start time.
        earlier_s = max(0.0, found.seconds + since.wall_s - found.last_s)
        return problem._replace(
            recorded=found,
            archived_since=Instant(since.clock_s - earlier_s, found.began_s),
            impact=(found.impact or 0) + (problem.impact or 0) or None,
            occurrences=found.occurrences + problem.occurrences - 1,
        )


def recorded_culprits(incident: Incident, programs: Sequence[Program], suspects: list[Program]) -> list[Program]:
    """Return the culprits of a continued incident.

    The recorder saw whose load grew at the onset, which is better evidence than the `suspects` of a late arrival. Those
    are used only if its culprits have gone, and never if it saw them as victims.
    """

    def is_named(program: Program) -> bool:
        return any(
            each.name == program.name and (each.pid == program.pid or None in (each.pid, program.pid))
            for each in incident.culprits
        )

    named = [program._replace(has_grown=True) for program in programs if program.share and is_named(program)]
    return named or [program for program in suspects if program.name not in incident.victims]
