"""Processes and cgroups by I/O."""

from __future__ import annotations

from iotop_sat.render.text import Line
from iotop_sat.render.who import who_page
from iotop_sat.ui.hints import Hint, Mode
from iotop_sat.ui.page import Context, Page


def _lines(context: Context) -> list[Line]:
    return who_page(context.snapshot.who, context.assessment.causing, context.width)


PAGE = Page(
    key="w",
    title="who",
    help="who: processes and cgroups by I/O",
    lines=_lines,
    hint=Hint("who", {Mode.LIVE: 70, Mode.REPLAY: 90}),
    needs_process_scans=True,
)
