"""The evidence for one device's state, as it follows the device's name."""

from __future__ import annotations

from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rules.latency import Latency
from iotop_sat.judge.states import Finding
from iotop_sat.render.problems import adjective, describe_problem, words_of
from iotop_sat.render.words import latency

_NOT_CONFIRMED = "An alert follows if this lasts"


def reason(reading: Reading, aside: str = "") -> str:
    """Return the evidence without a final full stop. For a device with no alert, `aside` ends the first sentence."""
    notice = reading.notice
    if reading.problems:
        return ". Also, ".join(_problem_on(reading, problem) for problem in reading.problems)
    if notice and reading.has_pending_alert:
        if notice.kind.state is Finding.STALL.state:
            return f"{latency.claim(Latency.of(reading))}. {_NOT_CONFIRMED}"
        where = "" if notice.device == reading.name else f"on {notice.device}, "
        return f"{where}{words_of(notice).claim(notice.evidence)}. {_NOT_CONFIRMED}"
    figures = notice.evidence if notice else Latency.of(reading)
    when = "in a recent sample, " if notice and figures.finding is not reading.finding else ""
    sentences = [when + latency.claim(figures) + aside]
    if figures.finding in (Finding.UNDECIDED, Finding.BUSY_UNDECIDED):
        sentences.append(latency.which_disks(figures))
    return ". ".join([*sentences, *latency.details(figures)])


def brief_reason(reading: Reading) -> str:
    """Return only the figures, with no advice. This suits a moment in the past."""
    return latency.claim(Latency.of(reading))


def _problem_on(reading: Reading, problem: Problem) -> str:
    """Name the problem's own device if that is another one, such as the disk below a volume."""
    evidence = describe_problem(problem)
    return evidence if problem.device == reading.name else f"{problem.device} is {adjective(problem)}: {evidence}"
