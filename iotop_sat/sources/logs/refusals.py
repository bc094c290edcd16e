"""Error messages for unusable input: what it seems to be, what it lacks, and how to make a usable log."""

from __future__ import annotations

import re
from collections.abc import Sequence

from iotop_sat.collect.diskstats import parse_line
from iotop_sat.sources.logs.no_header import shape_of
from iotop_sat.sources.logs.reports import BANNER
from iotop_sat.sources.logs.rows import is_number

MAKE_A_LOG = "make a usable log with `iostat -xt 1 60`"
NO_DISKS = "it has no table of disks; use `sar -d -p 1 60` or `iostat -xt 1 60`"
_SAR_KEYWORDS = ("%idle", "interval;", "proc/s", "bread/s", "kbmemfree", "runq-sz", "IFACE")
_MIN_ROW_NUMBERS = 6

# By (offset, magic number).
_BINARY_FILES = {
    (0, b"\x28\xb5\x2f\xfd"): "compressed with zstd; try `zstdcat FILE | iosat replay -`",
    (0, b"PK\x03\x04"): "a zip archive or a spreadsheet; try `unzip -p FILE | iosat replay -`, or save it as text",
    (257, b"ustar"): "a tar archive; try `tar -xOf FILE NAME-OF-THE-LOG | iosat replay -`",
    (0, b"\xef\xbe\xed\xfe"): f"a log of atop, which iosat cannot read; {MAKE_A_LOG}",
    (4, b"\x50\x05\x26"): f"a PCP archive; try `pcp -a FILE iostat`, or {MAKE_A_LOG}",
    (0, b"%PDF"): f"a PDF file; paste its table into a text file, or {MAKE_A_LOG}",
    (0, b"\x89PNG"): f"a picture; use the text that it shows, or {MAKE_A_LOG}",
    (0, b"\xff\xd8\xff"): f"a picture; use the text that it shows, or {MAKE_A_LOG}",
}
# A pattern from each tool's header or first line.
_OTHER_SYSTEMS = {
    "Solaris or NetBSD": r"\b(?:[wa]svc_t|actv)\b",
    "FreeBSD": r"\bqlen\b.*%b\b|\bL\(q\) +ops/s",
    "BSD or macOS": r"\bKB/t +(?:tps|t/s)",
    "AIX": r"% ?tm_act|\bavgserv\b",
    "AIX, HP-UX or Solaris": r"%busy +avque",
    "Windows": r"PDH-[CT]SV|\\PhysicalDisk\(",
}
_OTHER_TOOLS = {
    "nmon": r"^(?:AAA,progname|DISKBUSY,|ZZZZ,T\d)",
    "dstat": r"Dstat \S+ CSV|-dsk/\w+-|-total-cpu-usage-|-total-usage-",
    "atop": r"^\s*ATOP - |^\s*(?:DSK|LVM|MDD) (?:\||\S+ \d{9,})",
    "collectl": r"\bKBytes +Merged|\bKBRead +Reads|^# Collectl:",
    "vmstat": r"\bswpd +free\b|\bmerged +sectors +ms\b",
    "iotop": r"Total DISK READ",
    "pidstat": r"\bkB_ccwr/s",
    "zpool iostat": r"\bcapacity +operations +bandwidth",
    "nfsiostat": r"\bavg RTT \(ms\)",
    "fio": r'^fio-\d|"fio version"|^Run status group',
    "top": r"^top - \d\d:",
}


def explain_binary_file(head: bytes) -> str | None:
    return next((f"it is {what}" for (at, magic), what in _BINARY_FILES.items() if head.startswith(magic, at)), None)


def _first_match(patterns: dict[str, str], text: str) -> str | None:
    return next((name for name, pattern in patterns.items() if re.search(pattern, text, re.MULTILINE)), None)


def explain_unusable_input(lines: Sequence[str]) -> str:
    """Return the cause and the remedy for input whose format was not recognised. Give a sample of its lines."""
    text = "".join(lines)
    if not text.strip():
        return f"it is empty; {MAKE_A_LOG}"
    if "<svg" in text:
        return "it is a picture, as from `sadf -g`, and has no table; use `sadf -d FILE -- -d -p`"
    if system := _first_match(_OTHER_SYSTEMS, text):
        return f"it seems to be from {system}, and iosat reads only Linux's iostat and sar; on Linux, {MAKE_A_LOG}"
    if re.search(r"\b(?:Device|DEV)\b.*\btps\b|\btps\b.*\bDevice\b", text) and "await" not in text:
        return f"it is iostat output without -x, which has no latencies; {MAKE_A_LOG} (BusyBox's iostat cannot)"
    if tool := _first_match(_OTHER_TOOLS, text):
        return f"it is the output of {tool}, which iosat cannot read; {MAKE_A_LOG}"
    if any(map(parse_line, lines)):
        return (
            "it has diskstats lines but no timestamps; capture them with "
            "`while sleep 1; do date '+TS %s.%N'; cat /proc/diskstats; done`"
        )
    if re.search(r"%util\b|\b[rw]_await\b|\bavgqu-sz\b", text):
        return "it has a table of disks whose header is cut or broken; give iosat the whole header, on one line"
    is_iostat = "avg-cpu" in text and any(map(shape_of, lines))
    if not is_iostat and any(word in text for word in _SAR_KEYWORDS):
        return NO_DISKS
    number_counts = [sum(map(is_number, line.replace(";", " ").split())) for line in lines]
    # Count two lines together, because a row may be wrapped.
    if any(count + next_count >= _MIN_ROW_NUMBERS for count, next_count in zip(number_counts, [*number_counts[1:], 0])):
        return f"it has rows of numbers with no header, and their columns cannot be identified; add it, or {MAKE_A_LOG}"
    if any(map(BANNER.search, lines)):
        return NO_DISKS
    return f"it is not a recording or an iostat, sar or diskstats log; {MAKE_A_LOG}"
