"""An assessment as a few lines: what is wrong, how badly, since when and why, and what else is."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.assessment import Assessment
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.problem import Culprits, Problem
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import problems, text, times, who
from iotop_sat.render.causes import describe_cause
from iotop_sat.render.headline import SINCE_BOOT, headline
from iotop_sat.render.problems import role_of_state
from iotop_sat.render.text import PLAIN, STRONG, WARNING, Line, Span

INDENTED_FROM = 100  # columns
SENTENCE_ROWS, CAUSE_ROWS = 3, 2
MOST_FILE_WIDTH = 36


def _since(problem: Problem, snapshot: Snapshot) -> str:
    """What is put after the first clause."""
    length, is_ending = (
        problems.length_since(problem.since, snapshot),
        problem.is_resolving and problem.occurrences == 1,
    )
    if problem.archived_since or problem.since.at_launch or problem.since.wall_s is None:
        return "" if is_ending else problems.lasting(problem, snapshot)
    time = times.time_of_day(problem.since, snapshot.origin)
    return f" (it began at {time}, {length} ago)" if is_ending else f", since {time} ({length})"


def _doing(program: Program) -> str:
    name = who.program_name(program)
    if program.fills_log:
        return f"{name} {who.doing(program)}"
    verb = "reads" if (program.read_bytes_per_s or 0) > (program.write_bytes_per_s or 0) else "writes"
    verb = "discards" if program.discards else verb
    file = f" {text.tail_of(program.file, MOST_FILE_WIDTH)}" if program.file else ""
    share = "" if program.share is None else f", {who.share_text(program)} of the disk's time"
    return f"{name} {verb}{file}{share}" if program.moved_bytes_per_s or program.discards else f"{name}{share}"


def _culprits(blame: Blame) -> str | None:
    if blame.causing:
        first, *others = blame.causing
        return _doing(first) + (f"; and {len(others)} more" if others else "")
    return f"cgroup {blame.cgroup.path}" if blame.cgroup else None


def cause_of(problem: Problem) -> str | None:
    """None for a kind of problem that says it all by itself."""
    clauses = describe_cause(problem.because) if problem.because else []
    if problem.blame and (culprits := _culprits(problem.blame)):
        clauses.insert(0 if problem.cause in ("process", "writeback") else len(clauses), culprits)
    elif problem.cause == "writeback":
        clauses.insert(0, "cached writes are going to the disk, and their writer is not known")
    elif problem.cause == "device":
        clauses.append("the device itself, or the path to it")
    elif problem.cause == "shared":
        clauses.append(
            f"something that {len(problem.together) + 1} disks share, such as a controller, a link or the array"
        )
    if not (clauses or problem.is_resolving or problem.cause) and problem.kind.culprits is not Culprits.NONE:
        clauses.append("not known; no program stands out" if problem.blame else "not known")
    return "; ".join([*clauses, *problems.kernel_words(problem)]) or None


def _paragraph(lead: Line, sentence: Span, indent: int, width: int, most_rows: int) -> list[Line]:
    """The sentence follows `lead`, and its other rows are indented."""
    words, role = sentence
    lead_width = text.line_width(lead)
    hanging = max(0, lead_width - indent)
    first, *rest = text.fitting_rows("-" * hanging + words, max(1, width - indent), most_rows)
    return [[*lead, (first[hanging:], role)], *([(" " * indent + row, role)] for row in rest)]


def _badge(assessment: Assessment) -> Span:
    """A kind that leaves the state as it is must not read as all being well."""
    if assessment.problems and not assessment.state.is_alarm:
        return f" {assessment.problems[0].kind.name.upper()} ", text.badge(WARNING)
    return f" {assessment.state.name} ", text.badge(role_of_state(assessment.state))


def _also(problem: Problem, snapshot: Snapshot, indent: int, width: int) -> Line:
    lead = f"{'':{indent}}Also {problem.kind.name}: "
    sentence = f"{problems.problem_title(problem)}: {problems.describe_effect(problem, _since(problem, snapshot))}"
    return [(lead, WARNING), (text.shortened(sentence, width - len(lead)), PLAIN)]


def top_lines(assessment: Assessment, snapshot: Snapshot, width: int, most_others: int) -> list[Line]:
    badge = [_badge(assessment), (" ", PLAIN)]
    indent = text.line_width(badge) if width >= INDENTED_FROM else 1
    if not assessment.problems:
        return _paragraph(badge, (headline(assessment, snapshot), PLAIN), indent, width, SENTENCE_ROWS)
    worst, *others = assessment.problems
    effect = problems.describe_effect(worst, _since(worst, snapshot))
    sentence = "; ".join([f"{problems.problem_title(worst)}: {effect}", *problems.details_of(worst)])
    sentence = SINCE_BOOT + sentence if snapshot.origin.is_since_boot else sentence
    lines = _paragraph(badge, (sentence, STRONG), indent, width, SENTENCE_ROWS)
    if cause := cause_of(worst):
        lines += _paragraph([(f"{'':{indent}}Cause: ", WARNING)], (cause, PLAIN), indent, width, CAUSE_ROWS)
    listed = others if len(others) <= most_others else others[: most_others - 1]
    lines += [_also(problem, snapshot, indent, width) for problem in listed]
    if rest := others[len(listed) :]:
        names = ", ".join(map(problems.problem_name, rest))
        lead = f"{'':{indent}}And {units.plural(len(rest), 'more problem')}: "
        lines.append([(lead, WARNING), (text.shortened(names, width - len(lead)), PLAIN)])
    return lines
