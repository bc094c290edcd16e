"""Joins a problem that is under way at launch to the incident that the recorder has been following."""

from __future__ import annotations

from collections.abc import Sequence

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


def with_recorded_start(problem: Problem, ongoing: Sequence[Incident], now: Instant) -> Problem:
    """Return the problem with the start, the impact and the occurrences of its recorded incident, if it has one."""
    if problem.since.clock_s > policy.SAME_INCIDENT_S or now.wall_s is None:
        return problem
    incident = next((each for each in ongoing if _is_same(problem, each)), None)
    if incident is None:
        return problem
    since_wall_s = problem.since.wall_s or now.wall_s
    # The wall clock may have been changed during the incident, so go back by its length and not to its start time.
    earlier_s = max(0.0, incident.seconds + since_wall_s - incident.last_s)
    return problem._replace(
        recorded=incident,
        archived_since=Instant(problem.since.clock_s - earlier_s, incident.began_s),
        impact=(incident.impact or 0) + (problem.impact or 0) or None,
        occurrences=incident.occurrences + problem.occurrences - 1,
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
