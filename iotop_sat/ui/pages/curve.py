"""The Curve tab, which plots the selected disk's latency against its throughput."""

from __future__ import annotations

from iotop_sat.render import series
from iotop_sat.render.curve import Curve, curve_lines
from iotop_sat.ui.frame import Drawing, Panel, Row
from iotop_sat.ui.page import DrawContext, Page, no_disk

TICKS = 600  # intervals plotted: 10 minutes at the default 1 s interval, multiplied by the zoom
MAX_TICKS = 3600  # limit when zoomed out: 1 hour at the default interval


def _rows(context: DrawContext) -> list[Row]:
    view, snapshot, device, slide = context.view, context.snapshot, context.selected, context.slide
    if device is None:
        return no_disk(context)
    trend = context.trend(device.name, min(TICKS * view.zoom, MAX_TICKS, snapshot.tick + 1))
    view.measure_shown = view.measure or series.measure_for(trend)
    knee_iops = next((each.per_s for each in slide.results if each.is_knee), None) if slide and device.iops else None
    curve = Curve(device, trend, view.measure_shown, snapshot.sweep, context.source.loads is not None, knee_iops)
    title = f"{device.name} latency (log scale) against throughput"
    panel = Panel("curve", lambda *size: Drawing(curve_lines(curve, *size)), title, "one mark for each sample")
    return [Row(context.height, [panel])]


PAGE = Page("curve", _rows, "v", "Curve: the selected disk's latency against its throughput", arrows="disk")
