"""Reads /proc/diskstats. A line has `major minor name` and 4, 11, 15 or 17 counters, depending on the kernel."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.resource_limits import exhausted_resource_message
from iotop_sat.collect.files import Roots, read_descriptor, read_whole
from iotop_sat.data.samples import Counters

_FIELDS = len(Counters._fields)
_OLD_PARTITION_FIELDS = 4  # before Linux 2.6.25
_FIELD_COUNTS = (11, 15, 17)  # Linux 4.19 added the discard counters, and 5.5 the flush counters
_IN_FLIGHT = Counters._fields.index("in_flight")
_MAX_SUM = 1 << 68  # a sanity limit: the sum of 17 real 64-bit counters stays below this


def parse_line(line: str) -> tuple[str, Counters] | None:
    """Return the device name and counters, or None if this is not a valid diskstats line."""
    tokens = line.split()
    try:
        numbers = list(map(int, tokens[3 : 3 + _FIELDS]))
    except ValueError:
        return None
    if not numbers or not (tokens[0] + tokens[1]).isdecimal():
        return None
    if sum(numbers) >= _MAX_SUM:
        return None
    # The in-flight count is the only field that any kernel has printed as a negative number.
    if "-" in line and min(numbers[:_IN_FLIGHT] + numbers[_IN_FLIGHT + 1 :]) < 0:
        return None
    if len(numbers) in _FIELD_COUNTS:
        return tokens[2], Counters(*numbers)
    if len(numbers) == _OLD_PARTITION_FIELDS:
        reads, read_sectors, writes, write_sectors = numbers
        return tokens[2], Counters(reads, None, read_sectors, None, writes, None, write_sectors, None)
    return None


class Parser:
    """Parses successive samples. A line that has not changed is not parsed again and yields the same object."""

    def __init__(self) -> None:
        self._parsed: dict[str, tuple[str, Counters]] = {}

    def parse(self, lines: Iterable[str]) -> dict[str, Counters]:
        before, parsed = self._parsed, {}
        for line in lines:
            if device := before.get(line) or parse_line(line):
                parsed[line] = device
        self._parsed = parsed
        return dict(parsed.values())


class Diskstats:
    """Reads /proc/diskstats, and turns a failure into a one-line error for the user."""

    def __init__(self, roots: Roots) -> None:
        self._path = f"{roots.proc}/diskstats"
        self._parser = Parser()
        self._spare_fd: int | None = None
        self.shortage: str | None = None  # which resource was exhausted at the last read, if any

    def keep_file_open(self) -> None:
        """Keep the file open, so that it can still be read when the host is out of descriptors or memory."""
        with contextlib.suppress(OSError):
            self._spare_fd = os.open(self._path, os.O_RDONLY)

    def close(self) -> None:
        spare_fd, self._spare_fd = self._spare_fd, None
        if spare_fd is not None:
            os.close(spare_fd)

    def read_lines(self) -> list[str]:
        try:
            self.shortage = None
            return read_whole(self._path).splitlines()
        except OSError as error:
            self.shortage = exhausted_resource_message(error)
            if self.shortage and self._spare_fd is not None:
                os.lseek(self._spare_fd, 0, os.SEEK_SET)
                return read_descriptor(self._spare_fd).splitlines()
            if self.shortage:
                raise OutOfResourcesError(f"cannot read {self._path}: {self.shortage}") from None
            if not sys.platform.startswith("linux"):
                raise IosatError(
                    "live monitoring needs Linux; `iosat demo` and `iosat replay FILE` work here"
                ) from None
            raise IosatError(
                f"cannot read {self._path}: {error.strerror}; mount /proc, or run iosat on the host"
            ) from None

    def parse(self, lines: list[str]) -> dict[str, Counters]:
        return self._parser.parse(lines)

    def read(self) -> dict[str, Counters]:
        counters = self.parse(self.read_lines())
        if not counters:
            raise IosatError(f"{self._path} lists no block devices, as in some containers; run iosat on the host")
        return counters

    def numbers(self) -> dict[str, str]:
        """Return device names by `major:minor`. Hidden NVMe paths all report 0:0, and are left out."""
        rows = (line.split(None, 3) for line in self.read_lines())
        return {f"{row[0]}:{row[1]}": row[2] for row in rows if len(row) == 4 and row[0] != "0"}
