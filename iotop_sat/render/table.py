"""The device table."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.judge.trends import Trend
from iotop_sat.judge.waits.references import ALARM_MULTIPLE
from iotop_sat.render import charts
from iotop_sat.render.columns import COLUMNS, Column, Row, for_combined_await
from iotop_sat.render.roles import role_of_state
from iotop_sat.render.text import CHART, FAINT, PLAIN, STRONG, Line, left, tail_of, width_of

# Widths, in cells.
MARGINS = 2  # the selection mark, and the space after the name
STATE_WIDTH = 11
MIN_NAME, MAX_NAME = 6, 20
USEFUL_MOUNT, MAX_MOUNT = 8, 28
MIN_TREND, MAX_TREND = 5, 24
TRENDS_FROM = 150  # the terminal width from which each of the four has a sparkline
KEPT_COLUMNS = 2  # however narrow the terminal: the multiple and the p95

TrendOf = Callable[[str, int], Trend]  # a device's last so many points


class _Layout(NamedTuple):
    name_width: int
    mount_width: int
    columns: tuple[Column, ...]
    trend_width: int
    trends_inline: bool

    def mount_cell(self, text: str) -> str:
        return left(text, self.mount_width) + " " if self.mount_width else ""


@functools.lru_cache(maxsize=8)
def _layout(width: int, name_wanted: int, mount_wanted: int, combined: bool) -> _Layout:
    columns = [column for column in COLUMNS if column.title and column.from_width <= width < column.until_width]
    columns = for_combined_await(columns) if combined else columns
    room = width - MARGINS - STATE_WIDTH - sum(column.width + 1 for column in columns)
    while room <= MIN_NAME and len(columns) > KEPT_COLUMNS:
        room += columns.pop(0).width + 1
    inline = width >= TRENDS_FROM
    trends = len([column for column in columns if column.trend]) if inline else 1
    spare = room - trends * (MIN_TREND + 1)
    name_width = max(MIN_NAME, min(name_wanted, MAX_NAME, spare - min(mount_wanted, USEFUL_MOUNT) - 1, room))
    spare -= name_width
    mount_width = max(0, min(mount_wanted, MAX_MOUNT, spare - 1, max(USEFUL_MOUNT, spare // 2)))
    trend_width = max(0, min(MAX_TREND, (room - name_width - mount_width - 1) // trends - 1))
    return _Layout(name_width, mount_width, tuple(columns), trend_width, trends_inline=inline)


DEEP_SCALE = 4.0  # the least queue that fills a sparkline


def scale_of(series: str, values: Sequence[float], reading: Reading) -> float:
    """The top of a sparkline. A healthy wait stays low, instead of being stretched to look alarming."""
    if series == "util_pct":
        return 100.0
    if series == "queue":
        return max(DEEP_SCALE, charts.peak(values))
    baseline = ((reading.mixed or reading.read) if series == "read_await_ms" else reading.write).baseline
    return max(charts.peak(values), (ALARM_MULTIPLE + 1) * baseline.await_ms if baseline else 0)


def state_text(reading: Reading, snapshot: Snapshot) -> str:
    """Alarms are in capitals, so that they stand out without colour."""
    if reading.state is State.STALLED and not any(problem.bouts > 1 for problem in reading.problems):
        return f"STALLED {units.duration(max(1, snapshot.clock_s - reading.onset.clock_s))}"
    return reading.state.name if reading.state.is_alarm else reading.state.word


def _mounts_text(reading: Reading) -> str:
    if not reading.facts.mounts:
        return reading.facts.label or ""
    first, *others = reading.facts.mounts
    return f"{first} +{len(others)}" if others else first


def _sparkline(series: str, trend: Trend, reading: Reading) -> str:
    values = getattr(trend, series)
    return charts.bars(values[trend.unwatched :], scale_of(series, values, reading))[0].rjust(len(values))


def _figures(reading: Reading, layout: _Layout, trend: Trend) -> Line:
    role, row = role_of_state(reading.state), Row(reading)
    body_role = role if reading.state in (State.IDLE, State.STALLED) else PLAIN
    chart_role = role if reading.state.is_alarm or reading.is_idle else CHART
    line, cells = [], ""
    for column in layout.columns:
        cells += f" {column.cell(row)}"
        if column.trend and layout.trends_inline:
            line += [(cells + " ", body_role), (_sparkline(column.trend, trend, reading), chart_role)]
            cells = ""
    line.append((cells + " ", body_role))
    if not layout.trends_inline:
        series = "write_await_ms" if reading.main_direction.name == "write" else "read_await_ms"
        line.append((_sparkline(series, trend, reading), chart_role))
    return line


def _header(layout: _Layout) -> Line:
    header = f" {left('DEVICE', layout.name_width)} {layout.mount_cell('MOUNT')}{left('STATE', STATE_WIDTH)}"
    for column in layout.columns:
        header += f" {column.title:>{column.width}}"
        if column.trend and layout.trends_inline:
            header += " " * (layout.trend_width + 1)
    if not layout.trends_inline and layout.trend_width >= MIN_TREND:
        header += " await"
    return [(header, FAINT)]


def table(
    readings: Sequence[Reading], snapshot: Snapshot, selected: str | None, trend_of: TrendOf, width: int
) -> list[Line]:
    name_wanted = max((width_of(reading.name) for reading in readings), default=0)
    mount_wanted = max([len("MOUNT"), *(width_of(_mounts_text(reading)) for reading in readings)])
    layout = _layout(width, name_wanted, mount_wanted, combined=any(reading.mixed for reading in readings))
    lines = [_header(layout)]
    for reading in readings:
        mark, name_role = (">", STRONG) if reading.name == selected else (" ", PLAIN)
        lines.append(
            [
                (f"{mark}{left(reading.name, layout.name_width)} ", name_role),
                (layout.mount_cell(tail_of(_mounts_text(reading), layout.mount_width)), PLAIN),
                (left(state_text(reading, snapshot), STATE_WIDTH), role_of_state(reading.state)),
                *_figures(reading, layout, trend_of(reading.name, layout.trend_width)),
            ]
        )
    return lines
