"""Error messages for unusable input: what it seems to be, what it lacks, and how to make a usable log."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.collect.diskstats import parse_line
from iotop_sat.sources.logs.no_header import shape_of
from iotop_sat.sources.logs.reports import BANNER
from iotop_sat.sources.logs.rows import is_number

MAKE_A_LOG = "make a usable log with `iostat -xt 1 60`"
NO_DISKS = "it has no table of disks; use `sar -d -p 1 60` or `iostat -xt 1 60`"
_SAR_KEYWORDS = ("%idle", "interval;", "proc/s", "bread/s", "kbmemfree", "runq-sz", "IFACE")
_MAX_EXAMINED_LINES = 200
_MIN_ROW_NUMBERS = 6


def explain_unusable_input(preamble: Sequence[str]) -> str:
    """Return the cause and the remedy for input whose format was not recognised."""
    lines = list(preamble)[-_MAX_EXAMINED_LINES:]
    text = "".join(lines)
    if not text.strip():
        return f"it is empty; {MAKE_A_LOG}"
    if "<svg" in "".join(preamble):
        return "it is a picture, as from `sadf -g`, and has no table; use `sadf -d FILE -- -d -p`"
    if "Device" in text and "tps" in text:
        return f"it is iostat output without -x, which has no latencies; {MAKE_A_LOG} (BusyBox's iostat cannot)"
    if any(map(parse_line, lines)):
        return (
            "it has diskstats lines but no timestamps; capture them with "
            "`while sleep 1; do date '+TS %s.%N'; cat /proc/diskstats; done`"
        )
    if "await" in text or "%util" in text:
        return "it has a table of disks whose header is cut or broken; give iosat the whole header, on one line"
    is_iostat = "avg-cpu" in text and any(map(shape_of, lines))
    if not is_iostat and any(word in text for word in _SAR_KEYWORDS):
        return NO_DISKS
    number_counts = [sum(map(is_number, line.replace(";", " ").split())) for line in lines]
    # Count two lines together, because a row may be wrapped.
    if any(count + next_count >= _MIN_ROW_NUMBERS for count, next_count in zip(number_counts, [*number_counts[1:], 0])):
        return (
            "it has rows of numbers with no header, and their columns cannot be identified; add the header above them"
        )
    if any(map(BANNER.search, lines)):
        return NO_DISKS
    return f"it is not a recording or an iostat, sar or diskstats log; {MAKE_A_LOG}"
