"""The loads that iosat itself makes, as the engine learns of them."""

from __future__ import annotations

from collections.abc import Mapping

from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import OwnLoad
from iotop_sat.judge.reading import Reading


class OwnLoads:
    """Owns the latest probe and sweep, and knows which devices must not be learned from because of them."""

    def __init__(self) -> None:
        self.probe: ProbeUpdate | None = None
        self.quiet_probe: ProbeUpdate | None = None  # an earlier probe of the same device, while it was healthy
        self.sweep: SweepUpdate | None = None
        self.loaded: frozenset[str] = frozenset()  # at any time in the present interval
        self._loading: frozenset[str] = frozenset()
        self._began_calm = False
        self._last_quiet_probe: ProbeUpdate | None = None

    def begin_interval(self) -> None:
        self.loaded = self._loading

    def follow_load(self, load: OwnLoad, readings: Mapping[str, Reading]) -> None:
        """`readings` are those from before the load."""
        self._loading = frozenset(load.devices)
        self.loaded |= self._loading
        if load.devices:
            before = (readings[name] for name in load.devices if name in readings)
            self._began_calm = not any(reading.state.is_alarm or reading.is_queueing for reading in before)

    def follow_probe(self, probe: ProbeUpdate, in_trouble: bool) -> None:
        """`in_trouble` is about the probed device and those below it."""
        self.probe = probe
        quiet = self._last_quiet_probe
        self.quiet_probe = quiet if quiet and quiet.device == probe.device else None
        if probe.done and probe.results and self._began_calm and not in_trouble:
            self._last_quiet_probe = probe
