"""The line under the charts: times of day, and the events among them."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import operator
from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.base.units import DAY_S, HOUR_S, MINUTE_S
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import Gap, Note
from iotop_sat.history.trends import Moments
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import BaselineCaptured, Entry, ProblemBegan, ProblemEnded
from iotop_sat.render import times
from iotop_sat.render.text import FAINT, PLAIN, WARNING, Line, Span
from iotop_sat.render.time_charts import LABEL_WIDTH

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
LEAST_COLUMNS_APART = 14
_WORDS = {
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
    word = _WORDS.get(type(entry.news))
    return (f"▲{word}", PLAIN) if word else None


def _time_marks(moments: Moments, snapshot: Snapshot, column_s: float) -> list[tuple[int, Span]]:
    """At each point that is the first after a round time. A log may have gaps, so a mark has its point's own."""
    step_s = next((step for step in _STEPS_S if step >= LEAST_COLUMNS_APART * column_s), DAY_S)
    offset_s = snapshot.origin.utc_offset_s or 0
    has_walls = not any(map(math.isnan, moments.walls_s))
    steps = [(at_s + offset_s) // step_s for at_s in (moments.walls_s if has_walls else moments.clocks_s)]
    form = "%H:%M:%S" if step_s < MINUTE_S else "%H:%M" if step_s < 6 * HOUR_S else "%m-%d %H:%M"
    firsts = itertools.compress(itertools.count(1), map(operator.ne, steps, steps[1:]))
    if not has_walls:
        return [(index, (f"└#{moments.clocks_s[index]:.0f}", FAINT)) for index in firsts]
    return [(index, _time_mark(moments.walls_s[index], offset_s, form)) for index in firsts]


@functools.lru_cache(maxsize=32)  # a mark stays for as long as it takes to cross the chart
def _time_mark(wall_s: float, utc_offset_s: int, form: str) -> Span:
    moment = times.moment_of(wall_s, utc_offset_s)
    return f"└{moment:{form}}" if moment else "└", FAINT


def _point_of(entry: Entry, clocks_s: Sequence[float]) -> int:
    """A problem's onset is the start of an interval, and other news comes at the end of one."""
    find = bisect.bisect_right if entry.problem else bisect.bisect_left
    return min(len(clocks_s) - 1, find(clocks_s, entry.onset.clock_s))


def _laid_out(events: list[tuple[int, Span]], clock: list[tuple[int, Span]]) -> Line:
    """An event with no room for its word keeps its arrow. A time with no room is left out."""
    placed: dict[int, Span] = {}
    taken: set[int] = set()

    def place(column: int, words: str, role: str, gap: int) -> bool:
        if is_free := taken.isdisjoint(range(column - gap, column + len(words) + gap)):
            placed[column] = (words, role)
            taken.update(range(column, column + len(words)))
        return is_free

    for column, (words, role) in sorted(events, key=lambda mark: (-mark[0], mark[1][1] != WARNING)):
        if not place(column, words, role, gap=1):
            place(column, words[0], role, gap=0)
    for column, (words, role) in clock:
        place(column, words, role, gap=1)
    line, end = [], 0
    for column, (words, role) in sorted(placed.items()):
        line.append((" " * (column - end) + words, role))
        end = column + len(words)
    return line


def _archive_marks(archived: Moments, snapshot: Snapshot, end: int, stretch: int) -> list[tuple[int, Span]]:
    """The first says whose they are."""
    ends_s, start = archived.walls_s, end - stretch * len(archived.walls_s)
    column_s = (ends_s[-1] - ends_s[0]) / max(1, len(ends_s) - 1) / stretch
    marks = [(start + stretch * point, mark) for point, mark in _time_marks(archived, snapshot, column_s)]
    return [(max(0, start), ("sysstat", PLAIN)), *((column, mark) for column, mark in marks if column >= 0)]


def time_axis(
    moments: Moments,
    archived: Moments | None,
    entries: Sequence[Entry],
    snapshot: Snapshot,
    device: str,
    columns: int,
    stretch: int,
) -> Line:
    """`moments` has the end of each point, as far back as the history goes. A point is `stretch` columns wide.

    One empty point parts it from the `archived` ones.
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
        clock = [*_archive_marks(archived, snapshot, column_of(0) - stretch, stretch), *clock]
    shown_s = moments.walls_s[-1] - (archived or moments).walls_s[0]  # unlike the clock, it counts a log's gaps
    shown_s = shown_s if shown_s >= 0 else clocks_s[-1] - clocks_s[0]
    span = f" last {units.duration(shown_s + point_s)}" if snapshot.interval_s else ""
    return [(span.ljust(LABEL_WIDTH), FAINT), *_laid_out(events, clock)]
