"""The input to each format's parser: the lines of one log, and the counts of what could not be read."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.sources.logs.hosts import Hosts

MAX_DEVICES = 8192  # per report; more than any server has, and it limits the memory that a bad file can use


def check_device_count(count: int) -> None:
    if count > MAX_DEVICES:
        raise IosatError(f"it lists more than {MAX_DEVICES} devices at once; keep only those of interest, with grep")


class LineCounts:
    """The skipped lines and the warnings of one log. The parser fills it in, and `LogReader` reports it to the user."""

    def __init__(self) -> None:
        self.skipped_lines = 0
        self.has_disks = False  # a table of disks was found, even if it gave no interval
        self.warnings: list[str] = []
        self.is_incomplete = False  # a part that could hold a problem is missing, so there can be no all-clear
        self.is_recording = False

    def warn(self, warning: str) -> None:
        """Add a warning, unless it is already in the list."""
        if warning not in self.warnings:
            self.warnings.append(warning)

    def warn_of_loss(self, warning: str) -> None:
        self.is_incomplete = True
        self.warn(warning)


class Log(NamedTuple):
    """A log whose format has been recognised. Its lines can be read only once, and may include `text.PAUSE`."""

    preamble: Sequence[str]  # the most recent lines read, ending with the line that identified the format
    rest: Iterator[str]
    banner: str | None  # sysstat's first line, if it is too far back to be in the preamble
    line_counts: LineCounts
    keep_first: bool  # --keep-first: the first report is a real interval, not the averages since boot
    hosts: Hosts

    def lines(self) -> Iterator[str]:
        return itertools.chain(filter(None, [self.banner]), self.preamble, self.rest)
