"""The heading above the selected device's charts, and the notes below them."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat.base import units
from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import charts, device_notes
from iotop_sat.render.columns import tail_text
from iotop_sat.render.text import CHART, FAINT, PLAIN, Line, rule, shortened, width_of
from iotop_sat.render.words.latency import SUBJECTS

_HEADING_DECORATION_WIDTH = len("─  ─── ")


def heading(reading: Reading, snapshot: Snapshot, width: int) -> Line:
    metadata = reading.metadata
    size = units.size(metadata.size_bytes) if metadata.size_bytes else None
    title = "  ".join(filter(None, (reading.name, metadata.label, size, metadata.model)))
    free_width = width - width_of(title) - _HEADING_DECORATION_WIDTH
    if free_width < 0:
        title = "  ".join(filter(None, (reading.name, metadata.label, size)))
        free_width = width - width_of(title) - _HEADING_DECORATION_WIDTH
    stack = shortened(device_notes.stack_line(reading, snapshot) or "", free_width)
    return rule(title, width, "" if stack.endswith("…") else stack)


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
    latencies = [("f_await", reading.flush_await_ms), ("d_await", reading.discard_await_ms)]
    figures = [f"{title} {units.latency(ms)}" for title, ms in latencies if ms is not None]
    sized = (direction for direction in reading.directions if direction.size_bytes is not None)
    return ", ".join(figures + [f"{SUBJECTS[each.name]} of {units.size(each.size_bytes)}" for each in sized])


def notes(reading: Reading, snapshot: Snapshot, width: int) -> Iterator[Line]:
    """Yield the notes, most important first. The caller takes as many as fit."""

    def lines(*sentences: str | None) -> list[Line]:
        return [[(f" {shortened(sentence, width - 1)}", PLAIN)] for sentence in sentences if sentence]

    first_baseline, *other_baselines = device_notes.baseline_lines(reading, snapshot)
    yield from lines(first_baseline, device_notes.pool_line(reading, snapshot), device_notes.headroom_line(reading))
    yield from _tails(reading, width)
    yield from lines(device_notes.stages_line(reading, snapshot))
    yield from lines(_minor_figures(reading), *other_baselines)
    if len(mounts := reading.metadata.mounts) > 1:
        yield from lines(f"mounted on {', '.join(mounts)}")
