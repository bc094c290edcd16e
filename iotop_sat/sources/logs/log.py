"""What the reader hands to a format: the lines of one log, and where to note what was left out."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.sources.logs.hosts import Hosts

MAX_DEVICES = 8192  # in one report; more than any server has, and it bounds the memory that a wrong file can take


def check_device_count(count: int) -> None:
    if count > MAX_DEVICES:
        raise IosatError(f"it lists more than {MAX_DEVICES} devices at once; keep only those of interest, with grep")


class LineCounts:
    """What reading a log left out. Its format counts here, and `LogReader` tells the user."""

    def __init__(self) -> None:
        self.skipped_lines = 0
        self.has_disks = False  # a table of them was met, with or without an interval
        self.warnings: list[str] = []

    def warn(self, warning: str) -> None:
        """Once."""
        if warning not in self.warnings:
            self.warnings.append(warning)


class Log(NamedTuple):
    """A log whose format has just been recognised. Its lines can be read once, and may include `text.PAUSE`."""

    preamble: Sequence[str]  # the last lines so far, ending with the one that was recognised
    rest: Iterator[str]
    banner: str | None  # sysstat's first line, if it is too far back to be in the preamble
    tally: LineCounts
    keep_first: bool  # the user says that the first report is not the one since boot
    hosts: Hosts

    def lines(self) -> Iterator[str]:
        return itertools.chain(filter(None, [self.banner]), self.preamble, self.rest)
