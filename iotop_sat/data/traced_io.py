"""What the trace charged to each program."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

from iotop_sat.base.histogram import Histogram

Operation = Literal["read", "write", "discard", "sync"]


class Stages(NamedTuple):
    """Where some requests spent their time. Await is the last two."""

    requests: int = 0
    before_ns: int = 0  # before a request was allocated
    scheduler_ns: int = 0
    device_ns: int = 0

    def plus(self, other: Stages) -> Stages:
        return Stages(*(mine + theirs for mine, theirs in zip(self, other)))


class TracedIo(NamedTuple):
    """One program's requests of one kind, for one file on one device, in one interval. Or its calls of fsync."""

    device: str  # the partition, if there is one
    operation: Operation
    latencies: Histogram
    moved_bytes: int = 0
    stages: Stages = Stages()
    name: str = ""  # empty if the owner is unknown
    pid: Optional[int] = None  # None for several processes of that name
    parent: Optional[str] = None  # its name, for processes under a second old
    unit: Optional[str] = None
    file: Optional[str] = None
    kernel_thread: bool = False
    writeback: bool = False  # it dirtied pages, and they were written later by another
    failed: int = 0  # of its requests


class IoTraced(NamedTuple):
    """Since the frame before."""

    uses: tuple[TracedIo, ...] = ()
    unnamed: int = 0  # requests that the trace had no room to charge to anybody
    lost: int = 0  # and those that it could not even count
