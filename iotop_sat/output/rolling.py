"""Plain text for a person at a terminal: a row for each device, and the verdict whenever it changes."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable

from iotop_sat.judge.assessment import Assessment, assess
from iotop_sat.judge.reading import Reading, concern
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.output.plain import Style, event_lines, heading
from iotop_sat.render import table, text, times
from iotop_sat.render.columns import COLUMNS, Column, TableRow, for_combined_await
from iotop_sat.render.top_lines import top_lines

TIME_WIDTH, STATE_WIDTH = 8, 9
MOST_OTHER_PROBLEMS = 5
LEAST_ROWS_A_HEADER = 10
MILD_TICKS = 5  # between verdicts that only go between idle, ok and busy
USEFUL_MOUNT = 8
# What goes first from a narrow terminal, once the columns of wider ones have.
_SPARED = ("p95", "sat", "B/s", "IOPS")
_BYTES_FROM_WIDTH = 92  # iostat always has the bytes a second, so a narrower terminal gets these columns too


def _gist(assessment: Assessment) -> object:
    """While this stays the same, the verdict has nothing new to say."""
    return (
        assessment.state,
        [(problem.key, problem.kind) for problem in assessment.problems],
        [each.key for each in assessment.causing],
    )


@functools.lru_cache(maxsize=4)
def _columns_within(room: int, width: int, style: Style, is_combined: bool) -> list[Column]:
    """The most that fit."""
    choices: list[tuple[int, tuple[str, ...]]] = [(as_if, ()) for as_if in range(width, _BYTES_FROM_WIDTH, -1)]
    choices += [(_BYTES_FROM_WIDTH, _SPARED[:count]) for count in range(len(_SPARED) + 1)]
    for as_if, spared in choices:
        columns = [each for each in COLUMNS if each.is_shown_at(as_if) and each.title not in spared]
        columns = list(map(style.column, for_combined_await(columns) if is_combined else columns))
        if sum(column.width + 1 for column in columns) <= room:
            break
    return columns


class RollingText:
    """Owns what it last printed, so that the header comes once a screenful."""

    def __init__(self, scope: Scope, style: Style, size: Callable[[], os.terminal_size]) -> None:
        self._scope, self._style, self._size = scope, style, size
        self._header = ""
        self._name_width = table.MIN_NAME
        self._rows_since_header = 0
        self._gist: object = None
        self._mild_until_tick = 0

    def text_for(self, snapshot: Snapshot) -> str:
        width, height = self._size()
        readings = [self._style.named(reading) for reading in sorted(self._scope.shown(snapshot), key=concern)]
        header, rows = self._table(readings, snapshot, width)
        lines = []
        is_due = self._rows_since_header + len(rows) > max(LEAST_ROWS_A_HEADER, height - 3)
        if is_due or not self._header or (readings and header != self._header):
            lines += [*([""] if self._header else []), text.shortened(heading(snapshot), width), header]
            self._header, self._rows_since_header, self._gist = header, 0, None
        lines += rows
        lines += self._news(snapshot, width)
        if len(rows) > 1:
            lines.append("")
        self._rows_since_header += len(lines)
        return "".join(f"{text.clipped(line.rstrip(), width)}\n" for line in lines)

    def _news(self, snapshot: Snapshot, width: int) -> list[str]:
        assessment = assess(snapshot, self._scope)
        others = snapshot._replace(entries=tuple(entry for entry in snapshot.entries if entry.problem is None))
        lines = [row for line in event_lines(others, self._scope) for row in text.wrapped_rows(line, width)]
        gist, is_mild = _gist(assessment), not assessment.problems and assessment.state is not State.UNKNOWN
        may_wait = is_mild and self._gist is not None and snapshot.tick < self._mild_until_tick
        if gist != self._gist and not may_wait:
            self._gist, self._mild_until_tick = gist, snapshot.tick + MILD_TICKS if is_mild else 0
            lines += text.as_text(top_lines(assessment, snapshot, width, MOST_OTHER_PROBLEMS)).splitlines()
        return lines

    def _table(self, readings: list[Reading], snapshot: Snapshot, width: int) -> tuple[str, list[str]]:
        widest = max((text.width_of(reading.name) for reading in readings), default=0)
        self._name_width = name_width = max(self._name_width, min(widest, table.MAX_NAME))
        room = width - TIME_WIDTH - name_width - STATE_WIDTH - len("  ")
        is_combined = any(reading.mixed for reading in snapshot.readings.values())
        columns = _columns_within(room, width, self._style, is_combined)
        mount_width = room - sum(column.width + 1 for column in columns) - 1

        def row(time: str, name: str, state: str, cells: list[str], mount: str) -> str:
            start = [time.ljust(TIME_WIDTH), text.left(name, name_width), state.ljust(STATE_WIDTH)]
            return " ".join([*start, *cells, text.tail_of(mount, mount_width) if mount_width >= USEFUL_MOUNT else ""])

        now, rows = times.time_of_day(snapshot.now, snapshot.origin), []
        for reading in readings:
            state, figures = reading.state.name if reading.state.is_alarm else reading.state.word, TableRow(reading)
            cells = [column.cell(figures) for column in columns]
            rows.append(row(now, reading.name, state, cells, table.mounts_text(reading)))
        titles = [f"{column.title:>{column.width}}" for column in columns]
        return row("TIME", table.DEVICE, table.STATE, titles, table.MOUNT), rows or [f"{now} no device is in use"]
