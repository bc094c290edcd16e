"""The vertical scales of charts. Heights are in rows, and a row's mark (its label) is the value at its middle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.render.charts import known

_ROUND_FIGURES = (1, 1.5, 2, 3, 4, 6, 8, 10)
SPARKLINE_HEIGHT = 7 / 8  # in rows; under 1, so that sparklines on adjacent rows do not touch
MIN_ROWS_FOR_HALF_MARK = 6


def rounded_up(value: float, unit: float = 1000) -> float:
    """Round up to a round figure, so that a chart is not rescaled on every sample. For bytes, `unit` is 1024.

    >>> rounded_up(0), rounded_up(1830), rounded_up(455 * 2**20, 1024) / 2**20
    (1.0, 2000.0, 600.0)
    """
    prefix = 1.0
    while value > 999 * prefix:
        prefix *= unit
    if value <= prefix:
        return prefix
    decade = prefix * 10 ** math.floor(math.log10(value / prefix))
    top = decade * next(figure for figure in _ROUND_FIGURES if figure * decade >= value)
    return float(prefix * unit if top > 999 * prefix else top)


class Linear(NamedTuple):
    """A linear scale from 0 to `top`."""

    top: float
    rows: int

    def heights(self, values: Sequence[float]) -> list[float]:
        factor = max(SPARKLINE_HEIGHT, self.rows - 0.5) / self.top if self.top > 0 else 0
        return [factor * value for value in values]

    @property
    def marks(self) -> dict[int, float]:
        """Return the value to label at each marked row, counting rows from the bottom."""
        half = {int(self.heights([self.top / 2])[0]): self.top / 2} if self.rows >= MIN_ROWS_FOR_HALF_MARK else {}
        return {0: 0, **half, self.rows - 1: self.top}


# The possible steps from one mark to the next, as (latency ratio, rows). Finest first.
_STEPS = ((2, 8), (2, 6), (2, 4), (2, 3), (2, 2), (10, 5), (10, 4), (2, 1), (10, 3), (10, 2), (5, 1), (10, 1), (30, 1))
_COARSE_STEPS = ((100, 1), (1000, 1), (100_000, 1))
_ROW_TOLERANCE = 0.4  # a value up to this many rows from the middle of a row still fits in that row
# The scale reaches at least this far above and below the usual latency, so that healthy latency stays low in the chart
# and is not stretched to look like a problem.
MIN_ABOVE_MULTIPLE, MIN_BELOW_MULTIPLE = 4, 1.5
MAX_BELOW_MULTIPLE = 100  # values further below the usual latency than this do not extend the scale


class Logarithmic(NamedTuple):
    """A logarithmic scale for latency. Its marks are round multiples of the anchor: the usual latency, if known."""

    anchor_ms: float
    anchor_row: int
    ratio: int
    rows_per_mark: int
    rows: int

    @classmethod
    def around(cls, usual_ms: float | None, values_ms: Sequence[float], rows: int) -> Logarithmic:
        """Return the finest scale that fits the values and the usual latency into `rows`."""
        latencies_ms = list(filter(None, known(values_ms))) or [usual_ms or 1.0]
        anchor_ms = usual_ms or 10.0 ** math.floor(math.log10(min(latencies_ms)))
        below = math.log(min(MAX_BELOW_MULTIPLE, max(MIN_BELOW_MULTIPLE, anchor_ms / min(latencies_ms))))
        above = math.log(max(MIN_ABOVE_MULTIPLE, max(latencies_ms) / anchor_ms))
        for ratio, rows_per_mark in (*_STEPS, *_COARSE_STEPS):
            rows_below, rows_above = (
                math.ceil(rows_per_mark * span / math.log(ratio) - _ROW_TOLERANCE) for span in (below, above)
            )
            if rows_below + 1 + rows_above <= rows:
                break
        return cls(anchor_ms, min(rows_below, rows - 1), ratio, rows_per_mark, rows)

    def heights(self, values_ms: Sequence[float]) -> list[float]:
        factor = self.rows_per_mark / math.log(self.ratio)
        offset = self.anchor_row + 0.5 - factor * math.log(self.anchor_ms)
        return [offset + factor * math.log(value) if value > 0 else value for value in values_ms]

    @property
    def marks(self) -> dict[int, float]:
        """Return the latency to label at each marked row, counting rows from the bottom."""
        rows = list(range(self.anchor_row % self.rows_per_mark, self.rows, self.rows_per_mark))
        rows += [self.rows - 1] if len(rows) == 1 else []  # one label alone would not show the scale
        return {row: self.anchor_ms * self.ratio ** ((row - self.anchor_row) / self.rows_per_mark) for row in rows}
