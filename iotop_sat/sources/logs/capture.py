"""Copies of /proc/diskstats, each after a line `TS <epoch>`, as pt-diskstats and pt-stalk write them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from iotop_sat.collect.diskstats import Parser
from iotop_sat.data.frames import Frame
from iotop_sat.sources.logs.reports import MAX_DEVICES, Tally, check_device_count
from iotop_sat.sources.logs.text import PAUSE

_STAMP = re.compile(r"\s*TS\s+(\d{1,11}(?:[.,]\d{1,12})?)(?:\s|$)")


def is_stamp(line: str) -> bool:
    return _STAMP.match(line) is not None


def _is_cut(last: str, earlier: list[str]) -> bool:
    """A line cut short can pass for one from an older kernel, so compare it with its device's earlier one."""
    tokens = last.split()
    same = [line.split() for line in earlier if line.split()[2:3] == tokens[2:3]]
    return not last.endswith("\n") and (not same or len(same[0]) != len(tokens) or len(same[0][-1]) > len(tokens[-1]))


def frames(lines: Iterable[str], tally: Tally) -> Iterator[Frame]:
    parser = Parser()
    stamp_s: float | None = None
    collected: list[str] = []
    earlier: list[str] = []

    def end() -> Iterator[Frame]:
        nonlocal stamp_s, collected, earlier
        counters = parser.parse(collected)
        tally.skipped_lines += parser.skipped
        parser.skipped = 0
        if counters and stamp_s is not None:
            check_device_count(len(counters))
            earlier = collected
            yield Frame(stamp_s, stamp_s, counters)
        stamp_s, collected = None, []

    for line in lines:
        if line == PAUSE:
            if earlier and len(collected) >= len(earlier):
                yield from end()
        elif "TS" in line and (stamp := _STAMP.match(line)):
            yield from end()
            stamp_s = float(stamp[1].replace(",", "."))
        elif line.isspace():
            continue
        elif stamp_s is None or (not line.endswith("\n") and _is_cut(line, earlier)):
            tally.skipped_lines += 1
        else:
            collected.append(line)
            if len(collected) > 2 * MAX_DEVICES:  # the rest cannot belong to this stamp
                yield from end()
    yield from end()
