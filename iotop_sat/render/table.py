"""Lays out and draws the device table."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.history.trends import Trend
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.render import charts, series
from iotop_sat.render.columns import COLUMNS, Column, TableRow, for_combined_await
from iotop_sat.render.scales import Linear
from iotop_sat.render.states import OWN_SWEEP, device_state, role_of_point
from iotop_sat.render.text import FAINT, PLAIN, SELECTED, STRONG, WARNING, Line, Span, left, tail_of, width_of

# Widths, in cells.
MARGINS = 2  # the selection mark, and the space after the name
STATE_WIDTH = 11
MIN_NAME, MAX_NAME = 6, 20
USEFUL_MOUNT, MAX_MOUNT = 7, 40
ASSUMED_NAMES_WIDTH = 16  # the width of name plus mount that each column's `from_width` assumes
MIN_TREND, MAX_TREND = 6, 24
INLINE_TRENDS_FROM_WIDTH = 170  # from this terminal width, util, queue depth and both awaits get a sparkline
MIN_COLUMNS = 2  # the last 2 columns (sat and p95) are shown however narrow the terminal is

DEVICE, MOUNT, STATE = "DEVICE", "MOUNT", "STATE"
Titles = Sequence[tuple[str, str]]  # (title, padded header cell) for each column
TrendOf = Callable[[str, int], Trend]  # (device name, number of points) -> the device's latest points


class Sort(NamedTuple):
    title: str = STATE  # the title of the column to sort by
    is_reversed: bool = False

    def by(self, title: str) -> Sort:
        """Return the sort by the column `title`, or the reverse if this sort is already by that column."""
        return Sort(title, is_reversed=title == self.title and not self.is_reversed)

    def moved(self, titles: Sequence[str], steps: int) -> Sort:
        """Return the sort by the column that is `steps` to the right."""
        index = titles.index(self.title) if self.title in titles else 0
        return Sort(titles[(index + steps) % len(titles)]) if titles else self


class Layout(NamedTuple):
    name_width: int
    mount_width: int
    columns: tuple[Column, ...]
    trend_width: int
    trends_inline: bool

    def mount_cell(self, text: str) -> str:
        return left(text, self.mount_width) + " " if self.mount_width else ""

    @property
    def titles(self) -> Titles:
        cells = [(DEVICE, f" {left(DEVICE, self.name_width)}")]
        if self.mount_width:
            cells.append((MOUNT, f" {left(MOUNT, self.mount_width)}"))
        cells.append((STATE, f" {left(STATE, STATE_WIDTH)}"))
        for column in self.columns:
            gap = " " * (self.trend_width + 1) if column.trend and self.trends_inline else ""
            cells.append((column.title or "", f" {column.title:>{column.width}}{gap}"))
        return cells


@functools.lru_cache(maxsize=8)
def _layout(width: int, name_wanted: int, mount_wanted: int, combined: bool) -> Layout:
    """Divide the width between the columns. Names have priority, then figures, then sparklines."""
    effective_width = max(0, width - max(0, name_wanted + mount_wanted - ASSUMED_NAMES_WIDTH))
    columns = [each for each in COLUMNS if each.is_shown_at(effective_width)]
    columns = for_combined_await(columns) if combined else columns
    available_width = width - MARGINS - STATE_WIDTH - sum(column.width + 1 for column in columns)
    while available_width <= MIN_NAME and len(columns) > MIN_COLUMNS:
        available_width += columns.pop(0).width + 1
    name_width = max(MIN_NAME, min(name_wanted, available_width - min(mount_wanted, USEFUL_MOUNT) - 1))
    mount_width = min(mount_wanted, available_width - name_width - 1)
    mount_width = mount_width if mount_width >= len(MOUNT) else 0
    spare = available_width - name_width - mount_width - 1
    each_width = spare // max(1, len([column for column in columns if column.trend])) - 1
    inline = effective_width >= INLINE_TRENDS_FROM_WIDTH and each_width >= MIN_TREND
    trend_width = min(MAX_TREND, each_width if inline else spare - 1)
    return Layout(name_width, mount_width, tuple(columns), trend_width if trend_width >= MIN_TREND else 0, inline)


def layout_for(readings: Sequence[Reading], width: int) -> Layout:
    name_wanted = max([MIN_NAME, *(width_of(reading.name) for reading in readings)])
    mount_wanted = max([len(MOUNT), *(width_of(mounts_text(reading)) for reading in readings)])
    combined = any(reading.mixed for reading in readings)
    return _layout(width, min(name_wanted, MAX_NAME), min(mount_wanted, MAX_MOUNT), combined)


def state_cell(reading: Reading, snapshot: Snapshot) -> Span:
    word, role = device_state(reading)
    if reading.state is State.BUSY and reading.name in snapshot.swept:
        return OWN_SWEEP[0].lower(), OWN_SWEEP[1]
    if reading.state is State.STALLED and not any(problem.occurrences > 1 for problem in reading.problems):
        word += f" {units.duration(max(1, snapshot.clock_s - reading.onset.clock_s))}"
    return word, role


def mounts_text(reading: Reading) -> str:
    if not reading.metadata.mounts:
        return reading.metadata.label or ""
    first, *others = reading.metadata.mounts
    return f"{first} +{len(others)}" if others else first


def _sparkline(name: str, trend: Trend, reading: Reading) -> str:
    values = getattr(trend, name)
    if name == "util_pct":
        top = 100.0
    elif name == "queue_depth":
        top = series.top_of_queue_depth(trend)
    else:
        direction = reading.write if name == "write_await_ms" else reading.mixed or reading.read
        top = series.top_of_latency(series.latencies_of(direction, reading, trend))
    heights = Linear(top, rows=1).heights(values[trend.unwatched :])
    return charts.bars(charts.columns_of(heights, rows=1))[0].rjust(len(values))


def _figures(reading: Reading, layout: Layout, trend_of: TrendOf) -> Line:
    row = TableRow(reading)
    body_role = {State.IDLE: FAINT, State.STALLED: WARNING}.get(reading.state, PLAIN)
    if not layout.trend_width:
        return [("".join(f" {column.cell(row)}" for column in layout.columns), body_role)]
    trend = trend_of(reading.name, layout.trend_width)
    chart_role = FAINT if reading.is_idle else role_of_point(trend.alarm[-1])
    line, cells = [], ""
    for column in layout.columns:
        cells += f" {column.cell(row)}"
        if column.trend and layout.trends_inline:
            line += [(cells + " ", body_role), (_sparkline(column.trend, trend, reading), chart_role)]
            cells = ""
    line.append((cells + " ", body_role))
    if not layout.trends_inline:
        name = "write_await_ms" if reading.main_direction.name == "write" else "read_await_ms"
        line.append((_sparkline(name, trend, reading), chart_role))
    return line


def titles_line(titles: Titles, sort: Sort | None) -> Line:
    """Return a table's header row. The sort arrow replaces the space before the title of the sorted column."""
    return [
        (cell.replace(f" {title}", f"{'▲' if sort.is_reversed else '▼'}{title}", 1), STRONG)
        if sort and title == sort.title
        else (cell, FAINT)
        for title, cell in titles
    ]


def title_at(titles: Titles, x: int) -> str | None:
    ends = itertools.accumulate(len(cell) for _, cell in titles)
    return next((title for (title, _), end in zip(titles, ends) if x < end), None)


@functools.lru_cache(maxsize=4)
def header(layout: Layout, sort: Sort) -> Line:
    line = titles_line(layout.titles, None if sort == Sort() else sort)
    return [*line, ("  trend", FAINT)] if layout.trend_width and not layout.trends_inline else line


def row_line(reading: Reading, state: Span, layout: Layout, is_selected: bool, trend_of: TrendOf) -> Line:
    name = left(reading.name, layout.name_width)
    return [
        (f">{name}", SELECTED) if is_selected else (f" {name}", PLAIN),
        (" " + layout.mount_cell(tail_of(mounts_text(reading), layout.mount_width)), PLAIN),
        state,
        (" " * (STATE_WIDTH - len(state[0])), PLAIN),
        *_figures(reading, layout, trend_of),
    ]
