"""What a device does when it is well."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

# "mixed" is reads and writes together, for logs that do not tell them apart.
# "flush" is cache flushes, whose waits the kernel also counts among the writes'.
Direction = Literal["read", "write", "mixed", "flush"]

BaselineSource = Literal["captured", "probed", "learned", "since-boot"]


class Baseline(NamedTuple):
    """A device's await at low load, for one direction and one kind of request."""

    direction: Direction
    await_ms: float
    size_bytes: Optional[float]
    source: BaselineSource
    requests: int
    queue_depth: Optional[float] = None
    flushing: bool = False  # cache flushes were mixed in, and their waits count as writes
    taken_s: Optional[float] = None  # wall time
    p95_ratio: Optional[float] = None  # p95 over mean, where single requests were timed
    corroborated: bool = False  # learned, and in keeping with one from before this run

    @property
    def is_saved(self) -> bool:
        """The user asked for it, and so vouches for the device's health at the time."""
        return self.source in ("captured", "probed")


class Capacity(NamedTuple):
    """The knee that a sweep found."""

    direction: Direction
    size_bytes: int
    depth: int
    iops: float
