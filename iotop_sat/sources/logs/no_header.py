"""Rows whose header grep has left out. A layout is believed only if a row's own arithmetic confirms it alone."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iotop_sat.sources.logs.rows import Row, column, is_number, parse_row

# The layouts of sysstat 9 to 12. A * stands for each unit that a rate may have.
_OLD = "rrqm/s wrqm/s r/s w/s r*/s w*/s avgrq-sz avgqu-sz await"
_BY_SIDE = " ".join(f"{s}/s {s}*/s {s}rqm/s %{s}rqm {s}_await {s}areq-sz" for s in "rwd")
_IOSTAT = (
    f"{_OLD} svctm %util",
    f"{_OLD} r_await w_await svctm %util",
    "r/s w/s r*/s w*/s rrqm/s wrqm/s %rrqm %wrqm r_await w_await aqu-sz rareq-sz wareq-sz svctm %util",
    f"{_BY_SIDE} aqu-sz %util",
    f"{_BY_SIDE} f/s f_await aqu-sz %util",
    "tps */s rqm/s await areq-sz aqu-sz %util",
    "tps */s rqm/s await aqu-sz areq-sz %util",
)
_SAR = (
    "tps rd_sec/s wr_sec/s avgrq-sz avgqu-sz await svctm %util",
    "tps rkB/s wkB/s areq-sz aqu-sz await svctm %util",
    "tps rkB/s wkB/s dkB/s areq-sz aqu-sz await %util",
)
_LAYOUTS = [
    *(("Device", layout.replace("*", unit).split()) for layout in _IOSTAT for unit in ("kB", "MB", "sec")),
    *(("DEV", layout.split()) for layout in _SAR),
]
_TIMES_END = re.compile(r"\d\d[:.]\d\d[:.]\d\d|[AP]M|\w+\.?:")  # or the label of sar's averages
_COUNTS = {len(titles) for _, titles in _LAYOUTS}
SIZE_SLACK = 0.01  # beyond what rounding explains
MOST_ROUNDING = 0.2  # with more, a rate confirms nothing
QUEUE_FACTOR = 1.5  # a wait is booked when it ends, and the queue as it passes


class Shape(NamedTuple):
    """A line that may be a row."""

    lead: list[str]  # such as a time
    numbers: list[str]
    name_is_last: bool


def shape_of(line: str) -> Shape | None:
    tokens = line.split()
    name_is_last = bool(tokens) and not is_number(tokens[-1])
    before_name = tokens[:-1] if name_is_last else tokens
    numbers = list(itertools.takewhile(is_number, reversed(before_name)))[::-1]
    lead = before_name[: len(before_name) - len(numbers)]
    if len(numbers) not in _COUNTS or not (name_is_last or lead):
        return None
    name_is_last = name_is_last or _TIMES_END.fullmatch(lead[-1]) is not None  # and wrapped onto the next line
    return Shape(lead if name_is_last else lead[:-1], numbers, name_is_last)


def _half_steps(titles: Sequence[str], numbers: Sequence[str]) -> Row:
    """By how much each figure may have been rounded."""
    halves: Row = {}
    for title, number in zip(titles, numbers):
        whole, point, decimals = number.replace(",", ".").partition(".")
        digits = decimals.rstrip("BkMGTP%") if point else ""
        suffix = (decimals if point else whole).lstrip("-0123456789")
        halves |= parse_row([title], [f"0.{'0' * len(digits)}5{suffix}"[:12]]) or {column(title)[0]: math.inf}
    return halves


def _sizes(row: Row) -> Iterator[tuple[list[str], list[str], str]]:
    """The requests, the bytes and the mean size that belong together."""
    if "areq-sz" in row:
        yield (
            [key for key in ("tps", "r/s", "w/s") if key in row],
            [key for key in row if key.endswith("_bytes")],
            "areq-sz",
        )
    for side in (side for side in "rw" if f"{side}areq-sz" in row):
        yield [f"{side}/s"], [f"{side}_bytes"], f"{side}areq-sz"


def _confirms(titles: Sequence[str], numbers: Sequence[str]) -> bool:
    row, half = parse_row(titles, numbers), _half_steps(titles, numbers)
    if row is None:
        return False
    is_confirmed = False
    for counts, rates, size in _sizes(row):
        requests, bytes_per_s = sum(row[key] for key in counts), sum(row[key] for key in rates)
        rounding = (
            sum(half[key] for key in rates) + requests * half[size] + row[size] * sum(half[key] for key in counts)
        )
        if abs(bytes_per_s - requests * row[size]) > rounding + SIZE_SLACK * bytes_per_s:
            return False
        is_confirmed = is_confirmed or 0 < rounding < MOST_ROUNDING * bytes_per_s
    if "r_await" in row:
        waiting = sum(row.get(f"{side}/s", 0) * row.get(f"{side}_await", 0) for side in "rwdf") / 1000
    else:
        waiting = row["await"] * sum(row.get(key, 0) for key in ("tps", "r/s", "w/s")) / 1000
    queue_depth, slack = row["aqu-sz"], 2 * half["aqu-sz"]
    return (
        is_confirmed and waiting > 0 and waiting / QUEUE_FACTOR - slack <= queue_depth <= QUEUE_FACTOR * waiting + slack
    )


def header_for(shape: Shape) -> str | None:
    fitting = [(name, titles) for name, titles in _LAYOUTS if len(titles) == len(shape.numbers)]
    confirmed = [(name, titles) for name, titles in fitting if _confirms(titles, shape.numbers)]
    if len(confirmed) != 1:
        return None
    ((name, titles),) = confirmed
    lead = shape.lead if name == "Device" else []  # in sar's header it would be the start of the first interval
    return " ".join([*lead, *titles, name] if shape.name_is_last else [*lead, name, *titles]) + "\n"
