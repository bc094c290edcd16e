"""The selected device's charts, and the mapping from their columns to ticks (interval numbers) of the history."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from iotop_sat.base.histogram import Histogram
from iotop_sat.history.trends import NO_HEAT, STUCK, HeatColumn, TickTimes, Trend
from iotop_sat.judge.reading import Reading
from iotop_sat.render import charts, figures, series, time_charts
from iotop_sat.render.archived import archived_points
from iotop_sat.render.text import Line
from iotop_sat.render.time_axis import time_axis
from iotop_sat.render.time_charts import SCALE_WIDTH
from iotop_sat.ui.frame import Drawing, Panel, TimeTarget
from iotop_sat.ui.page import DrawContext

T = TypeVar("T")
MIN_POINTS = 5  # a short history is stretched to fill a chart, but no further than to this many points
MIN_SPARKLINE_POINTS = 32
RECENT_POINTS = 60  # the direction and the unit to chart are chosen from this many points
ARCHIVE_SHARE = 0.5  # share of the chart reserved for the archive when it shows the start of a problem
_RATES = ("iops", "write_iops", "bytes_per_s")
_LATENCIES = {"read": "read latency", "write": "write latency", "mixed": "latency"}


def _points_in_history(context: DrawContext) -> int:
    history = context.source.history
    ticks = (history.latest or context.snapshot).tick + 1 - history.first_tick
    return max(1, math.ceil(ticks / context.view.zoom))


class _Window(NamedTuple):
    """The horizontal scale of a chart. A point is one plotted value."""

    columns: int
    zoom: int  # ticks per point
    stretch: int  # columns per point, so that a short history also fills the chart
    archived: int = 0  # how many of the points are for the archive and the gap after it

    @classmethod
    def of(cls, context: DrawContext, device: Reading, columns: int) -> _Window:
        """Return the scale for `device`, giving the archive the points that the history does not need.

        If the archive shows when a current problem began, up to `ARCHIVE_SHARE` of the points are reserved for it.
        """
        history, zoom = context.source.history, context.view.zoom
        needed, archived = _points_in_history(context), len(history.archive.devices.get(device.name, ()))
        window = cls(columns, zoom, stretch=max(1, columns // max(MIN_POINTS, needed + archived)))
        reserved = int(ARCHIVE_SHARE * window.points) if device.archived_onset_s else 0
        for_archive = min(archived + 1, max(reserved, window.points - needed))
        return window._replace(archived=for_archive) if archived and for_archive > 1 else window

    @classmethod
    def for_sparkline(cls, context: DrawContext, columns: int) -> _Window:
        """Return a scale that shows at least the last `MIN_SPARKLINE_POINTS`, however few the columns are."""
        needed = max(MIN_POINTS, _points_in_history(context))
        zoom = context.view.zoom * math.ceil(min(needed, MIN_SPARKLINE_POINTS) / columns)
        return cls(columns, zoom, stretch=max(1, columns // needed))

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


def zoomed_trend(context: DrawContext, device: str, points: int, zoom: int = 0) -> Trend:
    """Return the trend at `zoom`, or else the view's: the mean of each rate, and the maximum of every other series."""
    zoom = zoom or context.view.zoom
    trend = context.trend(device, points * zoom)
    if zoom == 1:
        return trend
    named = trend._asdict().items()
    return Trend(
        *((charts.downsample_mean if name in _RATES else charts.downsample_max)(each, zoom) for name, each in named)
    )


