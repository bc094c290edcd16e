"""Recognising a recording or a log by its content, and reading it as ticks."""

from __future__ import annotations

import itertools
import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.bench.suites.result_file import RECORDING_FILE
from iotop_sat.collect.diskstats import parse_line
from iotop_sat.data.samples import Tick
from iotop_sat.sources.logs import recorded
from iotop_sat.sources.logs.formats import format_of
from iotop_sat.sources.logs.hosts import Hosts, of_one_host
from iotop_sat.sources.logs.log import LineCounts, Log
from iotop_sat.sources.logs.no_header import header_for, shape_of
from iotop_sat.sources.logs.pastes import unquoted, with_whole_headers
from iotop_sat.sources.logs.refusals import MAKE_A_LOG, NO_DISKS, diagnosis
from iotop_sat.sources.logs.reports import BANNER
from iotop_sat.sources.logs.rows import are_titles, is_title
from iotop_sat.sources.logs.text import lines_of

MAX_PREAMBLE_LINES = 300_000  # `sar -A` has many tables before that of the disks
MAX_BARREN_LINES = 2 * MAX_PREAMBLE_LINES  # and as many between two such tables
_KEPT_PREAMBLE, _LONGEST_KEPT = 5000, 2000  # lines and characters; rows with no header wait here for a telling one
_MOST_LISTED = 8
_MUCH_LOST = 0.05  # lines for each interval
_BARREN = f"reading stopped at {MAX_BARREN_LINES:,} lines in a row with no interval; cut it down to the disks"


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


def _is_a_logs(line: str) -> bool:
    """Whether it is plainly one of a log's lines, with no prefix."""
    if BANNER.match(line.lstrip()) or "avg-cpu:" in line[: len("  avg-cpu:")] or format_of(line):
        return True
    words = line[:_LONGEST_KEPT].split()
    return are_titles(words) or shape_of(line) is not None or parse_line(line) is not None


def _cleaned(lines: Iterator[str], hosts: Hosts) -> Iterator[str]:
    """A recording is never a paste, and is spared the work."""
    first = next(filter(None, lines), "")
    lines = itertools.chain([first], lines)
    if recorded.is_header(first):
        return lines
    return with_whole_headers(of_one_host(unquoted(lines), hosts, _is_a_logs))


class _Preamble:
    """Owns the lines that come before the one that tells the format."""

    def __init__(self, tally: LineCounts) -> None:
        self.lines: deque[str] = deque()
        self.banner: str | None = None
        self.last = ""  # that was not blank
        self._tally = tally
        self._is_in_other_table = False

    def add(self, line: str) -> None:
        if len(self.lines) == _KEPT_PREAMBLE:
            oldest = self.lines.popleft()
            self.banner = oldest if "Linux " in oldest else self.banner
            self._tally.skipped_lines += not self._is_in_other_table and shape_of(oldest) is not None
        self.lines.append(line if len(line) <= _LONGEST_KEPT else "\n")
        self.last = self.last if line.isspace() else self.lines[-1]

    def header_for(self, line: str) -> str | None:
        """The one that it lacks, if it is a row of disks. That is then put above all rows like it."""
        if "avg-cpu" not in line and sum(map(is_title, line[:_LONGEST_KEPT].split())) > 1:
            self._is_in_other_table = True
        shape = None if self._is_in_other_table or len(line) > _LONGEST_KEPT else shape_of(line)
        if shape is None or header_for(shape) is None:
            return None
        alike = (
            (at, other)
            for at, other in enumerate(map(shape_of, [*self.lines, line]))
            if other and len(other.numbers) == len(shape.numbers)
        )
        at, first = next(alike)
        header = header_for(shape._replace(lead=first.lead)) or ""
        self.lines.insert(at, header)
        return header


class LogReader:
    """Reads one host of one input, for `replay` or `report`. It owns the tally of what was left out."""

    def __init__(
        self, name: str, keep_first: bool = False, host: str | None = None, hosts_in_turn: bool = False
    ) -> None:
        self.name = "standard input" if name == "-" else name
        self.tally, self.hosts = LineCounts(), Hosts(host, hosts_in_turn)
        self._keep_first = keep_first
        self._barren_lines = 0
        self.with_options: Callable[[Tick], Tick] = lambda first: first  # adds events that stand for the user's options

    def ticks(self, chunks: Iterable[bytes]) -> Iterator[Tick]:
        self.tally, self.hosts = LineCounts(), Hosts(self.hosts.wanted, self.hosts.in_turn)
        self._barren_lines = 0
        try:
            lines = self._rationed(lines_of(chunks, self.tally.warnings.append))
            for number, tick in enumerate(self._recognised(_cleaned(lines, self.hosts))):
                self._barren_lines = 0
                yield tick if number else self.with_options(tick)
        except IosatError as error:
            raise IosatError(f"cannot replay {self.name}: {error}") from None
        except OSError as error:
            raise IosatError(f"cannot read {self.name}: {error.strerror}; check the file") from None

    def nothing_usable(self) -> IosatError:
        """The error for a log that was recognised but gave no interval."""
        if _BARREN in self.tally.warnings:
            why = _BARREN
        elif self.hosts.wanted and not self.hosts.chosen:
            why = self._no_such_host()
        elif self.tally.skipped_lines:
            why = f"its rows do not fit its header, or are cut; give iosat the table as it was written, or {MAKE_A_LOG}"
        else:
            why = f"it holds no complete interval; {MAKE_A_LOG}" if self.tally.has_disks else NO_DISKS
        return IosatError(f"cannot replay {self.name}: {why}")

    @property
    def other_hosts(self) -> list[str]:
        return [] if self.hosts.wanted else [name for name in self.hosts.names if name != self.hosts.chosen]

    def has_lost_much(self, intervals: int) -> bool:
        """Enough to hide a problem, which a long log's cut end is not."""
        return self.tally.skipped_lines >= _MUCH_LOST * intervals

    def remarks(self, with_hosts: bool = True) -> list[str]:
        remarks = list(self.tally.warnings)
        if self.tally.skipped_lines:
            remarks.append(f"skipped {units.plural(self.tally.skipped_lines, 'line')} that could not be read")
        if with_hosts and self.other_hosts:
            remarks.append(f"this is only {self.hosts.chosen}; --host picks another: {listed(self.other_hosts)}")
        return [f"{self.name}: {remark}" for remark in remarks]

    def _no_such_host(self) -> str:
        others = (
            f"choose one of {listed(self.hosts.names)}" if self.hosts.names else "it names none, so leave out --host"
        )
        return f"it has no host called {self.hosts.wanted}; {others}"

    def _rationed(self, lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            self._barren_lines += 1
            if self._barren_lines > MAX_BARREN_LINES:
                self.tally.warnings.append(_BARREN)
                return
            yield line

    def _recognised(self, lines: Iterator[str]) -> Iterator[Tick]:
        preamble = _Preamble(self.tally)
        for line in itertools.islice(filter(None, lines), MAX_PREAMBLE_LINES):
            if log_format := format_of(line, preamble.last) or format_of(preamble.header_for(line) or ""):
                log = Log([*preamble.lines, line], lines, preamble.banner, self.tally, self._keep_first, self.hosts)
                return log_format.read(log)
            preamble.add(line)
        if self.hosts.wanted and self.hosts.names and not self.hosts.chosen:
            raise IosatError(self._no_such_host())
        raise IosatError("; ".join([*self.tally.warnings, diagnosis(preamble.lines)]))


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more
