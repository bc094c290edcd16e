"""Tracks the I/O that iosat itself generates, such as probes and sweeps."""

from __future__ import annotations

from collections.abc import Mapping

from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import OwnLoad
from iotop_sat.judge.reading import Reading


class OwnLoads:
    """Keeps the latest probe and sweep, and the devices that they load. Nothing is learned from those devices."""

    def __init__(self) -> None:
        self.probe: ProbeUpdate | None = None
        self.last_healthy_probe: ProbeUpdate | None = None  # an earlier probe of the same device, while it was healthy
        self.sweep: SweepUpdate | None = None
        self.loaded: frozenset[str] = frozenset()  # the devices that iosat loaded at any time in this interval
        self._loading: frozenset[str] = frozenset()
        self._began_healthy = self._was_sweeping = False
        self._healthy_probe: ProbeUpdate | None = None

    def begin_interval(self) -> None:
        self.loaded, self._was_sweeping = self._loading, self._is_sweeping

    @property
    def _is_sweeping(self) -> bool:
        return self.sweep is not None and not self.sweep.done

    @property
    def swept(self) -> frozenset[str]:
        """Return the devices that a sweep overloaded on purpose in this interval, if they were healthy before it."""
        return self.loaded if self._began_healthy and (self._was_sweeping or self._is_sweeping) else frozenset()

    def follow_load(self, load: OwnLoad, readings: Mapping[str, Reading]) -> None:
        """Record that a load started or stopped. `readings` are from before the change."""
        self._loading = frozenset(load.devices)
        self.loaded |= self._loading
        if load.devices:
            before = (readings[name] for name in load.devices if name in readings)
            self._began_healthy = not any(reading.state.is_alarm or reading.is_queueing for reading in before)

    def follow_probe(self, probe: ProbeUpdate, has_problem: bool) -> None:
        """Record a probe's progress. `has_problem` covers the probed device and the devices below it."""
        self.probe = probe
        healthy = self._healthy_probe
        self.last_healthy_probe = healthy if healthy and healthy.device == probe.device else None
        if probe.done and probe.results and self._began_healthy and not has_problem:
            self._healthy_probe = probe
