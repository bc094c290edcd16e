"""The tables of sadf: -d with a row for each device, -dh with one for each time, and -p with one for each figure."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator

from iotop_sat.base.errors import IosatError
from iotop_sat.data.samples import Interval
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.rows import Row, is_cut, is_number, parse_row
from iotop_sat.sources.logs.sar_rows import TimedRows
from iotop_sat.sources.logs.text import PAUSE

_LEADING_FIELDS = 3  # the host, the interval and the time
_INTERVAL = re.compile(r"\d{1,8}")  # three years; more is damage
# A spreadsheet may have changed the separator, and added quotes.
_HEADER = re.compile(r'hostname"?([;,\t])"?interval"?\1"?timestamp')
_DISKS = re.compile(r'[;,\t]"?DEV"?[;,\t]"?tps')
_MORE = "[...]"  # after the last title of a table that -h repeats along the row
_FIGURE = re.compile(r"\s*(\S+)\s+(\d{1,8})\s+(\S.{0,40}?)\s+(\S+)\s+(\S+)\s+(\S+)\s*")


def is_header(line: str) -> bool:
    return "DEV" in line and _DISKS.search(line) is not None


def _fields_of(line: str, separator: str) -> list[str]:
    line = line.strip().rstrip(separator)
    try:
        return next(csv.reader([line], delimiter=separator)) if '"' in line else line.split(separator)
    except csv.Error:
        return []


def _disk_titles(fields: list[str]) -> list[str]:
    titles = fields[fields.index("DEV") + 1 :]
    if any(title.endswith(_MORE) for title in titles[:-1]):
        raise IosatError("it has other tables after the disks in each row; run sadf with `-- -d` alone")
    return [title.removesuffix(_MORE) for title in titles]


def _devices_in(fields: list[str], titles: list[str]) -> list[tuple[str, Row]] | None:
    """From the end, as other tables may come first."""
    found, width = [], len(titles) + 1
    while len(fields) >= width and not is_number(fields[-width]) and (row := parse_row(titles, fields[1 - width :])):
        found.append((fields[-width], row))
        fields = fields[:-width]
    return found[::-1] if found and all(map(is_number, fields)) else None


def read(log: Log) -> Iterator[Interval]:
    rows, separator = TimedRows(log), ";"
    titles: list[str] | None = None
    above = itertools.takewhile(lambda line: not _HEADER.search(line), log.preamble[:-1])
    log.tally.skipped_lines += sum(line.count(";") > _LEADING_FIELDS for line in above)  # of a table unknown
    for line in log.lines():
        if line == PAUSE:
            yield from rows.end_if_complete()
        elif "hostname" in line and (header := _HEADER.search(line)):
            separator = header[1]
            fields = _fields_of(line, separator)
            titles = _disk_titles(fields) if "DEV" in fields[:-1] else None
        elif is_header(line):
            titles = _disk_titles(_fields_of(line, separator)) if ";DEV;" in line else None
        elif titles and separator in line and "RESTART" not in line and f"{separator}COM " not in line:
            fields = _fields_of(line, separator)
            devices = _devices_in(fields[_LEADING_FIELDS:], titles)
            if devices is None or is_cut(line, fields) or not _INTERVAL.fullmatch(fields[1]):
                log.tally.skipped_lines += 1
                continue
            host, interval, time = fields[:_LEADING_FIELDS]
            yield from rows.of_host(host)
            for name, row in devices:
                yield from rows.add(time, name, row, elapsed_s=int(interval))
        elif titles and line.strip() and separator not in line:
            log.tally.skipped_lines += 1
    yield from rows.end()


def is_last_figure(line: str) -> bool:
    figure = _FIGURE.fullmatch(line) if "%util" in line else None
    return figure is not None and figure[5] == "%util" and is_number(figure[6])


def read_figures(log: Log) -> Iterator[Interval]:
    """A device's figures begin with tps and end with %util. Those of other tables never do both."""
    rows = TimedRows(log)
    subject: tuple[str, ...] = ()
    figures: dict[str, str] = {}
    for line in log.lines():
        if line == PAUSE:
            yield from rows.end_if_complete()
        if not (figure := _FIGURE.fullmatch(line)):
            continue
        host, interval, time, name, title, number = figure.groups()
        if (host, time, name) != subject:
            log.tally.skipped_lines += "await" in figures or "areq-sz" in figures
            subject, figures = (host, time, name), {}
        figures[title] = number
        if title == "%util":
            row = parse_row(list(figures), list(figures.values()))
            if row and "tps" in row and "await" in row and not is_cut(line, list(figures.values())):
                yield from rows.of_host(host)
                yield from rows.add(time, name, row, elapsed_s=int(interval))
            else:
                log.tally.skipped_lines += 1
            figures = {}
    log.tally.skipped_lines += "await" in figures or "areq-sz" in figures
    yield from rows.end()
