"""Parses the text output of `iostat -x`, from sysstat 9 to 12. Columns are found by name in each header."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Interval
from iotop_sat.sources.logs.log import MAX_DEVICES, Log
from iotop_sat.sources.logs.reports import Reports
from iotop_sat.sources.logs.rows import Row, is_number, is_title, is_truncated, parse_row
from iotop_sat.sources.logs.strays import StrayLines, is_partial_row
from iotop_sat.sources.logs.text import PAUSE

_EXTENDED_TITLES = frozenset({"%util", "r_await", "w_await", "d_await"})  # only -x prints these


class Header(NamedTuple):
    titles: list[str]
    name_is_last: bool
    prefix: list[str]  # what a terminal or `ts` put before each line


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def header_of(line: str) -> Header | None:
    if "Device" not in line:
        return None
    tokens = line.replace("Device:", "Device").split()
    if "Device" not in tokens or _EXTENDED_TITLES.isdisjoint(tokens):
        return None
    at = tokens.index("Device")
    if at < len(tokens) - 1:
        if not is_title(tokens[at + 1]):  # a sentence that mentions "Device", not a header
            return None
        return Header(titles=tokens[at + 1 :], name_is_last=False, prefix=tokens[:at])
    first = next((index for index, token in enumerate(tokens) if token.endswith(("/s", "tps", "-sz"))), 0)
    return Header(titles=tokens[first:at], name_is_last=True, prefix=tokens[:first])


def is_header(line: str) -> bool:
    return header_of(line) is not None


def read(log: Log) -> Iterator[Interval]:
    return _IostatReader(log).intervals(log.lines())


class _IostatReader:
    """Parses the text line by line. It tracks the current header, and passes rows and timestamps to `Reports`."""

    def __init__(self, log: Log) -> None:
        self._reports, self._strays = Reports(log, log.keep_first), StrayLines(log.line_counts)
        self._header: Header | None = None
        self._titles_seen: set[str] = set()  # the column titles of the current report so far
        self._table_devices: set[str] = set()  # the devices under the current header so far
        self._last_table_devices: set[str] = set()  # the devices of the last report that was not followed by a header
        self._indent = 0  # of the table's first row
        self._cpu_titles: list[str] = []  # avg-cpu titles whose values are still to come; either line may wrap
        self._iowait_pct: float | None = None  # printed before the table of disks that it belongs to
        self._after_blank = False
        self._names: set[str] = set()
        self._groups: set[str] = set()

    def intervals(self, lines: Iterable[str]) -> Iterator[Interval]:
        reports = self._reports
        for line in lines:
            if line == PAUSE:
                if "%util" in self._titles_seen and (
                    self._after_blank or self._table_devices == self._last_table_devices
                ):
                    yield from self._end()
            elif (ended := reports.end_at_banner(line)) is not None:
                self._titles_seen, self._table_devices = set(), set()
                yield from ended
            else:
                yield from self._read(line)
        self._strays.drop_partial_row()
        reports.is_open = reports.is_open and bool(reports.rows or self._after_blank)
        yield from reports.finish()

    def _end(self) -> Iterator[Interval]:
        self._titles_seen, self._table_devices = set(), set()
        return self._reports.end()

    def _read(self, line: str) -> Iterator[Interval]:
        header, words = self._header, line.split()
        tokens = words[len(header.prefix) :] if header else words
        self._after_blank = not tokens
        if not tokens or self._strays.is_in_other_table(words):
            return
        tokens = self._strays.joined(tokens, name_is_last=bool(header and header.name_is_last))
        if header and (found := self._row_of(line, tokens, header)):
            yield from self._take_row(*found, line, header)
        elif new_header := header_of(line):
            yield from self._take_header(new_header)
        elif "avg-cpu:" in tokens or (self._cpu_titles and tokens[-1].startswith("%")):
            self._cpu_titles += [token for token in tokens if token.startswith("%")]
        elif self._cpu_titles and is_number(tokens[-1]):
            self._take_cpu_values(list(filter(is_number, tokens))[-len(self._cpu_titles) :])
        elif stamp := self._reports.clock.read(" ".join(tokens)):
            yield from self._end()
            self._reports.stamp(stamp)
        elif header and line.endswith("\n") and self._may_be_wrapped_row(tokens, header):
            self._strays.hold(tokens)  # a wrapped row, or the name that older `iostat -h` prints on its own line
        else:
            self._strays.add(words, header is None, names_a_disk=not self._names.isdisjoint(tokens))

    def _take_cpu_values(self, values: list[str]) -> None:
        titles, self._cpu_titles = self._cpu_titles[: len(values)], self._cpu_titles[len(values) :]
        self._iowait_pct = (parse_row(titles, values) or {}).get("%iowait", self._iowait_pct)

    def _may_be_wrapped_row(self, tokens: list[str], header: Header) -> bool:
        return is_partial_row(tokens, len(header.titles), header.name_is_last) and not self._strays.may_be_in_a_table

    def _take_header(self, header: Header) -> Iterator[Interval]:
        # `iostat -h` spreads one report over four tables. A repeated title marks the start of the next report.
        if "%util" in self._titles_seen or self._titles_seen.intersection(header.titles):
            yield from self._end()
        self._titles_seen.update(header.titles)
        self._header, self._table_devices, self._reports.is_open = header, set(), True
        self._cpu_titles = []
        self._strays.leave_other_table()
        self._read_prefix_time(header.prefix)

    def _read_prefix_time(self, prefix: list[str]) -> None:
        if prefix and (stamp := self._reports.clock.read(" ".join(prefix))):
            self._reports.stamp(stamp)

    def _row_of(self, line: str, tokens: list[str], header: Header) -> tuple[str, Row] | None:
        if header.name_is_last:
            *numbers, name = tokens
            was_truncated = not line.endswith("\n") and name not in self._names
        else:
            name, *numbers = tokens
            was_truncated = is_truncated(line, numbers)
        row = parse_row(header.titles, numbers)
        return None if row is None or was_truncated or is_number(name) else (name, row)

    def _take_row(self, name: str, row: Row, line: str, header: Header) -> Iterator[Interval]:
        if name in self._table_devices:  # a repeated device starts a new report, as when grep removed the headers
            self._last_table_devices = self._table_devices
            yield from self._end()
        if not self._titles_seen:
            self._titles_seen.update(header.titles)
            self._read_prefix_time(line.split()[: len(header.prefix)])
        if not self._table_devices:
            self._indent = _indent(line)
        # `iostat -g` indents the row of a group's totals by one more space.
        is_group = _indent(line) == self._indent + 1 and line.split()[0] == name and bool(self._table_devices)
        if is_group and name not in self._groups:
            self._groups.add(name)
            self._reports.events.append(DevicesSeen((DeviceMetadata(name, "stacked", is_counted_below=True),)))
        self._table_devices.add(name)
        if len(self._names) < MAX_DEVICES:
            self._names.add(name)
        if self._iowait_pct is not None:
            self._reports.iowait_pct, self._iowait_pct = self._iowait_pct, None
        self._cpu_titles = []
        self._strays.leave_other_table()
        self._reports.add(name, row)
