"""The lines above the body of the screen: the status line, the demo's caption, and the verdict."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.slides import Slide
from iotop_sat.render import text, times
from iotop_sat.render.device_notes import system_figures
from iotop_sat.render.text import CHART, FAINT, NOTICE, PLAIN, STRONG, Line, Span
from iotop_sat.render.top_lines import top_lines
from iotop_sat.render.unseen import lacks_root
from iotop_sat.ui import hidden_verdict
from iotop_sat.ui.page import DrawContext

# A long host name is clipped to 1/6 of the width, but not below 12 columns, to leave space for the figures.
MIN_HOST_WIDTH = 12
HOST_WIDTH_DIVISOR = 6
MIN_VERDICT_ROWS = 2  # padded with an empty row if necessary, so that the table below rarely moves
OTHER_PROBLEMS_HEIGHT_DIVISOR = 7  # problems other than the main one get at most 1/7 of the rows


def status_line(context: DrawContext) -> Line:
    snapshot, width = context.snapshot, context.width
    host = text.clipped(snapshot.origin.host or "", max(MIN_HOST_WIDTH, width // HOST_WIDTH_DIVISOR))
    now = times.time_of_day(snapshot.now, snapshot.origin)
    start = [(" iosat ", STRONG), (f"{host}  {now}".lstrip(), PLAIN)]
    status, role = _source_status(context)
    free_width = width - text.line_width(start) - len(f" {status} ")
    figures = ""
    for figure in (f"io load {units.queue_depth(snapshot.io_load)}", *system_figures(snapshot)):
        if len(longer := f"{figures}  {figure}") <= free_width:
            figures = longer
    return text.ends([*start, (figures, PLAIN)], [(f"{status} ", role)], width)


def _caption_lines(slide: Slide, width: int) -> list[Line]:
    """Return the demo's caption as a coloured band that is as wide as the screen and at least 2 rows high."""
    role = text.badge(NOTICE if slide.is_question else CHART)
    rows = text.wrapped_rows(f"{slide.title[0].upper()}{slide.title[1:]}. {slide.narration}", width - 2)
    return [[(text.left(f" {row}", width), role)] for row in (*rows, "")[: max(2, len(rows))]]


def _verdict_lines(context: DrawContext) -> list[Line]:
    if context.hides_verdict:
        return [[(" ? ", text.badge(NOTICE)), (f" {hidden_verdict.NOTICE}", FAINT)]]
    max_others = max(1, context.height // OTHER_PROBLEMS_HEIGHT_DIVISOR)
    lines = top_lines(context.assessment, context.snapshot, context.width, max_others)
    return lines + [[]] * (MIN_VERDICT_ROWS - len(lines))


def header_lines(context: DrawContext) -> list[Line]:
    caption = _caption_lines(context.slide, context.width) if context.slide else []
    return [*caption, *_verdict_lines(context)]


def _source_status(context: DrawContext) -> Span:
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
    if source.controls and source.controls.is_stopped:
        status += " STOPPED"
    elif source.tracing:
        status += " traced"
    elif lacks_root(snapshot.origin):
        status += " not root"
    if source.complete:
        status += " ended"
    return status, NOTICE if snapshot.origin.simulated else STRONG
