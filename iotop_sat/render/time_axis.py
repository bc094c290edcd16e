"""Draws the time axis under the charts: times of day, and markers for events."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import operator
from collections.abc import Sequence

from iotop_sat.base.units import DAY_S, HOUR_S, MINUTE_S
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import Gap, Note
from iotop_sat.history.trends import TickTimes
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import BaselineCaptured, Entry, ProblemBegan, ProblemEnded
from iotop_sat.render import times
from iotop_sat.render.text import FAINT, PLAIN, WARNING, Line, Span
from iotop_sat.render.time_charts import SCALE_WIDTH

_STEPS_S = (
    1,
    2,
    5,
    10,
    15,
    20,
    30,
    *(MINUTE_S * n for n in (1, 2, 5, 10, 15, 30)),
    *(HOUR_S * n for n in (1, 2, 3, 6, 12)),
)
MIN_COLUMNS_APART = 14
_EVENT_LABELS = {
    ProblemEnded: "ended",
    ProbeUpdate: "probe",
    SweepUpdate: "sweep",
    BaselineCaptured: "baseline",
    Gap: "gap",
    Note: "note",
}


def _event_mark(entry: Entry, device: str) -> Span | None:
    problem = entry.problem
    if entry.device not in (None, device) and not (problem and device in problem.devices):
        return None
    if isinstance(entry.news, ProblemBegan):
        return f"▲{entry.news.problem.kind.name}", WARNING
    word = _EVENT_LABELS.get(type(entry.news))
    return (f"▲{word}", PLAIN) if word else None


def _time_marks(moments: TickTimes, snapshot: Snapshot, column_s: float) -> list[tuple[int, Span]]:
    """Return a mark for the first point after each round time, such as each full minute.

    A mark shows its point's actual time and not the round time, because a log may have gaps.
    """
    step_s = next((step for step in _STEPS_S if step >= MIN_COLUMNS_APART * column_s), DAY_S)
    offset_s = snapshot.origin.utc_offset_s or 0
    has_wall_times = not any(map(math.isnan, moments.walls_s))
    steps = [(at_s + offset_s) // step_s for at_s in (moments.walls_s if has_wall_times else moments.clocks_s)]
    time_format = "%H:%M:%S" if step_s < MINUTE_S else "%H:%M" if step_s < 6 * HOUR_S else "%m-%d %H:%M"
    marked_points = itertools.compress(itertools.count(1), map(operator.ne, steps, steps[1:]))
    if not has_wall_times:
        return [(index, (f"└#{moments.clocks_s[index]:.0f}", FAINT)) for index in marked_points]
    return [(index, _time_mark(moments.walls_s[index], offset_s, time_format)) for index in marked_points]


@functools.lru_cache(maxsize=32)  # the same mark is drawn repeatedly while it scrolls across the chart
def _time_mark(wall_s: float, utc_offset_s: int, time_format: str) -> Span:
    moment = times.moment_of(wall_s, utc_offset_s)
    return f"└{moment:{time_format}}" if moment else "└", FAINT


def _point_of(entry: Entry, clocks_s: Sequence[float]) -> int:
    """Return the index of an entry's point. Problems are dated at the start of an interval, other events at its end."""
    find = bisect.bisect_right if entry.problem else bisect.bisect_left
    return min(len(clocks_s) - 1, find(clocks_s, entry.onset.clock_s))


def _lay_out_marks(events: list[tuple[int, Span]], clock: list[tuple[int, Span]], columns: int) -> Line:
    """Place the marks on one line. If a label does not fit, an event keeps its arrow and a time is dropped."""
    placed: dict[int, Span] = {}
    taken: set[int] = set()

    def place(column: int, label: str, role: str, gap: int) -> bool:
        is_inside = 0 <= column <= columns - len(label)
        if is_free := is_inside and taken.isdisjoint(range(column - gap, column + len(label) + gap)):
            placed[column] = (label, role)
            taken.update(range(column, column + len(label)))
        return is_free

    for column, (label, role) in sorted(events, key=lambda mark: (-mark[0], mark[1][1] != WARNING)):
        arrow_last = label[1:] + label[0]
        if not (place(column, label, role, gap=1) or place(column + 1 - len(label), arrow_last, role, gap=1)):
            place(column, label[0], role, gap=0)
    for column, (label, role) in clock:
        place(column, label, role, gap=1)
    line, end = [], 0
    for column, (label, role) in sorted(placed.items()):
        line.append((" " * (column - end) + label, role))
        end = column + len(label)
    return line


def _archive_marks(
    archived: TickTimes, source: str, snapshot: Snapshot, end: int, stretch: int
) -> list[tuple[int, Span]]:
    """Return the time marks for the archived points, preceded by the name of their source."""
    ends_s, start = archived.walls_s, end - stretch * len(archived.walls_s)
    column_s = (ends_s[-1] - ends_s[0]) / max(1, len(ends_s) - 1) / stretch
    marks = [(start + stretch * point, mark) for point, mark in _time_marks(archived, snapshot, column_s)]
    return [(max(0, start), (source, PLAIN)), *((column, mark) for column, mark in marks if column >= 0)]


def time_axis(
    moments: TickTimes,
    archived: tuple[TickTimes, str] | None,
    entries: Sequence[Entry],
    snapshot: Snapshot,
    device: str,
    columns: int,
    stretch: int,
) -> Line:
    """Return the axis line for charts that are `columns` wide, in which each point takes `stretch` columns.

    `moments` has the end time of each point, as far back as the history goes. The `archived` points come before those,
    separated from them by one empty point, and have the name of their source.
    """
    clocks_s = moments.clocks_s
    if not clocks_s:
        return []
    point_s = (clocks_s[-1] - clocks_s[0]) / (len(clocks_s) - 1) if len(clocks_s) > 1 else snapshot.interval_s or 1

    def column_of(point: int) -> int:
        return max(0, columns - stretch * (len(clocks_s) - point))

    events = [
        (column_of(_point_of(entry, clocks_s)), mark)
        for entry in entries
        if entry.onset.clock_s >= clocks_s[0] - point_s and (mark := _event_mark(entry, device))
    ]
    column_s = (round(point_s, 1) or point_s) / stretch  # rounded, so that jitter does not change the marks
    clock = [(column_of(point), mark) for point, mark in _time_marks(moments, snapshot, column_s)]
    if archived:
        clock = [*_archive_marks(*archived, snapshot, column_of(0) - stretch, stretch), *clock]
    return [(" " * SCALE_WIDTH, PLAIN), *_lay_out_marks(events, clock, columns)]
