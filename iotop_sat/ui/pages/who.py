"""The who page, which lists the processes, units and files that use the selected device."""

from __future__ import annotations

from iotop_sat.render.text import FAINT, Line
from iotop_sat.render.who_page import who_page
from iotop_sat.ui import devices
from iotop_sat.ui.hints import Hint, Mode
from iotop_sat.ui.page import Arrows, DrawContext, Page


def _lines(context: DrawContext) -> list[Line]:
    selected = devices.resolve_selection(context.view, devices.listed(context.view, context.snapshot))
    if selected is None:
        return [[(" no device is selected", FAINT)]]
    rows = context.height - 1  # minus the title row
    return who_page(selected, context.snapshot, context.width, rows, with_marks=not context.hides_verdict)


PAGE = Page(
    key="w",
    title="who",
    help="show who uses the selected device, by process, unit and file",
    lines=_lines,
    hint=Hint("who", {Mode.LIVE: 37, Mode.REPLAY: 90}),
    arrows=Arrows.SELECT_DEVICE,
    needs_process_scans=True,
)
