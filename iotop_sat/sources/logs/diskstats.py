"""Copies of /proc/diskstats, each after a line from `date`, or `TS <epoch>` as pt-diskstats and pt-stalk write it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from iotop_sat.collect.diskstats import Parser, parse_line
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Sample
from iotop_sat.sources.logs.log import MAX_DEVICES, Log, check_device_count
from iotop_sat.sources.logs.stamps import Clock, Stamp
from iotop_sat.sources.logs.text import PAUSE

_MAX_COPY_LINES = 2 * MAX_DEVICES  # any more cannot belong to the same stamp
_EPOCH_CHARS = 24
_STAMP = re.compile(r"\s*TS\s+(\d{1,11}(?:[.,]\d{1,12})?)(?:\s|$)")


def is_stamp(line: str) -> bool:
    return _STAMP.match(line) is not None


def _is_cut(last: str, earlier: list[str]) -> bool:
    """A line cut short can pass for one from an older kernel, so compare it with its device's earlier one."""
    if last.endswith("\n"):
        return False
    tokens = last.split()
    device = tokens[2:3]  # empty, if the line stops before its name
    whole = next((before for before in map(str.split, earlier) if before[2:3] == device), None)
    return whole is None or len(whole) != len(tokens) or len(whole[-1]) > len(tokens[-1])


def follows_a_date(before: str, line: str) -> bool:
    return parse_line(line) is not None and Clock().read(before.strip()) is not None


COARSE_UNDER_S = 10  # with stamps in whole seconds, a shorter interval may be out by a tenth or more
_COARSE = "its stamps have whole seconds, so a rate may be far out, though an await is not; use `date +%s.%N`"


class _Copies:
    """Owns the copy that is being collected, and its stamp."""

    def __init__(self, log: Log) -> None:
        self._tally, self._hosts, self._parser = log.tally, log.hosts, Parser()
        self._clock: Clock | None = Clock()  # for stamps from `date`; None once a TS has shown that there are none
        self._origin = Origin()
        self._stamp: Stamp | None = None
        self._collected: list[str] = []
        self._earlier: list[str] = []  # the lines of the copy before
        self._last_s = -math.inf

    def take(self, line: str) -> Iterator[Sample]:
        if line == PAUSE:
            if self._earlier and len(self._collected) >= len(self._earlier):
                yield from self.end()
        elif stamp := self._stamp_in(line):
            yield from self.end()
            self._stamp = stamp
        elif line.isspace():
            return
        elif self._stamp is None or _is_cut(line, self._earlier):
            self._tally.skipped_lines += bool(self._earlier) or parse_line(line) is not None
        else:
            self._collected.append(line)
            if len(self._collected) > _MAX_COPY_LINES:
                yield from self.end()

    def end(self) -> Iterator[Sample]:
        stamp, lines, self._stamp, self._collected = self._stamp, self._collected, None, []
        counters = self._parser.parse(lines)
        self._tally.skipped_lines += len(lines) - len(counters)
        if counters and stamp:
            check_device_count(len(counters))
            self._earlier, self._tally.has_disks = lines, True
            yield Sample(stamp.running_s, stamp.wall_s, counters, events=self._new_origin(stamp))

    def _stamp_in(self, line: str) -> Stamp | None:
        if "TS" in line and (stamp := _STAMP.match(line)):
            self._clock, epoch_s = None, float(stamp[1].replace(",", "."))
            return Stamp(epoch_s, epoch_s)
        return self._clock.read(line.strip()) if self._clock and (":" in line or len(line) < _EPOCH_CHARS) else None

    def _new_origin(self, stamp: Stamp) -> tuple[Origin, ...]:
        origin = Origin(host=self._hosts.chosen)
        if self._clock:
            span_s, self._last_s = stamp.running_s - self._last_s, stamp.running_s
            if span_s < COARSE_UNDER_S and span_s.is_integer():
                self._tally.warn(_COARSE)
            origin = origin._replace(utc_offset_s=self._clock.utc_offset_s, has_dates=self._clock.has_dates)
        before, self._origin = self._origin, origin
        return () if origin == before else (origin,)


def read(log: Log) -> Iterator[Sample]:
    copies = _Copies(log)
    for line in log.lines():
        yield from copies.take(line)
    yield from copies.end()
