"""The lines above the body of the screen: the status line and the headline."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.render import text, times
from iotop_sat.render.figures import system_figures
from iotop_sat.render.headline import headline
from iotop_sat.render.roles import role_of_kind, role_of_state
from iotop_sat.render.text import NOTICE, PLAIN, STRONG, Line, Span
from iotop_sat.ui.page import Context

# A long host name gives way to the figures.
LEAST_HOST_WIDTH = 12
HOST_ONE_COLUMN_IN = 6


def status_line(context: Context) -> Line:
    snapshot, width = context.snapshot, context.width
    host = text.clipped(snapshot.origin.host or "", max(LEAST_HOST_WIDTH, width // HOST_ONE_COLUMN_IN))
    now = times.time_of_day(snapshot.now, snapshot.origin)
    start = [(" iosat ", STRONG), (f"{host}  {now}".lstrip(), PLAIN)]
    status, role = _source_status(context)
    room = width - text.line_width(start) - len(f" {status} ")
    figures = ""
    for figure in (f"io load {units.queue(snapshot.io_load)}", *system_figures(snapshot)):
        if len(longer := f"{figures}  {figure}") <= room:
            figures = longer
    return text.ends([*start, (figures, PLAIN)], [(f"{status} ", role)], width)


def headline_lines(context: Context) -> list[Line]:
    """Two rows, or three. The second is kept even when empty, so that the table seldom moves."""
    assessment = context.assessment
    badge, role = f" {assessment.state.name} ", role_of_state(assessment.state)
    sentence_role = role_of_kind(assessment.problems[0].kind) if assessment.problems else PLAIN
    first, *rest = text.wrapped_rows(f"{badge} {headline(assessment, context.snapshot)}", context.width)
    lines = [[(badge, text.badge(role)), (first[len(badge) :], sentence_role)]]
    lines.append([(f" {rest[0]}", sentence_role)] if rest else [])
    if len(rest) > 1:
        lines.append([(f" {' '.join(rest[1:])}", sentence_role)])
    return lines


def _source_status(context: Context) -> Span:
    source, view, snapshot = context.source, context.view, context.snapshot
    latest = source.history.latest or snapshot
    if source.plays:
        doing = f"x{view.speed}" if view.playing else "paused"
        more_to_come = "" if source.complete else "+"
        return f"{source.label} {doing} {snapshot.tick + 1}/{latest.tick + 1}{more_to_come}", NOTICE
    if view.cursor is not None:
        status = "SIMULATED PAUSED" if snapshot.origin.simulated else "PAUSED"
        if latest.clock_s > snapshot.clock_s:
            status += f" -{units.duration(latest.clock_s - snapshot.clock_s)}"
        return status, NOTICE
    status = source.label
    if source.tracing:
        status += " traced"
    elif snapshot.origin.unseen:
        status += " not root"
    if source.complete:
        status += " ended"
    return status, NOTICE if snapshot.origin.simulated else STRONG
