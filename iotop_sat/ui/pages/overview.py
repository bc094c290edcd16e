"""The main page: the table of devices, the selected one's charts, and the panes."""

from __future__ import annotations

import itertools

from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.timeline import Entry
from iotop_sat.judge.trends import Moments, Trend
from iotop_sat.render import charts, detail, series, stage, table, time_charts
from iotop_sat.render.text import FAINT, Line
from iotop_sat.render.time_axis import time_axis
from iotop_sat.ui import devices, panes
from iotop_sat.ui.devices import DeviceList
from iotop_sat.ui.page import Context
from iotop_sat.ui.parts import Device, Moment, Part, Target, Title
from iotop_sat.ui.row_shares import Shares, Wants, share_rows


def overview(context: Context) -> tuple[Part, Part]:
    """The table, and all that is below it."""
    view, slide = context.view, context.slide
    listed = devices.listed(view, context.snapshot)
    selected = devices.settle_selection(view, listed)
    if selected is None:
        why = f"no device matches '{view.filter}'; Esc clears the filter" if view.filter else "no device is listed"
        return Part([[(f" {why}", FAINT)]]), Part([])
    listed = listed.with_row_for(selected)
    timeline = context.timeline(until_tick=context.snapshot.tick)
    load, who, events = panes.load(context), panes.who(context), panes.events(timeline, context)
    results = panes.results(context)
    wants = Wants(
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
    shares = share_rows(wants, context.height)
    notes = list(itertools.islice(detail.notes(selected, context.snapshot, context.width), shares.notes))
    picture = stage.queue_picture(slide.queue, context.width, shares.picture) if slide and slide.queue else []
    lines = [*picture[: shares.picture], *results[: shares.results]]
    if shares.charts:
        lines += _charts(context, selected, shares.charts + shares.notes - len(notes))
        lines.append(_time_axis(context, selected, timeline))
    axis_y = len(lines) - 1 if shares.charts else None
    lines += [*notes, *load[: shares.load], *who[: shares.who], *events[: shares.events]]
    body = Part(lines, lambda x, y: _moment_at(context, x) if y == axis_y else None)
    return _table(context, listed, selected, shares), body


def _table(context: Context, listed: DeviceList, selected: Reading, shares: Shares) -> Part:
    """The devices around the selected one, and a line that counts the rest."""
    index = next(index for index, reading in enumerate(listed.rows) if reading is selected)
    first = max(0, min(index - shares.devices // 2, len(listed.rows) - shares.devices))
    shown, view = listed.rows[first : first + shares.devices], context.view
    layout = table.layout_for(shown, context.width)
    view.titles = tuple(title for title, _ in layout.titles)
    lines = [table.header(layout, view.sort)]
    for reading in shown:
        state = "?" if context.hides_verdict else table.state_text(reading, context.snapshot)
        lines.append(table.row_line(reading, state, layout, reading is selected, lambda *ask: _trend(context, *ask)))
    unlisted = {
        "more": len(listed.rows) - len(shown),
        "idle": len(listed.folded),
        "not kept in the history": context.snapshot.left_out,
    }
    counts = ", ".join(f"{count} {what}" for what, count in unlisted.items() if count)
    lines += [[(f" + {counts}", FAINT)] if counts else []] * shares.count

    def target_at(x: int, y: int) -> Target | None:
        if y == 0:
            title = layout.title_at(x)
            return Title(title) if title else None
        return Device(shown[y - 1].name) if y <= len(shown) else None

    return Part(lines, target_at)


def _charts(context: Context, selected: Reading, rows: int) -> list[Line]:
    columns, view = time_charts.chart_width(context.width), context.view
    trend = _trend(context, selected.name, columns)
    view.measure_shown = view.measure or series.measure_for(trend)
    heat_rows = time_charts.heat_map_rows(rows) if selected.is_traced else 0
    lines = [detail.heading(selected, context.snapshot, context.width)]
    lines += time_charts.time_charts(selected, trend, rows - heat_rows, view.measure_shown)
    if heat_rows:
        lines += time_charts.heat_map(_heat_columns(context, selected.name, columns), heat_rows)
    return lines


def _time_axis(context: Context, selected: Reading, timeline: list[Entry]) -> Line:
    columns, zoom = time_charts.chart_width(context.width), context.view.zoom
    moments = context.source.history.moments(context.snapshot.tick, columns * zoom)
    ends = Moments(*(times[(len(times) - 1) % zoom :: zoom] for times in moments))
    return time_axis(ends, timeline, context.snapshot, selected.name, columns)


def _moment_at(context: Context, x: int) -> Moment | None:
    columns_back = time_charts.LABEL_WIDTH + time_charts.chart_width(context.width) - 1 - x
    is_under_a_chart = x >= time_charts.LABEL_WIDTH and columns_back > 0
    return Moment(context.snapshot.tick - columns_back * context.view.zoom) if is_under_a_chart else None


def _trend(context: Context, device: str, columns: int) -> Trend:
    """Zoomed out, a column has the mean of its rates and the worst of all else."""
    zoom = context.view.zoom
    trend = context.trend(device, columns * zoom)
    if zoom == 1:
        return trend
    rates = {name: charts.averaged(getattr(trend, name), zoom) for name in ("iops", "write_iops", "bytes_s")}
    return Trend(*(charts.condensed(values, zoom) for values in trend))._replace(**rates)


def _heat_columns(context: Context, device: str, columns: int) -> list[Histogram]:
    zoom = context.view.zoom
    traced = context.source.history.traced(device, context.snapshot.tick, columns * zoom)
    if zoom == 1:
        return traced
    return [Histogram.merged(traced[start : start + zoom]) for start in range(0, len(traced), zoom)]
