"""Reads the XML of `sadf -x` with regular expressions, because the document may be truncated or larger than memory."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator

from iotop_sat.data.samples import Interval
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.rows import parse_row
from iotop_sat.sources.logs.stamps import sadf_timestamp
from iotop_sat.sources.logs.timed_rows import TimedRows

_ELEMENT = re.compile(r"<(host|timestamp|disk-device)\s([^<>]{0,2000})>")
_ATTRIBUTE = re.compile(r'([\w-]{1,40})="([^"]*)"')


def is_start(line: str) -> bool:
    return "<host nodename=" in line or "<disk-device " in line


def read(log: Log) -> Iterator[Interval]:
    rows, time, elapsed_s = TimedRows(log), "", None
    for line in log.lines():
        elements = _ELEMENT.findall(line)
        log.line_counts.skipped_lines += not elements and "<disk-device" in line
        for element, text in elements:
            attributes = dict(_ATTRIBUTE.findall(text))
            if element == "host":
                yield from rows.switch_host(html.unescape(attributes.get("nodename", "")))
            elif element == "timestamp":
                time, elapsed_s = sadf_timestamp(attributes)
            elif (name := attributes.pop("dev", None)) and (
                row := parse_row(list(attributes), list(attributes.values()))
            ):
                yield from rows.add(time, html.unescape(name), row, elapsed_s)
            else:
                log.line_counts.skipped_lines += 1
    yield from rows.end()
