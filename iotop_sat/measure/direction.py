"""The figures that are shown for a device's reads or writes."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.measure.baseline import are_like_sizes


class DirectionReading(NamedTuple):
    """One direction of one device in one interval."""

    name: Direction
    iops: float | None = None
    bytes_per_s: float | None = None
    size_bytes: float | None = None
    await_ms: float | None = None
    baseline: Baseline | None = None
    saturation: float | None = None  # await divided by the baseline
    usual_size_bytes: float | None = None  # of the real workload that was seen for longest

    @property
    def waiting(self) -> float:
        """This direction's part of the mean queue depth."""
        return (self.iops or 0) * (self.await_ms or 0) / 1000

    @property
    def size_changed_from_bytes(self) -> float | None:
        return None if are_like_sizes(self.size_bytes, self.usual_size_bytes) else self.usual_size_bytes
