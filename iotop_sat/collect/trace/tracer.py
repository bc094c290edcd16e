"""The trace, as the sampler sees it."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.bpf import Bpf
from iotop_sat.collect.trace.charges import Charges, Filesystems
from iotop_sat.collect.trace.features import ISSUE_TIMES, SYNC_CALLS, Features
from iotop_sat.collect.trace.probes import Probes
from iotop_sat.collect.trace.rows import Charge, TraceCounts, TraceRow
from iotop_sat.collect.trace.support import obstacle
from iotop_sat.data.samples import Counters, Traced
from iotop_sat.data.traced_io import IoTraced
from iotop_sat.policy import WINDOW_S

# Beyond the rows that have names, each device needs a few. A row takes 1.9 kB of the kernel's memory.
LEAST_ROWS, ROWS_A_DEVICE, MOST_ROWS = 768, 4, 4096
BATCH_ROWS = 32
_NOTHING_TRACED = Traced()


class Taken(NamedTuple):
    traced: Mapping[str, Traced]
    uses: IoTraced | None  # None for the part of an interval in which tracing began
    failures: list[str]  # features that have just turned out not to work


class Tracer:
    """Owns all that is in the kernel. Raises IosatError, with the reason, if tracing cannot start."""

    def __init__(self, topology: Topology) -> None:
        if why := obstacle(topology.roots):
            raise IosatError(why)
        self._topology, self._filesystems = topology, Filesystems(topology)
        self._keys, self._values = (Charge * BATCH_ROWS)(), (TraceRow * BATCH_ROWS)()
        self._counters: Mapping[str, Counters] | None = None
        self._worked_s: dict[str, float] = {}
        try:
            self._bpf = Bpf()
            self._probes = Probes(topology.roots, self._bpf)
            self._attach()
        except OSError as error:
            raise IosatError(f"the kernel refused to trace: {error.strerror}") from None

    def _attach(self) -> None:
        try:
            self._probes.create_maps(rows=min(MOST_ROWS, LEAST_ROWS + ROWS_A_DEVICE * len(self._topology.metadata)))
            self._take_charges()  # before Linux 5.6, this is what fails
            self._features = Features(self._probes)
            self._features.attach_absent(time.monotonic())
        except BaseException:
            self.close()
            raise

    def take(self, counters: Mapping[str, Counters], wants_detail: bool) -> Taken:
        """What has completed since the last call. The dear probes are used only if detail is wanted."""
        tally, now_s = self._bpf.take_only_entry(self._probes.maps["tally"], TraceCounts), time.monotonic()
        charges, features = self._take_charges(), self._features
        features.attach_absent(now_s)
        features.demand(SYNC_CALLS, wants_detail and tally.untimed_syncs > 0, now_s)
        features.demand(ISSUE_TIMES, wants_detail and (charges.has_unsplit_requests or self._stamps_issues), now_s)
        failures, features.failures = features.failures, []
        before, self._counters = self._counters, counters
        if before is None:
            return Taken({}, None, failures)

        # A device that has long been idle is left out, as most are.
        traced = charges.traced()
        self._worked_s = {name: at_s for name, at_s in self._worked_s.items() if now_s - at_s <= WINDOW_S}
        self._worked_s.update((name, now_s) for name, now in counters.items() if now != before.get(name, now))
        traced = {name: traced.get(name, _NOTHING_TRACED) for name in (*self._worked_s, *traced) if name in counters}
        return Taken(traced, IoTraced(charges.uses(), unnamed=tally.unnamed, lost=tally.lost), failures)

    @property
    def _stamps_issues(self) -> bool:
        """While it does, no request is unsplit, and so nothing shows that it is still needed."""
        return self._features.is_on(ISSUE_TIMES)

    def _take_charges(self) -> Charges:
        if self._filesystems.mounts is not self._topology.mounts:
            self._filesystems = Filesystems(self._topology)
        charges = Charges(self._topology, self._filesystems)
        for charge, row in self._bpf.take_all(self._probes.maps["rows"], self._keys, self._values):
            charges.add(charge, row)
        return charges

    def close(self) -> None:
        self._probes.close()
