"""The vertical scales of charts. A height is in rows, and a row's mark stands for the value at its middle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.render.charts import known

_ROUND_FIGURES = (1, 1.5, 2, 3, 4, 6, 8, 10)
SPARKLINE_HEIGHT = 7 / 8  # short of the top, so that charts above one another stay apart
HALF_MARKED_FROM_ROWS = 6


def rounded_up(value: float, unit: float = 1000) -> float:
    """So that a chart is not scaled anew with each sample. Bytes have a `unit` of 1024.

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
    """From zero."""

    top: float
    rows: int

    def heights(self, values: Sequence[float]) -> list[float]:
        factor = max(SPARKLINE_HEIGHT, self.rows - 0.5) / self.top if self.top > 0 else 0
        return [factor * value for value in values]

    @property
    def marks(self) -> dict[int, float]:
        """By row, from the bottom."""
        half = {int(self.heights([self.top / 2])[0]): self.top / 2} if self.rows >= HALF_MARKED_FROM_ROWS else {}
        return {0: 0, **half, self.rows - 1: self.top}


# From one mark to the next: the ratio, and the rows. Finest first.
_STEPS = ((2, 8), (2, 6), (2, 4), (2, 3), (2, 2), (10, 5), (10, 4), (2, 1), (10, 3), (10, 2), (5, 1), (10, 1), (30, 1))
_LAST_STEPS = ((100, 1), (1000, 1), (100_000, 1))
_WITHIN_A_ROW = 0.4  # of a value from its middle
ROOM_ABOVE, ROOM_BELOW = 4, 1.5  # times the usual wait; so a healthy wait stays low, and is not stretched to alarm
MOST_BELOW = 100


class Logarithmic(NamedTuple):
    """For waits. Its marks are round multiples of the anchor, which is the usual wait where one is known."""

    anchor_ms: float
    anchor_row: int
    ratio: int
    rows_a_mark: int
    rows: int

    @classmethod
    def around(cls, usual_ms: float | None, values_ms: Sequence[float], rows: int) -> Logarithmic:
        latencies_ms = list(filter(None, known(values_ms))) or [usual_ms or 1.0]
        anchor_ms = usual_ms or 10.0 ** math.floor(math.log10(min(latencies_ms)))
        below = math.log(min(MOST_BELOW, max(ROOM_BELOW, anchor_ms / min(latencies_ms))))
        above = math.log(max(ROOM_ABOVE, max(latencies_ms) / anchor_ms))
        for ratio, rows_a_mark in (*_STEPS, *_LAST_STEPS):
            rows_below, rows_above = (
                math.ceil(rows_a_mark * span / math.log(ratio) - _WITHIN_A_ROW) for span in (below, above)
            )
            if rows_below + 1 + rows_above <= rows:
                break
        return cls(anchor_ms, min(rows_below, rows - 1), ratio, rows_a_mark, rows)

    def heights(self, values_ms: Sequence[float]) -> list[float]:
        factor = self.rows_a_mark / math.log(self.ratio)
        offset = self.anchor_row + 0.5 - factor * math.log(self.anchor_ms)
        return [offset + factor * math.log(value) if value > 0 else value for value in values_ms]

    @property
    def marks(self) -> dict[int, float]:
        """By row, from the bottom."""
        rows = range(self.anchor_row % self.rows_a_mark, self.rows, self.rows_a_mark)
        return {row: self.anchor_ms * self.ratio ** ((row - self.anchor_row) / self.rows_a_mark) for row in rows}
