"""The verdict as text on a terminal: the state, the headline, the cause, the fix, and any other problems."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.assessment import Assessment
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.problem import CulpritPolicy, Problem
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.stack import is_nfs_name
from iotop_sat.render import elsewhere, problems, text, who
from iotop_sat.render.actions import best_action, command_lines, current_undos
from iotop_sat.render.causes import describe_cause
from iotop_sat.render.headline import SINCE_BOOT, headline
from iotop_sat.render.owners import cgroup_title, in_owner
from iotop_sat.render.states import verdict_state
from iotop_sat.render.text import NOTICE, PLAIN, STRONG, WARNING, Line, Span

MIN_WIDTH_TO_INDENT = 100  # from this many columns, all rows line up after the badge
SENTENCE_ROWS, CAUSE_ROWS = 3, 2
MAX_FILE_WIDTH = 36


def _what_it_does(program: Program) -> str:
    owner = in_owner(program.container, program.unit) if program.name not in (program.container, program.unit) else ""
    name, are = who.program_name(program) + owner, "is"
    if program.space:
        return f"{name} {who.describe_space_use(program.space, text.tail_of(program.space.file, MAX_FILE_WIDTH))}"
    if program.deletes:
        return f"{name} is deleting files"
    if program.fills_log:
        return f"{name} {who.describe_load(program)}"
    if program.name and program.pid is None:
        are = "are"
        name = (
            f"short-lived {program.name} processes{owner}, started by {program.parent},"
            if program.parent
            else f"several {program.name} processes{owner}"
        )
    verb = "reading" if (program.read_bytes_per_s or 0) > (program.write_bytes_per_s or 0) else "writing"
    verb = "discarding" if program.discards else verb
    file = f" {text.tail_of(program.file, MAX_FILE_WIDTH)}" if program.file else ""
    share = "" if program.share is None else f" ({who.share_text(program)} of disk time)"
    share += f", mostly from its {program.thread} threads" if program.thread else ""
    return (
        f"{name} {are} {verb}{file}{share}"
        if program.moved_bytes_per_s or program.discards
        else name.rstrip(",") + share
    )


def _culprits(blame: Blame) -> str | None:
    if blame.causing:
        first, *others = blame.causing
        return _what_it_does(first) + (f", with {units.plural(len(others), 'other program')}" if others else "")
    return cgroup_title(blame.cgroup.path, blame.cgroup.container) if blame.cgroup else None


def cause_of(problem: Problem) -> str | None:
    """Return the text of the "Cause:" line, or None if the kind of problem needs no cause."""
    causes = [describe_cause(problem.cause_evidence)] if problem.cause_evidence else []
    if problem.blame and problem.cause != "rebuild" and (culprits := _culprits(problem.blame)):
        causes.insert(0 if problem.cause in ("process", "writeback") else len(causes), culprits)
    elif problem.cause == "writeback":
        causes.insert(0, "writeback of dirty pages from an unknown program")
    elif problem.cause == "device":
        is_nfs = is_nfs_name(problem.device or "")
        causes.append("the NFS server, or the network" if is_nfs else "the device itself, or the path to it")
    elif problem.cause == "shared":
        disks = len(problem.together) + 1
        causes.append(f"something that {disks} disks share, such as a controller, a link or a storage array")
    if not (causes or problem.is_resolving or problem.cause) and problem.kind.culprits is not CulpritPolicy.NONE:
        causes.append("unknown, and no program stands out" if problem.blame else "unknown")
    return ". ".join(filter(None, [". Also, ".join(causes), *problems.kernel_log_sentences(problem)])) or None


def _paragraph(lead: Line, sentence: Span, indent: int, width: int, max_rows: int) -> list[Line]:
    """Wrap the sentence so that it starts after `lead`, and indent its other rows."""
    words, role = sentence
    lead_width = text.line_width(lead)
    hanging = max(0, lead_width - indent)
    first, *rest = text.fitting_rows("-" * hanging + words, max(1, width - indent), max_rows)
    return [[*lead, (first[hanging:], role)], *([(" " * indent + row, role)] for row in rest)]


def _also(problem: Problem, snapshot: Snapshot, indent: int, width: int) -> Line:
    lead = f"{'':{indent}}Also: "
    sentence = problems.main_sentence(problem, snapshot)
    return [(lead, WARNING), (text.shortened(sentence, width - len(lead)), PLAIN)]


def _fix(problem: Problem, snapshot: Snapshot, indent: int, width: int) -> list[Line]:
    action = best_action(problem, snapshot.origin)
    if action is None:
        return []
    lead = [(f"{'':{indent}}Fix: ", WARNING)]
    return [*_paragraph(lead, (action.text, PLAIN), indent, width, SENTENCE_ROWS), *command_lines(action, width)]


def top_lines(assessment: Assessment, snapshot: Snapshot, width: int, max_others: int) -> list[Line]:
    badge = [(f" {verdict_state(assessment)[0]}  ", PLAIN)]
    indent = text.line_width(badge) if width >= MIN_WIDTH_TO_INDENT else 1
    if not assessment.problems:
        lines = _paragraph(badge, (headline(assessment, snapshot), PLAIN), indent, width, SENTENCE_ROWS)
        for undo in current_undos(assessment, snapshot.origin):
            lines += [*text.wrapped(undo.text, width), *command_lines(undo, width)]
        for found in assessment.leads[:1]:
            label, words = f"{'':{indent}}{elsewhere.LABEL}: ", elsewhere.describe_lead(found, snapshot.origin)
            lines += _paragraph([(label, NOTICE)], (words, PLAIN), indent, width, CAUSE_ROWS)
        return lines
    worst, *others = assessment.problems
    details = [*problems.impact_sentences(worst), *problems.detail_sentences(worst)]
    sentence = ". ".join([problems.main_sentence(worst, snapshot), *details]) + "."
    sentence = SINCE_BOOT + sentence if snapshot.origin.is_since_boot else sentence
    lines = _paragraph(badge, (sentence, STRONG), indent, width, SENTENCE_ROWS)
    if cause := cause_of(worst):
        lines += _paragraph([(f"{'':{indent}}Cause: ", WARNING)], (cause, PLAIN), indent, width, CAUSE_ROWS)
    lines += _fix(worst, snapshot, indent, width)
    listed, rest = problems.split_to_fit(others, max_others)
    lines += [_also(problem, snapshot, indent, width) for problem in listed]
    if rest:
        names = ", ".join(map(problems.problem_name, rest))
        lead = f"{'':{indent}}And {units.plural(len(rest), 'more problem')}: "
        lines.append([(lead, WARNING), (text.shortened(names, width - len(lead)), PLAIN)])
    return lines
