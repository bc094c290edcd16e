"""Sparklines, histograms and heat maps in block characters."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Sequence

from iotop_sat.base.histogram import Histogram, lower_edge_ms

_LEVELS = " ▁▂▃▄▅▆▇█"
_LEVELS_IN_A_ROW = len(_LEVELS) - 1
NO_VALUE = "·"
MAX_BIN_WIDTH = 3  # a histogram of few bins is widened to be legible, but not into slabs

_SHADES = " ░▒▓█"
# A cell is a shade darker for each of these shares of its column that it exceeds. So even one slow request shows.
_SHADE_SHARES = (0, 0.05, 0.2, 0.5)


def peak(values: Sequence[float], default: float = 0.0) -> float:
    """The highest of those that are known. An unknown value is NaN."""
    return max(itertools.filterfalse(math.isnan, values), default=default)


def condensed(values: Sequence[float], factor: int) -> list[float]:
    """The worst of each `factor` values, so that zooming out never hides a spike."""
    return [peak(values[start : start + factor], default=math.nan) for start in range(0, len(values), factor)]


def bars(values: Sequence[float], top: float, rows: int = 1) -> list[str]:
    """A bar for each value, from 0 to `top`, top row first. An unknown value is a dot.

    >>> bars([0, 1, 4, 8, math.nan], 8)
    ['▁▁▄▇·']
    """
    highest = (_LEVELS_IN_A_ROW - 1) * rows  # short of the top, so that charts above one another stay apart
    scale = highest / top if top > 0 else 0
    # Level 0 is for an unknown value, so the lowest bar has level 1.
    levels = [0 if math.isnan(value) else int((value if value < top else top) * scale + 0.5) or 1 for value in values]
    lines = []
    for row in reversed(range(rows)):
        unknown = NO_VALUE if row == 0 else " "
        glyph_of_level = unknown + " " * (_LEVELS_IN_A_ROW * row) + _LEVELS[1:] + "█" * highest
        lines.append("".join([glyph_of_level[level] for level in levels]))
    return lines


def _buckets_in_use(histograms: Sequence[Histogram]) -> range:
    used = [histogram.buckets for histogram in histograms if histogram.buckets]
    if not used:
        return range(1)
    return range(min(buckets[0][0] for buckets in used), max(buckets[-1][0] for buckets in used) + 1)


def _bins(buckets: range, most: int) -> range:
    """The first bucket of each bin. The step is the buckets in a bin."""
    return range(buckets.start, buckets.stop, math.ceil(len(buckets) / max(1, most)))


def _binned(histogram: Histogram, bins: range) -> list[int]:
    counts = [0] * len(bins)
    for bucket, requests in histogram.buckets:
        counts[(bucket - bins.start) // bins.step] += requests
    return counts


def histogram_bars(histogram: Histogram, width: int) -> tuple[float, str, float]:
    """The lowest latency, the bars on a logarithmic axis, and the highest latency."""
    buckets = _buckets_in_use([histogram])
    counts = _binned(histogram, _bins(buckets, width))
    bin_width = max(1, min(MAX_BIN_WIDTH, width // len(counts)))
    fullest = max(1, *counts)
    glyphs = "".join(_LEVELS[math.ceil(_LEVELS_IN_A_ROW * count / fullest)] * bin_width for count in counts)
    return lower_edge_ms(buckets.start), glyphs, lower_edge_ms(buckets.stop)


@functools.lru_cache(maxsize=256)  # from one frame to the next, all but one column is the same
def _shades(column: Histogram, bins: range) -> str:
    counts = _binned(column, bins)
    total = max(1, sum(counts))
    return "".join(_SHADES[bisect.bisect_left(_SHADE_SHARES, count / total)] for count in counts)


def heat_map(columns: Sequence[Histogram], rows: int) -> list[tuple[float, str]]:
    """Each row's upper latency and its shades, slowest first. A shade is a share of its column."""
    bins = _bins(_buckets_in_use(columns), rows)
    shaded_rows = zip(*(_shades(column, bins) for column in columns))
    lines = [(lower_edge_ms(first + bins.step), "".join(cells)) for first, cells in zip(bins, shaded_rows)]
    return lines[::-1]