def stretched_trend(context: DrawContext, device: str, columns: int) -> Trend:
    """Return one value for each column, stretching a short history to fill them."""
    window = _Window(columns, context.view.zoom, stretch=max(1, columns // _points_in_history(context)))
    return Trend(*map(window.stretched, zoomed_trend(context, device, window.points)))


class _Plot(NamedTuple):
    """What all time charts of one width share."""

    window: _Window
    trend: Trend  # with one value per column
    axis: Line


class Charts:
    """Makes the chart panels of one device for one frame."""

    def __init__(self, context: DrawContext, device: Reading) -> None:
        self._context, self._device = context, device
        self._plots: dict[int, _Plot] = {}
        view = context.view
        self._recent = recent = zoomed_trend(context, device.name, RECENT_POINTS)
        view.measure_shown = view.measure or series.measure_for(recent)
        self._zoom_notes = [f"{view.zoom} samples per bar"] if view.zoom > 1 else []

    def latency(self) -> Panel:
        direction, _, usual = series.latencies_in_use(self._device, self._recent)[0]

        def draw(plot: _Plot, rows: int) -> list[Line]:
            return time_charts.latency_chart(series.latencies_of(direction, self._device, plot.trend), plot.trend, rows)

        stall = ["░ stalled"] if STUCK in self._recent.alarm else []
        notes = [f"┄ {usual.label}" if usual else "no baseline yet", *stall]
        return self._panel("latency", f"{_LATENCIES[direction.name]}, log scale", notes, draw)

    def throughput(self) -> Panel:
        measure = self._context.view.measure_shown

        def draw(plot: _Plot, rows: int) -> list[Line]:
            return time_charts.rate_chart(series.rate_of(self._device, plot.trend, measure), plot.trend, rows)

        unit = "bytes per second" if measure == "bytes" else "requests per second (IOPS)"
        return self._panel("throughput", f"throughput, {unit}", [], draw)

    def heat_map(self) -> Panel:
        def draw(plot: _Plot, rows: int) -> list[Line]:
            return time_charts.heat_map(plot.window.stretched(self._heat_points(plot.window)), rows)

        return self._panel("heat-map", "latency of single requests, log scale", [time_charts.HEAT_MAP_LEGEND], draw)

    def figures(self, name: str) -> Panel:
        context, device = self._context, self._device

        def draw(width: int, height: int) -> Drawing:
            window = _Window.for_sparkline(context, figures.sparkline_width(width))
            trend = Trend(*map(window.stretched, zoomed_trend(context, device.name, window.points, window.zoom)))
            return Drawing(figures.figure_lines(device, trend, context.view.measure_shown, width, height))

        return Panel(name, draw, f"{device.name} now, and its trend", "bars start at 0")

    def _panel(self, name: str, title: str, notes: list[str], chart: Callable[[_Plot, int], list[Line]]) -> Panel:
        def draw(width: int, height: int) -> Drawing:
            plot = self._plot(max(1, width - SCALE_WIDTH))
            return Drawing([*chart(plot, max(1, height - 1)), plot.axis], lambda x, y: self._time_at(plot.window, x))

        return Panel(name, draw, f"{self._device.name} {title}", " · ".join(notes + self._zoom_notes))

    def _plot(self, columns: int) -> _Plot:
        if columns not in self._plots:
            context, window = self._context, _Window.of(self._context, self._device, columns)
            snapshot = context.snapshot
            moments = context.source.history.moments(snapshot.tick, window.history_points * window.zoom)
            moments = TickTimes(*(times[(len(times) - 1) % window.zoom :: window.zoom] for times in moments))
            trend, archived = self._trend_with_archive(window, len(moments.clocks_s))
            history = context.source.history
            first_tick, before = history.run_began_tick(snapshot.tick), archived and (archived, history.archive.source)
            timeline = [entry for entry in context.timeline(until_tick=snapshot.tick) if entry.tick >= first_tick]
            axis = time_axis(moments, before, timeline, snapshot, self._device.name, columns, window.stretch)
            self._plots[columns] = _Plot(window, Trend(*map(window.stretched, trend)), axis)
        return self._plots[columns]

    def _trend_with_archive(self, window: _Window, history_points: int) -> tuple[Trend, TickTimes | None]:
        context, device = self._context, self._device
        if not window.archived:
            return zoomed_trend(context, device.name, window.points), None
        intervals = context.source.history.archive.devices[device.name]
        before, moments = archived_points(intervals, device.archived_onset_s, window.archived - 1)
        unused = Trend.absent(window.points - history_points - 1 - len(before.alarm))
        parts = zip(unused, before, Trend.absent(1), zoomed_trend(context, device.name, history_points))
        return Trend(*(list(itertools.chain(*each)) for each in parts)), moments

    def _heat_points(self, window: _Window) -> list[HeatColumn]:
        history, zoom = self._context.source.history, window.zoom
        traced = history.traced(self._device.name, self._context.snapshot.tick, window.history_points * zoom)
        traced = [NO_HEAT] * (window.archived * zoom) + traced
        if zoom == 1:
            return traced
        groups = (traced[start : start + zoom] for start in range(0, len(traced), zoom))
        return [HeatColumn(Histogram.merged(column.waits for column in group)) for group in groups]

    def _time_at(self, window: _Window, x: int) -> TimeTarget | None:
        """Return the past moment at column `x` of a chart, or None if a click there selects nothing."""
        points_back = (SCALE_WIDTH + window.columns - 1 - x) // window.stretch
        is_on_a_bar = x >= SCALE_WIDTH and 0 < points_back < window.history_points
        return TimeTarget(self._context.snapshot.tick - points_back * window.zoom) if is_on_a_bar else None
