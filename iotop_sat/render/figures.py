"""One device's current figures, each with a sparkline of its recent values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.history.trends import Trend
from iotop_sat.judge.reading import Reading
from iotop_sat.render import charts, series, time_charts
from iotop_sat.render.columns import TableRow, tail_text
from iotop_sat.render.scales import Linear
from iotop_sat.render.series import Latencies, Rate
from iotop_sat.render.text import CHART, FAINT, PLAIN, Line
from iotop_sat.render.words.latency import SUBJECTS

MIN_ROWS, MAX_ROWS = 4, 8
_LABEL_WIDTH = len(" avgqu-sz  100ms ")
_SCALE_WIDTH = len(" 0-100ms")
SCALES_FROM_WIDTH = 48


class _Series(NamedTuple):
    title: str
    now: str
    values: Sequence[float]
    top: float
    unit: Callable[[float], str]
    is_latency: bool = False


def sparkline_width(width: int) -> int:
    return max(1, width - _LABEL_WIDTH - (_SCALE_WIDTH if width >= SCALES_FROM_WIDTH else 0))


def _of_rate(rate: Rate) -> _Series:
    return _Series(rate.title, rate.unit(rate.now), rate.values, rate.top_for(charts.peak(rate.values)), rate.unit)


def _of_latencies(latencies: Latencies) -> _Series:
    now, top = units.latency(latencies.direction.await_ms), series.top_of_latency(latencies)
    return _Series(latencies.title, now, latencies.values_ms, top, units.latency, is_latency=True)


def _label(title: str, now: str) -> tuple[str, str]:
    return f" {title:<9}{now:>6} ", PLAIN


def _line(each: _Series, trend: Trend, colours: time_charts.ColourRuns, width: int) -> Line:
    columns = time_charts.columns_since_seen(Linear(each.top, rows=1).heights(each.values), 1, trend)
    (glyphs,) = charts.bars(time_charts.with_stalls(columns, trend.alarm) if each.is_latency else columns)
    bars = [(glyphs[run], role) for run, role in colours] if each.is_latency else [(glyphs, CHART)]
    has_scale = width >= SCALES_FROM_WIDTH and each.top
    return [_label(each.title, each.now), *bars, (f" 0-{each.unit(each.top)}" if has_scale else "", FAINT)]


def _worst_lines(reading: Reading) -> list[Line]:
    row = TableRow(reading)
    most_saturated, slowest = row.most_saturated.figures, row.slowest_tail
    sat = "" if most_saturated.saturation is None else f"{SUBJECTS[most_saturated.name]} / baseline"
    p95 = "" if slowest.tail is None else f"{SUBJECTS[slowest.figures.name]}, last 10 s"
    return [
        [_label("sat", units.multiple(most_saturated.saturation)), (sat, FAINT)],
        [_label("p95", tail_text(slowest.tail)), (p95, FAINT)],
    ]


def figure_lines(reading: Reading, trend: Trend, measure: series.Measure, width: int, rows: int) -> list[Line]:
    """Return up to `rows` lines. The trend must have `sparkline_width(width)` points."""
    depth = ("avgqu-sz", units.queue_depth(reading.depth))
    if reading.has_stuck_requests:
        depth = ("stuck", units.count(reading.depth))
    elif reading.in_flight and not reading.iops:  # the queue depth counts only completed requests
        depth = ("in flight", units.count(reading.in_flight))
    always = [
        _Series("util", units.percent(reading.util_pct), trend.util_pct, 100, units.percent),
        _Series(*depth, trend.queue_depth, series.top_of_queue_depth(trend), units.count),
        *(_of_latencies(series.latencies_of(direction, reading, trend)) for direction in reading.directions),
    ]
    measures: tuple[series.Measure, ...] = ("iops", "bytes")
    measures = measures if rows >= MAX_ROWS else (measure,) if rows > len(always) else ()
    rates = [_of_rate(series.rate_of(reading, trend, each)) for each in measures]
    colours = time_charts.colour_runs(trend.alarm)
    lines = [_line(each, trend, colours, width) for each in (*rates, *always)]
    return [*lines, *_worst_lines(reading)][:rows] if len(lines) < rows else lines
