"""Formats numbers and names for display. An unknown value is shown as a dash.

Bounds such as 9.95 and 999.5 are where rounding would add a digit (to 10.0 or 1000), so the next format starts there.
"""

from __future__ import annotations

UNKNOWN = "-"
KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB
MINUTE_S, HOUR_S, DAY_S = 60, 3600, 86_400


def _short(value: float) -> str:
    """Format with 1 decimal place below 10, and as a whole number from 10 up."""
    return f"{value:.1f}" if value < 9.95 else f"{value:.0f}"


def latency(ms: float | None) -> str:
    """
    >>> [latency(ms) for ms in (None, 0.13, 0.9996, 7.94, 21.4, 2400)]
    ['-', '130µs', '1.0ms', '7.9ms', '21ms', '2.4s']

    The kernel counts whole milliseconds, so a mean of 0 only shows that the latency is below 1 ms:

    >>> latency(0)
    '<1ms'
    """
    if ms is None:
        return UNKNOWN
    if ms == 0:
        return "<1ms"
    if ms < 0.9995:
        return f"{ms * 1000:.0f}µs" if ms >= 0.001 else "<1µs"
    return f"{_short(ms)}ms" if ms < 999.5 else f"{_short(ms / 1000)}s"


def count(value: float | None) -> str:
    """
    >>> [count(n) for n in (None, 0, 0.02, 0.4, 3, 750.2, 7600, 131559, 2.5e6)]
    ['-', '0', '<0.1', '0.4', '3', '750', '7.6k', '132k', '2.5M']
    """
    if value is None:
        return UNKNOWN
    if 0 < value < 0.05:
        return "<0.1"
    if value < 999.5:
        return _short(value).removesuffix(".0")
    return f"{_short(value / 1e3)}k" if value < 999_500 else f"{_short(value / 1e6)}M"


def size(size_bytes: float | None) -> str:
    """
    >>> [size(n) for n in (None, 0, 512, 4096, 275456, 1.8 * GIB)]
    ['-', '0B', '512B', '4K', '269K', '1.8G']
    """
    if size_bytes is None:
        return UNKNOWN
    for unit in "BKMGT":
        if size_bytes < 999.5:
            return _short(size_bytes).removesuffix(".0") + unit
        size_bytes /= KIB
    return f"{_short(size_bytes)}P"


def throughput(bytes_per_s: float | None) -> str:
    return UNKNOWN if bytes_per_s is None else f"{size(bytes_per_s)}/s"


def multiple(value: float | None) -> str:
    """
    >>> [multiple(x) for x in (None, 1.04, 13.9, 2500)]
    ['-', '1.0x', '14x', '2500x']
    """
    if value is None:
        return UNKNOWN
    if value >= 9950:
        return ">9900x"
    return f"{_short(value if value < 999.5 else round(value, -2))}x"


def queue_depth(depth: float | None) -> str:
    """
    >>> [queue_depth(depth) for depth in (None, 0.04, 60.24, 268.4)]
    ['-', '0.04', '60.2', '268']
    """
    if depth is None:
        return UNKNOWN
    if 0 < depth < 0.1:
        return f"{depth:.2f}"
    return f"{depth:.1f}" if depth < 99.95 else count(depth)


def percent(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.0f}%"


def duration(seconds: float) -> str:
    """
    >>> [duration(s) for s in (0.25, 17.2, 200, 7500, 300_000)]
    ['250ms', '17s', '3.3m', '2h', '3.4d']
    """
    if seconds < 0.95:
        return f"{seconds * 1000:.0f}ms"
    for unit, length_s in (("d", DAY_S), ("h", HOUR_S), ("m", MINUTE_S)):
        if seconds >= 2 * length_s:
            tenths = 10 * seconds // length_s  # rounded down, so that "for 2.9h" is never an overstatement
            return f"{tenths / 10 if tenths < 100 else tenths // 10:g}{unit}"
    return f"{seconds:.0f}s"


def plural(count: int, noun: str) -> str:
    """Return the count and the noun, adding "s" unless the count is 1. Irregular plurals are not handled.

    >>> [plural(n, "job") for n in (0, 1, 2)]
    ['0 jobs', '1 job', '2 jobs']
    """
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def printable(text: str) -> str:
    r"""Escape the unprintable characters in untrusted text, so that it cannot send commands to the terminal.

    >>> print(printable("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
