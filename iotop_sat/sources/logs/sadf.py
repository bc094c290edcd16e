"""The output of `sadf -d`: sar's figures, in lines that begin `host;interval;time;device;`."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat.data.frames import Interval
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.rows import is_cut, parse_row
from iotop_sat.sources.logs.sar_rows import TimedRows
from iotop_sat.sources.logs.text import PAUSE

_LEADING_FIELDS = 4
_MAX_INTERVAL_DIGITS = 8  # three years; more is damage


def is_header(line: str) -> bool:
    return ";DEV;tps;" in line


def _is_interval(field: str) -> bool:
    return field.isdecimal() and len(field) <= _MAX_INTERVAL_DIGITS


def read(log: Log) -> Iterator[Interval]:
    rows = TimedRows(log.tally)
    titles: list[str] | None = None
    last_host: str | None = None
    for line in log.lines():
        fields = line.strip().split(";")
        if line == PAUSE:
            yield from rows.end_if_complete()
        elif line.lstrip().startswith("#") and len(fields) >= _LEADING_FIELDS:
            titles = fields[_LEADING_FIELDS:] if is_header(line) else None
        elif titles and line.strip() and "RESTART" not in line:
            row = parse_row(titles, fields[_LEADING_FIELDS:])
            if row is None or is_cut(line, fields) or not _is_interval(fields[1]):
                log.tally.skipped_lines += 1
                continue
            host, interval, time, device = fields[:_LEADING_FIELDS]
            if host != last_host:
                yield from rows.end()
                rows.reports.begin_run(host, kernel=None)
                last_host = host
            yield from rows.add(time, device, row, elapsed_s=int(interval))
    yield from rows.end()
