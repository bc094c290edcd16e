"""The whole screen, as lines."""

from __future__ import annotations

from iotop_sat.judge.assessment import assess
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import text
from iotop_sat.render.text import FAINT, Line
from iotop_sat.sources.source import Source
from iotop_sat.ui import header, keys, messages
from iotop_sat.ui.footer import footer
from iotop_sat.ui.page import Context, Page
from iotop_sat.ui.pages.overview import overview
from iotop_sat.ui.view import View


def screen_lines(source: Source, view: View, snapshot: Snapshot | None, *, width: int, height: int) -> list[Line]:
    """Exactly `height` lines. They may be too wide, and their text is not yet safe: see `text.fitted`."""
    if snapshot is None:
        return _exactly(height, [[(f" iosat  {source.label}  waiting for the first interval…", FAINT)]])
    context = Context(
        source=source,
        view=view,
        snapshot=snapshot,
        assessment=assess(snapshot, view.scope),
        key_help=keys.HELP,
        width=width,
        height=height,
    )
    top = [header.status_line(context), *header.headline_lines(context)]
    caption = [] if view.page else messages.caption_lines(context)
    bottom = [*caption, *messages.message_lines(context), footer(context)]
    context = context._replace(height=max(0, height - len(top) - len(bottom)))
    body = _titled_and_scrolled(view.page, context) if view.page else overview(context)
    lines = top + _exactly(context.height, body) + bottom
    return lines[len(lines) - height :] if view.proposal else lines[:height]  # a plan comes before all else


def _titled_and_scrolled(page: Page, context: Context) -> list[Line]:
    view, lines = context.view, page.lines(context)
    rows = max(1, context.height - 1)  # less the title
    view.scroll = max(0, min(view.scroll, len(lines) - rows))
    position = f"lines {view.scroll + 1}-{view.scroll + rows} of {len(lines)}" if len(lines) > rows else ""
    return [text.rule(page.title, context.width, position), *lines[view.scroll : view.scroll + rows]]


def _exactly(height: int, lines: list[Line]) -> list[Line]:
    return (lines + [[]] * height)[:height]
