"""The table of a demo experiment's results, which gains a row for each step."""

from __future__ import annotations

from iotop_sat.data.slides import ExperimentResult
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.knee import knee_index
from iotop_sat.sources.demo.scenarios import Step


class Results:
    """Collects the table's rows. The values are copied from the monitor's snapshots, so the two always agree."""

    def __init__(self) -> None:
        self._rows: dict[float, ExperimentResult] = {}  # keyed by sort order: the thread count, or minus the flush time
        self._current: float | None = None
        self._device = ""

    def record(self, step: Step, snapshot: Snapshot) -> None:
        self._current = None
        if step.experiment == "commits":
            self._record_commits(step, snapshot)
        elif step.experiment:
            self._record_threads(step, snapshot)

    @property
    def rows(self) -> tuple[ExperimentResult, ...]:
        ordered = sorted(self._rows.items())
        knee = knee_index([(row.per_s, row.latency_ms) for _, row in ordered])
        return tuple(
            row._replace(is_current=sort_key == self._current, is_knee=index == knee and bool(self._device))
            for index, (sort_key, row) in enumerate(ordered)
        )

    def _record_commits(self, step: Step, snapshot: Snapshot) -> None:
        """One connection commits without a pause, and each commit is one write."""
        if per_s := snapshot.readings[step.hardware.name].write.iops:
            self._current = -step.hardware.flush_ms
            self._rows[self._current] = ExperimentResult(step.hardware.title, per_s, 1000 / per_s)

    def _record_threads(self, step: Step, snapshot: Snapshot) -> None:
        reading, threads = snapshot.readings[step.hardware.name], sum(tenant.threads for tenant in step.tenants)
        if reading.name != self._device:
            self._device, self._rows = reading.name, {}
        if threads and reading.read.iops and reading.read.await_ms:
            tail, self._current = reading.tail(reading.read), threads
            p95_ms = tail.p95_ms if tail and tail.measured else None
            self._rows[threads] = ExperimentResult(
                str(threads), reading.read.iops, reading.read.await_ms, reading.util_pct, p95_ms
            )
