"""Parses one row of iostat or sar by column name, and converts it to a `Delta`."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
import re
from collections.abc import Sequence

from iotop_sat.base.units import GIB, KIB, MIB
from iotop_sat.data.samples import SECTOR_BYTES, Delta
from iotop_sat.measure.rates import MAX_BYTES_PER_S, is_plausible
from iotop_sat.policy import MIN_DEPTH

Row = dict[str, float]  # by canonical column name; sizes and throughputs are in bytes

NAME_TITLES = ("Device", "Device:", "DEV")

_NUMBER = re.compile(r"(-?\d{1,30}(?:[.,]\d{1,20})?(?:[eE][+-]\d\d?)?)([BkMGTP%]?)")
_SUFFIXES = {"B": 1, "k": KIB, "M": MIB, "G": GIB, "T": GIB * KIB, "P": GIB * MIB}
_THROUGHPUT = re.compile(r"([rwd]?)(?:d_|r_|c_)?(sec|kB|MB|GB)(?:/s)?")
_UNITS = {"sec": SECTOR_BYTES, "kB": KIB, "MB": MIB, "GB": GIB}
_ALIASES = {"r": "r/s", "w": "w/s", "avgqu-sz": "aqu-sz", "%util": "util", "util-percent": "util"}
_TITLE = re.compile(r"%\w+|\w+/s|\w+-sz|[rwdf]?_?await|svctm|tps")
_ONLY_PLAIN_NUMBERS = re.compile(r"[0-9. ]{1,1000}")


@functools.lru_cache(maxsize=256)
def column(title: str) -> tuple[str, float]:
    """Return a column's canonical name, and the factor to multiply its values by.

    >>> column("rd_sec/s"), column("wMB/s"), column("avgqu-sz")
    (('r_bytes', 512), ('w_bytes', 1048576), ('aqu-sz', 1))
    """
    if throughput := _THROUGHPUT.fullmatch(title):
        return f"{throughput[1]}_bytes", _UNITS[throughput[2]]
    if title.endswith("areq-sz"):
        return title, KIB
    if title == "avgrq-sz":
        return "areq-sz", SECTOR_BYTES
    return _ALIASES.get(title, title), 1


def is_number(token: str) -> bool:
    return _NUMBER.fullmatch(token) is not None


def count_fractions(tokens: Sequence[str]) -> int:
    """Count the numbers that have decimals and no unit, as nearly all of sysstat's have."""
    return sum(token[-1].isdigit() and not token.isdigit() and is_number(token) for token in tokens)


def is_title(token: str) -> bool:
    return _TITLE.fullmatch(token) is not None


def are_titles(tokens: Sequence[str]) -> bool:
    """Return whether the tokens are the header of some table, and not a sentence that mentions a column.

    A few other words, such as a time, may come before the column titles.
    """
    titles = sum(map(is_title, tokens))
    return titles > 1 and 2 * titles >= len(tokens) - 2


@functools.lru_cache(maxsize=16)
def _columns(titles: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[float, ...]]:
    return tuple(column(title)[0] for title in titles), tuple(column(title)[1] for title in titles)


def parse_row(titles: Sequence[str], tokens: Sequence[str]) -> Row | None:
    if len(titles) != len(tokens):
        return None
    if _ONLY_PLAIN_NUMBERS.fullmatch(" ".join(tokens)):  # a fast path for nearly all rows, several times quicker
        names, units = _columns(tuple(titles))
        with contextlib.suppress(ValueError):
            return dict(zip(names, map(operator.mul, map(float, tokens), units)))
    row = {}
    for title, token in zip(titles, tokens):
        number = _NUMBER.fullmatch(token)
        if number is None:
            return None
        name, unit = column(title)
        row[name] = float(number[1].replace(",", ".")) * _SUFFIXES.get(number[2], unit)
    return row


def is_truncated(line: str, tokens: Sequence[str]) -> bool:
    """Return whether the input ends in the middle of this line's last number, as in "12.50 3.2".

    The sign is a missing newline, and fewer decimals than the number before.
    """
    if line.endswith("\n") or len(tokens) < 2 or tokens[-1].endswith("%"):
        return False
    before, last = (len(token.replace(",", ".").partition(".")[2]) for token in tokens[-2:])
    return last < before


def _bytes_per_s(row: Row, direction: str) -> float | None:
    """Return the throughput. If it was rounded to 0, as a light load is in MB/s, use IOPS times request size."""
    stated, rate, size = row.get(f"{direction}_bytes"), row.get(f"{direction}/s"), row.get(f"{direction}areq-sz")
    return rate * size if stated == 0 and rate and size else stated


# Above either limit, the time columns cannot all round to 0, so zeros mean that the device does no time accounting.
# Even on a 10 GB/s device, 2 MiB/s gives a util of 0.02%.
MAX_IOPS_WITH_ZERO_TIMES, MAX_BYTES_PER_S_WITH_ZERO_TIMES = 200, 2 * MIB
_TIME_TITLES = ("await", "r_await", "w_await", "aqu-sz", "util")


