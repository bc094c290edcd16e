"""The whole screen, as lines."""

from __future__ import annotations

from iotop_sat.judge.assessment import assess
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import text
from iotop_sat.render.text import FAINT, PLAIN, Line
from iotop_sat.sources.source import Source
from iotop_sat.ui import header, hiding, keys, messages
from iotop_sat.ui.footer import footer
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.page import Context, Page
from iotop_sat.ui.pages import TABS
from iotop_sat.ui.pages.overview import overview
from iotop_sat.ui.parts import Part, Parts, Target, target_among
from iotop_sat.ui.view import View

_NOTHING = Part([])
_OVERVIEW_TAB = ("devices", Key("escape"))


def screen_parts(source: Source, view: View, snapshot: Snapshot | None, *, width: int, height: int) -> Parts:
    """Exactly `height` lines in all."""
    if snapshot is None:
        waiting = Part([[(f" iosat  {source.label}  waiting for the first interval…", FAINT)]])
        return Parts(_NOTHING, _NOTHING, _filling(waiting, height), _NOTHING)
    slide = source.controls.slide() if source.controls else None
    if slide and slide.is_question:
        snapshot = hiding.without_verdict(snapshot)
    context = Context(source, view, snapshot, assess(snapshot, view.scope), keys.HELP, slide, width, height)
    top, bottom = header.header_lines(context), _footer(context)
    if view.proposal:  # a plan comes before all else
        top = top[: max(0, height - len(bottom.lines))]
    top = top[:height]
    bottom = bottom._replace(lines=bottom.lines[max(0, len(top) + len(bottom.lines) - height) :])
    context = context._replace(height=height - len(top) - len(bottom.lines))
    table, body = (_NOTHING, _titled_and_scrolled(view.page, context)) if view.page else overview(context)
    table = table._replace(lines=table.lines[: context.height])
    return Parts(Part(top), table, _filling(body, context.height - len(table.lines)), bottom)


def _footer(context: Context) -> Part:
    above, (line, spots) = messages.message_lines(context), footer(context)
    return Part([*above, line], lambda x, y: target_among(spots, x) if y == len(above) else None)


def _tabs(page: Page, width: int, position: str) -> tuple[Line, list[tuple[int, Target]]]:
    tabs = [_OVERVIEW_TAB, *((each.title, Key(each.key)) for each in (TABS if page.is_tab else [page]))]
    line = [(f" {title} ", text.badge(PLAIN) if title == page.title else FAINT) for title, _ in tabs]
    spots: list[tuple[int, Target]] = [(len(title) + 2, key) for title, key in tabs]
    return text.ends(line, [(f" {position}" if position else "", FAINT)], width, ("─", FAINT)), spots


def _titled_and_scrolled(page: Page, context: Context) -> Part:
    view, rows = context.view, max(1, context.height - 1)  # less the title
    lines = [[(f" {hiding.NOTICE}", FAINT)]] if page.tells_verdict and context.hides_verdict else page.lines(context)
    view.scroll = max(0, min(view.scroll, len(lines) - rows))
    position = f"PgDn: lines {view.scroll + 1}-{view.scroll + rows} of {len(lines)}" if len(lines) > rows else ""
    title, spots = _tabs(page, context.width, position)
    return Part([title, *lines[view.scroll : view.scroll + rows]], lambda x, y: None if y else target_among(spots, x))


def _filling(part: Part, height: int) -> Part:
    return part._replace(lines=(part.lines + [[]] * height)[:height])
