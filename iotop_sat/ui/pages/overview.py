"""The main page: the device table, the selected device's charts, and the panes below them."""

from __future__ import annotations

import functools
import itertools

from iotop_sat.judge.reading import Reading
from iotop_sat.render import demo_diagrams, detail, table
from iotop_sat.render.text import FAINT
from iotop_sat.ui import chart_pane, devices
from iotop_sat.ui.devices import DeviceList
from iotop_sat.ui.page import DrawContext
from iotop_sat.ui.pages import overview_panes
from iotop_sat.ui.row_shares import RowAllocation, RowRequests, allocate_rows
from iotop_sat.ui.screen_parts import ColumnTarget, DeviceTarget, ScreenPart, Target, stacked


def overview(context: DrawContext) -> ScreenPart:
    view, slide = context.view, context.slide
    listed = devices.listed(view, context.snapshot)
    selected = devices.resolve_selection(view, listed)
    if selected is None:
        why = f"no device matches '{view.filter}'; Esc clears the filter" if view.filter else "no device is listed"
        return ScreenPart([[(f" {why}", FAINT)]])
    listed = listed.with_row_for(selected)
    timeline = context.timeline(until_tick=context.snapshot.tick)
    load, who, events = (
        overview_panes.load(context),
        overview_panes.who(context),
        overview_panes.events(timeline, context),
    )
    results = overview_panes.results(context)
    wants = RowRequests(
        devices=len(listed.rows),
        has_unlisted=bool(listed.folded or context.snapshot.left_out),
        load=len(load),
        who=len(who),
        events=len(events),
        results=len(results),
        has_picture=bool(slide and slide.queue),
        load_is_open=view.pane is not None,
        devices_come_first=view.scope.show_all,
    )
    allocation = allocate_rows(wants, context.height)
    notes = list(itertools.islice(detail.notes(selected, context.snapshot, context.width), allocation.notes))
    picture = (
        demo_diagrams.queue_picture(slide.queue, context.width, allocation.picture) if slide and slide.queue else []
    )
    lines = [*picture[: allocation.picture], *results[: allocation.results]]
    if allocation.charts:
        lines += chart_pane.chart_lines(context, selected, timeline, allocation.charts + allocation.notes - len(notes))
    axis_y = len(lines) - 1 if allocation.charts else None
    lines += [*notes, *load[: allocation.load], *who[: allocation.who], *events[: allocation.events]]
    body = ScreenPart(lines, lambda x, y: chart_pane.time_target_at(context, selected, x) if y == axis_y else None)
    return stacked(_table(context, listed, selected, allocation), body)


def _table(context: DrawContext, listed: DeviceList, selected: Reading, allocation: RowAllocation) -> ScreenPart:
    """Return the table rows around the selected device, and a line that counts the devices not shown."""
    index = next(index for index, reading in enumerate(listed.rows) if reading is selected)
    first = max(0, min(index - allocation.devices // 2, len(listed.rows) - allocation.devices))
    shown, view = listed.rows[first : first + allocation.devices], context.view
    layout = table.layout_for(shown, context.width)
    view.titles = tuple(title for title, _ in layout.titles)
    trend_of = functools.partial(chart_pane.zoomed_trend, context)
    lines = [table.header(layout, view.sort)]
    for reading in shown:
        state = "?" if context.hides_verdict else table.state_text(reading, context.snapshot)
        lines.append(table.row_line(reading, state, layout, reading is selected, trend_of))
    unlisted = {
        "more": len(listed.rows) - len(shown),
        "idle": len(listed.folded),
        "not kept in the history": context.snapshot.left_out,
    }
    counts = ", ".join(f"{count} {what}" for what, count in unlisted.items() if count)
    lines += [[(f" + {counts}", FAINT)] if counts else []] * allocation.count

    def target_at(x: int, y: int) -> Target | None:
        if y == 0:
            title = layout.title_at(x)
            return ColumnTarget(title) if title else None
        return DeviceTarget(shown[y - 1].name) if y <= len(shown) else None

    return ScreenPart(lines, target_at)
