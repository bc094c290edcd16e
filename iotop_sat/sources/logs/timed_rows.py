"""Groups rows into reports for `sar` and `sadf`, where each row has its own time and nothing marks a report's end."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat.data.samples import Interval
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.reports import Reports
from iotop_sat.sources.logs.rows import Row
from iotop_sat.sources.logs.stamps import Timestamp


class TimedRows:
    """Combines the rows that have the same time into one interval."""

    def __init__(self, log: Log, keep_first: bool = True) -> None:
        self.reports = Reports(log, keep_first)
        self.names: set[str] = set()  # of the devices in the last report
        self._time: str | None = None
        self._elapsed_s: float | None = None
        self._host: str | None = None

    def end(self, next_stamp: Timestamp | None = None) -> Iterator[Interval]:
        self.names = set(self.reports.rows) or self.names
        return self.reports.end(self._elapsed_s, next_stamp)

    def end_if_complete(self) -> Iterator[Interval]:
        if len(self.reports.rows) >= len(self.names):
            yield from self.end()

    def switch_host(self, host: str) -> Iterator[Interval]:
        """Begin a new run if the host has changed. This is for sadf's formats, which give the host with the rows."""
        if host != self._host:
            yield from self.end()
            self._host = host
            self.reports.begin_run(host, kernel=None)

    def add(self, time: str, name: str, row: Row, elapsed_s: float | None = None) -> Iterator[Interval]:
        if time != self._time or name in self.reports.rows or not self.reports.is_open:
            stamp = self.reports.clock.read(time)
            yield from self.end(stamp)
            self._time, self._elapsed_s = time, elapsed_s
            self.reports.stamp(stamp)
        self.reports.add(name, row)
