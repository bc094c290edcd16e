"""The selected device's charts: which ticks their columns stand for, and the lines."""

from __future__ import annotations

import itertools
from typing import NamedTuple, TypeVar

from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.timeline import Entry
from iotop_sat.judge.trends import HeatColumn, Moments, Trend
from iotop_sat.render import charts, detail, series, time_charts
from iotop_sat.render.text import Line
from iotop_sat.render.time_axis import time_axis
from iotop_sat.ui.page import Context
from iotop_sat.ui.parts import Moment

T = TypeVar("T")
LEAST_POINTS, MOST_STRETCH = 28, 4
_RATES = ("iops", "write_iops", "bytes_s")


class _Window(NamedTuple):
    columns: int
    zoom: int  # ticks in a point
    stretch: int  # columns for a point, so that a short history fills the chart too

    @classmethod
    def of(cls, context: Context) -> _Window:
        history, columns, zoom = context.source.history, time_charts.chart_width(context.width), context.view.zoom
        latest = history.latest or context.snapshot
        points = max(LEAST_POINTS, (latest.tick + 1 - history.first_tick) // zoom)
        return cls(columns, zoom, stretch=max(1, min(MOST_STRETCH, columns // points)))

    @property
    def points(self) -> int:
        return -(-self.columns // self.stretch)

    def stretched(self, points: list[T]) -> list[T]:
        if self.stretch == 1:
            return points
        return list(itertools.chain.from_iterable(zip(*[points] * self.stretch)))[-self.columns :]


def zoomed_trend(context: Context, device: str, points: int) -> Trend:
    """Zoomed out, a point has the mean of its rates and the worst of all else."""
    zoom = context.view.zoom
    trend = context.trend(device, points * zoom)
    if zoom == 1:
        return trend
    named = trend._asdict().items()
    return Trend(*((charts.averaged if name in _RATES else charts.condensed)(each, zoom) for name, each in named))


def _heat_points(context: Context, device: str, window: _Window) -> list[HeatColumn]:
    zoom = window.zoom
    traced = context.source.history.traced(device, context.snapshot.tick, window.points * zoom)
    if zoom == 1:
        return traced
    groups = (traced[start : start + zoom] for start in range(0, len(traced), zoom))
    return [HeatColumn(Histogram.merged(column.waits for column in group)) for group in groups]


def _axis(context: Context, device: str, timeline: list[Entry], window: _Window) -> Line:
    moments = context.source.history.moments(context.snapshot.tick, window.points * window.zoom)
    ends = Moments(*(times[(len(times) - 1) % window.zoom :: window.zoom] for times in moments))
    return time_axis(ends, timeline, context.snapshot, device, window.columns, window.stretch)


def chart_lines(context: Context, selected: Reading, timeline: list[Entry], rows: int) -> list[Line]:
    """A heading, `rows` of charts, and the time axis."""
    view, window = context.view, _Window.of(context)
    trend = Trend(*map(window.stretched, zoomed_trend(context, selected.name, window.points)))
    view.measure_shown = view.measure or series.measure_for(trend)
    heat_rows = time_charts.heat_map_rows(rows) if selected.is_traced else 0
    lines = [detail.heading(selected, context.snapshot, context.width)]
    lines += time_charts.time_charts(selected, trend, rows - heat_rows, view.measure_shown)
    if heat_rows:
        lines += time_charts.heat_map(window.stretched(_heat_points(context, selected.name, window)), heat_rows)
    return [*lines, _axis(context, selected.name, timeline, window)]


def moment_at(context: Context, x: int) -> Moment | None:
    window = _Window.of(context)
    points_back = (time_charts.LABEL_WIDTH + window.columns - 1 - x) // window.stretch
    is_under_a_chart = x >= time_charts.LABEL_WIDTH and points_back > 0
    return Moment(context.snapshot.tick - points_back * window.zoom) if is_under_a_chart else None
