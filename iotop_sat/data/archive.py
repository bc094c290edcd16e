"""Device history that sysstat had collected before iosat started."""

from __future__ import annotations

from typing import NamedTuple


class ArchivedInterval(NamedTuple):
    """One device's figures for one sysstat interval. sysstat has a single latency for reads and writes together."""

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
    """The event that delivers sysstat's history for each device."""

    devices: dict[str, tuple[ArchivedInterval, ...]]  # oldest first
