"""The timeline page, which lists events with the latest first."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.judge.timeline import Entry
from iotop_sat.render.text import FAINT, Line
from iotop_sat.render.timeline import entry_lines
from iotop_sat.ui.page import DrawContext, Page

MAX_ENTRIES = 500  # limits drawing time: a replay keeps every entry, and each frame formats all the listed ones
MAX_ROWS_PER_ENTRY = 5


def latest_first(entries: Sequence[Entry], context: DrawContext, rows_each: int) -> list[Line]:
    origin = context.snapshot.origin
    return [line for entry in reversed(entries) for line in entry_lines(entry, origin, context.width, rows_each)]


def _lines(context: DrawContext) -> list[Line]:
    entries = context.timeline()[-MAX_ENTRIES:]
    return latest_first(entries, context, MAX_ROWS_PER_ENTRY) or [[(" nothing has happened yet", FAINT)]]


PAGE = Page(key="l", title="timeline", help="show the timeline of all events", lines=_lines, shows_verdict=True)
