"""Any problem in words, whatever its kind."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.instants import Instant
from iotop_sat.render.wording import Words
from iotop_sat.render.words import words_by_kind


def words_of(problem: Problem) -> Words:
    return words_by_kind()[problem.kind.name]


def _title(name: str, *also: str | None) -> str:
    known = [each for each in also if each]
    return f"{name} ({', '.join(known)})" if known else name


def device_title(reading: Reading) -> str:
    """The kernel's name, with the friendly one and the first mount."""
    return _title(reading.name, reading.facts.label, *reading.facts.mounts[:1])


def place_of(problem: Problem) -> str:
    return problem.device or problem.mount or "this machine"


def problem_title(problem: Problem) -> str:
    return _title(problem.device, problem.label, problem.mount) if problem.device else place_of(problem)


def lasted(since: Instant, snapshot: Snapshot) -> str:
    seconds = snapshot.clock_s - since.clock_s
    length = units.duration(max(1, seconds)) if snapshot.interval_s else units.plural(round(seconds), "interval")
    return f"for {length} or more (already so at launch)" if since.at_launch else f"for {length}"


def describe_problem(problem: Problem, aside: str = "") -> str:
    """One sentence of evidence. `aside` is put at the end of its main clause."""
    words = words_of(problem)
    clauses = [words.claim(problem.evidence) + aside]
    if problem.easing:
        clauses.insert(0, "easing")
    if words.details:
        clauses += words.details(problem.evidence)
    return "; ".join(clauses)


def problem_line(problem: Problem) -> str:
    """Where, what, and the evidence."""
    return f"{problem_title(problem)} {problem.kind.name}: {describe_problem(problem)}"
