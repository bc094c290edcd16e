"""Assembles the lines of the whole screen."""

from __future__ import annotations

from iotop_sat.judge.assessment import assess
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import text
from iotop_sat.render.text import FAINT, PLAIN, Line
from iotop_sat.sources.source import Source
from iotop_sat.ui import header, hidden_verdict, keys, messages
from iotop_sat.ui.footer import footer
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.page import DrawContext, Page
from iotop_sat.ui.pages import TABS, page_of
from iotop_sat.ui.pages.overview import overview
from iotop_sat.ui.screen_parts import OverviewTarget, ScreenPart, ScreenParts, Target, stacked, target_among
from iotop_sat.ui.view import View

_EMPTY = ScreenPart([])


def screen_parts(source: Source, view: View, snapshot: Snapshot | None, *, width: int, height: int) -> ScreenParts:
    """Return the status line, the body and the footer, which together have exactly `height` lines."""
    if snapshot is None:
        waiting = ScreenPart([[(f" iosat  {source.label}  waiting for the first interval…", FAINT)]])
        return ScreenParts(_fit_height(waiting, min(1, height)), _fit_height(_EMPTY, max(0, height - 1)), _EMPTY)
    slide = source.controls.slide() if source.controls else None
    if slide and slide.is_question:
        snapshot = hidden_verdict.without_verdict(snapshot)
    context = DrawContext(source, view, snapshot, assess(snapshot, view.scope), keys.HELP, slide, width, height)
    status, keys_line = ScreenPart([header.status_line(context)]), footer(context)
    if height < 2:
        return ScreenParts(_fit_height(status, height), _EMPTY, _EMPTY)
    return ScreenParts(status, _body(context._replace(height=height - 2)), keys_line)


def _body(context: DrawContext) -> ScreenPart:
    """Return the verdict, the current page and the messages. If rows are short, a proposed load's plan has priority."""
    view, height = context.view, context.height
    top, bottom = header.header_lines(context), messages.message_lines(context)
    top = top[: max(0, height - len(bottom)) if view.proposal else height]
    bottom = bottom[max(0, len(top) + len(bottom) - height) :]
    context = context._replace(height=height - len(top) - len(bottom))
    page = page_of(view)
    middle = _titled_and_scrolled(page, context) if page else overview(context)
    return stacked(ScreenPart(top), _fit_height(middle, context.height), ScreenPart(bottom))


def _tabs(page: Page, width: int, position: str) -> tuple[Line, list[tuple[int, Target]]]:
    tabs: list[tuple[str, Target]] = [(OverviewTarget().title, OverviewTarget())]
    tabs += [(each.title, Key(each.key)) for each in (TABS if page.is_tab else [page])]
    line = [(f" {title} ", text.badge(PLAIN) if title == page.title else FAINT) for title, _ in tabs]
    spots: list[tuple[int, Target]] = [(len(title) + 2, key) for title, key in tabs]
    return text.ends(line, [(f" {position}" if position else "", FAINT)], width, ("─", FAINT)), spots


def _titled_and_scrolled(page: Page, context: DrawContext) -> ScreenPart:
    view, rows = context.view, max(1, context.height - 1)  # minus the title row
    lines = (
        [[(f" {hidden_verdict.NOTICE}", FAINT)]]
        if page.shows_verdict and context.hides_verdict
        else page.lines(context)
    )
    view.page_rows = rows
    view.scroll = max(0, min(view.scroll, len(lines) - rows))
    position = f"PgDn: lines {view.scroll + 1}-{view.scroll + rows} of {len(lines)}" if len(lines) > rows else ""
    title, spots = _tabs(page, context.width, position)
    return ScreenPart(
        [title, *lines[view.scroll : view.scroll + rows]], lambda x, y: None if y else target_among(spots, x)
    )


def _fit_height(part: ScreenPart, height: int) -> ScreenPart:
    return part._replace(lines=(part.lines + [[]] * height)[:height])
