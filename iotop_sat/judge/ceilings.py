"""Limits that hold I/O back: a cgroup's, which is declared, and a volume's, which must be inferred."""

from __future__ import annotations

from iotop_sat.data.frames import Activity, LimitUse
from iotop_sat.judge.findings import BUSY_QUEUE
from iotop_sat.judge.reading import Ceiling
from iotop_sat.measure.baseline import waiting_depth

AT_LIMIT = 0.9
STILL_AT_LIMIT = 0.7
HELD_AFTER_S = 1.9

FLAT_WITHIN = 0.04
FLAT_FOR_S = 4.0
QUEUE_GROWTH = 1.5


class Throttles:
    """Which cgroups are being held at a limit."""

    def __init__(self) -> None:
        self._held_s: dict[tuple[str, str, str], float] = {}

    def update(self, uses: tuple[LimitUse, ...], elapsed_s: float) -> dict[str, tuple[LimitUse, float]]:
        """For each device, the limit that has held longest, and for how long."""
        held_s: dict[tuple[str, str, str], float] = {}
        found: dict[str, tuple[LimitUse, float]] = {}
        for use in uses:
            key = (use.device, use.cgroup, use.kind)
            so_far_s = self._held_s.get(key, 0.0)
            share = STILL_AT_LIMIT if so_far_s >= HELD_AFTER_S else AT_LIMIT
            if use.limit and use.rate >= share * use.limit:
                held_s[key] = so_far_s = so_far_s + elapsed_s
                if so_far_s >= max(HELD_AFTER_S, found[use.device][1] if use.device in found else 0):
                    found[use.device] = (use, so_far_s)
        self._held_s = held_s
        return found


class _Plateau:
    __slots__ = ("least_queue", "rate", "seconds")

    def __init__(self) -> None:
        self.rate = self.seconds = self.least_queue = 0.0

    def is_ceiling(self, rate: float, queue: float, elapsed_s: float) -> bool:
        if abs(rate - self.rate) >= FLAT_WITHIN * rate:
            self.rate, self.seconds, self.least_queue = rate, elapsed_s, queue
            return False
        self.seconds += elapsed_s
        if queue < self.least_queue:
            self.least_queue = queue
        return self.seconds >= FLAT_FOR_S and queue >= QUEUE_GROWTH * self.least_queue


class CeilingWatch:
    """Notices a rate that stays flat while the queue grows, as a cloud volume's does at its quota."""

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
