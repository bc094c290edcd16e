"""Keeping the facts of the devices current, off the sampling thread."""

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
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Counters

REST_FACTOR = 20  # on a host with constant churn, survey for at most a twentieth of the time
MAX_RECHECKED = 16  # devices at a time
RECHECK_S = 30  # a working device can be resized or retuned with no other sign


class TopologyThread:
    """Owns the thread that refreshes the Survey. The sampler shows it each frame, and it posts what changed."""

    def __init__(self, topology: Topology, post: Callable[[DevicesSeen], None], on_new: Callable[[list[str]], None]):
        self._topology, self._post, self._on_new = topology, post, on_new
        self._counters: Mapping[str, Counters] = {}
        self._active: set[str] = set()
        self._due_s = time.monotonic() + RECHECK_S
        self._wanted = threading.Event()
        self._mounts_changed = select.poll()
        self._mountinfo: int | None = None
        with contextlib.suppress(OSError):
            self._mountinfo = os.open(f"{topology.roots.proc}/self/mountinfo", os.O_RDONLY)
            self._mounts_changed.register(self._mountinfo, select.POLLPRI)

    def start(self) -> None:
        """Raises StarvedError."""
        start_thread(self._run, "topology")

    def announce_all(self) -> None:
        self._announce(list(self._topology.metadata.values()), {})

    def notice(self, counters: Mapping[str, Counters]) -> None:
        """Ask for a survey if a device has come, gone, been mounted or been replaced while at rest."""
        before, self._counters = self._counters, counters
        active = {name for name, now in counters.items() if now is not before.get(name)}
        woken, self._active = list(active - self._active)[:MAX_RECHECKED], active
        metadata, roots = self._topology.metadata, self._topology.roots
        if (
            self._mounts_changed.poll(0)
            or (time.monotonic() > self._due_s and 0 < len(active) <= MAX_RECHECKED)
            or counters.keys() != metadata.keys()
            or any(name in metadata and metadata[name].diskseq != read_diskseq(name, roots) for name in woken)
        ):
            self._wanted.set()

    def close(self) -> None:
        if self._mountinfo is not None:
            os.close(self._mountinfo)
            self._mountinfo = None

    def _run(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            began_s, before = time.monotonic(), self._topology.metadata
            doubted: list[str] = []
            if began_s > self._due_s:
                doubted, self._due_s = list(self._active)[:MAX_RECHECKED], began_s + RECHECK_S
            with contextlib.suppress(IosatError, MemoryError):  # the sampler meets the same failure, and reports it
                self._announce(self._topology.refresh(self._counters.keys(), doubted), before)
            time.sleep(min(RECHECK_S, REST_FACTOR * (time.monotonic() - began_s)))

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
