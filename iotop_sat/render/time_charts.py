"""Draws a device's charts over time, one above another, with current figures on the left and scales on the right."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.history.trends import ALERTING, ARCHIVED, HEALTHY, STUCK, UNSURE, HeatColumn, Trend
from iotop_sat.judge.reading import Reading
from iotop_sat.render import charts, series
from iotop_sat.render.columns import tail_text
from iotop_sat.render.scales import Linear, Logarithmic
from iotop_sat.render.series import Latencies, Measure, Rate
from iotop_sat.render.text import ALARMING, CHART, DOUBTFUL, FAINT, GOOD, NOTICE, PLAIN, STRONG, Line, Span, inverse

LABEL_WIDTH = 17
SCALE_WIDTH = 17
MIN_CHART_ROWS = 5  # one row each for the rate, read latency, write latency, queue depth and util
# Every chart gets one row, and the remaining rows are divided in these proportions. "waits" is the latency chart of the
# main direction, and "other waits" that of the second direction.
ROW_WEIGHTS = {"rate": 6, "waits": 8, "other waits": 3, "queue": 2, "util": 1}
RARE_DIRECTION_MULTIPLE = 4  # the second direction gets only one row if the main one is active over 4x as often
HEAT_MAP_FROM_ROWS, HEAT_MAP_ONE_ROW_IN = 20, 5  # with 20 rows or more, a heat map takes a fifth of them

_BASELINE = "┄"
_GAPS_AND_BARS = re.compile(r" +|█+|[^ █]+")
_NO_LABEL: Span = (" " * LABEL_WIDTH, PLAIN)

Figure = tuple[str, str]  # (title, value)


def chart_width(width: int) -> int:
    return max(1, width - LABEL_WIDTH - SCALE_WIDTH)


class _Chart(NamedTuple):
    figures: list[Figure]  # shown on the left, one per row; any beyond `rows` are left out
    columns: str  # see `charts.columns_of`
    marks: dict[int, Span]  # by row, from the bottom
    rows: int
    role: str
    colour_runs: Sequence[tuple[slice, str]] = ()  # (columns, colour role), if the bars differ in colour
    line_row: int | None = None


def _label(figure: Figure, is_first: bool) -> Line:
    title, value = figure
    return [(f" {title:<9}", STRONG if is_first else FAINT), (f"{value:>6} ", STRONG if is_first else PLAIN)]


def _with_baseline_line(glyphs: str, role: str) -> Line:
    """Return a row of a chart with the baseline drawn across it, through both the gaps and the full bars."""
    roles = {" ": FAINT, "█": inverse(role)}
    parts = _GAPS_AND_BARS.findall(glyphs)
    return [(_BASELINE * len(part), roles[part[0]]) if part[0] in roles else (part, role) for part in parts]


def _draw(chart: _Chart, unwatched: int) -> list[Line]:
    columns = charts.EMPTY_COLUMN * unwatched + chart.columns[unwatched:]
    colour_runs = chart.colour_runs or [(slice(None), chart.role)]
    lines = []
    for index, glyphs in enumerate(charts.bars(columns, chart.rows)):
        row = chart.rows - 1 - index
        line = _label(chart.figures[index], is_first=not index) if index < len(chart.figures) else [_NO_LABEL]
        for run, role in colour_runs:
            line += _with_baseline_line(glyphs[run], role) if row == chart.line_row else [(glyphs[run], role)]
        line += [("├ ", FAINT), chart.marks[row]] if row in chart.marks else [("│", FAINT)]
        lines.append(line)
    return lines


def _plain_chart(
    figures: list[Figure], values: Sequence[float], scale: Linear, unit: Callable[[float], str], role: str
) -> _Chart:
    marks = {row: (unit(value) if value else "0", FAINT) for row, value in scale.marks.items()}
    return _Chart(figures, charts.columns_of(scale.heights(values), scale.rows), marks, scale.rows, role)


def _rate_chart(rate: Rate, reading: Reading, rows: int) -> _Chart:
    both = [("IOPS", units.count(reading.iops)), ("bytes/s", units.size(reading.known_bytes_per_s))]
    figures = both[::-1] if rate.measure == "bytes" else both
    if not reading.mixed:
        figures += [("reads/s", units.count(reading.read.iops)), ("writes/s", units.count(reading.write.iops))]
    return _plain_chart(figures, rate.values, Linear(rate.top_for(charts.peak(rate.values)), rows), rate.unit, CHART)


def latency_marks(scale: Logarithmic, latencies: Latencies) -> dict[int, Span]:
    marks = {}
    for row, ms in scale.marks.items():
        is_multiple = latencies.usual is not None and row > scale.anchor_row
        multiple = units.multiple(ms / scale.anchor_ms).replace(".0", "") if is_multiple else ""
        marks[row] = (f"{units.latency(ms):<6}{multiple}", FAINT)
    return marks | {scale.anchor_row: (latencies.usual.label, PLAIN)} if latencies.usual else marks


def _latency_chart(latencies: Latencies, reading: Reading, trend: Trend, rows: int) -> _Chart:
    direction, usual = latencies.direction, latencies.usual
    figures = [(latencies.title, units.latency(direction.await_ms))]
    if rows == 1:
        chart = _plain_chart(
            figures, latencies.values_ms, Linear(series.top_of_latency(latencies), 1), units.latency, GOOD
        )
    else:
        figures += [("sat", units.multiple(direction.saturation)), ("p95", tail_text(reading.tail(direction)))]
        scale = Logarithmic.around(usual.ms if usual else None, latencies.values_ms, rows)
        columns = charts.columns_of(scale.heights(latencies.values_ms), rows)
        chart = _Chart(
            figures, columns, latency_marks(scale, latencies), rows, GOOD, line_row=scale.anchor_row if usual else None
        )
    return chart._replace(columns=_with_stalls(chart.columns, trend.alarm), colour_runs=_colour_runs(trend.alarm))


def _with_stalls(columns: str, alarms: Sequence[float]) -> str:
    """Shade the columns of a stall. No requests complete in a stall, so it would otherwise look like idle time."""
    if STUCK not in alarms:
        return columns
    return "".join(
        charts.SHADED_COLUMN if alarm == STUCK and column == charts.UNKNOWN_COLUMN else column
        for column, alarm in zip(columns, alarms)
    )


def role_of_point(alarm: float) -> str:
    return ALARMING if alarm >= ALERTING else {ARCHIVED: FAINT, UNSURE: DOUBTFUL}.get(alarm, GOOD)


def _colour_runs(alarms: Sequence[float]) -> list[tuple[slice, str]]:
    """Return (columns, colour role) for each run of equal states, so that each bar shows the state at its time."""
    colour_runs, start = [], 0
    for alarm, run in itertools.groupby([HEALTHY if math.isnan(each) else each for each in alarms]):
        end = start + len(list(run))
        colour_runs.append((slice(start, end), role_of_point(alarm)))
        start = end
    return colour_runs


def _allocate_rows(rows: int, names: Sequence[str]) -> dict[str, int]:
    spare, total_weight = max(0, rows - len(names)), sum(ROW_WEIGHTS[name] for name in names)
    shares = {name: 1 + spare * ROW_WEIGHTS[name] // total_weight for name in names}
    left_over = max(0, rows - sum(shares.values()))
    shares["waits"] += left_over - left_over // 2
    shares["rate"] += left_over // 2
    return shares


def heat_map_rows(rows: int) -> int:
    return rows // HEAT_MAP_ONE_ROW_IN if rows >= HEAT_MAP_FROM_ROWS else 0


def time_charts(reading: Reading, trend: Trend, rows: int, measure: Measure) -> list[Line]:
    """Draw all the charts so that they fill `rows`, which should be at least `MIN_CHART_ROWS`."""
    main, *others = series.latencies_in_use(reading, trend)
    is_rare = all(
        RARE_DIRECTION_MULTIPLE * len(charts.known(each.values_ms)) < len(charts.known(main.values_ms))
        for each in others
    )
    names = [name for name in ROW_WEIGHTS if not (is_rare and name == "other waits")]
    shares = {"other waits": 1, **_allocate_rows(rows - len(others) if is_rare else rows, names)}
    queue_depth = [("avgqu-sz", units.queue_depth(reading.depth)), ("in flight", units.count(reading.in_flight))]
    if reading.has_stuck_requests:
        queue_depth = [("stuck", units.count(reading.depth))]
    util = [("util", units.percent(reading.util_pct))]
    found = [
        _rate_chart(series.rate_of(reading, trend, measure), reading, shares["rate"]),
        _latency_chart(main, reading, trend, shares["waits"]),
        *(_latency_chart(other, reading, trend, shares["other waits"]) for other in others),
        _plain_chart(
            queue_depth,
            trend.queue_depth,
            Linear(series.top_of_queue_depth(trend), shares["queue"]),
            units.count,
            NOTICE,
        ),
        _plain_chart(util, trend.util_pct, Linear(100, shares["util"]), units.percent, FAINT),
    ]
    unwatched = trend.unwatched
    return [line for chart in found for line in _draw(chart, unwatched)]


def heat_map(columns: Sequence[HeatColumn], rows: int) -> list[Line]:
    titles = [(" heat map", STRONG), (" per request", FAINT)]
    lines = []
    for index, (upper_ms, shades) in enumerate(charts.heat_map(columns, rows)):
        title, role = titles[index] if index < len(titles) else _NO_LABEL
        lines.append([(title.ljust(LABEL_WIDTH), role), (shades, CHART), (f"├ < {units.latency(upper_ms)}", FAINT)])
    return lines
