"""Plain text for a terminal: one row per device in each interval, and the verdict whenever it changes."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable

from iotop_sat.judge.assessment import Assessment, assess
from iotop_sat.judge.reading import Reading, worst_device_first
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.output.plain import Style, event_lines, heading
from iotop_sat.render import earlier, table, text, times
from iotop_sat.render.columns import COLUMNS, IOSTAT_COLUMNS, Column, TableRow, for_combined_await
from iotop_sat.render.states import device_state, verdict_state
from iotop_sat.render.top_lines import top_lines

TIME_WIDTH, STATE_WIDTH = 8, 9
MAX_OTHER_PROBLEMS = 5  # problems listed below the verdict, in addition to the worst one
MIN_ROWS_PER_HEADER = 10  # keeps the header from repeating too often on a very short terminal
HEALTHY_VERDICT_TICKS = 5  # minimum intervals between verdicts when the state only moves among idle, ok and busy
MIN_MOUNT_WIDTH = 8  # a narrower mount column would be unreadable, so it is omitted
# If the columns of the narrowest layout still do not fit, drop these, in this order.
_DROP_ORDER = ("p95", "sat", "size", "B/s", "IOPS")
# The narrowest screen layout that includes bytes per second. iostat always shows throughput, so narrower terminals
# start from this layout too.
_BYTES_FROM_WIDTH = 92


def _verdict_key(assessment: Assessment) -> object:
    """Return a value that changes when the verdict should be printed again, as for a new state, problem or fix."""
    return (
        verdict_state(assessment),
        [(problem.key, problem.kind) for problem in assessment.problems],
        [each.key for each in assessment.causing],
        [type(remedy) for problem in assessment.problems[:1] for remedy in problem.remedies[:1]],
        [lead.kind for lead in assessment.leads[:1]],
        (assessment.recovery is not None, len(assessment.held)),
    )


@functools.lru_cache(maxsize=4)
def _columns_within(available_width: int, width: int, style: Style, is_combined: bool) -> list[Column]:
    """Return the largest set of columns that fits in `available_width`, on a terminal that is `width` wide."""
    choices = [[each for each in COLUMNS if each.is_shown_at(layout)] for layout in range(width, _BYTES_FROM_WIDTH, -1)]
    narrowest = [each for each in COLUMNS if each.is_shown_at(_BYTES_FROM_WIDTH)]
    if style.as_iostat and not is_combined:
        choices = [columns for columns in choices if any(each.title == "r_size" for each in columns)]
        narrowest = list(IOSTAT_COLUMNS)
    choices += [
        [each for each in narrowest if each.title not in _DROP_ORDER[:count]] for count in range(len(_DROP_ORDER) + 1)
    ]
    for columns in choices:
        columns = list(map(style.column, for_combined_await(columns) if is_combined else columns))
        if sum(column.width + 1 for column in columns) <= available_width:
            break
    return columns


class RollingText:
    """Formats successive snapshots, repeating the header once per screenful and the verdict only when it changes."""

    def __init__(self, scope: Scope, style: Style, size: Callable[[], os.terminal_size]) -> None:
        self._scope, self._style, self._size = scope, style, size
        self._header = ""
        self._name_width = table.MIN_NAME
        self._rows_since_header = 0
        self._verdict_key: object = None
        self._quiet_until_tick = 0
        self._printed_notes: set[str] = set()

    def text_for(self, snapshot: Snapshot) -> str:
        width, height = self._size()
        readings = [
            self._style.named(reading) for reading in sorted(self._scope.shown(snapshot), key=worst_device_first)
        ]
        header, rows = self._table(readings, snapshot, width)
        lines = []
        is_header_due = self._rows_since_header + len(rows) > max(MIN_ROWS_PER_HEADER, height - 3)
        if is_header_due or not self._header or (readings and header != self._header):
            lines += [*([""] if self._header else []), text.shortened(heading(snapshot), width), header]
            self._header, self._rows_since_header, self._verdict_key = header, 0, None
        lines += rows
        lines += self._event_and_verdict_lines(snapshot, width)
        if len(rows) > 1:
            lines.append("")
        self._rows_since_header += len(lines)
        return "".join(f"{text.clipped(line.rstrip(), width)}\n" for line in lines)

    def _event_and_verdict_lines(self, snapshot: Snapshot, width: int) -> list[str]:
        assessment = assess(snapshot, self._scope)
        others = snapshot._replace(entries=tuple(entry for entry in snapshot.entries if entry.problem is None))
        lines = [row for line in event_lines(others, self._scope) for row in text.wrapped_rows(line, width)]
        key, is_healthy = _verdict_key(assessment), not assessment.problems and assessment.state is not State.UNKNOWN
        is_too_soon = is_healthy and self._verdict_key is not None and snapshot.tick < self._quiet_until_tick
        if key != self._verdict_key and not is_too_soon:
            self._verdict_key, self._quiet_until_tick = key, snapshot.tick + HEALTHY_VERDICT_TICKS if is_healthy else 0
            verdict = top_lines(assessment, snapshot, width, MAX_OTHER_PROBLEMS)
            lines += text.as_text(verdict).splitlines()
        for kind, sentence in earlier.earlier_notes(snapshot, self._scope):
            if kind not in self._printed_notes:
                self._printed_notes.add(kind)
                lines += text.wrapped_rows(f" {earlier.LABEL}: {sentence}", width)
        return lines

    def _table(self, readings: list[Reading], snapshot: Snapshot, width: int) -> tuple[str, list[str]]:
        widest = max((text.width_of(reading.name) for reading in readings), default=0)
        self._name_width = name_width = max(self._name_width, min(widest, table.MAX_NAME))
        available_width = width - TIME_WIDTH - name_width - STATE_WIDTH - len("  ")
        is_combined = any(reading.mixed for reading in snapshot.readings.values())
        columns = _columns_within(available_width, width, self._style, is_combined)
        mount_width = available_width - sum(column.width + 1 for column in columns) - 1

        def row(time: str, name: str, state: str, cells: list[str], mount: str) -> str:
            start = [time.ljust(TIME_WIDTH), text.left(name, name_width), state.ljust(STATE_WIDTH)]
            return " ".join(
                [*start, *cells, text.tail_of(mount, mount_width) if mount_width >= MIN_MOUNT_WIDTH else ""]
            )

        now, rows = times.time_of_day(snapshot.now, snapshot.origin), []
        for reading in readings:
            state, figures = device_state(reading)[0], TableRow(reading)
            cells = [column.cell(figures) for column in columns]
            rows.append(row(now, reading.name, state, cells, table.mounts_text(reading)))
        titles = [f"{column.title:>{column.width}}" for column in columns]
        return row("TIME", table.DEVICE, table.STATE, titles, table.MOUNT), rows or [f"{now} no device is in use"]
