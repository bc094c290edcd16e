"""What an input that gave nothing seems to be, what it lacks, and how to make a better one."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.collect.diskstats import parse_line
from iotop_sat.sources.logs.no_header import shape_of
from iotop_sat.sources.logs.reports import BANNER
from iotop_sat.sources.logs.rows import is_number

MAKE_A_LOG = "make a usable log with `iostat -xt 1 60`"
NO_DISKS = "it has no table of disks; use `sar -d -p 1 60` or `iostat -xt 1 60`"
_SARS_WORDS = ("%idle", "interval;", "proc/s", "bread/s", "kbmemfree", "runq-sz", "IFACE")
_LAST_LINES = 200
_ROW_FIGURES = 6


def diagnosis(preamble: Sequence[str]) -> str:
    lines = list(preamble)[-_LAST_LINES:]
    text = "".join(lines)
    if not text.strip():
        return f"it is empty; {MAKE_A_LOG}"
    if "<svg" in "".join(preamble):
        return "it is a picture, as from `sadf -g`, and has no table; use `sadf -d FILE -- -d -p`"
    if "Device" in text and "tps" in text:
        return f"it is iostat output without -x, which has no waits; {MAKE_A_LOG} (BusyBox's iostat cannot)"
    if any(map(parse_line, lines)):
        return (
            "it has diskstats lines but no TS or date stamps; capture with "
            "`while sleep 1; do date '+TS %s.%N'; cat /proc/diskstats; done`"
        )
    if "await" in text or "%util" in text:
        return "it has a table of disks whose header is cut or broken; give iosat the whole header, on one line"
    is_iostats = "avg-cpu" in text and any(map(shape_of, lines))
    if not is_iostats and any(word in text for word in _SARS_WORDS):
        return NO_DISKS
    figures = [sum(map(is_number, line.replace(";", " ").split())) for line in lines]
    if any(count + next_count >= _ROW_FIGURES for count, next_count in zip(figures, [*figures[1:], 0])):  # if wrapped
        return "it has rows of figures whose header is missing, and they fit no one layout; put the header above them"
    if any(map(BANNER.search, lines)):
        return NO_DISKS
    return f"it is no iostat, sar or diskstats log, nor a recording; {MAKE_A_LOG}"
