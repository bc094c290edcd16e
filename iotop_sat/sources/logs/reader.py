"""Detects the format of a recording or a log from its content, and reads it as ticks."""

from __future__ import annotations

import itertools
import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.bench.suites.result_file import RECORDING_FILE
from iotop_sat.collect.diskstats import parse_line
from iotop_sat.data.samples import Tick
from iotop_sat.render.text import listed
from iotop_sat.sources.logs import recorded
from iotop_sat.sources.logs.formats import format_of
from iotop_sat.sources.logs.hosts import Hosts, select_host_lines
from iotop_sat.sources.logs.log import LineCounts, Log
from iotop_sat.sources.logs.no_header import header_for, shape_of
from iotop_sat.sources.logs.pastes import join_wrapped_headers, strip_markup
from iotop_sat.sources.logs.refusals import MAKE_A_LOG, NO_DISKS, explain_unusable_input
from iotop_sat.sources.logs.reports import BANNER
from iotop_sat.sources.logs.rows import are_titles, is_title
from iotop_sat.sources.logs.text import lines_of

MAX_PREAMBLE_LINES = 300_000  # high because `sar -A` prints many tables before the table of disks
MAX_LINES_WITHOUT_INTERVAL = 2 * MAX_PREAMBLE_LINES  # `sar -A` can have as many again between two tables of disks
# Limits on the preamble. Rows with no header are kept there until a later row identifies their layout.
_MAX_KEPT_LINES, _MAX_KEPT_LINE_CHARS = 5000, 2000
_SERIOUS_SKIPS_PER_INTERVAL = 0.05  # from 1 skipped line per 20 intervals, a problem could be hidden
_NO_INTERVAL_WARNING = (
    f"stopped after {MAX_LINES_WITHOUT_INTERVAL:,} lines with no interval; keep only the tables of disks"
)


def open_input(path: str) -> int:
    """Return a file descriptor for a file, for the recording in a suite's directory, or for standard input (`-`)."""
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
        raise IosatError(f"{path} is a directory; name a log or a recording in it")
    return descriptor


def _is_log_line(line: str) -> bool:
    """Return whether the line clearly belongs to a log, and has no host prefix."""
    if BANNER.match(line.lstrip()) or "avg-cpu:" in line[: len("  avg-cpu:")] or format_of(line):
        return True
    words = line[:_MAX_KEPT_LINE_CHARS].split()
    return are_titles(words) or shape_of(line) is not None or parse_line(line) is not None


def _cleaned(lines: Iterator[str], hosts: Hosts) -> Iterator[str]:
    """Remove quoting and host prefixes, and rejoin wrapped headers. A recording is never pasted, so it skips this."""
    first = next(filter(None, lines), "")
    lines = itertools.chain([first], lines)
    if recorded.is_header(first):
        return lines
    return join_wrapped_headers(select_host_lines(strip_markup(lines), hosts, _is_log_line))


class _Preamble:
    """Buffers the lines that come before the line that identifies the format."""

    def __init__(self, line_counts: LineCounts) -> None:
        self.lines: deque[str] = deque()
        self.banner: str | None = None
        self.last = ""  # the last line that was not blank
        self._line_counts = line_counts
        self._is_in_other_table = False

    def add(self, line: str) -> None:
        if len(self.lines) == _MAX_KEPT_LINES:
            oldest = self.lines.popleft()
            self.banner = oldest if "Linux " in oldest else self.banner
            self._line_counts.skipped_lines += not self._is_in_other_table and shape_of(oldest) is not None
        self.lines.append(line if len(line) <= _MAX_KEPT_LINE_CHARS else "\n")
        self.last = self.last if line.isspace() else self.lines[-1]

    def header_for(self, line: str) -> str | None:
        """Return the inferred header if the line is a disk row that lacks one, or else None.

        The header is also inserted into the buffer, above the first row with the same number of columns.
        """
        if "avg-cpu" not in line and sum(map(is_title, line[:_MAX_KEPT_LINE_CHARS].split())) > 1:
            self._is_in_other_table = True
        shape = None if self._is_in_other_table or len(line) > _MAX_KEPT_LINE_CHARS else shape_of(line)
        if shape is None or header_for(shape) is None:
            return None
        similar_rows = (
            (at, other)
            for at, other in enumerate(map(shape_of, [*self.lines, line]))
            if other and len(other.numbers) == len(shape.numbers)
        )
        at, first = next(similar_rows)
        header = header_for(shape._replace(lead=first.lead)) or ""
        self.lines.insert(at, header)
        return header


