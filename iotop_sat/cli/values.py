"""Parsers for command-line values such as sizes, durations and thresholds, for use as argparse's `type`."""

from __future__ import annotations

import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable

from iotop_sat.base import units
from iotop_sat.base.typed_times import EXAMPLES, TypedTime, parse_time

_NUMBER = r"(\d{1,15}(?:\.\d{0,9})?|\.\d{1,9})\s*"
_SIZE = re.compile(_NUMBER + r"(?:([kmgt])(?:i?b|i)?|b)?", re.IGNORECASE)
_DURATION = re.compile(_NUMBER + r"(us|ms|s|sec|m|min|h|d)?", re.IGNORECASE)
_BYTES = {"b": 1, "k": units.KIB, "m": units.MIB, "g": units.GIB, "t": 1024 * units.GIB}
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def size(min_bytes: int, max_bytes: int) -> Callable[[str], int]:
    """Return a parser for a size in bytes. Units are powers of 1024, as in fio.

    >>> [size(1, 1 << 40)(text) for text in ("512", "16k", "16KiB", "1.5 MB")]
    [512, 16384, 16384, 1572864]
    """

    def parse(text: str) -> int:
        found = _SIZE.fullmatch(text.strip())
        if found is None:
            raise ArgumentTypeError(f"{text!r} is not a size such as 4k or 1G")
        value = round(float(found[1]) * _BYTES[(found[2] or "b").lower()])
        if not min_bytes <= value <= max_bytes:
            raise ArgumentTypeError(f"{text} is not between {units.size(min_bytes)} and {units.size(max_bytes)}")
        return value

    return parse


def is_duration(text: str) -> bool:
    return _DURATION.fullmatch(text) is not None


def duration(min_s: float, max_s: float, default_unit: str = "s") -> Callable[[str], float]:
    """Return a parser for a duration in seconds. `default_unit` applies to a number that has no unit.

    >>> [duration(0, 600)(text) for text in ("2", "500ms", "2m")]
    [2.0, 0.5, 120.0]
    """

    def parse(text: str) -> float:
        found = _DURATION.fullmatch(text.strip())
        if found is None:
            raise ArgumentTypeError(f"{text!r} is not a duration such as 5, 500ms or 2m")
        seconds = float(found[1]) * _SECONDS[(found[2] or default_unit).lower()]
        if not min_s <= seconds <= max_s:
            unit_s, unit = (units.DAY_S, "days") if default_unit == "d" else (1, "seconds")
            least = units.duration(min_s) if unit_s > 1 else f"{min_s:g}"
            raise ArgumentTypeError(f"{text} is not between {least} and {max_s / unit_s:g} {unit}")
        return seconds

    return parse


def moment(text: str) -> TypedTime:
    if (found := parse_time(text)) is None:
        raise ArgumentTypeError(f"{text!r} is not a time such as {EXAMPLES}")
    return found


def folder(text: str) -> str:
    if not text:
        raise ArgumentTypeError("it is empty")
    return text


def whole_number(maximum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"[0-9]{1,15}", text.strip()) and 1 <= int(text) <= maximum):
            raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to {maximum}")
        return int(text)

    return parse


MAX_DEPTH = 4096  # the highest queue depth in --depths: more than any device that a sweep is meant for can use


def depths(text: str) -> tuple[int, ...]:
    """Parse a comma-separated list of queue depths, sorting it and removing duplicates.

    >>> depths("16, 1,4,4")
    (1, 4, 16)
    """
    return tuple(sorted(set(map(whole_number(MAX_DEPTH), text.split(",")))))


def multiple(text: str) -> float:
    found = re.fullmatch(_NUMBER + "x?", text.strip())
    if found is None:
        raise ArgumentTypeError(f"{text!r} is not a multiple such as 3 or 2.5x, or a range such as 0:3")
    return float(found[1])


def latency_ms(text: str) -> float:
    return round(1000 * duration(0, 3600, default_unit="ms")(text), 6)


def latency_limit_ms(text: str) -> float:
    if not (limit_ms := latency_ms(text)):
        raise ArgumentTypeError("no disk can meet a limit of 0; give one such as 10ms")
    return limit_ms


def rate(text: str) -> float:
    """
    >>> rate("500"), rate("2.5k/s")
    (500.0, 2500.0)
    """
    found = re.fullmatch(_NUMBER + "(k?)(?:/s)?", text.strip(), re.IGNORECASE)
    if not (found and float(found[1])):
        raise ArgumentTypeError(f"{text!r} is not a rate above 0, such as 500 or 2k")
    return float(found[1]) * (1000 if found[2] else 1)


def threshold(parse_value: Callable[[str], float]) -> Callable[[str], tuple[float, float, bool]]:
    """Return a parser for a Nagios range. The parser returns (low, high, whether to alert inside the range).

    >>> [threshold(multiple)(text) for text in ("3", "3:", "~:3", "@2:3x")]
    [(0.0, 3.0, False), (3.0, inf, False), (-inf, 3.0, False), (2.0, 3.0, True)]
    """

    def bound(text: str) -> float:
        return -parse_value(text[1:]) if text.startswith("-") else parse_value(text)

    def parse(text: str) -> tuple[float, float, bool]:
        start, colon, stop = text.strip().removeprefix("@").rpartition(":")
        low = -math.inf if start == "~" else bound(start or "0")
        high = math.inf if colon and start and not stop else bound(stop)
        if low > high:
            raise ArgumentTypeError(f"the range {text} ends before it starts")
        return low, high, text.strip().startswith("@")

    return parse


_MAX_PORT = 65535


def address(text: str) -> tuple[str, int]:
    """Parse HOST:PORT. The host defaults to 127.0.0.1.

    >>> address("9955"), address(":80"), address("[::1]:80")
    (('127.0.0.1', 9955), ('127.0.0.1', 80), ('::1', 80))
    """
    host, _, port = text.rpartition(":")
    if not (re.fullmatch(r"[0-9]{1,5}", port) and int(port) <= _MAX_PORT):
        raise ArgumentTypeError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:9955")
    return host.strip("[]") or "127.0.0.1", int(port)
