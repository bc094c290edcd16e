"""Baselines and capacities: how a device performs when it is healthy."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

# "mixed" is reads and writes together, for logs that do not separate them.
# "flush" is cache flushes, whose time the kernel also includes in write latency.
Direction = Literal["read", "write", "mixed", "flush"]

BaselineSource = Literal["captured", "probed", "learned", "since-boot"]


class Baseline(NamedTuple):
    """A device's mean latency at low load, for one direction and one request size."""

    direction: Direction
    await_ms: float
    size_bytes: Optional[float]
    source: BaselineSource
    requests: int
    queue_depth: Optional[float] = None
    flushing: bool = False  # the workload included cache flushes, whose time is part of write latency
    taken_s: Optional[float] = None  # wall time
    p95_ratio: Optional[float] = None  # p95 / mean, if individual requests were timed
    corroborated: bool = False  # learned, and consistent with a baseline from before this run

    @property
    def is_saved(self) -> bool:
        """Return True if the user captured or probed this baseline, which implies that the device was healthy then."""
        return self.source in ("captured", "probed")


class Capacity(NamedTuple):
    """A device's peak IOPS and the queue depth at its knee, as measured by a sweep."""

    direction: Direction
    size_bytes: int
    depth: int
    iops: float
