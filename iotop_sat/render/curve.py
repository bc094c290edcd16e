"""Plots a device's latency against its throughput. The curve is flat below the knee and rises steeply beyond it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.data.baselines import Direction
from iotop_sat.data.bench_results import SweepUpdate
from iotop_sat.history import trends
from iotop_sat.history.trends import Trend
from iotop_sat.judge.reading import Reading
from iotop_sat.measure import knee
from iotop_sat.measure.ceilings import ceiling_of
from iotop_sat.render import charts, series
from iotop_sat.render.scales import Logarithmic
from iotop_sat.render.series import Latencies, Measure, Rate
from iotop_sat.render.states import role_of_point
from iotop_sat.render.text import FAINT, NOTICE, PLAIN, STRONG, Line, Span, left
from iotop_sat.render.words.latency import SUBJECTS

NON_PLOT_ROWS = 4  # 1 row of figures above the plot; the axis, its labels and the legend below
MIN_PLOT_ROWS = 2
SCALE_WIDTH = 17
# The shape of a sample and its name in the legend, by `Trend.alarm`. Shapes differ, so that colour is not needed.
_SHAPES = {
    trends.HIDDEN: ("•", "a sample"),
    trends.HEALTHY: ("•", "ok"),
    trends.QUEUEING: ("+", "busy"),
    trends.UNSURE: ("?", "unknown"),
    trends.ABOUT_TO_ALERT: ("*", "pending"),
    trends.ALERTING: ("x", "alert"),
}
_QUARTERS = 4


class _Capacity(NamedTuple):
    rate: float
    label: str


def _in_units_of(rate: Rate, iops: float, size_bytes: int) -> float:
    return iops * size_bytes if rate.measure == "bytes" else iops


def _swept_capacity(rate: Rate, iops: float, size_bytes: int, direction: Direction) -> _Capacity:
    what = f"{units.count(iops)} IOPS of {units.size(size_bytes)} {SUBJECTS[direction]}"
    return _Capacity(_in_units_of(rate, iops, size_bytes), f"capacity: {what}")


def _capacity_of(reading: Reading, sweep: SweepUpdate | None, rate: Rate) -> _Capacity | None:
    kept = knee.results_to_save(sweep, None) if sweep and sweep.done else None
    if capacity := (kept and kept.capacity) or reading.capacity:
        return _swept_capacity(rate, capacity.iops, capacity.size_bytes, capacity.direction)
    ceiling = ceiling_of(reading.window)
    if ceiling and (flat := ceiling.bytes_per_s if rate.measure == "bytes" else ceiling.iops):
        return _Capacity(flat, f"capacity: a flat ceiling of {rate.unit(flat)} {rate.title}")
    return None


class _Plot:
    """A grid of cells, indexed by row from the bottom and by column. A later `put` overwrites an earlier one."""

    def __init__(self, scale: Logarithmic, top_rate: float, columns: int) -> None:
        self.scale, self.top_rate, self.columns = scale, top_rate, columns
        self.cells: list[dict[int, Span]] = [{} for _ in range(scale.rows)]

    def column_of(self, rate: float) -> int:
        return min(self.columns - 1, int(self.columns * rate / self.top_rate))

    def places(self, rates: Sequence[float], latencies_ms: Sequence[float]) -> list[tuple[int, int] | None]:
        return [
            None if math.isnan(rate + height) else (max(0, min(self.scale.rows - 1, int(height))), self.column_of(rate))
            for rate, height in zip(rates, self.scale.heights(latencies_ms))
        ]

    def put(self, place: tuple[int, int] | None, glyph: str, role: str) -> None:
        if place:
            self.cells[place[0]][place[1]] = (glyph, role)

    def line(self, row: int, filler: str) -> Line:
        line, end = [(" ", PLAIN)], 0
        for column, span in sorted(self.cells[row].items()):
            line += [(filler * (column - end), FAINT), span]
            end = column + 1
        return [*line, (filler * (self.columns - end), FAINT)]


def _plot_history(plot: _Plot, rate: Rate, latencies: Latencies, trend: Trend) -> None:
    places = plot.places(rate.values, latencies.values_ms)
    for place, alarm in dict(zip(places, trend.alarm)).items():
        if place:
            plot.put(place, _SHAPES[min(alarm, trends.ALERTING)][0], role_of_point(alarm))


def _scale_marks(scale: Logarithmic, latencies: Latencies) -> dict[int, Span]:
    marks = {}
    for row, ms in scale.marks.items():
        is_multiple = latencies.usual is not None and row > scale.anchor_row
        multiple = units.multiple(ms / scale.anchor_ms).replace(".0", "") if is_multiple else ""
        marks[row] = (f"{units.latency(ms):<6}{multiple}", FAINT)
    return marks | {scale.anchor_row: (latencies.usual.label, PLAIN)} if latencies.usual else marks


def _plot_now(plot: _Plot, rate: Rate, latencies: Latencies) -> None:
    await_ms = latencies.direction.await_ms
    (place,) = [None] if rate.now is None or await_ms is None else plot.places([rate.now], [await_ms])
    if place:
        row, column = place
        label, start = ("█◀ now", column) if column + len("█◀ now") <= plot.columns else ("now ▶█", column - 5)
        for offset, glyph in enumerate(label, start):
            plot.put((row, offset) if offset >= 0 else None, glyph, STRONG)


def _axis(plot: _Plot, rate: Rate) -> list[Line]:
    marks = ""
    for quarter in range(_QUARTERS + 1):
        value = quarter * plot.top_rate / _QUARTERS
        marks = f"{marks.ljust(plot.column_of(value))}└{rate.unit(value)}"
    return [[(f" {'─' * plot.columns}┤", FAINT)], [(f" {marks} ", FAINT), (rate.title, STRONG)]]


def _legend(trend: Trend, found: _Capacity | None, has_sweep: bool, can_sweep: bool) -> Line:
    legend = [(" ", PLAIN)]
    for alarm, (shape, name) in _SHAPES.items():
        if alarm in trend.alarm:
            legend += [(shape, role_of_point(alarm)), (f" {name}  ", FAINT)]
    if has_sweep:
        legend += [("○", PLAIN), (" sweep  ", FAINT)]
    if found:
        return [*legend, (f"┊ {found.label}", NOTICE)]
    return [*legend, ("The capacity is not known" + (". Press s to sweep." if can_sweep else "."), FAINT)]


class Curve(NamedTuple):
    """The data needed to draw the curve page."""

    reading: Reading
    trend: Trend
    measure: Measure
    sweep: SweepUpdate | None  # the latest sweep, which may be of another device
    can_sweep: bool
    knee_iops: float | None = None  # set if the demo has found the knee


def curve_lines(curve: Curve, width: int, height: int) -> list[Line]:
    reading, trend = curve.reading, curve.trend
    rate, latencies = series.rate_of(reading, trend, curve.measure), series.latencies_in_use(reading, trend)[0]
    sweep = curve.sweep if curve.sweep and curve.sweep.device == reading.name else None
    steps = sweep.steps if sweep and sweep.operation == latencies.direction.name else ()
    swept_rates = [_in_units_of(rate, step.iops, sweep.size_bytes) for step in steps if sweep]
    swept_ms, found = [step.mean_ms for step in steps], _capacity_of(reading, sweep, rate)
    if curve.knee_iops and not steps:
        found = _swept_capacity(rate, curve.knee_iops, round(reading.read.size_bytes or 0), "read")

    rows = max(MIN_PLOT_ROWS, height - NON_PLOT_ROWS)
    scale = Logarithmic.around(latencies.usual.ms if latencies.usual else None, [*latencies.values_ms, *swept_ms], rows)
    top_rate = rate.top_for(charts.peak([*rate.values, *swept_rates, found.rate if found else 0]))
    plot = _Plot(scale, top_rate, columns=max(1, width - 1 - SCALE_WIDTH))
    if found:
        for row in range(rows):
            plot.put((row, plot.column_of(found.rate)), "┊", NOTICE)
    _plot_history(plot, rate, latencies, trend)
    for place in plot.places(swept_rates, swept_ms):
        plot.put(place, "○", PLAIN)
    _plot_now(plot, rate, latencies)

    figures = f"{rate.unit(rate.now)} {rate.title}, {latencies.title} {units.latency(latencies.direction.await_ms)}"
    lines = [[(left(f" {reading.name} now: {figures}", plot.columns + 3), PLAIN), (latencies.title, STRONG)]]
    marks = _scale_marks(scale, latencies)
    for row in reversed(range(rows)):
        line = plot.line(row, "┄" if latencies.usual and row == scale.anchor_row else " ")
        lines.append(line + ([("├ ", FAINT), marks[row]] if row in marks else [("│", FAINT)]))
    return [*lines, *_axis(plot, rate), _legend(trend, found, bool(steps), curve.can_sweep)]
