"""Reads the kernel's I/O counters before and during a benchmark."""

from __future__ import annotations

import time

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.bench.target import LoadTarget
from iotop_sat.collect import nfs
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import read_mounts
from iotop_sat.data.samples import Counters, Delta
from iotop_sat.measure.knee import MAX_IDLE_DEPTH
from iotop_sat.measure.rates import delta_between
from iotop_sat.measure.workload import queue_depth_of


class Meter:
    """Measures how each device's I/O counters have changed since the Meter was created."""

    def __init__(self, roots: Roots) -> None:
        self._diskstats = Diskstats(roots)
        self._roots, self._mounts = roots, read_mounts(roots)
        self._before = self._counters()
        self.began_s = time.monotonic()
        self.elapsed_s = 0.0

    def read(self) -> dict[str, Delta]:
        """Return each device's delta since the Meter was created, and update `elapsed_s`."""
        now = self._counters()
        self.elapsed_s = time.monotonic() - self.began_s
        pairs = ((name, self._before[name], now[name]) for name in now.keys() & self._before.keys())
        return {name: found for name, old, new in pairs if (found := delta_between(old, new, self.elapsed_s))}

    def _counters(self) -> dict[str, Counters]:
        return self._diskstats.read() | nfs.read_counters(self._roots, self._mounts)


IDLE_CHECK_S = 1.0  # long enough to detect a steady load, and short enough not to annoy the user


def refuse_if_loaded(target: LoadTarget, remedy: str) -> None:
    """Raise IosatError if a device under the target is busy or stalled. Check every device if none is known.

    Other programs' I/O would distort the measurement, and the benchmark would slow those programs down.
    """
    meter = Meter(target.roots)
    time.sleep(IDLE_CHECK_S)
    deltas = meter.read()
    prefix = "" if target.device else f"{target.directory} may be on any disk, and "
    for name in target.stack or deltas:
        if delta := deltas.get(name):
            if delta.is_stuck:
                raise IosatError(f"{prefix}{name} is stalled; {remedy}")
            if (queue_depth := queue_depth_of(delta, meter.elapsed_s)) > MAX_IDLE_DEPTH:
                iops = units.count(delta.requests / meter.elapsed_s)
                raise IosatError(
                    f"{prefix}{name} is already under load ({iops} IOPS, queue depth {queue_depth:.1f}); {remedy}"
                )
