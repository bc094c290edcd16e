"""The output of `iostat -x -o JSON`.

It is scanned, not parsed: the document may be far larger than memory, is often never closed, and
in some versions is not valid JSON at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from iotop_sat.data.frames import Interval
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.reports import Reports
from iotop_sat.sources.logs.rows import parse_row

_LONGEST_TOKEN = 4000  # characters; several times one device's object, and it bounds what is held back
_TOKEN = re.compile(
    r'"(?P<key>nodename|release|timestamp)"\s{0,9}:\s{0,9}"(?P<text>[^"]{0,255})"'
    r'|(?P<open>"disk"\s{0,9}:\s{0,9}\[)'
    rf"|(?P<object>\{{[^{{}}\[\]]{{0,{_LONGEST_TOKEN}}}\}})"
    r"|\]"
)
_NAME = re.compile(r'"disk_device"\s*:\s*"([^"]+)"')
_FIGURE = re.compile(r'"([^"]+)"\s*:\s*(-?\d+(?:[.,]\d+)?)')


def names_a_device(line: str) -> bool:
    return '"disk_device"' in line


def read(log: Log) -> Iterator[Interval]:
    reports = Reports(log.tally, log.keep_first)
    rest, host = "", None
    for line in log.lines():
        text, end = rest + line, 0
        for token in _TOKEN.finditer(text):
            end = token.end()
            if token["key"] == "nodename":
                yield from reports.end()
                host = token["text"]
                reports.begin_run(host, kernel=None)
            elif token["key"] == "release":
                reports.begin_run(host, kernel=token["text"])
            elif token["key"] == "timestamp":
                yield from reports.end()
                reports.stamp(reports.clock.read(token["text"]))
            elif token["open"]:
                yield from reports.end()
                reports.is_open = True
            elif token["object"]:
                _take_row(token["object"], reports)
            else:  # a list closes
                yield from reports.end()
        rest = _open_object(text[end:])
    if reports.rows:
        yield from reports.end()


def _open_object(unmatched: str) -> str:
    """The start of an object that a later line may close."""
    _, brace, inside = unmatched[-_LONGEST_TOKEN:].rpartition("{")
    return brace + inside if brace else ""


def _take_row(text: str, reports: Reports) -> None:
    if name := _NAME.search(text):
        figures = _FIGURE.findall(text)
        row = parse_row([title for title, _ in figures], [number for _, number in figures])
        if row and "util" in row:
            reports.add(name[1], row)
        else:
            reports.tally.skipped_lines += 1
