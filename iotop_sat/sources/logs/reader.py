"""Detects the format of a recording or a log from its content, and reads it as ticks."""

from __future__ import annotations

import itertools
import os
import stat
from collections.abc import Callable, Iterable, Iterator

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.bench.suites.result_file import RECORDING_FILE
from iotop_sat.collect.diskstats import parse_line
from iotop_sat.data.history import FileBegan
from iotop_sat.data.samples import Tick
from iotop_sat.render.text import listed
from iotop_sat.sources.logs import recorded
from iotop_sat.sources.logs.formats import format_of
from iotop_sat.sources.logs.hosts import Hosts, select_host_lines
from iotop_sat.sources.logs.log import LineCounts, Log
from iotop_sat.sources.logs.no_header import shape_of
from iotop_sat.sources.logs.pastes import join_wrapped_headers, strip_markup
from iotop_sat.sources.logs.preamble import MAX_LINE_CHARS, MAX_LINES, Preamble
from iotop_sat.sources.logs.refusals import MAKE_A_LOG, NO_DISKS, explain_unusable_input
from iotop_sat.sources.logs.reports import BANNER, TOO_FEW_COLUMNS
from iotop_sat.sources.logs.rows import are_titles
from iotop_sat.sources.logs.several_files import joined
from iotop_sat.sources.logs.text import lines_of

MAX_LINES_WITHOUT_INTERVAL = 2 * MAX_LINES  # `sar -A` can have as many again between two tables of disks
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
    words = line[:MAX_LINE_CHARS].split()
    return are_titles(words) or shape_of(line) is not None or parse_line(line) is not None


def _cleaned(lines: Iterator[str], hosts: Hosts, preamble: Preamble) -> Iterator[str]:
    """Remove quoting and host prefixes, and rejoin wrapped headers. A recording is never pasted, so it skips this."""
    first = next(filter(None, lines), "")
    lines = itertools.chain([first], lines)
    if recorded.is_header(first):
        return lines
    return join_wrapped_headers(select_host_lines(strip_markup(preamble.skimmed(lines)), hosts, _is_log_line))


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

    def ticks(self, *files: Iterable[bytes]) -> Iterator[Tick]:
        """Yield the ticks of one file, or of several that are in order of time. Give each as its chunks."""
        self.line_counts, self.hosts = LineCounts(), Hosts(self.hosts.wanted, self.hosts.in_turn)
        self._lines_since_interval = 0
        try:
            ticks = (
                joined(map(self._detect_and_parse, files), self.line_counts)
                if files[1:]
                else self._detect_and_parse(*files)
            )
            for number, tick in enumerate(ticks):
                self._lines_since_interval = 0
                is_start = not number or (files[1:] and any(isinstance(each, FileBegan) for each in tick.events))
                yield self.with_options(tick) if is_start else tick
        except IosatError as error:
            raise IosatError(f"cannot replay {self.name}: {error}") from None
        except OSError as error:
            raise IosatError(f"cannot read {self.name}: {error.strerror}; check the file") from None

    def no_interval_error(self) -> IosatError:
        """Return the error for a log whose format was recognised but that gave no interval."""
        if known := next(
            (each for each in (_NO_INTERVAL_WARNING, TOO_FEW_COLUMNS) if each in self.line_counts.warnings), None
        ):
            why = known
        elif self.hosts.wanted and not self.hosts.chosen:
            why = self._no_such_host()
        elif self.line_counts.skipped_lines:
            why = f"its rows are cut short or do not match its header; use the unedited log, or {MAKE_A_LOG}"
        else:
            why = f"it holds no complete interval; {MAKE_A_LOG}" if self.line_counts.has_disks else NO_DISKS
        losses = [each for each in self.line_counts.warnings if self.line_counts.is_incomplete and each != why]
        return IosatError(f"cannot replay {self.name}: {'; '.join([*losses, why])}")

    @property
    def other_hosts(self) -> list[str]:
        return [] if self.hosts.wanted else [name for name in self.hosts.names if name != self.hosts.chosen]

    def has_skipped_many_lines(self, intervals: int) -> bool:
        """Return whether enough is missing to hide a problem. The truncated last line of a long log is not enough."""
        return (
            self.line_counts.is_incomplete or self.line_counts.skipped_lines >= _SERIOUS_SKIPS_PER_INTERVAL * intervals
        )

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
                self.line_counts.warn_of_loss(_NO_INTERVAL_WARNING)
                return
            yield line

    def _detect_and_parse(self, chunks: Iterable[bytes]) -> Iterator[Tick]:
        preamble, self.line_counts.is_recording = Preamble(self.line_counts), False
        lines = _cleaned(self._limit_lines(lines_of(chunks, self.line_counts)), self.hosts, preamble)
        for line in filter(None, lines):
            if log_format := format_of(line, preamble.last) or format_of(preamble.header_for(line) or ""):
                preamble.has_ended = True
                log = Log(
                    [*preamble.lines, line], lines, preamble.banner, self.line_counts, self._keep_first, self.hosts
                )
                return log_format.read(log)
            preamble.add(line)
        if self.hosts.wanted and self.hosts.names and not self.hosts.chosen:
            raise IosatError(self._no_such_host())
        raise IosatError("; ".join([*self.line_counts.warnings, explain_unusable_input(preamble.sample)]))
