"""Parses a series of copies of /proc/diskstats.

Each copy follows a line from `date`, or a `TS <epoch>` line as pt-diskstats and pt-stalk write it.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from iotop_sat.collect.diskstats import Parser, parse_line
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Sample
from iotop_sat.sources.logs.log import MAX_DEVICES, Log, check_device_count
from iotop_sat.sources.logs.stamps import Clock, Timestamp
from iotop_sat.sources.logs.text import PAUSE

_MAX_COPY_LINES = 2 * MAX_DEVICES  # more lines than this cannot belong to one timestamp
_EPOCH_CHARS = 24
_STAMP = re.compile(r"\s*TS\s+(\d{1,11}(?:[.,]\d{1,12})?)(?:\s|$)")


def is_stamp(line: str) -> bool:
    return _STAMP.match(line) is not None


def _is_truncated(last: str, previous_copy: list[str]) -> bool:
    """Return whether the last line of the input is truncated.

    A truncated line can look like a complete line from an older kernel, which has fewer fields. So compare it with the
    same device's line in the previous copy.
    """
    if last.endswith("\n"):
        return False
    tokens = last.split()
    device = tokens[2:3]  # empty, if the line stops before its name
    whole = next((before for before in map(str.split, previous_copy) if before[2:3] == device), None)
    return whole is None or len(whole) != len(tokens) or len(whole[-1]) > len(tokens[-1])


def follows_a_date(before: str, line: str) -> bool:
    return parse_line(line) is not None and Clock().read(before.strip()) is not None


COARSE_UNDER_S = 10  # with whole-second timestamps, a shorter interval may be wrong by 10% or more
_COARSE_WARNING = "its timestamps are whole seconds, so rates (but not latencies) may be wrong; use `date +%s.%N`"


class _CopyReader:
    """Collects the lines of one copy of /proc/diskstats at a time, and converts each copy to a sample."""

    def __init__(self, log: Log) -> None:
        self._line_counts, self._hosts, self._parser = log.line_counts, log.hosts, Parser()
        self._clock: Clock | None = Clock()  # parses timestamps from `date`; None once a TS line has been seen
        self._origin = Origin()
        self._stamp: Timestamp | None = None
        self._collected: list[str] = []
        self._previous_copy: list[str] = []
        self._last_s = -math.inf

    def take(self, line: str) -> Iterator[Sample]:
        if line == PAUSE:
            if self._previous_copy and len(self._collected) >= len(self._previous_copy):
                yield from self.end()
        elif stamp := self._stamp_in(line):
            yield from self.end()
            self._stamp = stamp
        elif line.isspace():
            return
        elif self._stamp is None or _is_truncated(line, self._previous_copy):
            self._line_counts.skipped_lines += bool(self._previous_copy) or parse_line(line) is not None
        else:
            self._collected.append(line)
            if len(self._collected) > _MAX_COPY_LINES:
                yield from self.end()

    def end(self) -> Iterator[Sample]:
        stamp, lines, self._stamp, self._collected = self._stamp, self._collected, None, []
        counters = self._parser.parse(lines)
        self._line_counts.skipped_lines += len(lines) - len(counters)
        if counters and stamp:
            check_device_count(len(counters))
            self._previous_copy, self._line_counts.has_disks = lines, True
            yield Sample(stamp.running_s, stamp.wall_s, counters, events=self._new_origin(stamp))

    def _stamp_in(self, line: str) -> Timestamp | None:
        if "TS" in line and (stamp := _STAMP.match(line)):
            self._clock, epoch_s = None, float(stamp[1].replace(",", "."))
            return Timestamp(epoch_s, epoch_s)
        return self._clock.read(line.strip()) if self._clock and (":" in line or len(line) < _EPOCH_CHARS) else None

    def _new_origin(self, stamp: Timestamp) -> tuple[Origin, ...]:
        origin = Origin(host=self._hosts.chosen)
        if self._clock:
            span_s, self._last_s = stamp.running_s - self._last_s, stamp.running_s
            if span_s < COARSE_UNDER_S and span_s.is_integer():
                self._line_counts.warn(_COARSE_WARNING)
            origin = origin._replace(utc_offset_s=self._clock.utc_offset_s, has_dates=self._clock.has_dates)
        before, self._origin = self._origin, origin
        return () if origin == before else (origin,)


def read(log: Log) -> Iterator[Sample]:
    copies = _CopyReader(log)
    for line in log.lines():
        yield from copies.take(line)
    yield from copies.end()
