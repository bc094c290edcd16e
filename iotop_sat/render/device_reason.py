"""One sentence of evidence for a device's state."""

from __future__ import annotations

from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rules.latency import Latency
from iotop_sat.judge.states import Finding
from iotop_sat.render.problems import adjective, describe_problem
from iotop_sat.render.words import latency


def reason(reading: Reading, aside: str = "") -> str:
    """`aside` is put at the end of the main clause."""
    notice = reading.notice
    if reading.problems:
        worst, *others = reading.problems
        return "; ".join([_suffered(worst, reading, aside), *(_suffered(each, reading) for each in others)])
    if notice and reading.has_alarm_pending:
        where = "" if notice.device == reading.name else f"on {notice.device}, "
        if notice.kind.state is Finding.STALL.state:
            return f"{latency.claim(Latency.of(reading))}{aside}; an alarm follows if this lasts"
        return where + describe_problem(notice._replace(occurrences=1), f"{aside}; an alarm follows if this lasts")
    figures = notice.evidence if notice else Latency.of(reading)
    when = "a moment ago, " if notice and figures.finding is not reading.finding else ""
    sentence = "; ".join([when + latency.claim(figures) + aside, *latency.details(figures)])
    is_undecided = figures.finding in (Finding.UNDECIDED, Finding.BOTTLENECK)
    return f"{sentence}. {latency.which_disks(figures)}" if is_undecided else sentence


def brief_reason(reading: Reading) -> str:
    """Only the figures, for a moment that is past."""
    return latency.claim(Latency.of(reading))


def _suffered(problem: Problem, reading: Reading, aside: str = "") -> str:
    evidence = describe_problem(problem, aside)
    return evidence if problem.device == reading.name else f"{problem.device} is {adjective(problem)}: {evidence}"
