"""The text of `sar -d`. It has no rates or waits by direction."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.data.frames import Interval
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.rows import is_cut, is_number, parse_row
from iotop_sat.sources.logs.sar_rows import TimedRows
from iotop_sat.sources.logs.stamps import starts_with_time
from iotop_sat.sources.logs.text import PAUSE


class _Header(NamedTuple):
    time: str  # the start of the interval after it
    titles: list[str]  # of the figures
    name_is_last: bool


def is_header(line: str) -> bool:
    return "DEV" in line and {"DEV", "tps", "%util"} <= set(line.split())


def _header_of(tokens: list[str]) -> _Header:
    name_at, figures_at = tokens.index("DEV"), tokens.index("tps")
    return _Header(
        time=" ".join(tokens[: min(name_at, figures_at)]),
        titles=[token for token in tokens[figures_at:] if token != "DEV"],
        name_is_last=tokens[-1] == "DEV",
    )


_LABEL_CHARS = 24  # room for "Average:" in any language
_MIN_ROW_TOKENS = 5  # fewer make no row of a table, but a remark that has a colon


def _is_average(line: str, tokens: list[str]) -> bool:
    return not starts_with_time(line) and ":" in line[:_LABEL_CHARS] and len(tokens) >= _MIN_ROW_TOKENS


def _take_row(line: str, tokens: list[str], header: _Header, rows: TimedRows) -> Iterator[Interval]:
    """The time is all that comes before the name and the figures, since locales write it in several words."""
    columns = len(header.titles) + 1
    time, fields = tokens[:-columns], tokens[-columns:]
    if header.name_is_last:
        *numbers, name = fields
        was_cut = not line.endswith("\n") and name not in rows.names
    else:
        name, *numbers = fields
        was_cut = is_cut(line, numbers)
    row = parse_row(header.titles, numbers)
    if row is None or not time or was_cut or is_number(name):
        rows.reports.tally.skipped_lines += 1
    else:
        yield from rows.add(" ".join(time), name, row)


def read(log: Log) -> Iterator[Interval]:
    rows = TimedRows(log.tally)
    reports = rows.reports
    header: _Header | None = None
    for line in log.lines_with_banner():
        tokens = line.split()
        if line == PAUSE:
            yield from rows.end_if_complete()
        elif (ended := reports.end_at_banner(line)) is not None:
            yield from ended
        elif not tokens or _is_average(line, tokens):
            continue
        elif is_header(line):
            yield from rows.end()
            header = _header_of(tokens)
            began = reports.clock.read(header.time)
            reports.start_at(began.running_s if began else None)
        elif not starts_with_time(line):
            log.tally.skipped_lines += 1
        elif "RESTART" in tokens or "COM" in tokens:
            yield from rows.end()
        elif not any(map(is_number, tokens)) and line.endswith("\n"):
            header = None  # another of sar's tables begins
        elif header:
            yield from _take_row(line, tokens, header, rows)
    yield from rows.end()
