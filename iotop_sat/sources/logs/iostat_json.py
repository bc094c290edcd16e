"""The output of `iostat -x -o JSON`.

It is scanned, not parsed: the document may be far larger than memory, is often never closed, and
in some versions is not valid JSON at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from iotop_sat.data.frames import Interval
from iotop_sat.sources.logs.reports import Reports, Tally
from iotop_sat.sources.logs.rows import parse_row

_LONGEST_TOKEN = 4000
_TOKEN = re.compile(
    r'"(?P<key>nodename|release|timestamp)"\s{0,9}:\s{0,9}"(?P<text>[^"]{0,255})"'
    r'|(?P<open>"disk"\s{0,9}:\s{0,9}\[)'
    rf"|(?P<object>\{{[^{{}}\[\]]{{0,{_LONGEST_TOKEN}}}\}})"
    r"|\]"
)
_NAME = re.compile(r'"disk_device"\s*:\s*"([^"]+)"')
_FIGURE = re.compile(r'"([^"]+)"\s*:\s*(-?\d+(?:[.,]\d+)?)')


def intervals(lines: Iterable[str], tally: Tally, keep_first: bool) -> Iterator[Interval]:
    reports = Reports(tally, keep_first)
    rest, host = "", None
    for line in lines:
        text, end = rest + line, 0
        for token in _TOKEN.finditer(text):
            end = token.end()
            if token["key"] == "nodename":
                yield from reports.end()
                host = token["text"]
                reports.begin_run(host, None)
            elif token["key"] == "release":
                reports.begin_run(host, token["text"])
            elif token["key"]:
                yield from reports.end()
                reports.stamp(reports.clock.read(token["text"]))
            elif token["open"]:
                yield from reports.end()
                reports.is_open = True
            elif token["object"]:
                _take_row(token["object"], reports)
            else:
                yield from reports.end()
        rest = text[end:][-_LONGEST_TOKEN:]
        rest = rest[max(0, rest.rfind("{")) :] if "{" in rest else ""
    if reports.rows:
        yield from reports.end()


def _take_row(text: str, reports: Reports) -> None:
    if name := _NAME.search(text):
        figures = _FIGURE.findall(text)
        row = parse_row([title for title, _ in figures], [number for _, number in figures])
        if row and "util" in row:
            reports.add(name[1], row)
        else:
            reports.tally.skipped_lines += 1
