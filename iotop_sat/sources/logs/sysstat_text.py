"""Reads the text of `iostat -x` and `sar -d`, from sysstat 9 to 12, by grouping the rows of their tables into reports.

iostat's report ends at the next timestamp or header, or when a device comes again. sar's ends when the time changes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from iotop_sat.data.events import DevicesSeen, Note
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Interval
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.stamps import starts_with_time
from iotop_sat.sources.logs.table import DiskRow, Header, Iowait, Item, TableReader
from iotop_sat.sources.logs.text import PAUSE
from iotop_sat.sources.logs.timed_rows import TimedRows


def read(log: Log) -> Iterator[Interval]:
    return _Grouper(log).intervals(log.lines())


class _Grouper:
    def __init__(self, log: Log) -> None:
        self._table, self._timed = TableReader(log.line_counts), TimedRows(log, log.keep_first)
        self._reports = self._timed.reports
        self._header = Header([], [], name_is_last=False, is_sar=False)
        self._titles_seen: set[str] = set()  # in the current report, which `iostat -h` spreads over four tables
        self._table_devices: set[str] = set()  # under the current header
        self._last_table_devices: set[str] = set()  # of the last report that was not followed by a header
        self._indent: int | None = None  # of the table's first row
        self._groups: set[str] = set()
        self._iowait_pct: float | None = None  # printed before the table of disks that it belongs to
        self._has_timed_rows = False

    def intervals(self, lines: Iterable[str]) -> Iterator[Interval]:
        reports, is_after_blank = self._reports, False
        for line in lines:
            if line == PAUSE and self._header.is_sar:
                yield from self._timed.end_if_complete()
            elif line == PAUSE:
                if self._is_in_last_table and (is_after_blank or self._table_devices == self._last_table_devices):
                    yield from self._end()
            elif (ended := reports.end_at_banner(line)) is not None:
                self._titles_seen, self._table_devices = set(), set()
                yield from ended
            else:
                is_after_blank = line.isspace()
                for item in self._table.read(line):
                    yield from self._take(item)
        self._table.finish()
        reports.is_open = reports.is_open and bool(reports.rows or is_after_blank)
        yield from self._end()
        yield from reports.finish()

    @property
    def _is_in_last_table(self) -> bool:
        return bool(self._titles_seen) and ("%util" in self._titles_seen or not self._header.name_is_last)

    def _end(self) -> Iterator[Interval]:
        if self._reports.rows and self._titles_seen and not self._is_in_last_table:
            self._reports.discard()
        self._titles_seen, self._table_devices = set(), set()
        return self._timed.end()

    def _take(self, item: Item) -> Iterator[Interval]:
        if isinstance(item, DiskRow):
            yield from self._take_sar_row(item) if self._header.is_sar else self._take_iostat_row(item)
        elif isinstance(item, Header):
            yield from self._take_header(item)
        elif isinstance(item, Iowait):
            self._iowait_pct = item.pct
        elif self._header.is_sar:
            if "RESTART" in item:
                yield from self._end()
        elif "RESTART" not in item and (stamp := self._reports.clock.read(item)):
            yield from self._end()
            self._reports.stamp(stamp)

    def _take_header(self, header: Header) -> Iterator[Interval]:
        if (
            header.is_sar
            or self._header.is_sar
            or self._is_in_last_table
            or self._titles_seen.intersection(header.titles)
        ):
            yield from self._end()
        self._header, self._table_devices = header, set()
        if header.is_sar:
            began = self._reports.clock.read(" ".join(header.lead))
            self._reports.start_at(began.running_s if began else None)
        else:
            self._reports.is_open = True  # `iostat -z` may give it no rows
            self._begin_table(header.lead)

    def _begin_table(self, lead: list[str]) -> None:
        self._titles_seen.update(self._header.titles)
        if lead and (stamp := self._reports.clock.read(" ".join(lead))):
            self._reports.stamp(stamp)

    def _take_iostat_row(self, row: DiskRow) -> Iterator[Interval]:
        if row.name in self._table_devices:  # a new report, whose header was removed by grep
            self._last_table_devices = self._table_devices
            yield from self._end()
        if not self._titles_seen:
            self._begin_table(row.lead)
        if not self._table_devices:
            self._indent = row.indent
        # `iostat -g` indents the row of a group's totals by one more space.
        if self._indent is not None and row.indent == self._indent + 1 and row.name not in self._groups:
            self._groups.add(row.name)
            self._reports.events.append(DevicesSeen((DeviceMetadata(row.name, "stacked", is_counted_below=True),)))
        self._table_devices.add(row.name)
        if self._iowait_pct is not None:
            self._reports.iowait_pct, self._iowait_pct = self._iowait_pct, None
        self._reports.add(row.name, row.values)

    def _take_sar_row(self, row: DiskRow) -> Iterator[Interval]:
        time = " ".join(row.lead)
        is_average = ":" in time and not starts_with_time(time)  # "Average:", in any language
        if is_average and self._has_timed_rows:
            return
        if is_average and not self._reports.is_open:
            self._reports.events.append(Note("this is sar's average over all of its intervals"))
        self._has_timed_rows = self._has_timed_rows or not is_average
        yield from self._timed.add(time, row.name, row.values)
