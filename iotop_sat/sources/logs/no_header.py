"""Infers the header of rows that have none, as in the output of `iostat -x | grep sda`.

A layout is accepted only if it is the only one under which the row's numbers agree with each other.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iotop_sat.sources.logs.rows import Row, column, is_number, parse_row

# The layouts of sysstat 9 to 12. A * is replaced by each unit of throughput: kB, MB and sec.
_OLD = "rrqm/s wrqm/s r/s w/s r*/s w*/s avgrq-sz avgqu-sz await"
_BY_DIRECTION = " ".join(f"{s}/s {s}*/s {s}rqm/s %{s}rqm {s}_await {s}areq-sz" for s in "rwd")
_IOSTAT = (
    f"{_OLD} svctm %util",
    f"{_OLD} r_await w_await svctm %util",
    "r/s w/s r*/s w*/s rrqm/s wrqm/s %rrqm %wrqm r_await w_await aqu-sz rareq-sz wareq-sz svctm %util",
    f"{_BY_DIRECTION} aqu-sz %util",
    f"{_BY_DIRECTION} f/s f_await aqu-sz %util",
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
_TIMES_END = re.compile(r"\d\d[:.]\d\d[:.]\d\d|[AP]M|\w+\.?:")  # the last word of a time, or a label such as "Average:"
_COLUMN_COUNTS = {len(titles) for _, titles in _LAYOUTS}
THROUGHPUT_SLACK_SHARE = 0.01  # how far throughput may differ from IOPS times request size, beyond rounding
MAX_ROUNDING_SHARE = 0.2  # a throughput with more rounding error than this cannot confirm a layout
# How far queue depth may differ from IOPS times latency. They differ because latency is accounted when a request
# completes, and queue depth while it is in flight.
QUEUE_DEPTH_MULTIPLE = 1.5


class RowShape(NamedTuple):
    """A line that may be a row, split into its leading words and its numbers."""

    lead: list[str]  # the words before the name and the numbers, such as a time
    numbers: list[str]
    name_is_last: bool


def shape_of(line: str) -> RowShape | None:
    tokens = line.split()
    name_is_last = bool(tokens) and not is_number(tokens[-1])
    before_name = tokens[:-1] if name_is_last else tokens
    numbers = list(itertools.takewhile(is_number, reversed(before_name)))[::-1]
    lead = before_name[: len(before_name) - len(numbers)]
    if len(numbers) not in _COLUMN_COUNTS or not (name_is_last or lead):
        return None
    # If a time comes directly before the numbers, the name is last and was wrapped onto the next line.
    name_is_last = name_is_last or _TIMES_END.fullmatch(lead[-1]) is not None
    return RowShape(lead if name_is_last else lead[:-1], numbers, name_is_last)


def _rounding_errors(titles: Sequence[str], numbers: Sequence[str]) -> Row:
    """Return each column's largest possible rounding error, such as 0.005 for "12.34"."""
    errors: Row = {}
    for title, number in zip(titles, numbers):
        whole, point, decimals = number.replace(",", ".").partition(".")
        digits = decimals.rstrip("BkMGTP%") if point else ""
        suffix = (decimals if point else whole).lstrip("-0123456789")
        errors |= parse_row([title], [f"0.{'0' * len(digits)}5{suffix}"[:12]]) or {column(title)[0]: math.inf}
    return errors


def _size_columns(row: Row) -> Iterator[tuple[list[str], list[str], str]]:
    """Yield each group of related columns: request rates, throughputs and the mean request size."""
    if "areq-sz" in row:
        yield (
            [key for key in ("tps", "r/s", "w/s") if key in row],
            [key for key in row if key.endswith("_bytes")],
            "areq-sz",
        )
    for direction in (direction for direction in "rw" if f"{direction}areq-sz" in row):
        yield [f"{direction}/s"], [f"{direction}_bytes"], f"{direction}areq-sz"


def _is_consistent(titles: Sequence[str], numbers: Sequence[str]) -> bool:
    """Return whether, under these titles, throughput is IOPS times size and queue depth is IOPS times latency."""
    row, max_error = parse_row(titles, numbers), _rounding_errors(titles, numbers)
    if row is None:
        return False
    is_confirmed = False
    for counts, rates, size in _size_columns(row):
        requests, bytes_per_s = sum(row[key] for key in counts), sum(row[key] for key in rates)
        rounding = (
            sum(max_error[key] for key in rates)
            + requests * max_error[size]
            + row[size] * sum(max_error[key] for key in counts)
        )
        if abs(bytes_per_s - requests * row[size]) > rounding + THROUGHPUT_SLACK_SHARE * bytes_per_s:
            return False
        is_confirmed = is_confirmed or 0 < rounding < MAX_ROUNDING_SHARE * bytes_per_s
    if "r_await" in row:
        expected_depth = (
            sum(row.get(f"{direction}/s", 0) * row.get(f"{direction}_await", 0) for direction in "rwdf") / 1000
        )
    else:
        expected_depth = row["await"] * sum(row.get(key, 0) for key in ("tps", "r/s", "w/s")) / 1000
    queue_depth, slack = row["aqu-sz"], 2 * max_error["aqu-sz"]
    return (
        is_confirmed
        and expected_depth > 0
        and expected_depth / QUEUE_DEPTH_MULTIPLE - slack
        <= queue_depth
        <= QUEUE_DEPTH_MULTIPLE * expected_depth + slack
    )


def header_for(shape: RowShape) -> str | None:
    """Return the header line of the only layout that fits the row, or None if none or several fit."""
    fitting = [(name, titles) for name, titles in _LAYOUTS if len(titles) == len(shape.numbers)]
    confirmed = [(name, titles) for name, titles in fitting if _is_consistent(titles, shape.numbers)]
    if len(confirmed) != 1:
        return None
    ((name, titles),) = confirmed
    # In sar's header, a time would be read as the start of the first interval.
    lead = shape.lead if name == "Device" else []
    return " ".join([*lead, *titles, name] if shape.name_is_last else [*lead, name, *titles]) + "\n"
