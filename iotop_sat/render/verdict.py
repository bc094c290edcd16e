"""The verdict at the top of the screen: the state, then one labelled row each for the cause, impact and fix."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.data.settings import DeclaredClass
from iotop_sat.judge.assessment import Assessment
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import earlier, elsewhere, problems, text
from iotop_sat.render.actions import best_action
from iotop_sat.render.headline import SINCE_BOOT, headline
from iotop_sat.render.states import verdict_state
from iotop_sat.render.text import FAINT, KEY, PLAIN, STRONG, WARNING, Line, Span
from iotop_sat.render.top_lines import cause_of
from iotop_sat.render.words.latency import CLASS_ADVICE

LABEL_WIDTH = len(" SATURATED  ")
MAX_ROWS_EACH = 3
ROOMY_ROWS = 8  # with fewer rows than this, each sentence about a problem gets one row less
MAX_OTHER_PROBLEMS = 3
MIN_PRESSURE_PCT = 10  # less I/O pressure than this is not worth calling an impact
# The answers to "which kind of disk is it?", by key: the class, and its name.
CLASS_CHOICES: dict[str, tuple[DeclaredClass, str]] = {
    "1": ("nvme", "NVMe SSD"),
    "2": ("ssd", "SSD"),
    "3": ("cloud", "cloud volume"),
    "4": ("hdd", "hard disk"),
}


class _Item(NamedTuple):
    label: Span
    sentence: str
    role: str = PLAIN
    hint: str = ""  # follows a sentence of one row


def _impact(problem: Problem, snapshot: Snapshot) -> str | None:
    pressure_pct = snapshot.system.pressure_pct or 0
    if hurt := problems.impact_sentences(problem):
        return hurt[0]
    if problem.kind.delays_programs and not problem.is_resolving and pressure_pct >= MIN_PRESSURE_PCT:
        return f"programs on this host wait for I/O {units.percent(pressure_pct)} of the time"
    return None


def _other_problems(others: list[Problem], snapshot: Snapshot, rows: int) -> list[_Item]:
    """Return a row for each of the other problems. If there are too many, the last row names the rest."""
    listed, rest = problems.split_to_fit(others, rows)
    sentences = [problems.main_sentence(problem, snapshot) for problem in listed]
    if rest:
        sentences.append(f"{units.plural(len(rest), 'more problem')}: {', '.join(map(problems.problem_name, rest))}")
    return [_Item((" Also", WARNING), sentence) for sentence in sentences]


def _problem_items(badge: Span, assessment: Assessment, snapshot: Snapshot, max_rows: int) -> list[_Item]:
    worst, *others = assessment.problems
    sentence = ". ".join([problems.main_sentence(worst, snapshot), *problems.detail_sentences(worst)]) + "."
    items = [_Item(badge, SINCE_BOOT + sentence if snapshot.origin.is_since_boot else sentence, STRONG)]
    labelled = ((" Cause", cause_of(worst)), (" Impact", _impact(worst, snapshot)))
    items += [_Item((label, STRONG), words) for label, words in labelled if words]
    items += [_Item((" Also", WARNING), sentence) for sentence in problems.other_disks_sentences(worst)]
    action = best_action(worst, snapshot.origin)
    if action and len(items) + bool(others) + 1 < max_rows:
        hint = " Press e for the command." if action.command else " Press e for more."
        items.append(_Item((" Fix", STRONG), f"{action.gist}.", hint=hint))
    return items + _other_problems(others, snapshot, max(1, min(MAX_OTHER_PROBLEMS, max_rows - len(items) - 1)))


def _no_problem_items(
    badge: Span, assessment: Assessment, snapshot: Snapshot, asks_for_class: bool, scope: Scope
) -> list[_Item]:
    sentence = headline(assessment, snapshot)
    return [
        _Item(badge, sentence.replace(f" {CLASS_ADVICE}.", "") if asks_for_class else sentence),
        *(_Item((" Look at", STRONG), elsewhere.describe_lead(lead, snapshot.origin)) for lead in assessment.leads[:1]),
        *(_Item((f" {earlier.LABEL}", STRONG), each.text) for each in earlier.earlier_notes(snapshot, scope)[:1]),
    ]


def _row_counts(items: list[_Item], width: int, max_rows: int, max_rows_each: int) -> list[int]:
    """Give each item one row. Then add a row to each that needs one, from the top, for as long as rows are left."""
    wanted = [1 if each.hint else len(text.wrapped_rows(each.sentence, width)) for each in items]
    counts = [1] * len(items)
    for _ in range(max_rows_each - 1):
        for index in range(len(items)):
            counts[index] += counts[index] < wanted[index] and sum(counts) < max_rows
    return counts


def lacks_class(assessment: Assessment, snapshot: Snapshot) -> bool:
    """Return whether the verdict depends on what kind of disk this is."""
    return not assessment.problems and CLASS_ADVICE in headline(assessment, snapshot)


def _class_question() -> Line:
    choices = (span for key, (_, name) in CLASS_CHOICES.items() for span in ((f"  {key}", KEY), (f" {name}", PLAIN)))
    return [(" Which is it?", STRONG), (" Press", PLAIN), *choices]


def verdict_lines(
    assessment: Assessment,
    snapshot: Snapshot,
    width: int,
    max_rows: int,
    asks_for_class: bool,
    max_items: int | None,
    scope: Scope,
) -> list[Line]:
    word, role = verdict_state(assessment)
    badge = (f" {word} ", text.badge(role))
    if assessment.problems:
        items = _problem_items(badge, assessment, snapshot, max_rows)
    else:
        items = _no_problem_items(badge, assessment, snapshot, asks_for_class, scope)
    items = items[:max_items]
    indent = max(LABEL_WIDTH, len(badge[0]) + 1)
    free_width, lines = max(1, width - indent), list[Line]()
    max_rows_each = MAX_ROWS_EACH - (bool(assessment.problems) and max_rows < ROOMY_ROWS)
    for item, count in zip(items, _row_counts(items, free_width, max_rows - asks_for_class, max_rows_each)):
        first, *rest = text.fitting_rows(item.sentence, max(1, free_width - len(item.hint)), count)
        lines.append([item.label, (" " * (indent - len(item.label[0])) + first, item.role), (item.hint, FAINT)])
        lines += [[(" " * indent + row, item.role)] for row in rest]
    return [*lines, _class_question()] if asks_for_class else lines