class LogReader:
    """Reads one host from one input, for `replay` or `report`, and keeps count of what was skipped."""

    def __init__(
        self, name: str, keep_first: bool = False, host: str | None = None, hosts_in_turn: bool = False
    ) -> None:
        self.name = "standard input" if name == "-" else name
        self.line_counts, self.hosts = LineCounts(), Hosts(host, hosts_in_turn)
        self._keep_first = keep_first
        self._lines_since_interval = 0
        # Adds events for options such as --class to the first tick.
        self.with_options: Callable[[Tick], Tick] = lambda first: first

    def ticks(self, chunks: Iterable[bytes]) -> Iterator[Tick]:
        self.line_counts, self.hosts = LineCounts(), Hosts(self.hosts.wanted, self.hosts.in_turn)
        self._lines_since_interval = 0
        try:
            lines = self._limit_lines(lines_of(chunks, self.line_counts.warnings.append))
            for number, tick in enumerate(self._detect_and_parse(_cleaned(lines, self.hosts))):
                self._lines_since_interval = 0
                yield tick if number else self.with_options(tick)
        except IosatError as error:
            raise IosatError(f"cannot replay {self.name}: {error}") from None
        except OSError as error:
            raise IosatError(f"cannot read {self.name}: {error.strerror}; check the file") from None

    def no_interval_error(self) -> IosatError:
        """Return the error for a log whose format was recognised but that gave no interval."""
        if _NO_INTERVAL_WARNING in self.line_counts.warnings:
            why = _NO_INTERVAL_WARNING
        elif self.hosts.wanted and not self.hosts.chosen:
            why = self._no_such_host()
        elif self.line_counts.skipped_lines:
            why = f"its rows are cut short or do not match its header; use the unedited log, or {MAKE_A_LOG}"
        else:
            why = f"it holds no complete interval; {MAKE_A_LOG}" if self.line_counts.has_disks else NO_DISKS
        return IosatError(f"cannot replay {self.name}: {why}")

    @property
    def other_hosts(self) -> list[str]:
        return [] if self.hosts.wanted else [name for name in self.hosts.names if name != self.hosts.chosen]

    def has_skipped_many_lines(self, intervals: int) -> bool:
        """Return whether enough lines were skipped to hide a problem. The truncated end of a long log is not enough."""
        return self.line_counts.skipped_lines >= _SERIOUS_SKIPS_PER_INTERVAL * intervals

    def remarks(self, with_hosts: bool = True) -> list[str]:
        remarks = list(self.line_counts.warnings)
        if self.line_counts.skipped_lines:
            remarks.append(f"skipped {units.plural(self.line_counts.skipped_lines, 'line')} that could not be read")
        if with_hosts and self.other_hosts:
            remarks.append(
                f"showing only {self.hosts.chosen}; use --host to choose another: {listed(self.other_hosts)}"
            )
        return [f"{self.name}: {remark}" for remark in remarks]

    def _no_such_host(self) -> str:
        others = (
            f"choose one of {listed(self.hosts.names)}"
            if self.hosts.names
            else "it has no host names, so leave out --host"
        )
        return f"it has no host called {self.hosts.wanted}; {others}"

    def _limit_lines(self, lines: Iterator[str]) -> Iterator[str]:
        """Yield the lines, but stop with a warning after MAX_LINES_WITHOUT_INTERVAL in a row give no interval."""
        for line in lines:
            self._lines_since_interval += 1
            if self._lines_since_interval > MAX_LINES_WITHOUT_INTERVAL:
                self.line_counts.warnings.append(_NO_INTERVAL_WARNING)
                return
            yield line

    def _detect_and_parse(self, lines: Iterator[str]) -> Iterator[Tick]:
        preamble = _Preamble(self.line_counts)
        for line in itertools.islice(filter(None, lines), MAX_PREAMBLE_LINES):
            if log_format := format_of(line, preamble.last) or format_of(preamble.header_for(line) or ""):
                log = Log(
                    [*preamble.lines, line], lines, preamble.banner, self.line_counts, self._keep_first, self.hosts
                )
                return log_format.read(log)
            preamble.add(line)
        if self.hosts.wanted and self.hosts.names and not self.hosts.chosen:
            raise IosatError(self._no_such_host())
        raise IosatError("; ".join([*self.line_counts.warnings, explain_unusable_input(preamble.lines)]))
