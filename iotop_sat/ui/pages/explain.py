"""The explain page, which shows the evidence for the selected device's state."""

from __future__ import annotations

from iotop_sat.render.explain_page import explain_page
from iotop_sat.render.text import FAINT, Line
from iotop_sat.ui import devices
from iotop_sat.ui.hints import Hint, Mode
from iotop_sat.ui.page import Arrows, DrawContext, Page


def _lines(context: DrawContext) -> list[Line]:
    selected = devices.resolve_selection(context.view, devices.listed(context.view, context.snapshot))
    lines = explain_page(selected, context.assessment, context.snapshot, context.width)
    return lines or [[(" no device is selected", FAINT)]]


PAGE = Page(
    key="e",
    title="explain",
    help="explain the selected device's state",
    lines=_lines,
    hint=Hint(lambda source, view: "explain" if source.controls else None, {Mode.LIVE: 36, Mode.PAUSED: 50}),
    shows_verdict=True,
    arrows=Arrows.SELECT_DEVICE,
)
