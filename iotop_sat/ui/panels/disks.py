"""The table of disks."""

from __future__ import annotations

import functools

from iotop_sat.judge.reading import Reading
from iotop_sat.policy import WINDOW_S, WINDOW_SAMPLES
from iotop_sat.render import table
from iotop_sat.render.text import FAINT
from iotop_sat.ui.frame import BORDER, ColumnTarget, DeviceTarget, Drawing, Panel, Target, first_visible
from iotop_sat.ui.page import DrawContext
from iotop_sat.ui.panels.charts import stretched_trend

OVERHEAD = BORDER + 1  # rows that hold no disk: the border and the column titles


def _draw(context: DrawContext, shown: list[Reading], width: int, height: int) -> Drawing:
    view, layout = context.view, table.layout_for(shown, width)
    view.titles = tuple(title for title, _ in layout.titles)
    lines, trend_of = [table.header(layout, view.sort)], functools.partial(stretched_trend, context)
    for reading in shown:
        state = ("?", FAINT) if context.hides_verdict else table.state_cell(reading, context.snapshot)
        lines.append(table.row_line(reading, state, layout, reading is context.selected, trend_of))

    def target_at(x: int, y: int) -> Target | None:
        if y == 0:
            title = table.title_at(layout.titles, x)
            return ColumnTarget(title) if title else None
        return DeviceTarget(shown[y - 1].name) if y <= len(shown) else None

    return Drawing(lines, target_at)


def disks(context: DrawContext, height: int) -> Panel:
    """Show the rows around the selected disk. Idle disks come last, and only if there is room."""
    active, idle, rows = context.devices.rows, context.devices.folded, max(1, height - OVERHEAD)
    listed = active + context.devices.spare_rows[: max(0, rows - len(active))]
    index = next((index for index, reading in enumerate(listed) if reading is context.selected), 0)
    shown = listed[first_visible(index, len(listed), rows) :][:rows]
    unlisted = {
        "more in use": len(listed) - len(shown),
        "idle hidden": len(active) + len(idle) - len(listed),
        "not kept in the history": context.snapshot.left_out,
    }
    notes = (
        ["p95 is of the last 10 s"] if (context.snapshot.interval_s or WINDOW_S) <= WINDOW_S / WINDOW_SAMPLES else []
    )
    notes += [f"{count} {what}" for what, count in unlisted.items() if count]
    host = context.snapshot.origin.host
    title = f"Disks on {host}" if host else "Disks"
    return Panel("disks", functools.partial(_draw, context, shown), title, " · ".join(notes))
