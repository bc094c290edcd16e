"""Recognising a recording or a log by its content, and reading it as ticks."""

from __future__ import annotations

import itertools
import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.collect.diskstats import parse_line
from iotop_sat.data.frames import Tick
from iotop_sat.sources.logs.formats import format_of
from iotop_sat.sources.logs.log import Log, Tally
from iotop_sat.sources.logs.text import lines_of
from iotop_sat.storage.results import RECORDING_FILE

MAX_PREAMBLE_LINES = 300_000  # `sar -A` has many tables before that of the disks
MAX_BARREN_LINES = 2 * MAX_PREAMBLE_LINES  # and as many between two such tables
_KEPT_PREAMBLE = 40  # lines; enough for the stamp and the CPU table that come before a header
_BARREN = f"reading stopped at {MAX_BARREN_LINES:,} lines in a row with no interval; cut it down to the disks"
MAKE_A_LOG = "make a usable log with `iostat -xt 1 60`"


def open_input(path: str) -> int:
    """A descriptor for a file, the recording in a suite's folder, or `-`."""
    if path == "-":
        if os.isatty(0):
            raise IosatError("standard input is a terminal; pipe a log in, as in `iostat -xt 1 | iosat replay -`")
        return 0
    inner = os.path.join(path, RECORDING_FILE)
    try:
        descriptor = os.open(inner if os.path.isfile(inner) else path, os.O_RDONLY)
    except (OSError, ValueError) as error:
        raise IosatError(f"cannot read {path}: {getattr(error, 'strerror', error)}; check the path") from None
    if stat.S_ISDIR(os.fstat(descriptor).st_mode):
        raise IosatError(f"{path} is a folder; name a log or a recording in it")
    return descriptor


def _diagnosis(preamble: Iterable[str]) -> str:
    """What a file that no format recognised seems to be, and how to make a better one."""
    lines = list(preamble)
    text = "".join(lines)
    if not text.strip():
        return f"it is empty; {MAKE_A_LOG}"
    if "Device" in text and "tps" in text:
        return f"it is iostat output without -x, which has no waits; {MAKE_A_LOG} (BusyBox's iostat cannot)"
    if any(map(parse_line, lines)):
        return (
            "it has diskstats lines but no TS stamps; capture with "
            "`while sleep 1; do date '+TS %s.%N'; cat /proc/diskstats; done`"
        )
    if "%idle" in text or ";interval;" in text:
        return "it has no table of disks; use `sar -d -p 1 60` or `iostat -xt 1 60`"
    return f"it is no iostat, sar or diskstats log, nor a recording; {MAKE_A_LOG}"


class LogReader:
    """Reads one input for `replay` or `report`. It owns the tally of what was left out."""

    def __init__(self, name: str, keep_first: bool = False) -> None:
        self.name = "standard input" if name == "-" else name
        self.tally = Tally()
        self._keep_first = keep_first
        self._barren_lines = 0

    def ticks(self, chunks: Iterable[bytes]) -> Iterator[Tick]:
        self.tally = tally = Tally()
        self._barren_lines = 0
        try:
            for tick in self._recognised(self._rationed(lines_of(chunks, tally.warnings.append))):
                self._barren_lines = 0
                yield tick
        except IosatError as error:
            raise IosatError(f"cannot replay {self.name}: {error}") from None
        except OSError as error:
            raise IosatError(f"cannot read {self.name}: {error.strerror}; check the file") from None

    def nothing_usable(self) -> IosatError:
        """The error for a log that was recognised but gave no interval."""
        if _BARREN in self.tally.warnings:
            why = _BARREN
        elif self.tally.since_boot_reports:
            why = f"it has only the since-boot report; {MAKE_A_LOG}, or add --keep-first if it was made with -y"
        else:
            why = f"it holds no complete interval; {MAKE_A_LOG}"
        return IosatError(f"cannot replay {self.name}: {why}")

    def remarks(self) -> list[str]:
        remarks = list(self.tally.warnings)
        if self.tally.skipped_lines:
            remarks.append(f"skipped {units.plural(self.tally.skipped_lines, 'line')} that could not be read")
        return [f"{self.name}: {remark}" for remark in remarks]

    def _rationed(self, lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            self._barren_lines += 1
            if self._barren_lines > MAX_BARREN_LINES:
                self.tally.warnings.append(_BARREN)
                return
            yield line

    def _recognised(self, lines: Iterator[str]) -> Iterator[Tick]:
        preamble: deque[str] = deque(maxlen=_KEPT_PREAMBLE)
        banner = None
        for line in itertools.islice(filter(None, lines), MAX_PREAMBLE_LINES):
            if len(preamble) == _KEPT_PREAMBLE and preamble[0].startswith("Linux "):
                banner = preamble[0]  # it is about to be pushed out
            preamble.append(line)
            if log_format := format_of(line):
                log = Log(preamble, rest=lines, banner=banner, tally=self.tally, keep_first=self._keep_first)
                return log_format.read(log)
        raise IosatError("; ".join([*self.tally.warnings, _diagnosis(preamble)]))
