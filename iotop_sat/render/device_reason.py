"""One sentence of evidence for a device's state."""

from __future__ import annotations

from iotop_sat.judge.conditions.latency import Waits
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.render.problems import adjective, describe_problem
from iotop_sat.render.words import latency


def reason(reading: Reading, aside: str = "") -> str:
    """`aside` is put at the end of the main clause."""
    if reading.problems:
        worst, *others = reading.problems
        return "; ".join([_suffered(worst, reading, aside), *(_suffered(each, reading) for each in others)])
    waits = Waits.of(reading)
    clauses = [latency.claim(waits) + aside]
    if reading.has_alarm_pending:
        clauses.append("an alarm follows if this lasts")
    clauses += latency.details(waits)
    if reading.is_unproven:
        clauses.append(f"slowness from the start cannot be ruled out, as {latency.usual_range(waits.device_class)}")
    return "; ".join(clauses)


def brief_reason(reading: Reading) -> str:
    """Only the figures, for a moment that is past."""
    return latency.claim(Waits.of(reading))


def _suffered(problem: Problem, reading: Reading, aside: str = "") -> str:
    evidence = describe_problem(problem, aside)
    return evidence if problem.device == reading.name else f"{problem.device} is {adjective(problem)}: {evidence}"
