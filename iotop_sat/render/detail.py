"""The pane about the selected device."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.history import Trend
from iotop_sat.judge.reading import ALARMS, DirectionReading, Reading, State
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import charts, device_notes
from iotop_sat.render.columns import tail_text
from iotop_sat.render.device_reason import SUBJECTS
from iotop_sat.render.table import scale_of
from iotop_sat.render.text import CHART, FAINT, NOTICE, PLAIN, WARNING, Line, rule

LABEL_WIDTH = 17
ASIDE_WIDTH = 22


def chart_width(width: int) -> int:
    return max(1, width - LABEL_WIDTH - ASIDE_WIDTH)


def heading(reading: Reading, width: int, span: str) -> Line:
    facts = reading.facts
    size = units.size(facts.size_bytes) if facts.size_bytes else None
    return rule("  ".join(filter(None, (reading.name, facts.label, size, facts.model))), width, span)


def _against_baseline(side: DirectionReading) -> str:
    if side.baseline is None:
        return ""
    multiple = f" = {units.multiple(side.saturation)}" if side.saturation is not None else ""
    return f"base {units.latency(side.baseline.await_ms)}{'?' * (side.baseline.source == 'since-boot')}{multiple}"


def _runs(states: Sequence[float]) -> list[tuple[slice, str]]:
    """Stretches of a chart and their roles, so that each bar has the colour of its moment."""
    runs, start = [], 0
    for is_alarm, stretch in itertools.groupby(map(ALARMS.__contains__, states)):
        end = start + len(list(stretch))
        runs.append((slice(start, end), WARNING if is_alarm else CHART))
        start = end
    return runs


def _total(parts: list[float | None]) -> float | None:
    return None if None in parts else sum(filter(None, parts))


def trend_charts(reading: Reading, trend: Trend, rows: int) -> list[Line]:
    sides = reading.directions
    iops, bytes_s = _total([side.iops for side in sides]), _total([side.bytes_s for side in sides])
    rate = f"{units.count(iops)} IOPS, {units.throughput(bytes_s)}"
    in_flight = "" if reading.in_flight is None else f"{reading.in_flight} in flight"
    series = [
        ("util", "util_pct", units.percent, reading.util_pct, rate),
        ("avgqu-sz", "queue", units.queue, None if reading.state is State.STALLED else reading.queue, in_flight),
        *(
            (title, name, units.latency, side.await_ms, _against_baseline(side))
            for title, name, side in zip(
                ("await",) if reading.mixed else ("r_await", "w_await"), ("read_await_ms", "write_await_ms"), sides
            )
        ),
    ]
    lines, runs = [], _runs(trend.state)
    for title, name, unit, now, aside in series:
        values = getattr(trend, name)
        top = scale_of(name, values, reading)
        *upper, bottom = (text.rjust(len(values)) for text in charts.bars(values[trend.unwatched :], top, rows))
        for index, text in enumerate(upper):
            scale = f"to {unit(top)}" if index == 0 and charts.peak(values) else ""
            lines.append([(f"{scale:>{LABEL_WIDTH - 1}} ", FAINT), *((text[run], role) for run, role in runs)])
        lines.append(
            [
                (f" {title:<8} {unit(now):>6} ", PLAIN),
                *((bottom[run], role) for run, role in runs),
                (f"  {aside}", PLAIN),
            ]
        )
    return lines


def _histogram_line(title: str, histogram: Histogram, width: int) -> Line:
    percentiles = " ".join(f"p{p:g} {units.latency(histogram.percentile_ms(p))}" for p in (50, 95, 99, 99.9))
    text = f" {title} {units.count(histogram.requests)}: {percentiles} "
    low_ms, bars, high_ms = charts.histogram_bars(histogram, width - len(text) - 14)
    return [(text, PLAIN), (f" {units.latency(low_ms)} ", FAINT), (bars, CHART), (f" {units.latency(high_ms)}", FAINT)]


def _tails(reading: Reading, width: int) -> list[Line]:
    if measured := reading.measured:
        titled = zip(("reads", "writes", "flushes"), measured.recent)
        lines = [_histogram_line(title, histogram, width) for title, histogram in titled if histogram.buckets]
        if measured.disks != (reading.name,):
            lines.append([(f" measured on {', '.join(measured.disks)}, below this device", FAINT)])
        return lines
    parts = [
        f"{SUBJECTS[side.direction]} {tail_text(tail)} ({' to '.join(map(units.latency, tail.range_ms or ()))})"
        for side in reading.directions
        if (tail := reading.tail(side))
    ]
    return [[(f" estimated p95: {', '.join(parts)}", PLAIN)]] if parts else []


def notes(reading: Reading, snapshot: Snapshot, width: int) -> list[Line]:
    """Most important first: as many are shown as there is room for."""
    first_baseline, *other_baselines = device_notes.baseline_lines(reading, snapshot)
    waits = [("f_await", reading.flush_await_ms), ("d_await", reading.discard_await_ms)]
    figures = [f"{title} {units.latency(ms)}" for title, ms in waits if ms is not None]
    figures += [
        f"{SUBJECTS[s.direction]} of {units.size(s.size_bytes)}" for s in reading.directions if s.size_bytes is not None
    ]
    mounts = reading.facts.mounts
    laggard = device_notes.laggard_line(reading, snapshot)
    rest = (
        device_notes.headroom_line(reading),
        device_notes.stack_line(reading, snapshot),
        ", ".join(figures),
        *other_baselines,
        f"mounted on {', '.join(mounts)}" if len(mounts) > 1 else None,
    )
    return [
        *([[(f" {laggard}", NOTICE)]] if laggard else []),
        [(f" {first_baseline}", PLAIN)],
        *_tails(reading, width),
        *([(f" {text}", PLAIN)] for text in rest if text),
    ]


def heat_map(columns: Sequence[Histogram], rows: int) -> list[Line]:
    lines = []
    for index, (upper_ms, shades) in enumerate(charts.heat_map(columns, rows)):
        aside = "  heat map of waits" if index == 0 else ""
        lines.append(
            [(f"{'< ' + units.latency(upper_ms):>{LABEL_WIDTH - 1}} ", FAINT), (shades, CHART), (aside, FAINT)]
        )
    return lines
