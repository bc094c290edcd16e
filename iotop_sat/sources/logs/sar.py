"""Parses the text output of `sar -d`, which does not split IOPS or latency into reads and writes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from iotop_sat.data.events import Note
from iotop_sat.data.samples import Interval
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.rows import Row, are_titles, is_number, is_title, is_truncated, parse_row
from iotop_sat.sources.logs.sar_rows import TimedRows
from iotop_sat.sources.logs.stamps import starts_with_time
from iotop_sat.sources.logs.strays import StrayLines
from iotop_sat.sources.logs.text import PAUSE


class _Header(NamedTuple):
    time: str  # the start of the interval that follows the header
    titles: list[str]  # of the numeric columns
    name_is_last: bool


def is_header(line: str) -> bool:
    return "DEV" in line and {"DEV", "tps", "%util"} <= set(line.split())


def _header_of(tokens: list[str]) -> _Header:
    name_at, values_at = tokens.index("DEV"), tokens.index("tps")
    return _Header(
        time=" ".join(tokens[: min(name_at, values_at)]),
        titles=[token for token in tokens[values_at:] if token != "DEV"],
        name_is_last=tokens[-1] == "DEV",
    )


_LABEL_CHARS = 24  # enough for "Average:" in any language
_MIN_ROW_TOKENS = 5  # a line with a colon and fewer words is a remark, not a row


def _is_average(line: str, tokens: list[str]) -> bool:
    return not starts_with_time(line) and ":" in line[:_LABEL_CHARS] and len(tokens) >= _MIN_ROW_TOKENS


def read(log: Log) -> Iterator[Interval]:
    return _SarReader(log).intervals(log.lines())


class _SarReader:
    """Parses the text line by line. It tracks the current header, and skips sar's other tables."""

    def __init__(self, log: Log) -> None:
        self._rows, self._strays = TimedRows(log), StrayLines(log.line_counts)
        self._header: _Header | None = None
        self._other_width = 0  # the number of words in the header of the non-disk table being skipped, or 0
        self._other_is_confirmed = False  # False if that header might be only a sentence
        self._has_timed_rows = False

    def intervals(self, lines: Iterable[str]) -> Iterator[Interval]:
        for line in lines:
            if line == PAUSE:
                yield from self._rows.end_if_complete()
            elif (ended := self._rows.reports.end_at_banner(line)) is not None:
                yield from ended
            elif tokens := line.split():
                yield from self._read(line, tokens)
        self._strays.drop_partial_row()
        yield from self._rows.end()

    def _read(self, line: str, words: list[str]) -> Iterator[Interval]:
        header, is_average = self._header, _is_average(line, words)
        tokens = self._strays.joined(words, name_is_last=bool(header and header.name_is_last))
        if is_header(line):
            yield from self._take_header(_header_of(words))
        elif "RESTART" in words or "COM" in words:
            yield from self._rows.end()
        elif header and (found := self._row_of(line, tokens, header)):
            yield from self._take_row(*found, is_average=_is_average(" ".join(tokens), tokens))
        elif _is_titles(line, words):
            self._other_width, self._other_is_confirmed = len(words), are_titles(words)
        elif self._is_in_other_table(line, words):
            return
        elif header and line.endswith("\n") and _may_be_wrapped_row(tokens, header):
            self._strays.hold(tokens)
        elif not (is_average and self._has_timed_rows):
            self._strays.add(words, header is None, names_a_disk=not self._rows.names.isdisjoint(words))

    def _is_in_other_table(self, line: str, words: list[str]) -> bool:
        """Return whether the line belongs to a non-disk table, whose rows and header may be wrapped."""
        fits = starts_with_time(line) or _is_average(line, words) or is_number(words[-1]) or all(map(is_title, words))
        return self._other_width > 0 and fits and (self._other_is_confirmed or self._rows.names.isdisjoint(words))

    def _take_header(self, header: _Header) -> Iterator[Interval]:
        yield from self._rows.end()
        self._header, self._other_width = header, 0
        began = self._rows.reports.clock.read(header.time)
        self._rows.reports.start_at(began.running_s if began else None)

    def _row_of(self, line: str, tokens: list[str], header: _Header) -> tuple[str, str, Row] | None:
        """Return a disk row's time, device name and values, or None if the line is not a disk row.

        The time is everything before the name and the values, because some locales write it as several words.
        """
        columns, rows = len(header.titles) + 1, self._rows
        time, fields = tokens[:-columns], tokens[-columns:]
        if header.name_is_last:
            *numbers, name = fields
            was_truncated = not line.endswith("\n") and name not in rows.names
        else:
            name, *numbers = fields
            was_truncated = is_truncated(line, numbers)
        may_be_other_table = self._other_width and self._other_is_confirmed
        if may_be_other_table and (len(tokens) == self._other_width or name not in {*rows.names, *rows.reports.rows}):
            return None
        row = parse_row(header.titles, numbers)
        if row is None or was_truncated or is_number(name) or starts_with_time(name) or any(map(is_number, time[-1:])):
            return None
        return " ".join(time), name, row

    def _take_row(self, time: str, name: str, row: Row, is_average: bool) -> Iterator[Interval]:
        reports, self._other_width = self._rows.reports, 0
        if is_average and self._has_timed_rows:
            return
        if is_average and not reports.is_open:
            reports.events.append(Note("this is sar's average over all of its intervals"))
        self._has_timed_rows = self._has_timed_rows or not is_average
        yield from self._rows.add(time, name, row)


def _is_titles(line: str, words: list[str]) -> bool:
    has_label = starts_with_time(line) or words[0].endswith(":")
    return has_label and len(words) > 1 and line.endswith("\n") and not any(map(is_number, words))


def _may_be_wrapped_row(tokens: list[str], header: _Header) -> bool:
    number_count = len(list(itertools.takewhile(is_number, reversed(tokens))))
    if header.name_is_last:
        return 0 < number_count <= len(header.titles)
    return 0 < number_count < min(len(header.titles), len(tokens))
