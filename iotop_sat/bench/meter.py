"""What the kernel counts on the devices, before and during a load."""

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
from iotop_sat.measure.rates import delta_between
from iotop_sat.measure.work import waiting_depth


class Meter:
    """What the kernel counts on each device from the moment that this is made."""

    def __init__(self, roots: Roots) -> None:
        self._diskstats = Diskstats(roots)
        self._roots, self._mounts = roots, read_mounts(roots)
        self._before = self._counters()
        self.began_s = time.monotonic()
        self.elapsed_s = 0.0

    def read(self) -> dict[str, Delta]:
        now = self._counters()
        self.elapsed_s = time.monotonic() - self.began_s
        pairs = ((name, self._before[name], now[name]) for name in now.keys() & self._before.keys())
        return {name: found for name, old, new in pairs if (found := delta_between(old, new, self.elapsed_s))}

    def _counters(self) -> dict[str, Counters]:
        return self._diskstats.read() | nfs.read_counters(self._roots, self._mounts)


QUIET_FOR_S = 1.0  # long enough to see a steady load, and no burden to wait for
QUIET_QUEUE = 0.25  # a lone reader keeps a queue near 1; logs and journals keep far less


def refuse_if_loaded(target: LoadTarget, remedy: str) -> None:
    """Others' I/O would spoil the measurement, and ours would hurt them."""
    meter = Meter(target.roots)
    time.sleep(QUIET_FOR_S)
    deltas = meter.read()
    doubt = "" if target.device else f"{target.directory} may be on any disk, and "
    for name in target.stack or deltas:
        if delta := deltas.get(name):
            if delta.is_stuck:
                raise IosatError(f"{doubt}{name} is stalled; {remedy}")
            if (queue_depth := waiting_depth(delta, meter.elapsed_s)) > QUIET_QUEUE:
                iops = units.count(delta.requests / meter.elapsed_s)
                raise IosatError(
                    f"{doubt}{name} is already under load ({iops} IOPS, queue {queue_depth:.1f}); {remedy}"
                )
