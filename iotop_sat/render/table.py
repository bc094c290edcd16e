"""The device table."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.judge.findings import ALARM_MULTIPLE
from iotop_sat.judge.history import Trend
from iotop_sat.judge.reading import Reading, State
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import charts
from iotop_sat.render.columns import COLUMNS, Column, Row, for_combined_await
from iotop_sat.render.text import CHART, FAINT, PLAIN, STATE_ROLES, STRONG, Line, left, tail_of, width_of

STATE_WIDTH = 11
MIN_TREND = 5
MAX_TREND = 24
TRENDS_FROM = 150  # the terminal width from which each of the four has a sparkline
DEEP_SCALE = 4.0  # the least queue that fills a sparkline

TrendOf = Callable[[str, int], Trend]  # a device's last so many points


class _Layout(NamedTuple):
    name_width: int
    mount_width: int
    columns: tuple[Column, ...]
    trend_width: int
    trends_inline: bool


@functools.lru_cache(maxsize=8)
def _layout(width: int, name_wanted: int, mount_wanted: int, combined: bool) -> _Layout:
    columns = [column for column in COLUMNS if column.title and column.from_width <= width < column.until_width]
    columns = for_combined_await(columns) if combined else columns
    room = width - (2 + STATE_WIDTH) - sum(column.width + 1 for column in columns)
    while room < 7 and len(columns) > 2:  # narrower than 80: keep the multiple and the p95 longest
        room += columns.pop(0).width + 1
    inline = width >= TRENDS_FROM
    trends = sum(bool(column.trend) for column in columns) if inline else 1
    spare = room - trends * (MIN_TREND + 1)
    name_width = max(6, min(name_wanted, 20, spare - min(mount_wanted, 8) - 1, room))
    mount_width = max(0, min(mount_wanted, 28, spare - name_width - 1, max(8, (spare - name_width) // 2)))
    trend_width = min(MAX_TREND, (room - name_width - mount_width - 1) // trends - 1)
    return _Layout(name_width, mount_width, tuple(columns), max(0, trend_width), inline)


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
    if reading.state is State.STALLED:
        return f"STALLED {units.duration(max(1, snapshot.clock_s - reading.onset.clock_s))}"
    return reading.state.name if reading.state.is_alarm else reading.state.word


def _place(reading: Reading) -> str:
    mounts = reading.facts.mounts
    return (mounts[0] + f" +{len(mounts) - 1}" * (len(mounts) > 1)) if mounts else reading.facts.label or ""


def _sparkline(series: str, trend: Trend, reading: Reading) -> str:
    values = getattr(trend, series)
    return charts.bars(values[trend.unwatched :], scale_of(series, values, reading))[0].rjust(len(values))


def _row(reading: Reading, snapshot: Snapshot, layout: _Layout, trend_of: TrendOf, selected: bool) -> Line:
    role, row = STATE_ROLES[reading.state], Row(reading)
    trend = trend_of(reading.name, layout.trend_width)
    line = [
        (f"{'>' if selected else ' '}{left(reading.name, layout.name_width)} ", STRONG if selected else PLAIN),
        (
            left(tail_of(_place(reading), layout.mount_width), layout.mount_width) + " " * bool(layout.mount_width),
            PLAIN,
        ),
        (left(state_text(reading, snapshot), STATE_WIDTH), role),
    ]
    body_role = role if reading.state in (State.IDLE, State.STALLED) else PLAIN
    chart_role = role if reading.state.is_alarm or reading.state is State.IDLE else CHART
    figures = ""
    for column in layout.columns:
        figures += f" {column.cell(row)}"
        if column.trend and layout.trends_inline:
            line += [(figures + " ", body_role), (_sparkline(column.trend, trend, reading), chart_role)]
            figures = ""
    line.append((figures + " ", body_role))
    if not layout.trends_inline:
        series = "write_await_ms" if reading.main_direction.direction == "write" else "read_await_ms"
        line.append((_sparkline(series, trend, reading), chart_role))
    return line


def table(
    readings: Sequence[Reading], snapshot: Snapshot, selected: str | None, trend_of: TrendOf, width: int
) -> list[Line]:
    name_wanted = max((width_of(reading.name) for reading in readings), default=0)
    mount_wanted = max([5, *(width_of(_place(reading)) for reading in readings)])
    layout = _layout(width, name_wanted, mount_wanted, any(reading.mixed for reading in readings))
    header = f" {left('DEVICE', layout.name_width)} {left('MOUNT', layout.mount_width)}{' ' * bool(layout.mount_width)}"
    header += left("STATE", STATE_WIDTH)
    for column in layout.columns:
        header += f" {column.title:>{column.width}}" + " " * (layout.trend_width + 1) * bool(
            column.trend and layout.trends_inline
        )
    header += "" if layout.trends_inline or layout.trend_width < MIN_TREND else " await"
    rows = [_row(reading, snapshot, layout, trend_of, reading.name == selected) for reading in readings]
    return [[(header, FAINT)], *rows]
