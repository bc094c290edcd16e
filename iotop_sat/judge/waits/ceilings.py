"""A rate that stays flat while the queue grows, as a cloud volume's does at its quota."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.frames import Activity
from iotop_sat.measure.work import BUSY_QUEUE, waiting_depth

FLAT_WITHIN = 0.04  # a quota holds a rate this steady, and a real disk's own limit seldom does
FLAT_FOR_S = 4.0
QUEUE_GROWTH = 1.5  # demand has clearly risen, and bought nothing


class Ceiling(NamedTuple):
    """The rates that stayed flat."""

    iops: float | None
    bytes_s: float | None
    from_queue: float


class _Plateau:
    __slots__ = ("least_queue", "rate", "seconds")

    def __init__(self) -> None:
        self.rate = self.seconds = self.least_queue = 0.0

    def is_ceiling(self, rate: float, queue: float, elapsed_s: float) -> bool:
        if abs(rate - self.rate) >= FLAT_WITHIN * rate:
            self.rate, self.seconds, self.least_queue = rate, elapsed_s, queue
            return False
        self.seconds += elapsed_s
        self.least_queue = min(self.least_queue, queue)
        return self.seconds >= FLAT_FOR_S and queue >= QUEUE_GROWTH * self.least_queue


class CeilingWatch:
    """Follows one device's IOPS and throughput, for its DeviceJudge."""

    __slots__ = ("_bytes", "_iops")

    def __init__(self) -> None:
        self._iops, self._bytes = _Plateau(), _Plateau()

    def update(self, activity: Activity, elapsed_s: float) -> Ceiling | None:
        queue = waiting_depth(activity, elapsed_s)
        if queue < BUSY_QUEUE:
            self._iops.rate = self._bytes.rate = 0.0
            return None
        iops, bytes_s = activity.requests / elapsed_s, (activity.total_bytes or 0) / elapsed_s
        iops_flat = self._iops.is_ceiling(iops, queue, elapsed_s)
        bytes_flat = self._bytes.is_ceiling(bytes_s, queue, elapsed_s)
        if not (iops_flat or bytes_flat):
            return None
        from_queue = (self._iops if iops_flat else self._bytes).least_queue
        return Ceiling(iops if iops_flat else None, bytes_s if bytes_flat else None, from_queue)
