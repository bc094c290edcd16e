"""Draws the selected device's charts, and maps chart columns to ticks (interval numbers) of the history."""

from __future__ import annotations

import itertools
from typing import NamedTuple, TypeVar

from iotop_sat.base.histogram import Histogram
from iotop_sat.history.trends import NO_HEAT, HeatColumn, TickTimes, Trend
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.timeline import Entry
from iotop_sat.render import charts, detail, series, time_charts
from iotop_sat.render.archived import archived_points
from iotop_sat.render.text import Line
from iotop_sat.render.time_axis import time_axis
from iotop_sat.ui.page import DrawContext
from iotop_sat.ui.screen_parts import TimeTarget

T = TypeVar("T")
# A short history is stretched to fill the chart, but the chart keeps at least 28 points of at most 4 columns each.
MIN_POINTS, MAX_STRETCH = 28, 4
ARCHIVE_SHARE = 0.5  # share of the chart reserved for sysstat's archive when it shows the start of a problem
_RATES = ("iops", "write_iops", "bytes_per_s")


class _Window(NamedTuple):
    """The horizontal scale of the charts. A point is one plotted value."""

    columns: int
    zoom: int  # ticks per point
    stretch: int  # columns per point, so that a short history also fills the chart
    archived: int = 0  # how many of the points are for sysstat's archive and the gap after it

    @classmethod
    def of(cls, context: DrawContext, device: Reading) -> _Window:
        """Return the scale for `device`, giving sysstat's archive the points that the history does not need.

        If the archive shows when a current problem began, up to `ARCHIVE_SHARE` of the points are reserved for it.
        """
        history, columns, zoom = context.source.history, time_charts.chart_width(context.width), context.view.zoom
        latest = history.latest or context.snapshot
        needed, archived = -(-(latest.tick + 1 - history.first_tick) // zoom), len(history.archive.get(device.name, ()))
        window = cls(columns, zoom, stretch=max(1, min(MAX_STRETCH, columns // max(MIN_POINTS, needed + archived))))
        reserved = int(ARCHIVE_SHARE * window.points) if device.archived_onset_s else 0
        for_archive = min(archived + 1, max(reserved, window.points - needed))
        return window._replace(archived=for_archive) if archived and for_archive > 1 else window

    @property
    def points(self) -> int:
        return -(-self.columns // self.stretch)

    @property
    def history_points(self) -> int:
        return self.points - self.archived

    def stretched(self, points: list[T]) -> list[T]:
        if self.stretch == 1:
            return points
        return list(itertools.chain.from_iterable(zip(*[points] * self.stretch)))[-self.columns :]


def zoomed_trend(context: DrawContext, device: str, points: int) -> Trend:
    """Return the device's trend at the current zoom: the mean of each rate, and the maximum of every other series."""
    zoom = context.view.zoom
    trend = context.trend(device, points * zoom)
    if zoom == 1:
        return trend
    named = trend._asdict().items()
    return Trend(
        *((charts.downsample_mean if name in _RATES else charts.downsample_max)(each, zoom) for name, each in named)
    )


def _heat_points(context: DrawContext, device: str, window: _Window) -> list[HeatColumn]:
    zoom = window.zoom
    traced = context.source.history.traced(device, context.snapshot.tick, window.history_points * zoom)
    traced = [NO_HEAT] * (window.archived * zoom) + traced
    if zoom == 1:
        return traced
    groups = (traced[start : start + zoom] for start in range(0, len(traced), zoom))
    return [HeatColumn(Histogram.merged(column.waits for column in group)) for group in groups]


def _history_moments(context: DrawContext, window: _Window) -> TickTimes:
    moments = context.source.history.moments(context.snapshot.tick, window.history_points * window.zoom)
    return TickTimes(*(times[(len(times) - 1) % window.zoom :: window.zoom] for times in moments))


def _trend_with_archive(
    context: DrawContext, device: Reading, window: _Window, history_points: int
) -> tuple[Trend, TickTimes | None]:
    if not window.archived:
        return zoomed_trend(context, device.name, window.points), None
    intervals = context.source.history.archive[device.name]
    before, moments = archived_points(intervals, device.archived_onset_s, window.archived - 1)
    unused = Trend.absent(window.points - history_points - 1 - len(before.alarm))
    parts = zip(unused, before, Trend.absent(1), zoomed_trend(context, device.name, history_points))
    return Trend(*(list(itertools.chain(*each)) for each in parts)), moments


def chart_lines(context: DrawContext, selected: Reading, timeline: list[Entry], rows: int) -> list[Line]:
    """Return a heading, `rows` rows of charts, and the time axis."""
    view, window = context.view, _Window.of(context, selected)
    moments = _history_moments(context, window)
    trend, archived = _trend_with_archive(context, selected, window, len(moments.clocks_s))
    trend = Trend(*map(window.stretched, trend))
    view.measure_shown = view.measure or series.measure_for(trend)
    heat_rows = time_charts.heat_map_rows(rows) if selected.is_traced else 0
    lines = [detail.heading(selected, context.snapshot, context.width)]
    lines += time_charts.time_charts(selected, trend, rows - heat_rows, view.measure_shown)
    if heat_rows:
        lines += time_charts.heat_map(window.stretched(_heat_points(context, selected.name, window)), heat_rows)
    return [
        *lines,
        time_axis(moments, archived, timeline, context.snapshot, selected.name, window.columns, window.stretch),
    ]


def time_target_at(context: DrawContext, selected: Reading, x: int) -> TimeTarget | None:
    """Return the past moment at column `x` of the time axis, or None if a click there selects nothing."""
    window = _Window.of(context, selected)
    points_back = (time_charts.LABEL_WIDTH + window.columns - 1 - x) // window.stretch
    is_under_a_chart = x >= time_charts.LABEL_WIDTH and 0 < points_back < window.history_points
    return TimeTarget(context.snapshot.tick - points_back * window.zoom) if is_under_a_chart else None
