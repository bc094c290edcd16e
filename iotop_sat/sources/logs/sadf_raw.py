"""Parses the output of `sadf -r`, which has each counter's old and new value and a time of day, but no interval."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from iotop_sat.data.samples import SECTOR_BYTES, Interval
from iotop_sat.sources.logs.log import Log, check_device_count
from iotop_sat.sources.logs.rows import Row
from iotop_sat.sources.logs.stamps import Clock
from iotop_sat.sources.logs.timed_rows import TimedRows

_LATENCY_COUNTERS = ("rd_ticks", "wr_ticks", "dc_ticks")
_REQUIRED_COUNTERS = ("tps", "rkB/s", "wkB/s", "rd_ticks", "wr_ticks", "tot_ticks", "aqu-sz")
_MAX_DIGITS = 20

Changes = dict[str, int]


def is_row(line: str) -> bool:
    return "; DEV; " in line and "; tot_ticks; " in line


def _changes_in(line: str) -> tuple[str, str, Changes] | None:
    fields = [field.strip() for field in line.split(";")]
    at = fields.index("DEV")
    triples = zip(*(fields[at + 2 + offset :: 3] for offset in range(3)))
    changes = {
        title: int(new) - int(old)
        for title, old, new in triples
        if (old + new).isdecimal() and 0 < min(len(old), len(new)) <= max(len(old), len(new)) <= _MAX_DIGITS
    }
    is_whole = fields[-1] == "" and all(title in changes for title in _REQUIRED_COUNTERS)
    return (fields[0], fields[at + 1], changes) if is_whole else None


def _row_of(changes: Changes, elapsed_s: float) -> Row:
    """Convert counter differences to rates. The rkB/s and wkB/s counters are in sectors, despite their titles."""
    requests = changes["tps"]
    return {
        "tps": requests / elapsed_s,
        "r_bytes": SECTOR_BYTES * changes["rkB/s"] / elapsed_s,
        "w_bytes": SECTOR_BYTES * changes["wkB/s"] / elapsed_s,
        "await": sum(changes.get(title, 0) for title in _LATENCY_COUNTERS) / requests if requests else 0,
        "aqu-sz": changes["aqu-sz"] / (1000 * elapsed_s),
        "util": changes["tot_ticks"] / (10 * elapsed_s),
    }


def _records(log: Log) -> Iterator[tuple[str, dict[str, Changes]] | None]:
    """Yield each time of day with the counter differences of its devices, and None for each restart."""
    time, devices = "", dict[str, Changes]()
    for line in itertools.chain(log.lines(), ["RESTART"]):
        found = _changes_in(line) if is_row(line) else None
        log.line_counts.skipped_lines += found is None and "DEV;" in line
        if devices and ("RESTART" in line or (found and (found[0] != time or found[1] in devices))):
            yield time, devices
            devices = {}
        if "RESTART" in line:
            yield None
        elif found:
            time, devices[found[1]] = found[0], found[2]
            check_device_count(len(devices))


def read(log: Log) -> Iterator[Interval]:
    """Yield the intervals. The first after a restart has no start time, and is assumed to be as long as the second."""
    rows, clock = TimedRows(log), Clock()
    pending: list[tuple[str, dict[str, Changes]]] = []
    last_s: float | None = None
    for record in _records(log):
        stamp = clock.read(record[0]) if record else None
        elapsed_s = stamp.running_s - last_s if stamp and last_s is not None else 0
        last_s = stamp.running_s if stamp else None
        if elapsed_s <= 0:
            log.line_counts.skipped_lines += sum(len(devices) for _, devices in pending)
            pending = []
        pending += [record] if record else []
        while pending and elapsed_s > 0:
            time, devices = pending.pop(0)
            for name, changes in devices.items():
                yield from rows.add(time, name, _row_of(changes, elapsed_s), elapsed_s)
    yield from rows.end()
