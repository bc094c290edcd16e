"""An assessment in one sentence."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.assessment import Assessment, Conclusion
from iotop_sat.judge.rules.latency import Latency
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render.device_reason import reason
from iotop_sat.render.problems import describe_problem, device_title, lasting, problem_title
from iotop_sat.render.timeline import describe_failure
from iotop_sat.render.words.latency import describe_waiting

_FIXED = {
    Conclusion.IDLE: "The disks are not the problem: they are idle.",
    Conclusion.LITTLE_WAITING: "The disks are not the problem: almost nothing is waiting for them.",
    Conclusion.NOTHING_WATCHED: "No device to watch is listed now.",
}
_OPENINGS = {
    Conclusion.CLEAR: "The disks are not the problem",
    Conclusion.NO_IMPACT: "No alarm",
}


SINCE_BOOT = "Only the average since boot, which says little of now. "


def headline(assessment: Assessment, snapshot: Snapshot) -> str:
    sentence = _sentence(assessment, snapshot)
    return SINCE_BOOT + sentence if snapshot.origin.is_since_boot else sentence


def _sentence(assessment: Assessment, snapshot: Snapshot) -> str:
    conclusion, reading = assessment.conclusion, assessment.reading
    if conclusion is Conclusion.PROBLEM:
        worst, *others = assessment.problems
        evidence = describe_problem(worst, lasting(worst, snapshot))
        more = f" (and {units.plural(len(others), 'more problem')})" if others else ""
        # A kind that leaves the badge as it is must not read as all being well.
        opening = "" if worst.kind.state else f"{worst.kind.severity.word.capitalize()}, {worst.kind.name}. "
        return f"{opening}{problem_title(worst)}: {evidence}{more}"
    if conclusion is Conclusion.RULE_FAILED:
        return f"No disk can be cleared: {describe_failure(snapshot.failed_rules[0])}."
    if conclusion in _FIXED or reading is None:
        return _FIXED[conclusion]
    if conclusion in (Conclusion.UNDETERMINED, Conclusion.PENDING):
        return f"{device_title(reading)}: {reason(reading)}"
    if conclusion is Conclusion.QUEUEING:
        return f"{device_title(reading)} has begun to queue, but can still do more: {reason(reading)}"
    if conclusion is Conclusion.BOTTLENECK:
        waiting = describe_waiting(Latency.of(reading, snapshot.system.pressure_pct))
        return f"{device_title(reading)} is healthy, but it is the bottleneck: {waiting}; {reason(reading)}."
    util = "" if conclusion is Conclusion.NO_IMPACT else f", at {units.percent(reading.util_pct)} util"
    evidence = reason(reading, util)
    return f"{_OPENINGS[conclusion]}: on {device_title(reading)}, {evidence}."
