"""The curve page, which plots the selected device's latency against its throughput."""

from __future__ import annotations

from iotop_sat.render import series
from iotop_sat.render.curve import Curve, curve_lines
from iotop_sat.render.text import FAINT, Line
from iotop_sat.ui import devices
from iotop_sat.ui.hints import Hint, Mode
from iotop_sat.ui.page import Arrows, DrawContext, Page

TICKS = 600  # intervals plotted: 10 minutes at the default 1 s interval, multiplied by the zoom
MAX_TICKS = 3600  # limit when zoomed out: 1 hour at the default interval


def _lines(context: DrawContext) -> list[Line]:
    view, snapshot = context.view, context.snapshot
    selected = devices.resolve_selection(view, devices.listed(view, snapshot))
    if selected is None:
        return [[(" no device is selected", FAINT)]]
    trend = context.trend(selected.name, min(TICKS * view.zoom, MAX_TICKS, snapshot.tick + 1))
    view.measure_shown = view.measure or series.measure_for(trend)
    curve = Curve(selected, trend, view.measure_shown, snapshot.sweep, can_sweep=context.source.loads is not None)
    return curve_lines(curve, context.width, context.height - 1)  # minus the title row


PAGE = Page(
    key="v",
    title="curve",
    help="plot the selected device's latency against its throughput",
    lines=_lines,
    hint=Hint("curve", {Mode.LIVE: 38, Mode.PAUSED: 55, Mode.REPLAY: 95}),
    arrows=Arrows.SELECT_DEVICE,
)
