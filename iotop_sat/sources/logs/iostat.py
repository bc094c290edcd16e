"""The text of `iostat -x`, from sysstat 9 to 12. Columns are found by name in each header."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Interval
from iotop_sat.sources.logs.log import Log, Tally
from iotop_sat.sources.logs.reports import Reports
from iotop_sat.sources.logs.rows import is_cut, is_number, parse_row
from iotop_sat.sources.logs.text import PAUSE

_TELLING_TITLES = frozenset({"%util", "r_await", "w_await", "d_await"})  # only -x prints these


class Header(NamedTuple):
    titles: list[str]
    name_is_last: bool
    prefix: list[str]  # what a terminal or `ts` put before each line
    indent: int


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def header_of(line: str) -> Header | None:
    if "Device" not in line:
        return None
    tokens = line.replace("Device:", "Device").split()
    if "Device" not in tokens or _TELLING_TITLES.isdisjoint(tokens):
        return None
    at = tokens.index("Device")
    if at < len(tokens) - 1:
        return Header(titles=tokens[at + 1 :], name_is_last=False, prefix=tokens[:at], indent=_indent(line))
    first = next((index for index, token in enumerate(tokens) if token.endswith(("/s", "tps", "-sz"))), 0)
    return Header(titles=tokens[first:at], name_is_last=True, prefix=tokens[:first], indent=_indent(line))


def is_header(line: str) -> bool:
    return header_of(line) is not None


def read(log: Log) -> Iterator[Interval]:
    return _IostatReader(log.tally, log.keep_first).intervals(log.lines_with_banner())


class _IostatReader:
    """Follows the text line by line. It owns the header in force, and passes rows and stamps to `Reports`."""

    def __init__(self, tally: Tally, keep_first: bool) -> None:
        self._reports = Reports(tally, keep_first)
        self._header: Header | None = None
        self._titles_seen: set[str] = set()  # in the report so far
        self._wrapped_name: str | None = None
        self._in_cpu_table = self._after_blank = False
        self._names: set[str] = set()  # by which a cut name at the end of a row is told
        self._groups: set[str] = set()

    def intervals(self, lines: Iterable[str]) -> Iterator[Interval]:
        reports = self._reports
        for line in lines:
            if line == PAUSE:
                if self._after_blank and "%util" in self._titles_seen:
                    yield from self._end()
            elif (ended := reports.end_at_banner(line)) is not None:
                self._titles_seen, self._header = set(), None
                yield from ended
            else:
                yield from self._read(line)
        if reports.rows or self._after_blank:
            yield from self._end()

    def _end(self) -> Iterator[Interval]:
        self._titles_seen = set()
        return self._reports.end()

    def _read(self, line: str) -> Iterator[Interval]:
        reports = self._reports
        prefix_tokens = len(self._header.prefix) if self._header else 0
        tokens = line.split()[prefix_tokens:]
        self._after_blank = not tokens
        if not tokens or self._take_row(line, tokens):
            return
        if header := header_of(line):
            # `iostat -h` spreads one report over four tables; a title that comes again begins the next.
            if "%util" in self._titles_seen or self._titles_seen.intersection(header.titles):
                yield from self._end()
            self._titles_seen.update(header.titles)
            self._header, self._wrapped_name, reports.is_open = header, None, True
            if header.prefix and (stamp := reports.clock.read(" ".join(header.prefix))):
                reports.stamp(stamp)
        elif "avg-cpu:" in tokens:
            self._in_cpu_table = True
        elif self._in_cpu_table and is_number(tokens[-1]):
            self._in_cpu_table = False
        elif stamp := reports.clock.read(" ".join(tokens)):
            yield from self._end()
            reports.stamp(stamp)
        elif len(tokens) == 1 and self._titles_seen and line.endswith("\n"):
            if self._wrapped_name is not None:  # no figures followed it
                reports.tally.skipped_lines += 1
            self._wrapped_name = tokens[0]  # older `iostat -h` puts a name on a line of its own
        else:
            reports.tally.skipped_lines += 1

    def _was_cut(self, line: str, header: Header, name: str, numbers: list[str]) -> bool:
        if header.name_is_last:
            return not line.endswith("\n") and name not in self._names
        return is_cut(line, numbers)

    def _take_row(self, line: str, tokens: list[str]) -> bool:
        header = self._header
        if header is None or not self._titles_seen:
            return False
        if self._wrapped_name and len(tokens) == len(header.titles):
            name, numbers = self._wrapped_name, tokens
        elif header.name_is_last:
            name, numbers = tokens[-1], tokens[:-1]
        else:
            name, numbers = tokens[0], tokens[1:]
        row = parse_row(header.titles, numbers)
        if row is None or self._was_cut(line, header, name, numbers):
            return False
        # `iostat -g` indents the row that adds up the others.
        is_group = not (header.name_is_last or self._wrapped_name) and _indent(line) > header.indent
        if is_group and name not in self._groups:
            self._groups.add(name)
            self._reports.events.append(DevicesSeen((DeviceFacts(name, "stacked", passes_on=True),)))
        if header.name_is_last:
            self._names.add(name)
        self._wrapped_name = None
        self._reports.add(name, row)
        return True
