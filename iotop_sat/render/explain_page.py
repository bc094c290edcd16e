"""The text of the Details tab: what a device's state means, what to do next, and the evidence for it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.judge.assessment import Assessment
from iotop_sat.judge.compare import Comparison
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure.baseline import Fit
from iotop_sat.render import device_notes
from iotop_sat.render.actions import command_lines, specific_actions, undo_actions
from iotop_sat.render.device_notes import describe_baseline, direction_sentence, system_sentence
from iotop_sat.render.device_reason import reason
from iotop_sat.render.elsewhere import LABEL, describe_lead
from iotop_sat.render.problems import (
    adjective,
    device_title,
    further_sentences,
    main_sentence,
    next_step,
    problem_name,
    since_when,
    words_of,
)
from iotop_sat.render.states import PENDING_ALERT, device_state, role_of_kind, role_of_state
from iotop_sat.render.text import STRONG, Line, wrapped
from iotop_sat.render.unseen import unseen_sentence
from iotop_sat.render.words import words_by_kind
from iotop_sat.render.words.latency import CLASSES, SUBJECTS, describe_peers, usual_range


def _reference(comparison: Comparison, reading: Reading, snapshot: Snapshot) -> str:
    reference, baseline = comparison.reference, comparison.reference.baseline
    usual = units.latency(reference.usual_ms)
    if reference.basis == "baseline" and baseline:
        text = f"their low-load baseline: {describe_baseline(baseline, snapshot.wall_s)}"
    elif reference.is_archived:
        text = f"a similar workload in this server's healthy hours, from sysstat's archive: {usual}"
    elif reference.source == "since-boot":
        text = f"their average since boot: {usual}"
    elif reference.basis == "earlier":
        text = f"an earlier steady period of this run: {usual}"
    elif reference.basis == "peers":
        text = f"a similar workload on {describe_peers(reference.peers)}: {usual}"
    else:
        name = reading.device_class.name
        hardware = "a disk of unknown class" if name == "unknown" else f"any {CLASSES[name]}"
        text = f"the limits for {hardware}. For a small request, {usual_range(name)}"
    return f"{text}. Heavier requests are allowed extra time" if reference.fit is Fit.HEAVIER else text


def _limits(comparison: Comparison) -> str:
    reference = comparison.reference
    sentences = [f"Healthy up to {units.latency(reference.expected_ms)}."] if reference.basis == "limits" else []
    if reference.saturated_ms < reference.slow_ms:
        with_queue, without = units.latency(reference.saturated_ms), units.latency(reference.slow_ms)
        sentences.append(f"An alert fires at {with_queue} if requests are queueing, and at {without} if they are not.")
    elif not math.isinf(reference.slow_ms):
        sentences.append(f"An alert fires at {units.latency(reference.slow_ms)}.")
    return " ".join(sentences)


def reference_points(reading: Reading, snapshot: Snapshot) -> list[str]:
    comparison = reading.comparison
    if comparison is None:
        return []
    subject = SUBJECTS[comparison.workload.operation]
    return [
        f"{subject.capitalize()} are compared with {_reference(comparison, reading, snapshot)}.",
        _limits(comparison),
    ]


_NO_ALERT_MEANINGS = {
    State.IDLE: "it has no requests",
    State.OK: "its latency is no problem, whatever util says",
    State.BUSY: "requests have begun to queue, or programs wait for it, but it is not overloaded",
    State.UNKNOWN: "the figures do not show whether it is healthy",
}
_PENDING_MEANING = "it looks bad, and an alert fires if that lasts a few seconds"
_NO_ALERT_NEXT_STEPS = {
    State.IDLE: "This device is not the problem. Look at the others, or at CPU, memory, locks and the network.",
    State.OK: "This device answers in good time. If a program is still slow, it makes many requests one after "
    "another, or it waits for something else. Press f to measure how long an fsync takes.",
    State.BUSY: "Press w to see whose load is growing. Later, when the device is quiet, press s to find its capacity.",
    State.UNKNOWN: "Start iosat with --class nvme, ssd, cloud or hdd to say what this disk is. "
    "To be ready next time, run `iosat baseline capture --active` while the device is healthy.",
}
_NO_TIMES_NEXT_STEP = "Press a to list all devices, and look at the disks below this one."
_ELSEWHERE_NEXT_STEP = "This device's own figures show nothing wrong. Begin with the problem above."


def glossary() -> list[tuple[str, str, str]]:
    """Return the name, display role and meaning of each state."""
    calm = [(state.word, role_of_state(state), meaning) for state, meaning in _NO_ALERT_MEANINGS.items()]
    calm.append((PENDING_ALERT[0].lower(), PENDING_ALERT[1], _PENDING_MEANING))
    failing = (State.FAILING.word, role_of_state(State.FAILING), "requests or writes fail, or the disk has gone")
    return (
        calm
        + [failing]
        + [
            (name, role_of_kind(words.kind), words.meaning)
            for name, words in words_by_kind().items()
            if name.upper() in State.__members__
        ]
    )


def _opening(reading: Reading, width: int) -> list[Line]:
    if reading.problems:
        problem = reading.problems[0]
        word, role, meaning = adjective(problem), role_of_kind(problem.kind), words_of(problem).meaning
    else:
        word, role = device_state(reading)
        meaning = _PENDING_MEANING if reading.has_pending_alert else _NO_ALERT_MEANINGS[reading.state]
    return wrapped(f"{device_title(reading)} is {word}: {meaning}.", width, role)


def _evidence(reading: Reading, snapshot: Snapshot) -> list[str]:
    points = [f"{device_state(reading)[0].upper()} {since_when(reading.onset, snapshot)}: {reason(reading)}."]
    points += reference_points(reading, snapshot)
    points += [direction_sentence(direction, reading, snapshot) for direction in reading.directions if direction.iops]
    if reading.util_pct is not None:
        points.append(
            f"util is {units.percent(reading.util_pct)}. It shows how often the disk had any request, not its capacity."
        )
    notes = (
        device_notes.stages_line(reading, snapshot),
        device_notes.headroom_line(reading),
        device_notes.stack_line(reading, snapshot),
        device_notes.pool_line(reading, snapshot),
    )
    points += filter(None, notes)
    if system := system_sentence(snapshot):
        points.append(f"whole system: {system}")
    return points


def _next_steps(reading: Reading, has_other_problems: bool) -> list[str]:
    if problems := reading.problems:
        return list(dict.fromkeys(map(next_step, problems)))
    if has_other_problems and reading.state in (State.IDLE, State.OK):
        return [_ELSEWHERE_NEXT_STEP]
    if reading.finding in (Finding.NO_TIMES, Finding.NOT_ACCOUNTED):
        return [_NO_TIMES_NEXT_STEP]
    return [_NO_ALERT_NEXT_STEPS[reading.state]]


def _bullet(text: str, width: int) -> list[Line]:
    ((first, role),), *rest = wrapped(text, width, indent="   ")
    return [[(" - " + first.lstrip(), role)], *rest]


def action_lines(problems: Sequence[Problem], snapshot: Snapshot, width: int) -> list[Line]:
    actions = (action for problem in problems for action in specific_actions(problem.remedies, snapshot.origin))
    return [line for action in actions for line in (*wrapped(action.text, width), *command_lines(action, width), [])]


def _elsewhere(problem: Problem, snapshot: Snapshot, width: int) -> list[Line]:
    words = words_of(problem)
    return [
        *wrapped(f"{problem_name(problem)}: {words.meaning}.", width, role_of_kind(problem.kind)),
        *_bullet(". ".join([main_sentence(problem, snapshot), *further_sentences(problem)]) + ".", width),
        *action_lines([problem], snapshot, width),
        *_bullet(next_step(problem), width),
        [],
    ]


def explain_page(reading: Reading | None, assessment: Assessment, snapshot: Snapshot, width: int) -> list[Line]:
    """Problems that have no row in the device table come first, because no other page explains them."""
    lines: list[Line] = []
    elsewhere = [problem for problem in assessment.problems if problem.device not in snapshot.readings]
    for problem in elsewhere:
        lines += _elsewhere(problem, snapshot, width)
    if reading:
        lines += [*_opening(reading, width), [], [(" What to look at next", STRONG)]]
        lines += action_lines(reading.problems, snapshot, width)
        for lead in assessment.leads:
            lines += wrapped(f"{LABEL}: {describe_lead(lead, snapshot.origin)}.", width)
        for step in _next_steps(reading, has_other_problems=bool(elsewhere)):
            lines += wrapped(step, width)
        for undo in undo_actions(assessment, snapshot.origin):
            lines += [[], *wrapped(undo.text, width), *command_lines(undo, width)]
        lines += [[], [(" Evidence", STRONG)]]
        for point in _evidence(reading, snapshot):
            lines += _bullet(point, width)
    if lines and (unseen := unseen_sentence(snapshot.origin, with_details=True)):
        lines += [[], *wrapped(unseen, width)]
    return lines
