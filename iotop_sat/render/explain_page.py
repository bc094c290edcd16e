"""The evidence for a device's state, and what to look at next, in plain words.

The reference that a wait was compared with, and the rule that it gives.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.judge.compare import Comparison
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure.baseline import Fit
from iotop_sat.render import device_notes
from iotop_sat.render.device_notes import describe_baseline, direction_sentence, system_sentence
from iotop_sat.render.device_reason import reason
from iotop_sat.render.needs_root import unseen_sentence
from iotop_sat.render.problems import (
    adjective,
    describe_problem,
    device_title,
    lasted,
    lasting,
    next_step,
    problem_name,
    role_of_kind,
    role_of_state,
    words_of,
)
from iotop_sat.render.text import STRONG, Line, wrapped
from iotop_sat.render.words import words_by_kind
from iotop_sat.render.words.latency import CLASSES, SUBJECTS, describe_peers, usual_range


def _reference(comparison: Comparison, reading: Reading, snapshot: Snapshot) -> str:
    reference, baseline = comparison.reference, comparison.reference.baseline
    if reference.basis == "baseline" and baseline:
        text = f"their low-load baseline, {describe_baseline(baseline, snapshot.wall_s)}"
    elif reference.is_archived:
        text = f"similar work in this server's healthy hours, by sysstat's archive: {units.latency(reference.usual_ms)}"
    elif reference.source == "since-boot":
        text = f"their average since boot, {units.latency(reference.usual_ms)}"
    elif reference.basis == "earlier":
        text = f"an earlier steady period of this run, when they waited {units.latency(reference.usual_ms)}"
    elif reference.basis == "peers":
        text = f"{describe_peers(reference.peers)}, which wait {units.latency(reference.usual_ms)} for similar work"
    else:
        name = reading.device_class.name
        hardware = "a disk of unknown kind" if name == "unknown" else f"any {CLASSES[name]}"
        text = f"the limits for {hardware}, as nothing better decides; {usual_range(name)} for a small request"
    return f"{text}, allowing for heavier requests" if reference.fit is Fit.HEAVIER else text


def _rule(comparison: Comparison) -> str:
    reference = comparison.reference
    parts = [f"healthy up to {units.latency(reference.expected_ms)}"] if reference.basis == "limits" else []
    if reference.saturated_ms < reference.slow_ms:
        parts.append(f"a problem from {units.latency(reference.saturated_ms)} if there is a queue")
    if not math.isinf(reference.slow_ms):
        parts.append(f"a problem from {units.latency(reference.slow_ms)} in any case")
    return "; ".join(parts)


def reference_points(reading: Reading, snapshot: Snapshot) -> list[str]:
    comparison = reading.comparison
    if comparison is None:
        return []
    subject = SUBJECTS[comparison.work.operation]
    return [
        f"reference: {subject} are compared with {_reference(comparison, reading, snapshot)}",
        f"rule: {_rule(comparison)}",
    ]


_CALM_MEANINGS = {
    State.IDLE: "it has no requests",
    State.OK: "no wait is long enough to do harm, whatever util says",
    State.BUSY: "waits have begun to rise, and there is no alarm yet",
    State.UNKNOWN: "the figures do not show whether it is well or not",
}
_CALM_NEXT_STEPS = {
    State.IDLE: "This device is not the problem. Look at the others, or at CPU, memory, locks and the network.",
    State.OK: "This device holds nobody up for long. A program that is still slow makes too many requests "
    "one after another, or waits on something else. Press f to see what a commit costs.",
    State.BUSY: "Press w to see whose load is growing. When it is quiet, s finds the knee.",
    State.UNKNOWN: "Start iosat with --class nvme, ssd, cloud or hdd to say what this disk is. "
    "To be ready next time, run `iosat baseline capture --active` while the device is healthy.",
}
_NO_TIMES_NEXT_STEP = "Press a, and look at the disks below it."
_ELSEWHERE_NEXT_STEP = "This device's own figures show no trouble. Begin with the problem above."


def glossary() -> list[tuple[str, str, str]]:
    """Each calm state and each kind of problem: its word, its role and its meaning."""
    calm = [(state.word, role_of_state(state), meaning) for state, meaning in _CALM_MEANINGS.items()]
    return calm + [(name, role_of_kind(words.kind), words.meaning) for name, words in words_by_kind().items()]


def _opening(reading: Reading, width: int) -> list[Line]:
    if reading.problems:
        problem = reading.problems[0]
        word, role, meaning = adjective(problem), role_of_kind(problem.kind), words_of(problem).meaning
    else:
        word, role, meaning = reading.state.word, role_of_state(reading.state), _CALM_MEANINGS[reading.state]
    return wrapped(f"{device_title(reading)} is {word}: {meaning}.", width, role)


def _evidence(reading: Reading, snapshot: Snapshot) -> list[str]:
    points = [f"{reason(reading)}; {reading.state.word} {lasted(reading.onset, snapshot)}"]
    points += reference_points(reading, snapshot)
    points += [direction_sentence(direction, reading, snapshot) for direction in reading.directions if direction.iops]
    if reading.util_pct is not None:
        points.append(f"util is {units.percent(reading.util_pct)}, which says only how often the queue was not empty")
    notes = (
        device_notes.stages_line(reading, snapshot),
        device_notes.headroom_line(reading),
        device_notes.stack_line(reading, snapshot),
    )
    points += filter(None, notes)
    if system := system_sentence(snapshot):
        points.append(f"the whole system: {system}")
    return points


def _next_steps(reading: Reading, has_other_problems: bool) -> list[str]:
    if problems := reading.problems:
        return list(dict.fromkeys(map(next_step, problems)))
    if has_other_problems and reading.state in (State.IDLE, State.OK):
        return [_ELSEWHERE_NEXT_STEP]
    if reading.finding in (Finding.NO_TIMES, Finding.NOT_ACCOUNTED):
        return [_NO_TIMES_NEXT_STEP]
    return [_CALM_NEXT_STEPS[reading.state]]


def _bullet(text: str, width: int) -> list[Line]:
    ((first, role),), *rest = wrapped(text, width, indent="   ")
    return [[(" - " + first.lstrip(), role)], *rest]


def _elsewhere(problem: Problem, snapshot: Snapshot, width: int) -> list[Line]:
    words = words_of(problem)
    return [
        *wrapped(f"{problem_name(problem)}: {words.meaning}.", width, role_of_kind(problem.kind)),
        *_bullet(describe_problem(problem, lasting(problem, snapshot)), width),
        *_bullet(next_step(problem), width),
        [],
    ]


def explain_page(reading: Reading | None, problems: Sequence[Problem], snapshot: Snapshot, width: int) -> list[Line]:
    """Of `problems`, those that have no row come first, as no other page has them."""
    lines: list[Line] = []
    elsewhere = [problem for problem in problems if problem.device not in snapshot.readings]
    for problem in elsewhere:
        lines += _elsewhere(problem, snapshot, width)
    if reading:
        lines += [*_opening(reading, width), [], [(" What to look at next", STRONG)]]
        for step in _next_steps(reading, has_other_problems=bool(elsewhere)):
            lines += wrapped(step, width)
        lines += [[], [(" Evidence", STRONG)]]
        for point in _evidence(reading, snapshot):
            lines += _bullet(point, width)
    if lines and (unseen := unseen_sentence(snapshot.origin)):
        lines += [[], *wrapped(unseen, width)]
    return lines
