"""The output of `iostat -x -o JSON` and of `sadf -j`, with its keys in any order.

It is scanned, not parsed: the document may be far larger than memory, is often never closed, and
in some versions is not valid JSON at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.data.samples import Interval
from iotop_sat.sources.logs.log import Log, check_device_count
from iotop_sat.sources.logs.reports import Reports
from iotop_sat.sources.logs.rows import Row, parse_row
from iotop_sat.sources.logs.stamps import sadf_stamp
from iotop_sat.sources.logs.text import PAUSE

_LONGEST_TOKEN = 4000  # characters; several times one device's object, and it bounds what is held back
MAX_HELD_ROWS = 100_000  # while the name of their host has not come
_TOKEN = re.compile(
    r'"(?P<key>nodename|release|timestamp)"\s{0,9}:\s{0,9}"(?P<text>[^"]{0,255})"'
    r'|"(?P<list>disk|statistics|hosts)"\s{0,9}:\s{0,9}\['
    rf"|(?P<object>\{{[^{{}}\[\]]{{0,{_LONGEST_TOKEN}}}\}})"
    r"|\]"
)
_NAME = re.compile(r'"disk([_-])device"\s*:\s*"([^"]+)"')
_FIGURE = re.compile(r'"([^"]+)"\s*:\s*(-?\d+(?:[.,]\d+)?)')
_FIELD = re.compile(r'"(\w+)"\s*:\s*"?([^",}\s]*)')
_START = re.compile(r'"sysstat"\s*:|"disk[_-]device"')


def is_start(line: str) -> bool:
    return '"' in line and _START.search(line) is not None


class _Report(NamedTuple):
    rows: dict[str, Row]
    time: str = ""
    elapsed_s: float | None = None
    is_sars: bool = False  # which has no report since boot
    iowait_pct: float | None = None


def read(log: Log) -> Iterator[Interval]:
    scanner, rest = _Scanner(log), ""
    for line in log.lines():
        if line == PAUSE:
            yield from scanner.pause()
        text, end = rest + line, 0
        for token in _TOKEN.finditer(text):
            end = token.end()
            yield from scanner.take(token)
        rest = _open_object(text[end:])
    yield from scanner.finish()


def _open_object(unmatched: str) -> str:
    """The start of an object that a later line may close."""
    _, brace, inside = unmatched[-_LONGEST_TOKEN:].rpartition("{")
    return brace + inside if brace else ""


def _figures_in(text: str) -> Row | None:
    figures = _FIGURE.findall(text)
    return parse_row([title for title, _ in figures], [number for _, number in figures])


class _Scanner:
    """Owns the reports that still lack their time or their host, either of which may come after them."""

    def __init__(self, log: Log) -> None:
        self._reports, self._keep_first = Reports(log, keep_first=True), log.keep_first
        self._open: _Report | None = None
        self._held: list[_Report] = []
        self._time: tuple[str, float | None] | None = None  # for the next report
        self._iowait_pct: float | None = None  # for the next report too
        self._times_come_first: bool | None = None
        self._host: str | None = None
        self._kernel: str | None = None
        self._awaits_host = self._run_begins = False

    def take(self, token: re.Match[str]) -> Iterator[Interval]:
        if token["object"]:
            self._take_object(token["object"])
        elif token["key"] == "timestamp":
            self._take_time(token["text"], None)
        elif token["key"] == "release":
            self._kernel = token["text"]
        elif token["key"] == "nodename":
            if not self._awaits_host:
                yield from self._pass_on()
            self._host, self._awaits_host, self._run_begins = token["text"], False, self._run_begins or not self._held
        elif token["list"] == "hosts":
            yield from self._pass_on()
            self._awaits_host = self._run_begins = True
        elif token["list"] == "disk":
            self._close()
            self._times_come_first = self._times_come_first or self._time is not None
            self._open = _Report({})
        elif not token["list"]:
            self._close()
        is_timed = self._times_come_first or (self._held and self._held[-1].time)
        if (is_timed or len(self._held) > 1) and not self._must_wait_for_host():
            yield from self._pass_on(keep=0 if is_timed else 1)

    def pause(self) -> Iterator[Interval]:
        if not self._awaits_host:
            yield from self._pass_on()

    def finish(self) -> Iterator[Interval]:
        if self._open and self._open.rows:
            self._close()
        yield from self._pass_on()
        yield from self._reports.finish()

    def _must_wait_for_host(self) -> bool:
        rows_each = len(self._held[0].rows) + 1 if self._held else 0
        self._awaits_host = self._awaits_host and len(self._held) * rows_each < MAX_HELD_ROWS
        return self._awaits_host

    def _take_object(self, text: str) -> None:
        if name := _NAME.search(text):
            row = _figures_in(text)
            if row and "util" in row:
                self._open = (self._open or _Report({}))._replace(is_sars=name[1] == "-")
                self._open.rows[name[2]] = row
                check_device_count(len(self._open.rows))
            else:
                self._reports.tally.skipped_lines += 1
        elif '"iowait"' in text and ('"cpu"' not in text or '"all"' in text):
            self._iowait_pct = (_figures_in(text) or {}).get("iowait")
        elif '"interval"' in text and '"time"' in text:
            self._take_time(*sadf_stamp(dict(_FIELD.findall(text))))

    def _take_time(self, time: str, elapsed_s: float | None) -> None:
        if self._held and not self._held[-1].time and not self._times_come_first:
            self._held[-1] = self._held[-1]._replace(time=time, elapsed_s=elapsed_s)
        else:
            self._time = time, elapsed_s

    def _close(self) -> None:
        if self._open:
            time, elapsed_s = self._time or ("", None)
            self._held.append(self._open._replace(time=time, elapsed_s=elapsed_s, iowait_pct=self._iowait_pct))
            self._open = self._time = self._iowait_pct = None

    def _pass_on(self, keep: int = 0) -> Iterator[Interval]:
        reports, count = self._reports, len(self._held) - keep
        ready, self._held = self._held[:count], self._held[count:]
        for report in ready:
            if self._run_begins:
                yield from reports.end_run()
                reports.begin_run(self._host, self._kernel, has_since_boot=not (report.is_sars or self._keep_first))
                self._run_begins = False
            reports.stamp(reports.clock.read(report.time))
            reports.is_open, reports.iowait_pct = True, report.iowait_pct
            for name, row in report.rows.items():
                reports.add(name, row)
            yield from reports.end(report.elapsed_s)
