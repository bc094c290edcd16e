"""Sparklines, histograms and heat maps in block characters."""

from __future__ import annotations

import math
from collections.abc import Sequence

from iotop_sat.base.histogram import Histogram, lower_edge_ms

_LEVELS = " ▁▂▃▄▅▆▇█"
_SHADES = " ░▒▓█"
NO_VALUE = "·"


def peak(values: Sequence[float]) -> float:
    return max([value for value in values if value == value], default=0.0)  # NaN is not equal to itself


def condensed(values: Sequence[float], factor: int) -> list[float]:
    """The worst of each `factor` values, so that zooming out never hides a spike."""
    if factor == 1:
        return list(values)
    groups = ([v for v in values[at : at + factor] if v == v] for at in range(0, len(values), factor))
    return [max(group, default=math.nan) for group in groups]


def bars(values: Sequence[float], top: float, rows: int = 1) -> list[str]:
    """A bar for each value, from 0 to `top`, top row first. An unknown value is a dot.

    >>> bars([0, 1, 4, 8, math.nan], 8)
    ['▁▁▄▇·']
    """
    most = 8 * rows - rows  # short of the top, so that charts above one another stay apart
    scale = most / top if top > 0 else 0
    levels = bytes(
        [int((value if value < top else top) * scale + 0.5) or 1 if value == value else 0 for value in values]
    ).decode()
    lines = []
    for row in reversed(range(rows)):
        glyphs = (NO_VALUE if row == 0 else " ") + " " * (8 * row) + _LEVELS[1:] + "█" * most
        lines.append(levels.translate(glyphs))
    return lines


def span_of(histograms: Sequence[Histogram]) -> tuple[int, int]:
    """The first bucket in use, and the one after the last."""
    used = [bucket for histogram in histograms for bucket, _ in histogram.buckets[:1] + histogram.buckets[-1:]]
    return (min(used), max(used) + 1) if used else (0, 1)


def _binned(histogram: Histogram, span: tuple[int, int], bins: int) -> list[int]:
    per_bin = max(1, math.ceil((span[1] - span[0]) / bins))
    counts = [0] * math.ceil((span[1] - span[0]) / per_bin)
    for bucket, requests in histogram.buckets:
        if span[0] <= bucket < span[1]:
            counts[(bucket - span[0]) // per_bin] += requests
    return counts


def histogram_bars(histogram: Histogram, width: int) -> tuple[float, str, float]:
    """The lowest latency, the bars on a logarithmic axis, and the highest latency."""
    span = span_of([histogram])
    counts = _binned(histogram, span, max(1, width))
    stretch = max(1, min(3, width // max(1, len(counts))))
    glyphs = "".join(_LEVELS[math.ceil(8 * count / max(1, *counts))] * stretch for count in counts)
    return lower_edge_ms(span[0]), glyphs, lower_edge_ms(span[1])


def heat_map(columns: Sequence[Histogram], rows: int) -> list[tuple[float, str]]:
    """Each row's upper latency and its shades, slowest first. A shade is a share of its column."""
    span = span_of(columns)
    per_row = max(1, math.ceil((span[1] - span[0]) / rows))
    shaded = []
    for column in columns:
        counts = _binned(column, span, rows)
        total = max(1, sum(counts))
        shaded.append([_SHADES[(n > 0) + (n > total / 20) + (n > total / 5) + (n > total / 2)] for n in counts])
    lines = [(lower_edge_ms(span[0] + per_row * (row + 1)), "".join(cells)) for row, cells in enumerate(zip(*shaded))]
    return lines[::-1]
