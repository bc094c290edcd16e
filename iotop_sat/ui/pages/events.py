"""The Events tab, and the panel of the latest events on the Overview tab."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.judge.timeline import Entry
from iotop_sat.render.text import FAINT, Line
from iotop_sat.render.timeline import entry_lines
from iotop_sat.ui.frame import BORDER, Drawing, Panel, Row
from iotop_sat.ui.page import DrawContext, Page, scrolling
from iotop_sat.ui.panels import earlier

MAX_ENTRIES = 500  # limits drawing time: a replay keeps every entry, and each frame formats all the listed ones
MAX_ROWS_PER_ENTRY = 5
TITLE = "Events, latest first"


def _lines(entries: Sequence[Entry], context: DrawContext, width: int, rows_each: int) -> list[Line]:
    origin = context.snapshot.origin
    lines = [line for entry in reversed(entries) for line in entry_lines(entry, origin, width, rows_each)]
    return lines or [[(" Nothing has happened yet.", FAINT)]]


def latest(name: str, context: DrawContext, timeline: list[Entry]) -> Panel:
    def draw(width: int, height: int) -> Drawing:
        entries = sorted(timeline[-max(1, height) :], key=lambda entry: entry.onset.wall_s or entry.onset.clock_s)
        return Drawing(_lines(entries, context, width, max(1, min(MAX_ROWS_PER_ENTRY, height // max(1, len(entries))))))

    return Panel(name, draw, TITLE)


def _rows(context: DrawContext) -> list[Row]:
    lines = _lines(context.timeline()[-MAX_ENTRIES:], context, context.width, MAX_ROWS_PER_ENTRY)
    context.view.incidents = incidents = earlier.incidents_of(context)
    most = context.height - min(BORDER + len(lines), context.height // 3)
    above = min(most, BORDER + len(incidents) + earlier.DETAIL_ROWS) if incidents else 0
    below = context.height - above
    events = scrolling("text", TITLE, lines, context.view, below)
    if not incidents:
        return [Row(below, [events])]
    events = events._replace(note=events.note.replace("↑↓", "PgUp PgDn"))
    return [Row(above, [earlier.selectable(context, incidents)]), Row(below, [events])]


PAGE = Page(
    "events", _rows, "l", "Events: when each problem began and ended, and earlier incidents", shows_verdict=True
)
