"""Parses sadf's tables: -d has a row per device, -dh a row per timestamp, and -p a row per value."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator

from iotop_sat.base.errors import IosatError
from iotop_sat.data.samples import Interval
from iotop_sat.render.text import listed
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.rows import Row, is_number, is_title, is_truncated, parse_row
from iotop_sat.sources.logs.text import PAUSE
from iotop_sat.sources.logs.timed_rows import TimedRows

_LEADING_FIELDS = 3  # the host, the interval and the time
_MAX_INTERVAL_S = 1e8  # 3 years; a larger number is corrupt
# A spreadsheet may have changed the separator, and added quotes.
_HEADER = re.compile(r'hostname"? ?([;,\t]) ?"?interval"? ?\1 ?"?timestamp')
_DISKS = re.compile(r'[;,\t] ?"?DEV"? ?[;,\t] ?"?tps')
_REPEAT_MARK = "[...]"  # follows the last title of the columns that -h repeats for each device
_VALUE_LINE = re.compile(r"\s*(\S+)\s+(\d{1,8})\s+(\S.{0,40}?)\s+(\S+)\s+(\S+)\s+(\S+)\s*")


def is_header(line: str) -> bool:
    return "DEV" in line and _DISKS.search(line) is not None


def _fields_of(line: str, separator: str) -> list[str]:
    line = line.strip().rstrip(separator)
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _disk_titles(fields: list[str]) -> list[str]:
    titles = fields[fields.index("DEV") + 1 :]
    if any(title.endswith(_REPEAT_MARK) for title in titles[:-1]):
        raise IosatError("it has other tables after the disks in each row; run sadf with `-- -d` alone")
    return [title.removesuffix(_REPEAT_MARK) for title in titles]


def _devices_in(fields: list[str], titles: list[str]) -> list[tuple[str, Row]] | None:
    """Return the name and values of each device in a row, or None if the row cannot be parsed.

    The row is parsed from its end, because the columns of other tables may come first.
    """
    found, width = [], len(titles) + 1
    while len(fields) >= width and not is_number(fields[-width]) and (row := parse_row(titles, fields[1 - width :])):
        found.append((fields[-width], row))
        fields = fields[:-width]
    return found[::-1] if found and all(map(is_number, fields)) else None


def read(log: Log) -> Iterator[Interval]:
    rows, separator = TimedRows(log), ";"
    titles: list[str] | None = None
    above = itertools.takewhile(lambda line: not _HEADER.search(line), log.preamble[:-1])
    log.line_counts.skipped_lines += sum(line.count(";") > _LEADING_FIELDS for line in above)  # rows with no header
    for line in log.lines():
        if line == PAUSE:
            yield from rows.end_if_complete()
        elif "hostname" in line and (header := _HEADER.search(line)):
            separator = header[1]
            fields = _fields_of(line, separator)
            titles = _disk_titles(fields) if "DEV" in fields[:-1] else None
            if unknown := [title for title in titles or () if not is_title(title)]:
                log.line_counts.warn(f"these columns are not sadf's, and are ignored: {listed(unknown)}")
        elif is_header(line):
            titles = _disk_titles(_fields_of(line, separator)) if ";DEV;" in line else None
        elif titles and separator in line and "RESTART" not in line and f"{separator}COM " not in line:
            fields = _fields_of(line, separator)
            if len(fields) > _LEADING_FIELDS and not (fields[2] or fields[3]):  # a spreadsheet's row of totals
                continue
            devices = _devices_in(fields[_LEADING_FIELDS:], titles)
            elapsed_s = (parse_row(["interval"], fields[1:2]) or {}).get("interval", -1)
            if devices is None or is_truncated(line, fields) or not 0 <= elapsed_s < _MAX_INTERVAL_S:
                log.line_counts.skipped_lines += 1
                continue
            host, _, time = fields[:_LEADING_FIELDS]
            yield from rows.switch_host(host)
            for name, row in devices:
                yield from rows.add(time, name, row, int(elapsed_s))
        elif titles and line.strip() and separator not in line:
            log.line_counts.skipped_lines += 1
    yield from rows.end()


def is_util_value_line(line: str) -> bool:
    match = _VALUE_LINE.fullmatch(line) if "%util" in line else None
    return match is not None and match[5] == "%util" and is_number(match[6])


def read_value_lines(log: Log) -> Iterator[Interval]:
    """Parse the output of `sadf -p`. A disk's values start with tps and end with %util; no other table has both."""
    rows = TimedRows(log)
    subject: tuple[str, ...] = ()
    by_title: dict[str, str] = {}
    for line in log.lines():
        if line == PAUSE:
            yield from rows.end_if_complete()
        if not (match := _VALUE_LINE.fullmatch(line)):
            continue
        host, interval, time, name, title, number = match.groups()
        if (host, time, name) != subject:
            log.line_counts.skipped_lines += "await" in by_title or "areq-sz" in by_title
            subject, by_title = (host, time, name), {}
        by_title[title] = number
        if title == "%util":
            row = parse_row(list(by_title), list(by_title.values()))
            if row and "tps" in row and "await" in row and not is_truncated(line, list(by_title.values())):
                yield from rows.switch_host(host)
                yield from rows.add(time, name, row, elapsed_s=int(interval))
            else:
                log.line_counts.skipped_lines += 1
            by_title = {}
    log.line_counts.skipped_lines += "await" in by_title or "areq-sz" in by_title
    yield from rows.end()
