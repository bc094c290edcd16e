"""Facts about one device, and the distribution of its latency."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import charts, device_notes
from iotop_sat.render.columns import tail_text
from iotop_sat.render.text import CHART, FAINT, PLAIN, STRONG, Line, fitting_rows
from iotop_sat.render.words.latency import CLASSES, SUBJECTS

_EDGE_LABELS_WIDTH = 16  # for the lowest and the highest latency, beside a histogram


def _histogram_lines(title: str, histogram: Histogram, width: int) -> list[Line]:
    percentiles = "  ".join(f"p{p:g} {units.latency(histogram.percentile_ms(p))}" for p in (50, 95, 99, 99.9))
    low_ms, bars, high_ms = charts.histogram_bars(histogram, width - _EDGE_LABELS_WIDTH)
    return [
        [(f" {title:<7}", STRONG), (f" {percentiles}", PLAIN)],
        [(f" {units.latency(low_ms):>7} ", FAINT), (bars, CHART), (f" {units.latency(high_ms)}", FAINT)],
    ]


def distribution_lines(reading: Reading, width: int) -> list[Line]:
    """Return the percentiles and the histogram of each operation in the last 10 s, or else the estimated p95."""
    if reading.measured and reading.is_traced:
        titled = zip(("reads", "writes", "flushes", "fsyncs"), reading.measured.recent)
        return [line for title, each in titled if each.buckets for line in _histogram_lines(title, each, width)]
    return [
        [(f" {SUBJECTS[each.name]:<7}", STRONG), (f" p95 {tail_text(tail)}, probably {likely}", PLAIN)]
        for each in reading.directions
        if (tail := reading.tail(each)) and (likely := " to ".join(map(units.latency, tail.range_ms or ())))
    ]


def _identity(reading: Reading) -> str:
    metadata, name = reading.metadata, reading.device_class.name
    size = units.size(metadata.size_bytes) if metadata.size_bytes else None
    kind = "class unknown" if name == "unknown" else f"judged as {CLASSES[name]}"
    return ", ".join(filter(None, (size, metadata.model, kind)))


def _minor_figures(reading: Reading) -> str:
    latencies = [("f_await", reading.flush_await_ms), ("d_await", reading.discard_await_ms)]
    figures = [f"{title} {units.latency(ms)}" for title, ms in latencies if ms is not None]
    sized = (direction for direction in reading.directions if direction.size_bytes is not None)
    return ", ".join([f"{SUBJECTS[each.name]} of {units.size(each.size_bytes)}" for each in sized] + figures)


def fact_lines(reading: Reading, snapshot: Snapshot, width: int) -> list[Line]:
    """Return the facts, most important first. The caller takes as many as fit."""
    mounts = reading.metadata.mounts
    facts = (
        _identity(reading),
        device_notes.stack_line(reading, snapshot),
        *device_notes.baseline_lines(reading, snapshot),
        device_notes.pool_line(reading, snapshot),
        device_notes.headroom_line(reading),
        _minor_figures(reading),
        device_notes.stages_line(reading, snapshot),
        f"mounted on {', '.join(mounts)}" if len(mounts) > 1 else None,
    )
    rows = (enumerate(fitting_rows(fact, max(1, width - 3), max_rows=2)) for fact in facts if fact)
    return [[(f"   {row}" if index else f" {row}", PLAIN)] for fact_rows in rows for index, row in fact_rows]
