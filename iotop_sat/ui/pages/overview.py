"""The main page: the table of devices, the selected one's charts, and the panes."""

from __future__ import annotations

import functools

from iotop_sat.base import units
from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.trends import Trend
from iotop_sat.render import charts, detail, table
from iotop_sat.render.text import FAINT, Line
from iotop_sat.ui import devices, panes
from iotop_sat.ui.devices import DeviceList
from iotop_sat.ui.page import Context
from iotop_sat.ui.row_shares import Shares, Wants, share_rows


def overview(context: Context) -> list[Line]:
    view = context.view
    listed = devices.listed(view, context.snapshot)
    selected = devices.settle_selection(view, listed)
    if selected is None:
        why = f"no device matches '{view.filter}'; Esc clears the filter" if view.filter else "no device is listed"
        return [[(f" {why}", FAINT)]]
    listed = listed.with_row_for(selected)
    notes = detail.notes(selected, context.snapshot, context.width)
    load, who, events = panes.load(context), panes.who(context), panes.events(context)
    wants = Wants(
        devices=len(listed.rows),
        notes=len(notes),
        load=len(load),
        who=len(who),
        events=len(events),
        heat_map=selected.is_traced,
        load_is_open=view.pane is not None,
    )
    shares = share_rows(wants, context.height)
    return [
        *_table(context, listed, selected, shares.devices),
        *_charts(context, selected, shares),
        *notes[: shares.notes],
        *load[: shares.load],
        *who[: shares.who],
        *events[: shares.events],
    ]


def _table(context: Context, listed: DeviceList, selected: Reading, rows: int) -> list[Line]:
    """The `rows` devices around the selected one, and a line that counts the rest."""
    index = next(index for index, reading in enumerate(listed.rows) if reading is selected)
    first = max(0, min(index - rows // 2, len(listed.rows) - rows))
    trend_of = functools.partial(_trend, context)
    lines = table.table(listed.rows[first : first + rows], context.snapshot, selected.name, trend_of, context.width)
    unlisted = {
        "more": len(listed.rows) - rows,
        "idle": len(listed.folded),
        "not kept in the history": context.snapshot.left_out,
    }
    counts = ", ".join(f"{count} {what}" for what, count in unlisted.items() if count)
    return [*lines, [(f" + {counts}", FAINT)] if counts else []]


def _charts(context: Context, selected: Reading, shares: Shares) -> list[Line]:
    if not shares.each_chart:
        return []
    columns = detail.chart_width(context.width)
    span_s = columns * context.view.zoom * context.source.history.usual_interval_s
    span = f"last {units.duration(span_s)}" if context.snapshot.interval_s else ""
    lines = [detail.heading(selected, context.width, span)]
    lines += detail.trend_charts(selected, _trend(context, selected.name, columns), shares.each_chart)
    if shares.heat_map:
        lines += detail.heat_map(_heat_columns(context, selected.name, columns), shares.heat_map)
    return lines


def _trend(context: Context, device: str, columns: int) -> Trend:
    zoom = context.view.zoom
    trend = context.source.history.trend(device, context.snapshot.tick, columns * zoom)
    return trend if zoom == 1 else Trend(*(charts.condensed(series, zoom) for series in trend))


def _heat_columns(context: Context, device: str, columns: int) -> list[Histogram]:
    zoom = context.view.zoom
    traced = context.source.history.traced(device, context.snapshot.tick, columns * zoom)
    if zoom == 1:
        return traced
    return [Histogram.merged(traced[start : start + zoom]) for start in range(0, len(traced), zoom)]
