"""One sentence of evidence for a device's state."""

from __future__ import annotations

from iotop_sat.judge.conditions.latency import Waits
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.states import Finding
from iotop_sat.render.problems import describe_problem
from iotop_sat.render.words import latency


def reason(reading: Reading, aside: str = "") -> str:
    """`aside` is put at the end of the main clause."""
    if reading.problems:
        worst, *others = reading.problems
        return "; ".join([describe_problem(worst, aside), *map(describe_problem, others)])
    waits = Waits.of(reading)
    clauses = [latency.claim(waits) + aside]
    if reading.is_unconfirmed:
        clauses.append("too brief or too few to call")
    clauses += latency.details(waits)
    if reading.finding is Finding.NEAR_BASELINE and reading.rests_on_this_run:
        clauses.append("slowness from the start cannot be ruled out")
    return "; ".join(clauses)
