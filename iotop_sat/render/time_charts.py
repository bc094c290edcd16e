"""Draws the charts over time. Each has its scale on the left, and the latest point on the right."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.history.trends import HEALTHY, STUCK, HeatColumn, Trend
from iotop_sat.render import charts
from iotop_sat.render.scales import Linear, Logarithmic
from iotop_sat.render.series import Latencies, Rate
from iotop_sat.render.states import role_of_point
from iotop_sat.render.text import CHART, FAINT, PLAIN, Line, inverse

SCALE_WIDTH = 8
HEAT_MAP_LEGEND = "share of each sample's requests: ░ under 5%  ▒ under 20%  ▓ under 50%  █ more"

_BASELINE = "┄"
_GAPS_AND_BARS = re.compile(r" +|█+|[^ █]+")

ColourRuns = Sequence[tuple[slice, str]]  # (columns, role)


def _scale(label: str | None, role: str = FAINT) -> tuple[str, str]:
    return ("│".rjust(SCALE_WIDTH), FAINT) if label is None else (f"{label} ┤".rjust(SCALE_WIDTH), role)


def _with_baseline_line(glyphs: str, role: str) -> Line:
    """Return a row of a chart with the baseline drawn across it, through both the gaps and the full bars."""
    roles = {" ": FAINT, "█": inverse(role)}
    parts = _GAPS_AND_BARS.findall(glyphs)
    return [(_BASELINE * len(part), roles[part[0]]) if part[0] in roles else (part, role) for part in parts]


def _draw(
    columns: str, rows: int, labels: dict[int, str], colours: ColourRuns, baseline_row: int | None = None
) -> list[Line]:
    """Draw columns that `charts.columns_of` encoded. Rows are counted from the bottom."""
    lines = []
    for row, glyphs in zip(reversed(range(rows)), charts.bars(columns, rows)):
        if row == baseline_row:
            bars = [span for run, role in colours for span in _with_baseline_line(glyphs[run], role)]
        else:
            bars = [(glyphs[run], role) for run, role in colours] if glyphs.strip() else []
        lines.append([_scale(labels.get(row), PLAIN if row == baseline_row else FAINT), *bars])
    return lines


def columns_since_seen(heights: Sequence[float], rows: int, trend: Trend) -> str:
    """Encode the bars. The time before the device was first seen is left blank, not marked as unknown."""
    unwatched = trend.unwatched
    return charts.EMPTY_COLUMN * unwatched + charts.columns_of(heights[unwatched:], rows)


def colour_runs(alarms: Sequence[float]) -> ColourRuns:
    """Return the columns and the role of each run of equal states, so that each bar shows the state at its time."""
    runs, start = [], 0
    for alarm, run in itertools.groupby([HEALTHY if math.isnan(each) else each for each in alarms]):
        end = start + len(list(run))
        runs.append((slice(start, end), role_of_point(alarm)))
        start = end
    return runs


def with_stalls(columns: str, alarms: Sequence[float]) -> str:
    """Shade the columns of a stall. No requests complete in a stall, so it would otherwise look like idle time."""
    if STUCK not in alarms:
        return columns
    return "".join(
        charts.SHADED_COLUMN if alarm == STUCK and column == charts.UNKNOWN_COLUMN else column
        for column, alarm in zip(columns, alarms)
    )


def rate_chart(rate: Rate, trend: Trend, rows: int) -> list[Line]:
    scale = Linear(rate.top_for(charts.peak(rate.values)), rows)
    labels = {row: rate.unit(value) if value else "0" for row, value in scale.marks.items()}
    return _draw(columns_since_seen(scale.heights(rate.values), rows, trend), rows, labels, [(slice(None), CHART)])


def latency_chart(latencies: Latencies, trend: Trend, rows: int) -> list[Line]:
    usual = latencies.usual
    scale = Logarithmic.around(usual.ms if usual else None, latencies.values_ms, rows)
    columns = with_stalls(columns_since_seen(scale.heights(latencies.values_ms), rows, trend), trend.alarm)
    labels = {row: units.latency(ms) for row, ms in scale.marks.items()}
    return _draw(columns, rows, labels, colour_runs(trend.alarm), scale.anchor_row if usual else None)


def heat_map(columns: Sequence[HeatColumn], rows: int) -> list[Line]:
    """Each row is labelled with the highest latency that it holds."""
    return [[_scale(units.latency(upper_ms)), (shades, CHART)] for upper_ms, shades in charts.heat_map(columns, rows)]
