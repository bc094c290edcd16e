"""The summary page, which copies a summary for a ticket to the clipboard and shows the copied text."""

from __future__ import annotations

from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render.text import Line, wrapped
from iotop_sat.sources.source import Source
from iotop_sat.summary import summary
from iotop_sat.ui.hints import Hint, Mode
from iotop_sat.ui.page import DrawContext, Page
from iotop_sat.ui.view import View


def _text(source: Source, view: View, snapshot: Snapshot) -> str:
    return summary(snapshot, view.scope, source.history.entries(until_tick=snapshot.tick))


def _lines(context: DrawContext) -> list[Line]:
    return [line for row in context.view.copied.splitlines() for line in wrapped(row, context.width)]


PAGE = Page(
    key="c",
    title="summary, sent to the clipboard",
    help="show a summary, and copy it to the terminal's clipboard",
    lines=_lines,
    hint=Hint("copy", {Mode.LIVE: 100, Mode.PAUSED: 60, Mode.REPLAY: 100}),
    is_tab=False,
    shows_verdict=True,
    to_copy=_text,
)
