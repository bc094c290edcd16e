"""A shortcut for the common interval, in which a device has the same workload and latency as before.

It gives the same result as `compare.compare` without searching the device's history again. This keeps CPU use low on a
host with thousands of busy devices.
"""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat import policy
from iotop_sat.judge.compare import Comparison, DeviceContext
from iotop_sat.judge.normal import Level
from iotop_sat.judge.references import Reference
from iotop_sat.judge.states import Finding
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.instants import Period
from iotop_sat.measure.workload import Load, Workload


class FastPath:
    """Caches the settled level that each operation of a device last matched."""

    __slots__ = ("_healthy_ms", "_levels", "_until_s")

    def __init__(self) -> None:
        self._until_s = self._healthy_ms = 0.0
        self._levels: dict[str, tuple[Level, Reference]] = {}

    def store(self, compared: Sequence[Comparison], context: DeviceContext, now_s: float) -> None:
        """Cache the results of a full comparison. They expire after policy.SETTLED_S."""
        self._until_s, self._healthy_ms = now_s + policy.SETTLED_S, context.device_class.healthy_ms
        self._levels = {}
        for finding, workload, _, own, _ in compared:
            if finding is not Finding.NEAR_BASELINE or not own or own.source != "learned" or own.fit is not Fit.LIKE:
                return
            found = context.normal.closest(workload, context.device_class, is_low_load=own.basis == "baseline")
            if found and found[0].is_settled and not workload.owner:
                self._levels[workload.operation] = found[0], own

    def compare(self, workloads: Sequence[Workload], load: Load, period: Period) -> list[Comparison]:
        """Return the comparisons if all `workloads` still match their cached levels, or else an empty list.

        On a match, add the interval's time to those levels.
        """
        if period.ended.clock_s > self._until_s:
            return []
        compared, is_low_load, multiple = [], load.is_low, policy.QUEUEING_MULTIPLE
        for workload in workloads:
            if workload.operation not in self._levels:
                return []
            level, own = self._levels[workload.operation]
            latency_ms, usual_ms = workload.latency_ms, level.workload.latency_ms
            is_near = usual_ms / multiple < latency_ms < usual_ms * multiple and latency_ms <= self._healthy_ms
            if not (is_near and level.is_low_load is is_low_load and level.fit(workload) is Fit.LIKE):
                return []
            compared.append(Comparison(Finding.NEAR_BASELINE, workload, own, own))
        for workload in workloads:
            self._levels[workload.operation][0].seconds += period.elapsed_s
        return compared
