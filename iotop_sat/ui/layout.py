"""The whole screen, as lines."""

from __future__ import annotations

from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import text
from iotop_sat.render.explain_page import explain_page
from iotop_sat.render.headline import verdict
from iotop_sat.render.text import FAINT, Line
from iotop_sat.render.timeline import entry_line
from iotop_sat.render.who import who_page
from iotop_sat.sources.source import Source
from iotop_sat.ui import chrome
from iotop_sat.ui.help import help_page
from iotop_sat.ui.overview import overview
from iotop_sat.ui.view import View

_TITLES = {
    "help": "help",
    "who": "who",
    "explain": "explain",
    "summary": "summary, sent to the clipboard",
    "events": "timeline",
}


def _page_lines(source: Source, view: View, snapshot: Snapshot, width: int) -> list[Line]:
    if view.page == "help":
        return help_page(width)
    if view.page == "who":
        return who_page(snapshot.who, width)
    if view.page == "summary":
        return [line for row in view.summary.splitlines() for line in text.wrapped(row, width)]
    if view.page == "events":
        entries = reversed(source.history.entries()[-500:])
        return [entry_line(entry, snapshot.origin) for entry in entries] or [[(" nothing has happened yet", FAINT)]]
    selected = view.settle_selection(*view.devices(snapshot))
    return explain_page(selected, snapshot, width) if selected else [[(" no device is selected", FAINT)]]


def _page(source: Source, view: View, snapshot: Snapshot, width: int, height: int) -> list[Line]:
    lines, rows = _page_lines(source, view, snapshot, width), max(1, height - 1)
    view.scroll = max(0, min(view.scroll, len(lines) - rows))
    more = f"lines {view.scroll + 1}-{view.scroll + rows} of {len(lines)}" if len(lines) > rows else ""
    return [text.rule(_TITLES[view.page or "help"], width, more), *lines[view.scroll : view.scroll + rows]]


def screen_lines(source: Source, view: View, snapshot: Snapshot | None, width: int, height: int) -> list[Line]:
    """Exactly `height` lines. They may be too wide, and their text is not yet safe: see `text.fitted`."""
    if snapshot is None:
        lines: list[Line] = [[(f" iosat  {source.label}  waiting for the first interval…", FAINT)]]
        return (lines + [[]] * height)[:height]
    found = verdict(snapshot, view.scope.watched(snapshot))
    top = [chrome.header(source, view, snapshot, width), *chrome.verdict_lines(found, width)]
    bottom = [*chrome.message_lines(view, snapshot, width), chrome.footer(source, view, width)]
    if view.page is None:
        bottom = chrome.caption_lines(source, width) + bottom
    rows = max(0, height - len(top) - len(bottom))
    if view.page:
        body = _page(source, view, snapshot, width, rows)
    else:
        body = overview(source.history, view, snapshot, found, width, rows)
    return (top + (body + [[]] * rows)[:rows] + bottom)[:height]