def _lacks_time_accounting(row: Row, requests: float, elapsed_s: float) -> bool:
    if any(map(row.get, _TIME_TITLES)):
        return False
    bytes_per_s = row.get("r_bytes", 0) + row.get("w_bytes", 0) + row.get("_bytes", 0)
    return requests > MAX_IOPS_WITH_ZERO_TIMES * elapsed_s or bytes_per_s > MAX_BYTES_PER_S_WITH_ZERO_TIMES


MAX_UTIL_PCT = 1e5  # an old kernel accounts a whole stall's busy time at once; above this, a counter has wrapped
MAX_REQUEST_BYTES = GIB  # far larger than any driver accepts in one request


def only_direction_of(row: Row) -> str | None:
    """Return "r" or "w" if the table was cut down to the rate and latency of one direction."""
    has_reads, has_writes = "r/s" in row and "r_await" in row, "w/s" in row and "w_await" in row
    if has_reads == has_writes or ("await" in row and "r/s" in row and "w/s" in row):
        return None
    return "r" if has_reads else "w"


QUEUE_SLACK_SHARE = 0.2  # how far queue depth may exceed IOPS times latency by their different accounting alone


def hides_requests(row: Row) -> bool:
    """Return whether requests may have waited in a direction that was cut from the table."""
    if (direction := only_direction_of(row)) is None:
        return False
    shown_depth = row[f"{direction}/s"] * row[f"{direction}_await"] / 1000
    return row.get("aqu-sz", math.inf) > (1 + QUEUE_SLACK_SHARE) * shown_depth + MIN_DEPTH


def has_rate(row: Row) -> bool:
    return "tps" in row or ("r/s" in row and "w/s" in row) or only_direction_of(row) is not None


def with_derived_rate(row: Row) -> Row | None:
    """Add IOPS to a row that lacks it, by Little's law. Return None if the row lacks queue depth or latency too."""
    if "aqu-sz" not in row or "await" not in row:
        return None
    kept = {title: value for title, value in row.items() if title not in ("r/s", "w/s")}
    return {**kept, "tps": 1000 * row["aqu-sz"] / row["await"] if row["await"] > 0 else 0}


def delta_of(row: Row, elapsed_s: float) -> Delta | None:
    """Convert a row to a delta. Return None if no device could produce the row, as after a counter reset."""
    if only := only_direction_of(row):  # the whole device's queue and util would mislead beside a part of its requests
        dropped = ("w/s" if only == "r" else "r/s", "tps", *(("aqu-sz", "util") if hides_requests(row) else ()))
        row = {title: value for title, value in row.items() if title not in dropped}

    def over_interval(rate: float | None, scale: float = 1) -> float | None:
        return None if rate is None else rate * scale * elapsed_s

    def total_latency_ms(requests: float | None, title: str) -> float | None:
        return None if requests is None or title not in row or untimed else requests * row[title]

    reads, writes, discards, flushes = map(over_interval, map(row.get, ("r/s", "w/s", "d/s", "f/s")))
    if not has_rate(row) or min(row.values()) < 0:
        return None
    requests = over_interval(row.get("tps")) or sum(filter(None, (reads, writes, discards)))
    untimed = _lacks_time_accounting(row, requests, elapsed_s)
    read_ms, write_ms = total_latency_ms(reads, "r_await"), total_latency_ms(writes, "w_await")
    discard_ms = total_latency_ms(discards, "d_await")
    if not only and (read_ms is None or write_ms is None):  # the log has one await for both directions
        read_ms = write_ms = None
        total_ms = total_latency_ms(requests, "await")
    else:
        total_ms = None if untimed else (read_ms or 0) + (write_ms or 0) + (discard_ms or 0)
    read_bytes, write_bytes = over_interval(_bytes_per_s(row, "r")), over_interval(_bytes_per_s(row, "w"))
    sizes = (row.get("rareq-sz") if reads else None, row.get("wareq-sz") if writes else None)
    delta = Delta(
        requests=requests,
        total_latency_ms=total_ms,
        reads=reads,
        read_bytes=read_bytes,
        read_ms=read_ms,
        writes=writes,
        write_bytes=write_bytes,
        write_ms=write_ms,
        discards=discards,
        discard_ms=discard_ms,
        flushes=flushes,
        flush_ms=total_latency_ms(flushes, "f_await"),
        busy_ms=None if untimed else over_interval(row.get("util"), scale=1000 / 100),
        weighted_ms=None if untimed else over_interval(row.get("aqu-sz"), scale=1000),
        total_bytes=over_interval(row.get("_bytes")) if read_bytes is None else read_bytes + (write_bytes or 0),
        stated_sizes=sizes if "rareq-sz" in row or "wareq-sz" in row else None,
    )
    sane = row.get("util", 0) <= MAX_UTIL_PCT and max(sizes[0] or 0, sizes[1] or 0) <= MAX_REQUEST_BYTES
    # Checked separately, because total_bytes omits writes if the log has no read throughput.
    sane = sane and (write_bytes or 0) <= MAX_BYTES_PER_S * elapsed_s
    return delta if sane and is_plausible(delta, elapsed_s) else None
