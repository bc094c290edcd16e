"""What sysstat had collected before iosat began."""

from __future__ import annotations

from typing import NamedTuple


class Archived(NamedTuple):
    """One device in one of sysstat's intervals. It has one await, for reads and writes together."""

    ended_s: float  # wall time
    elapsed_s: float
    iops: float
    read_bytes_per_s: float
    write_bytes_per_s: float
    await_ms: float
    queue_depth: float
    util_pct: float

    @property
    def began_s(self) -> float:
        return self.ended_s - self.elapsed_s

    @property
    def requests(self) -> float:
        return self.iops * self.elapsed_s


class ArchiveRead(NamedTuple):
    devices: dict[str, tuple[Archived, ...]]  # oldest first
