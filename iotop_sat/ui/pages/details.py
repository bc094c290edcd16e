"""The Details tab: what to do about the selected disk, the evidence for its state, and its heat map."""

from __future__ import annotations

from iotop_sat.render import detail
from iotop_sat.render.explain_page import explain_page
from iotop_sat.render.text import STRONG
from iotop_sat.ui.frame import BORDER, Row
from iotop_sat.ui.heights import Claim, divide
from iotop_sat.ui.page import DrawContext, Page, no_disk, scrolling
from iotop_sat.ui.panels.charts import Charts

MIN_TEXT, MIN_HEAT_MAP, MAX_HEAT_MAP = 18, 8, 20  # heights


def _rows(context: DrawContext) -> list[Row]:
    device, width = context.selected, context.width
    lines = explain_page(device, context.assessment, context.snapshot, width)
    if not lines:
        return no_disk(context)
    if device and (distribution := detail.distribution_lines(device, width)):
        lines += [[], [(" Latency percentiles, last 10 s", STRONG)], *distribution]
    has_heat_map = device is not None and device.is_traced
    claims = [
        Claim("text", MIN_TEXT),
        Claim("heat-map", MIN_HEAT_MAP * has_heat_map, MIN_HEAT_MAP),
        Claim("text", BORDER + context.view.steady("details", len(lines), (context.view.selected, width))),
        Claim("heat-map", MAX_HEAT_MAP * has_heat_map, MIN_HEAT_MAP),
        Claim("text", context.height),
    ]
    heights, title = divide(context.height, claims), f"Details of {device.name}" if device else "Details"
    rows = [Row(heights["text"], [scrolling("text", title, lines, context.view, heights["text"])])]
    if device and heights["heat-map"]:
        rows.append(Row(heights["heat-map"], [Charts(context, device).heat_map()]))
    return rows


PAGE = Page("details", _rows, "e", "Details: the fix and the evidence for the selected disk", shows_verdict=True)
