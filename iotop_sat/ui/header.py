"""The top of the screen: the line with the tabs, and the verdict."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.render import earlier, text, times
from iotop_sat.render.device_notes import system_figures
from iotop_sat.render.states import verdict_state
from iotop_sat.render.text import BUSY, FAINT, GOOD, KEY, NOTICE, PLAIN, STRONG, Line, Span
from iotop_sat.render.unseen import lacks_root
from iotop_sat.render.verdict import lacks_class, verdict_lines
from iotop_sat.ui import hidden_verdict
from iotop_sat.ui.frame import BORDER, Drawing, Panel, Row, fixed
from iotop_sat.ui.page import DrawContext
from iotop_sat.ui.view import SHRINK_TICKS

NAME: Span = (" iosat ", KEY)
HOST_FROM_WIDTH, MAX_HOST_WIDTH = 110, 20  # the title of the table of disks has the host at any width
BORDER_FROM_HEIGHT = 32
MIN_VERDICT_ROWS, VERDICT_SHARE = 4, 0.3  # the verdict's row limit is this share of the height, or 4 rows


def brand(context: DrawContext) -> Line:
    host = context.snapshot.origin.host
    return [
        NAME,
        (f"{text.clipped(host, MAX_HOST_WIDTH)}  " if host and context.width >= HOST_FROM_WIDTH else "", STRONG),
    ]


def status(context: DrawContext, width: int, height: int) -> Drawing:
    """Return what the source is doing, after the time and as many of the system's figures as fit."""
    snapshot, (words, role) = context.snapshot, _source_status(context)
    now = f"{times.time_of_day(snapshot.now, snapshot.origin)} "
    if len(now + words) >= width and not context.slide:
        words = words.removeprefix(f"{context.source.label} ")
    now = now if len(now + words) < width else ""
    free_width, figures = width - len(f" {now}{words} "), ""
    for figure in (*system_figures(snapshot), f"io load {units.queue_depth(snapshot.io_load)}"):
        if len(longer := f"{figures}{figure}  ") <= free_width:
            figures = longer
    return Drawing([text.ends([], [(figures, FAINT), (now, PLAIN), (f"{words} ", role)], width)])


def _max_items(context: DrawContext) -> int | None:
    if context.slide and context.slide.experiment:  # no cause or impact: an experiment has only one program
        return 1
    return 2 if context.view.is_projector else None


def verdict_row(context: DrawContext) -> Row:
    view, snapshot, assessment = context.view, context.snapshot, context.assessment
    border = BORDER if context.height >= BORDER_FROM_HEIGHT else 0
    word, role = verdict_state(assessment)
    asks_for_class = not context.slide and lacks_class(assessment, snapshot)
    view.device_needing_class = assessment.reading.name if asks_for_class and assessment.reading else None
    if context.hides_verdict:
        word, role, lines = "?", PLAIN, [[(" ? ", text.badge(NOTICE)), (f" {hidden_verdict.NOTICE}", FAINT)]]
    else:
        max_rows = max(MIN_VERDICT_ROWS, int(VERDICT_SHARE * context.height))
        lines = verdict_lines(
            assessment, snapshot, context.width - border, max_rows, asks_for_class, _max_items(context), view.scope
        )
    # Healthy states share one height, because a quiet host moves between them all the time.
    is_healthy = not assessment.problems and role in (FAINT, GOOD, BUSY)
    same = (
        "" if is_healthy else word,
        context.hides_verdict,
        view.is_projector,
        context.width,
        context.height,
        snapshot.tick // SHRINK_TICKS,
    )
    height = border + view.steady("verdict", len(lines), same)
    return Row(height, [Panel("verdict", fixed(lines), "Verdict" if border else "", role=role)])


def _source_status(context: DrawContext) -> Span:
    source, view, snapshot = context.source, context.view, context.snapshot
    latest = source.history.latest or snapshot
    if source.plays:
        doing = f"x{view.speed}" if view.playing else "paused"
        if source.opens_at_s:
            day = earlier.local_time(snapshot.wall_s or 0, "%b %d")
            return f"{source.label} {day}{f' {doing}' if view.playing else ''}", text.badge(NOTICE)
        more_to_come = "" if source.complete else "+"
        return f"{source.label} {doing} {snapshot.tick + 1}/{latest.tick + 1}{more_to_come}", NOTICE
    if view.cursor is not None:
        words = "SIMULATED PAUSED" if snapshot.origin.simulated else "PAUSED"
        if latest.clock_s > snapshot.clock_s:
            words += f" -{units.duration(latest.clock_s - snapshot.clock_s)}"
        return words, text.badge(NOTICE)
    words = source.label
    if source.controls and source.controls.is_stopped:
        words += " STOPPED"
    elif source.tracing:
        words += " traced"
    elif lacks_root(snapshot.origin):
        words += " not root"
    if source.complete:
        words += " ended"
    return words, NOTICE if snapshot.origin.simulated else STRONG
