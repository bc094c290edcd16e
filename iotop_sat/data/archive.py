"""Device history that sysstat or the recorder had collected before iosat started."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional


class ArchivedInterval(NamedTuple):
    """One device's figures for one interval. sysstat has a single latency for reads and writes together."""

    ended_s: float  # wall time
    elapsed_s: float
    iops: float
    read_bytes_per_s: float
    write_bytes_per_s: float
    await_ms: float
    queue_depth: float
    util_pct: float
    # Only the recorder has the rest. They are rates and shares, so that intervals can be averaged.
    read_iops: Optional[float] = None
    read_ms_per_s: Optional[float] = None
    write_iops: Optional[float] = None
    write_ms_per_s: Optional[float] = None
    alerting_share: Optional[float] = None

    @property
    def began_s(self) -> float:
        return self.ended_s - self.elapsed_s

    @property
    def requests(self) -> float:
        return self.iops * self.elapsed_s


class ArchiveRead(NamedTuple):
    """The event that delivers the history of each device."""

    devices: dict[str, tuple[ArchivedInterval, ...]]  # oldest first
    source: Literal["sysstat", "recorder"] = "sysstat"
