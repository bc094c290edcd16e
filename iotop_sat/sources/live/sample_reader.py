"""Reads one sample from this machine."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any, get_args

from iotop_sat.collect import nfs
from iotop_sat.collect.collector import ReadContext
from iotop_sat.collect.collectors import all_collectors
from iotop_sat.collect.coverage import quick_checks, why_drives_are_not_asked
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.poller import Poller
from iotop_sat.collect.pressure import read_system
from iotop_sat.collect.queries import Queries
from iotop_sat.collect.subsample import Subsampler
from iotop_sat.collect.topology import Topology
from iotop_sat.data.events import Event
from iotop_sat.data.metadata import DataSource, Origin
from iotop_sat.data.samples import NOTHING, Sample
from iotop_sat.sources.live.tracing import TraceSwitch
from iotop_sat.storage.ownership import sudo_uid

# A pause between reading the counters and the clock, as from Ctrl-Z, would show as a false spike. So a read that takes
# this long is repeated.
MAX_READ_S = 0.05
READ_ATTEMPTS = 3


class SampleReader:
    """Builds each sample from the disk counters, the subsampler, the tracer and the collectors."""

    def __init__(self, topology: Topology, notify: Callable[[str], None], on_shortage: Callable[[str], None]) -> None:
        self.subsampler = Subsampler(topology.roots)
        self.trace = TraceSwitch(topology)
        self.queries = Queries()
        self.may_ask_drives = why_drives_are_not_asked(is_enabled=True) is None
        # The sources that are known to be missing for the whole run. Each sample may find more.
        self.unseen = {check.source for check in quick_checks(topology) if check.is_available is False}
        self._topology, self._roots, self._notify = topology, topology.roots, notify
        self._poller = Poller(notify, on_shortage)
        self._diskstats = Diskstats(topology.roots)
        self._diskstats.keep_file_open()
        self._on_shortage = on_shortage
        self._readers = {collector.record.key: collector.reader(topology) for collector in all_collectors()}
        self._failed: set[str] = set()
        self._announced: tuple[int, set[DataSource]] | None = None  # the UTC offset and the unseen sources

    def read(self) -> Sample:
        now_s, lines = self._read_diskstats()
        if shortage := self._diskstats.shortage:
            self._on_shortage(shortage)
        wall_s, spreads = time.time(), self.subsampler.take()
        counters, nfs_stats = self._diskstats.parse(lines), nfs.read_mountstats(self._roots, self._topology.nfs_points)
        events: list[Event] = []
        unseen = self.unseen | self.trace.unseen
        traced, containers = NOTHING, self._topology.containers
        containers.listen()
        if taken := self.trace.take(counters):
            traced, unseen = taken.traced, unseen | taken.unseen
            events += [] if taken.uses is None else [taken.uses]
            for failure in taken.failures:
                self._notify(failure)
        system = read_system(self._roots)
        if nfs_stats:
            counters = counters | {name: stats.counters for name, stats in nfs_stats.items()}
        context = ReadContext(
            now_s, counters, system, nfs_stats, self._poller.ask, self.queries, self.may_ask_drives, unseen
        )
        records = self._collect(context)
        containers.update()
        return Sample(
            monotonic_s=round(now_s, 6),
            wall_s=round(wall_s, 3),
            counters=counters,
            system=system,
            events=(*self._origin_if_changed(unseen), *events),
            spreads=spreads,
            traced=traced,
            records=records,
        )

    def close(self) -> None:
        self.subsampler.watch(())
        self.trace.stop()
        self._poller.close()
        self._topology.containers.close()
        self.queries.close()
        self._diskstats.close()

    def _read_diskstats(self) -> tuple[float, list[str]]:
        """Return the monotonic time of the read, and the lines of /proc/diskstats."""
        for _ in range(READ_ATTEMPTS):
            before_s = time.monotonic()
            lines = self._diskstats.read_lines()
            after_s = time.monotonic()
            if after_s - before_s < MAX_READ_S:
                break
        return (before_s + after_s) / 2, lines

    def _collect(self, sample: ReadContext) -> dict[str, Any]:
        """Return each collector's record. If a collector cannot read or parse a file, only its own record is lost."""
        records = {}
        self._poller.listen()
        self.queries.listen()
        for key, reader in self._readers.items():
            try:
                record = reader.read(sample)
            except (OSError, ValueError, LookupError) as error:
                if key not in self._failed:
                    self._failed.add(key)
                    self._notify(f"cannot collect {key}, so problems of that kind may be missed: {error}")
                continue
            if record is not None:
                records[key] = record
        self._poller.dispatch()
        return records

    def _origin_if_changed(self, unseen: set[DataSource]) -> tuple[Origin, ...]:
        """Return an `Origin` event on the first call, and when the UTC offset or the unseen sources change."""
        before, self._announced = self._announced, (time.localtime().tm_gmtoff, unseen)
        if before == self._announced:
            return ()
        implied = {"fsync"} if "tracing" in self.unseen | self.trace.unseen else set()
        system, in_order = os.uname(), tuple(each for each in get_args(DataSource) if each in unseen | implied)
        needs_sudo = bool(os.geteuid() or sudo_uid())
        return (Origin(system.nodename, system.release, self._announced[0], unseen=in_order, needs_sudo=needs_sudo),)
