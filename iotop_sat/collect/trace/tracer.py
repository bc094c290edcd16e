"""The sampler's interface to BPF tracing."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.bpf import Bpf
from iotop_sat.collect.trace.charges import Charges, FilesystemIndex
from iotop_sat.collect.trace.features import ISSUE_TIMES, SYNC_CALLS, Features, FsyncTiming
from iotop_sat.collect.trace.probes import Probes
from iotop_sat.collect.trace.rows import Charge, TraceCounts, TraceRow
from iotop_sat.collect.trace.support import explain_refusal, why_cannot_trace
from iotop_sat.data.metadata import DataSource
from iotop_sat.data.samples import Counters, Traced
from iotop_sat.data.traced_io import IoTraced
from iotop_sat.policy import WINDOW_S

# The size of the `rows` map. Each device needs a few rows in addition to those that name a process. A row takes 1.9 kB
# of kernel memory.
MIN_ROWS, ROWS_PER_DEVICE, MAX_ROWS = 768, 4, 4096
BATCH_ROWS = 32
_NOTHING_TRACED = Traced()
# The filesystems that hold data worth an fsync, each with the driver that serves it.
_DATA_FILESYSTEMS = {name: name for name in ("ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs")} | {"ext3": "ext4"}


class TraceResult(NamedTuple):
    """What the trace measured in one interval."""

    traced: Mapping[str, Traced]
    uses: IoTraced | None  # None for the first, partial interval after tracing starts
    failures: list[str]  # messages about features that failed since the last call
    unseen: set[DataSource]


class Tracer:
    """Starts tracing and reads its results. Raises IosatError, with the reason, if tracing cannot start."""

    def __init__(self, topology: Topology) -> None:
        if reason := why_cannot_trace(topology.roots):
            raise IosatError(reason)
        self._topology, self._filesystems = topology, FilesystemIndex(topology)
        self._keys, self._values = (Charge * BATCH_ROWS)(), (TraceRow * BATCH_ROWS)()
        self._counters: Mapping[str, Counters] | None = None
        self._last_active_s: dict[str, float] = {}
        try:
            self._bpf = Bpf()
            self._probes = Probes(topology.roots, self._bpf)
            self._attach()
        except OSError as error:
            raise IosatError(explain_refusal(error)) from None

    def _attach(self) -> None:
        try:
            self._probes.create_maps(rows=min(MAX_ROWS, MIN_ROWS + ROWS_PER_DEVICE * len(self._topology.metadata)))
            self._take_charges()  # this fails before Linux 5.6, which added batch operations on maps
            self._features = Features(self._probes)
            self._features.attach_missing(time.monotonic())
        except BaseException:
            self.close()
            raise

    def take(self, counters: Mapping[str, Counters], wants_detail: bool) -> TraceResult:
        """Return the I/O that completed since the last call. The expensive probes are used only if `wants_detail`."""
        tally, now_s = self._bpf.read_and_reset(self._probes.maps["tally"], TraceCounts), time.monotonic()
        charges, features = self._take_charges(), self._features
        features.attach_missing(now_s)
        features.demand(SYNC_CALLS, wants_detail and tally.untimed_syncs > 0, now_s)
        features.demand(ISSUE_TIMES, wants_detail and (charges.lacks_issue_times or self._is_timing_issues), now_s)
        failures, features.failures = features.failures, []
        unseen: set[DataSource] = {"tracing"} if features.is_incomplete else set()
        if None in self.fsync_timing().values():
            unseen.add("fsync")
        before, self._counters = self._counters, counters
        if before is None:
            return TraceResult({}, None, failures, unseen)

        # Leave out the devices that have been idle for longer than WINDOW_S, which is usually most of them.
        traced = charges.traced()
        self._last_active_s = {name: at_s for name, at_s in self._last_active_s.items() if now_s - at_s <= WINDOW_S}
        self._last_active_s.update((name, now_s) for name, now in counters.items() if now != before.get(name, now))
        traced = {
            name: traced.get(name, _NOTHING_TRACED) for name in (*self._last_active_s, *traced) if name in counters
        }
        return TraceResult(traced, IoTraced(charges.uses(), unnamed=tally.unnamed, lost=tally.lost), failures, unseen)

    def fsync_timing(self) -> dict[str, FsyncTiming | None]:
        """Return when fsyncs are timed on each type of filesystem that is mounted."""
        mounted = {each.mount.filesystem for each in self._topology.filesystems}
        return {
            name: self._features.fsync_timing(driver) for name, driver in _DATA_FILESYSTEMS.items() if name in mounted
        }

    def try_every_feature(self) -> list[str]:
        """Attach the on-demand features too, and return a message for each feature that failed."""
        for feature in (SYNC_CALLS, ISSUE_TIMES):
            self._features.demand(feature, is_needed=True, now_s=time.monotonic())
        return self._features.failures

    @property
    def _is_timing_issues(self) -> bool:
        """Return whether the ISSUE_TIMES probe is on.

        While it is on, every request has an issue time, so the rows cannot show whether it is still needed.
        """
        return self._features.is_on(ISSUE_TIMES)

    def _take_charges(self) -> Charges:
        if self._filesystems.mounts is not self._topology.mounts:
            self._filesystems = FilesystemIndex(self._topology)
        charges = Charges(self._topology, self._filesystems)
        for charge, row in self._bpf.drain(self._probes.maps["rows"], self._keys, self._values):
            charges.add(charge, row)
        return charges

    def close(self) -> None:
        self._probes.close()
