"""The table of the processes that use a device: which rows it has, their order, and the columns that fit."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from iotop_sat.base import units
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.render import charts, who
from iotop_sat.render.table import Sort, Titles
from iotop_sat.render.text import CHART, PLAIN, SELECTED, Line, Span, left, tail_of
from iotop_sat.render.wait_sites import waits_for

BY_ROLE = Sort("ROLE")
NAME_WIDTHS = ((170, 28), (100, 22), (0, 16))  # (from this table width, the width of PROCESS)
MIN_FILE_WIDTH, MAX_FILE_WIDTH = 12, 44
MIN_COMMAND_WIDTH = 20
BAR_WIDTH = 10
WIDE = 116  # a table this wide also shows systemd units, and reads and writes separately


class Process(NamedTuple):
    program: Program
    mark: Span | None = None  # CAUSING, WAITING or USING


def processes(programs: Sequence[Program], blames: Sequence[Blame]) -> list[Process]:
    """Mark the programs that a problem names. The first culprit and the first victim come first, so that both show."""
    causing = [Process(each, who.CAUSING) for blame in blames for each in blame.causing]
    waiting = [Process(each, who.WAITING) for blame in blames for each in blame.waiting]
    causing += [Process(each, who.USING) for blame in blames for each in blame.users]
    found: dict[tuple[str, int | None], Process] = {}
    for each in (*causing[:1], *waiting[:1], *causing, *waiting, *map(Process, programs)):
        found.setdefault(each.program.key, each)
    return list(found.values())


def _name(program: Program) -> str:
    return who.name_with_role(program) if program.pid is not None else who.program_name(program)


def owner(program: Program) -> str | None:
    return "kernel" if program.kernel_thread else program.container or program.unit


def _file_or_wait(process: Process) -> str | None:
    program = process.program
    if program.space:
        return f"{program.space.file} ({units.size(program.space.size_bytes)})"
    if program.is_device_unknown:
        return "maybe another disk"
    is_waiting = process.mark is who.WAITING or program.blocked_threads
    return program.file or (waits_for(program.waits_in) if is_waiting else None)


def _bytes_per_s(program: Program) -> float | None:
    return None if program.read_bytes_per_s is None else program.moved_bytes_per_s


def _iops_text(program: Program) -> str:
    return ("" if program.is_traced or program.iops is None else "~") + units.count(program.iops)


class _Column(NamedTuple):
    title: str
    width: int  # without the space before it
    value: Callable[[Process], str | float | None]
    unit: Callable[[float | None], str] | None = None  # None for text, which is aligned left
    text: Callable[[Program], str] | None = None  # replaces `unit`, if the value alone is not enough

    def cell(self, process: Process) -> str:
        if self.text:
            return self.text(process.program).rjust(self.width)
        value = self.value(process)
        if self.unit:
            return self.unit(None if isinstance(value, str) else value).rjust(self.width)
        words = str(value or "")
        return left(tail_of(words, self.width) if words.startswith("/") else words, self.width)

    @property
    def is_figure(self) -> bool:
        return bool(self.unit or self.text)

    @property
    def heading(self) -> str:
        return f" {self.title:>{self.width}}" if self.is_figure else f" {self.title:<{self.width}}"


_ROLE = _Column(BY_ROLE.title, len("CAUSING"), lambda each: each.mark[0].strip() if each.mark else None)
_PROCESS = _Column("PROCESS", 0, lambda each: _name(each.program))
_PID = _Column("PID", 7, lambda each: each.program.pid, text=lambda program: str(program.pid or units.UNKNOWN))
_USER = _Column("USER", 9, lambda each: each.program.user)
_CONTAINER = _Column("CONTAINER", 9, lambda each: each.program.container)
_OWNER = _Column("CONTAINER/UNIT", 16, lambda each: owner(each.program))
_SHARE = _Column("DISK TIME", 9, lambda each: each.program.share, text=who.share_text)
_BAR = _Column("", BAR_WIDTH, lambda each: charts.horizontal_bar(round(each.program.share or 0, 2), BAR_WIDTH))
_IOPS = _Column("IOPS", 5, lambda each: each.program.iops, text=_iops_text)
_BYTES = _Column("B/s", 5, lambda each: _bytes_per_s(each.program), units.size)
_READ = _Column("rB/s", 5, lambda each: each.program.read_bytes_per_s, units.size)
_WRITTEN = _Column("wB/s", 5, lambda each: each.program.write_bytes_per_s, units.size)
_P95 = _Column("p95", 6, lambda each: each.program.latency_p95_ms, units.latency)
_FSYNC = _Column("fsync", 6, lambda each: each.program.sync_p95_ms, units.latency)
_FILE = _Column("FILE", MIN_FILE_WIDTH, _file_or_wait)
_COMMAND = _Column("COMMAND", MIN_COMMAND_WIDTH, lambda each: each.program.command)
_IN_ORDER = (
    *(_ROLE, _PROCESS, _PID, _USER, _CONTAINER, _OWNER),
    *(_SHARE, _BAR, _IOPS, _BYTES, _READ, _WRITTEN, _P95, _FSYNC, _FILE, _COMMAND),
)
_ONLY_IF_KNOWN = (_ROLE, _USER, _CONTAINER, _OWNER, _COMMAND)
_LAST_IF_UNKNOWN = (_P95, _FSYNC)


def _by_importance(width: int, unknown: frozenset[str]) -> list[_Column]:
    if width >= WIDE:
        columns = [_SHARE, _READ, _WRITTEN, _P95, _FILE, _FSYNC, _PID, _IOPS, _OWNER, _BAR, _USER, _COMMAND]
    else:
        columns = [_SHARE, _BYTES, _P95, _FILE, _FSYNC, _CONTAINER, _PID, _IOPS]
    columns = [each for each in columns if each.title not in unknown or each in _LAST_IF_UNKNOWN]
    return sorted(columns, key=lambda each: each.title in unknown)


@functools.lru_cache(maxsize=8)
def _columns_within(width: int, unknown: frozenset[str]) -> list[_Column]:
    name_width = next(name_width for from_width, name_width in NAME_WIDTHS if width >= from_width)
    widths = {_PROCESS.title: name_width} | ({} if _ROLE.title in unknown else {_ROLE.title: _ROLE.width})
    spare = width - 1 - sum(each + 1 for each in widths.values())
    for column in _by_importance(width, unknown):
        if column.width < spare:
            widths[column.title] = column.width
            spare -= column.width + 1
    for column, most in ((_FILE, MAX_FILE_WIDTH), (_COMMAND, width)):
        if column.title in widths:
            widths[column.title] = min(most, column.width + spare)
            spare -= widths[column.title] - column.width
    return [each._replace(width=widths[each.title]) for each in _IN_ORDER if each.title in widths]


class ProcessLayout:
    """The columns for one frame."""

    def __init__(self, listed: Sequence[Process], width: int) -> None:
        unknown = (
            column.title for column in (*_ONLY_IF_KNOWN, *_LAST_IF_UNKNOWN) if not any(map(column.value, listed))
        )
        self._columns = _columns_within(width, frozenset(unknown))
        self.titles: Titles = [(column.title, column.heading) for column in self._columns]

    def line(self, process: Process, is_selected: bool) -> Line:
        roles = {_ROLE.title: process.mark[1] if process.mark else PLAIN, _BAR.title: CHART}
        line = [(f" {column.cell(process)}", roles.get(column.title, PLAIN)) for column in self._columns]
        if is_selected:
            return [(">" + "".join(words for words, _ in line)[1:], SELECTED)]
        return line


def sorted_by(sort: Sort, listed: list[Process]) -> list[Process]:
    """Sort text ascending and figures descending, unless reversed. Unknown values always come last."""
    column = next((each for each in _IN_ORDER if each.title == sort.title), _ROLE)
    if column is _ROLE:
        return listed[::-1] if sort.is_reversed else listed
    known = [each for each in listed if column.value(each) is not None]
    known.sort(key=lambda each: cast(float, column.value(each)), reverse=column.is_figure != sort.is_reversed)
    return known + [each for each in listed if column.value(each) is None]
