"""A device's charts over time, one above another: its figures on the left, and their scales on the right."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.history.trends import ALARM, BEFORE, CALM, STUCK, UNSURE, HeatColumn, Trend
from iotop_sat.judge.reading import Reading
from iotop_sat.render import charts, series
from iotop_sat.render.columns import tail_text
from iotop_sat.render.scales import Linear, Logarithmic
from iotop_sat.render.series import Latencies, Measure, Rate
from iotop_sat.render.text import ALARMING, CHART, DOUBTFUL, FAINT, GOOD, NOTICE, PLAIN, STRONG, Line, Span, inverse

LABEL_WIDTH = 17
SCALE_WIDTH = 17
LEAST_ROWS = 5  # the rate, both awaits, the queue and util
# The rows beyond one each are shared in these proportions.
WEIGHTS = {"rate": 6, "waits": 8, "other waits": 3, "queue": 2, "util": 1}
RARE = 4  # the other direction has only a sparkline if it works so many times less often
HEAT_MAP_FROM_ROWS, HEAT_MAP_ONE_ROW_IN = 20, 5

_BASELINE = "┄"
_GAPS_AND_BARS = re.compile(r" +|█+|[^ █]+")
_NO_LABEL: Span = (" " * LABEL_WIDTH, PLAIN)

Figure = tuple[str, str]  # its title, and its value


def chart_width(width: int) -> int:
    return max(1, width - LABEL_WIDTH - SCALE_WIDTH)


class _Chart(NamedTuple):
    figures: list[Figure]  # as many as it has rows
    columns: str  # see `charts.columns_of`
    marks: dict[int, Span]  # by row, from the bottom
    rows: int
    role: str
    stretches: Sequence[tuple[slice, str]] = ()  # and their roles, if they have not all the same
    line_row: int | None = None


def _label(figure: Figure, is_first: bool) -> Line:
    title, value = figure
    return [(f" {title:<9}", STRONG if is_first else FAINT), (f"{value:>6} ", STRONG if is_first else PLAIN)]


def _crossed(glyphs: str, role: str) -> Line:
    """With a line through the gaps and the bars alike."""
    roles = {" ": FAINT, "█": inverse(role)}
    parts = _GAPS_AND_BARS.findall(glyphs)
    return [(_BASELINE * len(part), roles[part[0]]) if part[0] in roles else (part, role) for part in parts]


def _drawn(chart: _Chart, unwatched: int) -> list[Line]:
    columns = charts.EMPTY_COLUMN * unwatched + chart.columns[unwatched:]
    stretches = chart.stretches or [(slice(None), chart.role)]
    lines = []
    for index, glyphs in enumerate(charts.bars(columns, chart.rows)):
        row = chart.rows - 1 - index
        line = _label(chart.figures[index], is_first=not index) if index < len(chart.figures) else [_NO_LABEL]
        for stretch, role in stretches:
            line += _crossed(glyphs[stretch], role) if row == chart.line_row else [(glyphs[stretch], role)]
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


def wait_marks(scale: Logarithmic, waits: Latencies) -> dict[int, Span]:
    marks = {}
    for row, ms in scale.marks.items():
        is_multiple = waits.usual is not None and row > scale.anchor_row
        multiple = units.multiple(ms / scale.anchor_ms).replace(".0", "") if is_multiple else ""
        marks[row] = (f"{units.latency(ms):<6}{multiple}", FAINT)
    return marks | {scale.anchor_row: (waits.usual.label, PLAIN)} if waits.usual else marks


def _latency_chart(waits: Latencies, reading: Reading, trend: Trend, rows: int) -> _Chart:
    direction, usual = waits.direction, waits.usual
    figures = [(waits.title, units.latency(direction.await_ms))]
    if rows == 1:
        chart = _plain_chart(figures, waits.values_ms, Linear(series.top_of_latency(waits), 1), units.latency, GOOD)
    else:
        figures += [("sat", units.multiple(direction.saturation)), ("p95", tail_text(reading.tail(direction)))]
        scale = Logarithmic.around(usual.ms if usual else None, waits.values_ms, rows)
        columns = charts.columns_of(scale.heights(waits.values_ms), rows)
        chart = _Chart(
            figures, columns, wait_marks(scale, waits), rows, GOOD, line_row=scale.anchor_row if usual else None
        )
    return chart._replace(columns=_with_stalls(chart.columns, trend.alarm), stretches=_stretches(trend.alarm))


def _with_stalls(columns: str, alarms: Sequence[float]) -> str:
    """A stall has no await, and must not look like a rest."""
    if STUCK not in alarms:
        return columns
    return "".join(
        charts.SHADED_COLUMN if alarm == STUCK and column == charts.UNKNOWN_COLUMN else column
        for column, alarm in zip(columns, alarms)
    )


def role_of_moment(alarm: float) -> str:
    return ALARMING if alarm >= ALARM else {BEFORE: FAINT, UNSURE: DOUBTFUL}.get(alarm, GOOD)


def _stretches(alarms: Sequence[float]) -> list[tuple[slice, str]]:
    """So that each bar has the colour of its moment."""
    stretches, start = [], 0
    for alarm, stretch in itertools.groupby([CALM if math.isnan(each) else each for each in alarms]):
        end = start + len(list(stretch))
        stretches.append((slice(start, end), role_of_moment(alarm)))
        start = end
    return stretches


def _shared(rows: int, names: Sequence[str]) -> dict[str, int]:
    spare, whole = max(0, rows - len(names)), sum(WEIGHTS[name] for name in names)
    shares = {name: 1 + spare * WEIGHTS[name] // whole for name in names}
    left_over = max(0, rows - sum(shares.values()))
    shares["waits"] += left_over - left_over // 2
    shares["rate"] += left_over // 2
    return shares


def heat_map_rows(rows: int) -> int:
    return rows // HEAT_MAP_ONE_ROW_IN if rows >= HEAT_MAP_FROM_ROWS else 0


def time_charts(reading: Reading, trend: Trend, rows: int, measure: Measure) -> list[Line]:
    """They fill `rows`, which should be LEAST_ROWS or more."""
    main, *others = series.waits_in_use(reading, trend)
    is_rare = all(RARE * len(charts.known(each.values_ms)) < len(charts.known(main.values_ms)) for each in others)
    names = [name for name in WEIGHTS if not (is_rare and name == "other waits")]
    shares = {"other waits": 1, **_shared(rows - len(others) if is_rare else rows, names)}
    queue_depth = [("avgqu-sz", units.queue_depth(reading.depth)), ("in flight", units.count(reading.in_flight))]
    if reading.has_stuck_requests:
        queue_depth = [("stuck", units.count(reading.depth))]
    util = [("util", units.percent(reading.util_pct))]
    found = [
        _rate_chart(series.rate_of(reading, trend, measure), reading, shares["rate"]),
        _latency_chart(main, reading, trend, shares["waits"]),
        *(_latency_chart(other, reading, trend, shares["other waits"]) for other in others),
        _plain_chart(
            queue_depth, trend.queue_depth, Linear(series.top_of_queue(trend), shares["queue"]), units.count, NOTICE
        ),
        _plain_chart(util, trend.util_pct, Linear(100, shares["util"]), units.percent, FAINT),
    ]
    unwatched = trend.unwatched
    return [line for chart in found for line in _drawn(chart, unwatched)]


def heat_map(columns: Sequence[HeatColumn], rows: int) -> list[Line]:
    titles = [(" heat map", STRONG), (" of single waits", FAINT)]
    lines = []
    for index, (upper_ms, shades) in enumerate(charts.heat_map(columns, rows)):
        title, role = titles[index] if index < len(titles) else _NO_LABEL
        lines.append([(title.ljust(LABEL_WIDTH), role), (shades, CHART), (f"├ < {units.latency(upper_ms)}", FAINT)])
    return lines
