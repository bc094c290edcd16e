"""The headline: the answer to "is the disk the problem?", as text. JSON calls it `verdict`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.assessment import Assessment, Conclusion
from iotop_sat.judge.rules.latency import Latency
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render.device_reason import reason
from iotop_sat.render.impact import describe_held, describe_recovery
from iotop_sat.render.problems import device_title, further_sentences, main_sentence
from iotop_sat.render.timeline import describe_failure
from iotop_sat.render.words.latency import describe_waiting

SINCE_BOOT = "These are averages since boot, which say little about now. "
_FIXED = {
    Conclusion.IDLE: "The disks are not the problem: they are idle.",
    Conclusion.LITTLE_WAITING: "The disks are not the problem: almost nothing is waiting for them.",
    Conclusion.NOTHING_WATCHED: "None of the watched devices is present.",
}


def headline(assessment: Assessment, snapshot: Snapshot) -> str:
    verdict = _problems(assessment, snapshot) if assessment.problems else _no_problem(assessment, snapshot)
    recovered = [describe_recovery(assessment.recovery)] if assessment.recovery else []
    aftermath = [f"{each}." for each in (*recovered, *map(describe_held, assessment.held[:1]))]
    is_the_news = assessment.recovery and not assessment.problems
    text = " ".join([*aftermath, verdict] if is_the_news else [verdict, *aftermath])
    return SINCE_BOOT + text if snapshot.origin.is_since_boot else text


def _problems(assessment: Assessment, snapshot: Snapshot) -> str:
    worst, *others = assessment.problems
    sentences = [main_sentence(worst, snapshot), *further_sentences(worst)]
    if others:
        sentences.append(f"There {'is' if len(others) == 1 else 'are'} {units.plural(len(others), 'more problem')}")
    # A kind such as "full" leaves the state at OK, so the text itself must show that something is wrong.
    severity = "" if worst.kind.state else f"{worst.kind.severity.word.capitalize()}: "
    return f"{severity}{'. '.join(sentences)}."


def _no_problem(assessment: Assessment, snapshot: Snapshot) -> str:
    conclusion, reading = assessment.conclusion, assessment.reading
    if conclusion is Conclusion.RULE_FAILED:
        return f"The disks cannot be ruled out: {describe_failure(snapshot.failed_rules[0])}."
    if conclusion in _FIXED or reading is None:
        return _FIXED[conclusion]
    title = device_title(reading)
    if conclusion in (Conclusion.UNDETERMINED, Conclusion.PENDING):
        return f"{title}: {reason(reading)}."
    if conclusion is Conclusion.OWN_SWEEP:
        return f"iosat's sweep is loading {title} on purpose, so high latency there raises no alert until it ends."
    if conclusion is Conclusion.QUEUEING:
        return f"{title} has begun to queue requests, but is not saturated: {reason(reading)}."
    if conclusion is Conclusion.BOTTLENECK:
        waiting = describe_waiting(Latency.of(reading, snapshot.system.pressure_pct))
        return f"{title} is healthy, but it is the bottleneck: {waiting}, and {reason(reading)}."
    if conclusion is Conclusion.NO_IMPACT:
        return f"No alert: on {title}, {reason(reading)}."
    util = f", at {units.percent(reading.util_pct)} util"
    return f"The disks are not the problem: on {title}, {reason(reading, util)}."
