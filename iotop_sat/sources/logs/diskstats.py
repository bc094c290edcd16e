"""Copies of /proc/diskstats, each after a line `TS <epoch>`, as pt-diskstats and pt-stalk write them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from iotop_sat.collect.diskstats import Parser
from iotop_sat.data.frames import Frame
from iotop_sat.sources.logs.log import MAX_DEVICES, Log, check_device_count
from iotop_sat.sources.logs.text import PAUSE

_MAX_COPY_LINES = 2 * MAX_DEVICES  # any more cannot belong to the same stamp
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


def read(log: Log) -> Iterator[Frame]:
    parser = Parser()
    stamp_s: float | None = None
    collected: list[str] = []
    earlier: list[str] = []  # the lines of the copy before

    def end() -> Iterator[Frame]:
        nonlocal stamp_s, collected, earlier
        counters = parser.parse(collected)
        log.tally.skipped_lines += parser.skipped
        parser.skipped = 0
        if counters and stamp_s is not None:
            check_device_count(len(counters))
            earlier = collected
            yield Frame(monotonic_s=stamp_s, wall_s=stamp_s, counters=counters)
        stamp_s, collected = None, []

    for line in log.lines():
        if line == PAUSE:
            if earlier and len(collected) >= len(earlier):
                yield from end()
        elif "TS" in line and (stamp := _STAMP.match(line)):
            yield from end()
            stamp_s = float(stamp[1].replace(",", "."))
        elif line.isspace():
            continue
        elif stamp_s is None or _is_cut(line, earlier):
            log.tally.skipped_lines += 1
        else:
            collected.append(line)
            if len(collected) > _MAX_COPY_LINES:
                yield from end()
    yield from end()
