"""Keeps device metadata up to date without blocking the sampling thread."""

from __future__ import annotations

import contextlib
import os
import select
import threading
import time
from collections.abc import Callable, Mapping

from iotop_sat.base.errors import IosatError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.collect.sysfs import read_diskseq
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.zpool import is_loaded, pool_names
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Counters

SLEEP_MULTIPLE = 20  # sleep 20 times as long as a refresh took, to limit the cost if devices keep changing
MAX_RECHECKED_DEVICES = 16  # limits the sysfs reads of one check
RECHECK_PERIOD_S = 30  # an active device can be resized or retuned with no other sign of the change


class TopologyThread:
    """Refreshes the `Topology` on its own thread, and posts the metadata that changed.

    The sampler passes the counters of each sample to `check_for_changes`.
    """

    def __init__(self, topology: Topology, post: Callable[[DevicesSeen], None], on_new: Callable[[list[str]], None]):
        self._topology, self._post, self._on_new = topology, post, on_new
        self._counters: Mapping[str, Counters] = {}
        self._active: set[str] = set()
        self._has_zfs = is_loaded(topology.roots)  # if so, a pool may be imported with nothing mounted
        self._due_s = time.monotonic() + RECHECK_PERIOD_S
        self._refresh_wanted = threading.Event()
        self._mounts_changed = select.poll()
        self._mountinfo: int | None = None
        with contextlib.suppress(OSError):
            self._mountinfo = os.open(f"{topology.roots.proc}/self/mountinfo", os.O_RDONLY)
            self._mounts_changed.register(self._mountinfo, select.POLLPRI)

    def start(self) -> None:
        """Start the thread, or raise OutOfResourcesError."""
        start_thread(self._run, "topology")

    def announce_all(self) -> None:
        self._announce(list(self._topology.metadata.values()), {})

    def check_for_changes(self, counters: Mapping[str, Counters]) -> None:
        """Request a refresh if a device or pool was added, removed, mounted or replaced, or if a recheck is due."""
        before, self._counters = self._counters, counters
        active = {name for name, now in counters.items() if now is not before.get(name)}
        newly_active, self._active = list(active - self._active)[:MAX_RECHECKED_DEVICES], active
        metadata, roots = self._topology.metadata, self._topology.roots
        if (
            self._mounts_changed.poll(0)
            or (time.monotonic() > self._due_s and 0 < len(active) <= MAX_RECHECKED_DEVICES)
            or counters.keys() != metadata.keys()
            or (self._has_zfs and set(pool_names(roots)) != self._topology.pools.keys())
            or any(name in metadata and metadata[name].diskseq != read_diskseq(name, roots) for name in newly_active)
        ):
            self._refresh_wanted.set()

    def close(self) -> None:
        if self._mountinfo is not None:
            os.close(self._mountinfo)
            self._mountinfo = None

    def _run(self) -> None:
        while self._refresh_wanted.wait():
            self._refresh_wanted.clear()
            began_s, before = time.monotonic(), self._topology.metadata
            to_recheck: list[str] = []
            if began_s > self._due_s:
                to_recheck, self._due_s = list(self._active)[:MAX_RECHECKED_DEVICES], began_s + RECHECK_PERIOD_S
            with contextlib.suppress(IosatError, MemoryError):  # the sampler hits and reports the same failure
                self._announce(self._topology.refresh(self._counters.keys(), to_recheck), before)
            time.sleep(min(RECHECK_PERIOD_S, SLEEP_MULTIPLE * (time.monotonic() - began_s)))

    def _announce(self, changed: list[DeviceMetadata], before: Mapping[str, DeviceMetadata]) -> None:
        if changed:
            self._post(DevicesSeen(tuple(changed)))
        new = [
            metadata.name
            for metadata in changed
            if metadata.name not in before or before[metadata.name].diskseq != metadata.diskseq
        ]
        if new:
            self._on_new(new)
