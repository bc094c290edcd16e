"""Reads the output of `iostat -x -o JSON` and of `sadf -j`, with the keys in any order.

It uses regular expressions instead of a JSON parser. The document may be far larger than memory, is often never closed,
and in some versions of sysstat is not valid JSON.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.data.samples import Interval
from iotop_sat.sources.logs.log import Log, check_device_count
from iotop_sat.sources.logs.reports import Reports
from iotop_sat.sources.logs.rows import Row, parse_row
from iotop_sat.sources.logs.stamps import sadf_timestamp
from iotop_sat.sources.logs.text import PAUSE

_MAX_TOKEN_CHARS = 4000  # several times the size of one device's object; limits the text buffered between lines
MAX_HELD_ROWS = 100_000  # limits the rows buffered before their host's name has been read
_TOKEN = re.compile(
    r'"(?P<key>nodename|release|timestamp)"\s{0,9}:\s{0,9}"(?P<text>[^"]{0,255})"'
    r'|"(?P<list>disk|statistics|hosts)"\s{0,9}:\s{0,9}\['
    rf"|(?P<object>\{{[^{{}}\[\]]{{0,{_MAX_TOKEN_CHARS}}}\}})"
    r"|\]"
)
_NAME = re.compile(r'"disk([_-])device"\s*:\s*"([^"]+)"')
_NUMERIC_FIELD = re.compile(r'"([^"]+)"\s*:\s*(-?\d+(?:[.,]\d+)?)')
_FIELD = re.compile(r'"(\w+)"\s*:\s*"?([^",}\s]*)')
_START = re.compile(r'"sysstat"\s*:|"disk[_-]device"')


def is_start(line: str) -> bool:
    return '"' in line and _START.search(line) is not None


class _Report(NamedTuple):
    rows: dict[str, Row]
    time: str = ""
    elapsed_s: float | None = None
    is_sar: bool = False  # sar has no since-boot report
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
    """Return the start of an unclosed object, which a later line may complete."""
    _, brace, inside = unmatched[-_MAX_TOKEN_CHARS:].rpartition("{")
    return brace + inside if brace else ""


def _numbers_in(text: str) -> Row | None:
    pairs = _NUMERIC_FIELD.findall(text)
    return parse_row([title for title, _ in pairs], [number for _, number in pairs])


class _Scanner:
    """Builds reports from JSON tokens, and buffers each until its time and host are known. Either may come later."""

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
                yield from self._flush()
            self._host, self._awaits_host, self._run_begins = token["text"], False, self._run_begins or not self._held
        elif token["list"] == "hosts":
            yield from self._flush()
            self._awaits_host = self._run_begins = True
        elif token["list"] == "disk":
            self._close()
            self._times_come_first = self._times_come_first or self._time is not None
            self._open = _Report({})
        elif not token["list"]:
            self._close()
        is_timed = self._times_come_first or (self._held and self._held[-1].time)
        if (is_timed or len(self._held) > 1) and not self._must_wait_for_host():
            yield from self._flush(keep=0 if is_timed else 1)

    def pause(self) -> Iterator[Interval]:
        if not self._awaits_host:
            yield from self._flush()

    def finish(self) -> Iterator[Interval]:
        if self._open and self._open.rows:
            self._close()
        yield from self._flush()
        yield from self._reports.finish()

    def _must_wait_for_host(self) -> bool:
        rows_each = len(self._held[0].rows) + 1 if self._held else 0
        self._awaits_host = self._awaits_host and len(self._held) * rows_each < MAX_HELD_ROWS
        return self._awaits_host

    def _take_object(self, text: str) -> None:
        if name := _NAME.search(text):
            row = _numbers_in(text)
            if row and "util" in row:
                self._open = (self._open or _Report({}))._replace(is_sar=name[1] == "-")
                self._open.rows[name[2]] = row
                check_device_count(len(self._open.rows))
            else:
                self._reports.line_counts.skipped_lines += 1
        elif '"iowait"' in text and ('"cpu"' not in text or '"all"' in text):
            self._iowait_pct = (_numbers_in(text) or {}).get("iowait")
        elif '"interval"' in text and '"time"' in text:
            self._take_time(*sadf_timestamp(dict(_FIELD.findall(text))))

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

    def _flush(self, keep: int = 0) -> Iterator[Interval]:
        reports, count = self._reports, len(self._held) - keep
        ready, self._held = self._held[:count], self._held[count:]
        for report in ready:
            if self._run_begins:
                yield from reports.end_run()
                reports.begin_run(self._host, self._kernel, has_since_boot=not (report.is_sar or self._keep_first))
                self._run_begins = False
            reports.stamp(reports.clock.read(report.time))
            reports.is_open, reports.iowait_pct = True, report.iowait_pct
            for name, row in report.rows.items():
                reports.add(name, row)
            yield from reports.end(report.elapsed_s)
