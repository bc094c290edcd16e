"""The pane about the selected device."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.trends import ALARM, Trend
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.render import charts, device_notes
from iotop_sat.render.columns import tail_text
from iotop_sat.render.table import scale_of
from iotop_sat.render.text import CHART, FAINT, NOTICE, PLAIN, WARNING, Line, rule
from iotop_sat.render.words.latency import SUBJECTS

LABEL_WIDTH = 17
ASIDE_WIDTH = 22


def chart_width(width: int) -> int:
    return max(1, width - LABEL_WIDTH - ASIDE_WIDTH)


def heading(reading: Reading, width: int, span: str) -> Line:
    facts = reading.facts
    size = units.size(facts.size_bytes) if facts.size_bytes else None
    return rule("  ".join(filter(None, (reading.name, facts.label, size, facts.model))), width, span)


def _against_baseline(direction: DirectionReading) -> str:
    if direction.baseline is None:
        return ""
    provisional = "?" if direction.baseline.source == "since-boot" else ""
    multiple = f" = {units.multiple(direction.saturation)}" if direction.saturation is not None else ""
    return f"base {units.latency(direction.baseline.await_ms)}{provisional}{multiple}"


def _runs(alarms: Sequence[float]) -> list[tuple[slice, str]]:
    """Stretches of a chart and their roles, so that each bar has the colour of its moment."""
    runs, start = [], 0
    for is_alarm, stretch in itertools.groupby([value == ALARM for value in alarms]):
        end = start + len(list(stretch))
        runs.append((slice(start, end), WARNING if is_alarm else CHART))
        start = end
    return runs


def _total(parts: list[float | None]) -> float | None:
    return None if None in parts else sum(filter(None, parts))


class _Chart(NamedTuple):
    title: str
    series: str  # of the Trend
    unit: Callable[[float | None], str]
    now: float | None
    aside: str


def _charts_of(reading: Reading) -> list[_Chart]:
    iops = _total([direction.iops for direction in reading.directions])
    bytes_s = _total([direction.bytes_s for direction in reading.directions])
    rate = f"{units.count(iops)} IOPS, {units.throughput(bytes_s)}"
    in_flight = "" if reading.in_flight is None else f"{reading.in_flight} in flight"
    queue = None if reading.has_stuck_requests and not reading.queue else reading.queue
    found = [
        _Chart("util", "util_pct", units.percent, now=reading.util_pct, aside=rate),
        _Chart("avgqu-sz", "queue", units.queue, now=queue, aside=in_flight),
    ]
    for each in reading.directions:
        title = {"read": "r_await", "write": "w_await", "mixed": "await"}[each.name]
        series = "write_await_ms" if each.name == "write" else "read_await_ms"
        found.append(_Chart(title, series, units.latency, now=each.await_ms, aside=_against_baseline(each)))
    return found


def trend_charts(reading: Reading, trend: Trend, rows: int) -> list[Line]:
    lines, runs, unwatched = [], _runs(trend.alarm), trend.unwatched
    for chart in _charts_of(reading):
        values = getattr(trend, chart.series)
        top = scale_of(chart.series, values, reading)
        *upper, bottom = (text.rjust(len(values)) for text in charts.bars(values[unwatched:], top, rows))
        for index, text in enumerate(upper):
            scale = f"to {chart.unit(top)}" if index == 0 and charts.peak(values) else ""
            lines.append([(f"{scale:>{LABEL_WIDTH - 1}} ", FAINT), *((text[run], role) for run, role in runs)])
        label = (f" {chart.title:<8} {chart.unit(chart.now):>6} ", PLAIN)
        lines.append([label, *((bottom[run], role) for run, role in runs), (f"  {chart.aside}", PLAIN)])
    return lines


def _histogram_line(title: str, histogram: Histogram, width: int) -> Line:
    percentiles = " ".join(f"p{p:g} {units.latency(histogram.percentile_ms(p))}" for p in (50, 95, 99, 99.9))
    text = f" {title} {units.count(histogram.requests)}: {percentiles} "
    low_ms, bars, high_ms = charts.histogram_bars(histogram, width - len(text) - 14)
    return [(text, PLAIN), (f" {units.latency(low_ms)} ", FAINT), (bars, CHART), (f" {units.latency(high_ms)}", FAINT)]


def _tails(reading: Reading, width: int) -> list[Line]:
    if reading.measured and reading.is_traced:
        titled = zip(("reads", "writes", "flushes", "fsyncs"), reading.measured.recent)
        return [_histogram_line(title, histogram, width) for title, histogram in titled if histogram.buckets]
    parts = [
        f"{SUBJECTS[direction.name]} {tail_text(tail)} ({' to '.join(map(units.latency, tail.range_ms or ()))})"
        for direction in reading.directions
        if (tail := reading.tail(direction))
    ]
    return [[(f" estimated p95: {', '.join(parts)}", PLAIN)]] if parts else []


def _minor_figures(reading: Reading) -> str:
    waits = [("f_await", reading.flush_await_ms), ("d_await", reading.discard_await_ms)]
    figures = [f"{title} {units.latency(ms)}" for title, ms in waits if ms is not None]
    sized = (direction for direction in reading.directions if direction.size_bytes is not None)
    return ", ".join(figures + [f"{SUBJECTS[each.name]} of {units.size(each.size_bytes)}" for each in sized])


def notes(reading: Reading, snapshot: Snapshot, width: int) -> list[Line]:
    """Most important first: as many are shown as there is room for."""
    lines: list[Line] = []
    if laggard := device_notes.laggard_line(reading, snapshot):
        lines.append([(f" {laggard}", NOTICE)])
    first_baseline, *other_baselines = device_notes.baseline_lines(reading, snapshot)
    lines += [[(f" {first_baseline}", PLAIN)], *_tails(reading, width)]
    mounts = reading.facts.mounts
    rest = (
        device_notes.stages_line(reading, snapshot),
        device_notes.headroom_line(reading),
        device_notes.stack_line(reading, snapshot),
        _minor_figures(reading),
        *other_baselines,
        f"mounted on {', '.join(mounts)}" if len(mounts) > 1 else None,
    )
    return lines + [[(f" {text}", PLAIN)] for text in rest if text]


def heat_map(columns: Sequence[Histogram], rows: int) -> list[Line]:
    lines = []
    for index, (upper_ms, shades) in enumerate(charts.heat_map(columns, rows)):
        aside = "  heat map of waits" if index == 0 else ""
        lines.append(
            [(f"{'< ' + units.latency(upper_ms):>{LABEL_WIDTH - 1}} ", FAINT), (shades, CHART), (aside, FAINT)]
        )
    return lines
