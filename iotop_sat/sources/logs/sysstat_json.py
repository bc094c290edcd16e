"""Reads the output of `iostat -x -o JSON` and of `sadf -j`, with the keys in any order.

The document may be far larger than memory, and is often never closed. So this searches for the few keys that it needs,
and has the JSON parser decode their values, with the entries of "statistics" one at a time.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from iotop_sat.data.samples import Interval
from iotop_sat.sources.logs.log import Log
from iotop_sat.sources.logs.reports import Reports
from iotop_sat.sources.logs.rows import Row, column
from iotop_sat.sources.logs.stamps import sadf_timestamp
from iotop_sat.sources.logs.text import MAX_LINE_CHARS, PAUSE

MAX_HELD_ROWS = 100_000  # limits the rows buffered before their host's name has been read
_START = re.compile(r'"(?:sysstat|disk)"\s*:\s*[\[{]')
_KEY = re.compile(r'"(hosts|statistics)"\s*:\s*\[|"(nodename|release|timestamp|disk)"\s*:\s*(?=\S)')
_NEW_RUN = re.compile(r'\{\s*"sysstat"')  # appended to the output of a run that was killed
_SEPARATORS = re.compile(r"[\s,]*")
_MAX_KEY_CHARS = 200
_DECODER = json.JSONDecoder(parse_int=float)


def is_start(line: str) -> bool:
    return '"' in line and _START.search(line) is not None


class _Report(NamedTuple):
    rows: dict[str, Row]
    time: str
    elapsed_s: float | None
    is_sar: bool  # sar has no since-boot report
    iowait_pct: float | None


def read(log: Log) -> Iterator[Interval]:
    runs = _Runs(log)
    for key, value in _Scanner(log).values():
        yield from runs.take(key, value)
    yield from runs.finish()


class _Scanner:
    """Yields (key, value) for the keys of `_KEY`, ("entry", value) for each entry of "statistics", and each PAUSE."""

    def __init__(self, log: Log) -> None:
        self._log, self._text, self._is_in_statistics = log, "", False

    def values(self) -> Iterator[tuple[str, Any]]:
        lines, new_chars = list[str](), 0
        for line in self._log.lines():
            lines.append(line)
            new_chars += len(line)
            # Waiting until the text has doubled keeps the time linear, as an unfinished value is decoded again.
            if line == PAUSE or new_chars > len(self._text):
                self._text, lines, new_chars = self._text + "".join(lines), [], 0
                yield from self._scan(is_paused=line == PAUSE)
            if line == PAUSE:
                yield PAUSE, None
        self._text += "".join(lines)
        yield from self._scan(is_paused=True)
        self._log.line_counts.skipped_lines += "device" in self._text

    def _scan(self, is_paused: bool) -> Iterator[tuple[str, Any]]:
        text, at = self._text, 0
        while True:
            if self._is_in_statistics:
                key, begin = "entry", _SEPARATORS.match(text, at).end()  # type: ignore[union-attr]
                self._is_in_statistics = text[begin : begin + 1] in ("{", "") and not _NEW_RUN.match(text, begin)
                if not self._is_in_statistics:
                    continue
            elif (found := _KEY.search(text, at)) is None:
                at = max(at, len(text) - _MAX_KEY_CHARS)
                break
            elif found[1]:
                at, self._is_in_statistics = found.end(), found[1] == "statistics"
                yield found[1], None
                continue
            else:
                key, at, begin = found[2], found.start(), found.end()
            try:
                value, at = _DECODER.raw_decode(text, begin)
            except (ValueError, RecursionError) as error:
                is_unfinished = not text[getattr(error, "pos", begin) :].strip() or "Unterminated" in str(error)
                if is_unfinished and len(text) - begin < 2 * MAX_LINE_CHARS:
                    if is_paused and (entry := _closed(text[begin:])):
                        at, self._is_in_statistics = len(text), False
                        yield key, entry
                    break
                # Damaged. The search for keys still finds the later entries' times and disks.
                self._log.line_counts.skipped_lines += 1
                at, self._is_in_statistics = max(begin + 1, getattr(error, "pos", 0)), False
                continue
            yield key, value
        self._text = text[at:]


def _closed(text: str) -> Any:
    """Return an entry that lacks only its last brace, whose line iostat ends when the next entry begins."""
    try:
        return _DECODER.decode(text + "}") if text.rstrip().endswith("]") else None
    except (ValueError, RecursionError):
        return None


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _numbers(fields: dict[str, Any]) -> Row:
    numbers = ((column(key), value) for key, value in fields.items() if isinstance(value, float))
    return {name: value * unit for (name, unit), value in numbers if math.isfinite(value * unit)}


def _time_of(stamp: Any) -> tuple[str, float | None]:
    if isinstance(stamp, dict):
        return sadf_timestamp(
            {key: f"{each:.0f}" if isinstance(each, float) else str(each) for key, each in stamp.items()}
        )
    return f"{stamp:.0f}" if isinstance(stamp, float) else str(stamp), None


class _Runs:
    """Turns entries into reports. It holds them back while their host is unknown, as its name may come last."""

    def __init__(self, log: Log) -> None:
        self._reports, self._keep_first = Reports(log, keep_first=True), log.keep_first
        self._host: dict[str, str] = {}
        self._held: list[_Report] = []
        self._timestamp: Any = ""  # found outside an entry, as in a pasted part of a document
        self._awaits_host = self._run_begins = False

    def take(self, key: str, value: Any) -> Iterator[Interval]:
        if key == "hosts" or (key == "nodename" and not self._awaits_host):
            yield from self._flush()
            self._host, self._awaits_host, self._run_begins = {}, True, True
        if key in ("nodename", "release") and isinstance(value, str):
            self._host[key] = value
        elif key == "timestamp":
            self._timestamp = value
        elif key == "disk":
            self._add({"timestamp": self._timestamp, "disk": value})
        elif key == "entry" and "disk" in value:
            self._add(value)
        if key in ("entry", "disk") and self._held:
            is_full = len(self._held) * (len(self._held[0].rows) + 1) > MAX_HELD_ROWS
            self._awaits_host = self._awaits_host and "nodename" not in self._host and not is_full
        if not self._awaits_host or (key == PAUSE and self._held and "nodename" in self._host):
            yield from self._flush()

    def finish(self) -> Iterator[Interval]:
        yield from self._flush()
        yield from self._reports.finish()

    def _add(self, entry: dict[str, Any]) -> None:
        disks = _objects(entry["disk"])
        named = ((each.get("disk_device") or each.get("disk-device"), _numbers(each)) for each in disks)
        rows = {name: row for name, row in named if isinstance(name, str) and "util" in row}
        self._reports.line_counts.skipped_lines += len(disks) - len(rows)
        cpus = _objects(entry.get("avg-cpu") or entry.get("cpu-load") or entry.get("cpu-load-all"))
        iowait_pct = next((_numbers(each).get("iowait") for each in cpus if each.get("cpu", "all") == "all"), None)
        is_sar = any("disk-device" in each for each in disks)
        if rows or not disks:
            self._held.append(_Report(rows, *_time_of(entry.get("timestamp", "")), is_sar, iowait_pct))

    def _flush(self) -> Iterator[Interval]:
        reports, ready, self._held = self._reports, self._held, []
        for report in ready:
            if self._run_begins:
                yield from reports.end_run()
                has_since_boot = not (report.is_sar or self._keep_first)
                reports.begin_run(self._host.get("nodename"), self._host.get("release"), has_since_boot=has_since_boot)
                self._run_begins = False
            reports.stamp(reports.clock.read(report.time))
            reports.is_open, reports.iowait_pct = True, report.iowait_pct
            for name, row in report.rows.items():
                reports.add(name, row)
            yield from reports.end(report.elapsed_s)
