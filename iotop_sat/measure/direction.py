"""The figures that are shown for a device's reads or writes."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.measure.baseline import are_similar_sizes


class DirectionReading(NamedTuple):
    """The figures for one direction (such as reads or writes) of one device in one interval."""

    name: Direction
    iops: float | None = None
    bytes_per_s: float | None = None
    size_bytes: float | None = None
    await_ms: float | None = None
    baseline: Baseline | None = None
    saturation: float | None = None  # mean latency divided by the baseline
    usual_size_bytes: float | None = None  # request size of the workload seen for longest, excluding probes

    @property
    def queue_depth(self) -> float:
        """Return this direction's contribution to the mean queue depth."""
        return (self.iops or 0) * (self.await_ms or 0) / 1000

    @property
    def size_changed_from_bytes(self) -> float | None:
        """Return the usual request size if the current size is clearly different, or else None."""
        return None if are_similar_sizes(self.size_bytes, self.usual_size_bytes) else self.usual_size_bytes
