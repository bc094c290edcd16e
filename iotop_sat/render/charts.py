"""Draws sparklines, histograms and heat maps with block characters."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Iterable, Sequence

from iotop_sat.base.histogram import Histogram, lower_edge_ms
from iotop_sat.history.trends import HeatColumn

_LEVELS = " ▁▂▃▄▅▆▇█"
_LEVELS_PER_ROW = len(_LEVELS) - 1
NO_VALUE = "·"
MAX_BIN_WIDTH = 3  # in columns; a histogram with few bins gets wider bars to be legible, up to this

_SHADES = " ░▒▓█"
# A heat map cell gets one shade darker for each of these thresholds that its share of the column's requests exceeds.
# The first is 0, so that even a single slow request is visible.
_SHADE_SHARES = (0, 0.05, 0.2, 0.5)


def known(values: Sequence[float]) -> list[float]:
    """Return the values that are not NaN, which marks an unknown value."""
    return list(itertools.filterfalse(math.isnan, values))


def peak(values: Sequence[float], default: float = 0.0) -> float:
    return max(known(values), default=default)


def downsample_max(values: Sequence[float], factor: int) -> list[float]:
    """Return the maximum of each group of `factor` values, so that zooming out never hides a spike."""
    return [peak(values[start : start + factor], default=math.nan) for start in range(0, len(values), factor)]


def downsample_mean(values: Sequence[float], factor: int) -> list[float]:
    """Return the mean of each group of `factor` values. Used for rates, where the maximum would hide a dip."""
    parts = (known(values[start : start + factor]) for start in range(0, len(values), factor))
    return [sum(part) / len(part) if part else math.nan for part in parts]


# Each column of a chart is encoded as one character, so that `str.translate` can draw a whole row at once.
UNKNOWN_COLUMN, EMPTY_COLUMN, SHADED_COLUMN, _LOWEST_BAR = map(chr, range(4))


def columns_of(heights: Iterable[float], rows: int) -> str:
    """Encode bar heights, in rows, as one character each. A height of 0 gets the lowest bar, as it is a known value."""
    codes = _codes(rows)
    return "".join(
        [
            codes[int(_LEVELS_PER_ROW * height + 0.5)]
            if 0 <= height <= rows
            else codes[-1]
            if height > rows
            else _LOWEST_BAR
            if height < 0
            else UNKNOWN_COLUMN
            for height in heights
        ]
    )


@functools.lru_cache(maxsize=16)
def _codes(rows: int) -> list[str]:
    """Return the code for each bar height, indexed in eighths of a row."""
    return [_LOWEST_BAR, *(chr(ord(_LOWEST_BAR) + level) for level in range(_LEVELS_PER_ROW * rows))]


@functools.lru_cache(maxsize=16)
def _glyphs(rows: int) -> list[str]:
    """Return a `str.translate` table from column codes to glyphs for each row, top row first."""
    return [
        (" " if row else NO_VALUE)
        + " ░"
        + " " * (_LEVELS_PER_ROW * row)
        + _LEVELS[1:].ljust(_LEVELS_PER_ROW * rows, "█")
        for row in reversed(range(rows))
    ]


def bars(columns: str, rows: int = 1) -> list[str]:
    """Draw encoded columns as rows of text, top row first. An unknown value is drawn as a dot.

    >>> bars(columns_of([0, 0.5, 1.5, math.nan], 2), 2)
    ['  ▄ ', '▁▄█·']
    """
    return [columns.translate(glyphs) for glyphs in _glyphs(rows)]


def horizontal_bar(share: float, width: int) -> str:
    """Return a horizontal bar that fills `share` of `width`.

    >>> horizontal_bar(0.5, 4), horizontal_bar(0.001, 4)
    ('▇▇  ', '▇   ')
    """
    return ("▇" * min(width, math.ceil(width * share))).ljust(width)


def _buckets_in_use(histograms: Sequence[Histogram]) -> range:
    used = [histogram.buckets for histogram in histograms if histogram.buckets]
    if not used:
        return range(1)
    return range(min(buckets[0][0] for buckets in used), max(buckets[-1][0] for buckets in used) + 1)


def _bins(buckets: range, max_bins: int) -> range:
    """Divide histogram buckets into bins. Return the first bucket of each bin; the step is the buckets per bin."""
    return range(buckets.start, buckets.stop, math.ceil(len(buckets) / max(1, max_bins)))


def _binned(histogram: Histogram, bins: range) -> list[int]:
    counts = [0] * len(bins)
    for bucket, requests in histogram.buckets:
        counts[(bucket - bins.start) // bins.step] += requests
    return counts


def histogram_bars(histogram: Histogram, width: int) -> tuple[float, str, float]:
    """Return (lowest latency in ms, the bars on a logarithmic axis, highest latency in ms)."""
    buckets = _buckets_in_use([histogram])
    counts = _binned(histogram, _bins(buckets, width))
    bin_width = max(1, min(MAX_BIN_WIDTH, width // len(counts)))
    max_count = max(1, *counts)
    glyphs = "".join(_LEVELS[math.ceil(_LEVELS_PER_ROW * count / max_count)] * bin_width for count in counts)
    return lower_edge_ms(buckets.start), glyphs, lower_edge_ms(buckets.stop)


@functools.lru_cache(maxsize=256)  # only one column changes from one frame of the screen to the next
def _shades(column: HeatColumn, bins: range) -> str:
    counts = _binned(column.waits, bins)
    total = max(1, sum(counts))
    return "".join(_SHADES[bisect.bisect_left(_SHADE_SHARES, count / total)] for count in counts)


def heat_map(columns: Sequence[HeatColumn], rows: int) -> list[tuple[float, str]]:
    """Return (upper latency in ms, shaded cells) for each row, slowest first.

    A cell's shade shows its share of the requests in its column.
    """
    distinct = set(columns)
    used = _bins(_buckets_in_use([column.waits for column in distinct]), rows)
    bins = range(used.start, used.start + rows * used.step, used.step)
    cells = "".join(map({column: _shades(column, bins) for column in distinct}.__getitem__, columns))
    return [(lower_edge_ms(first + bins.step), cells[row::rows]) for row, first in enumerate(bins)][::-1]
