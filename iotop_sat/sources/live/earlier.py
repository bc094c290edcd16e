"""Reads what the recorder, or else the kernel, knows about the time before launch.

A child process does the reading, so the monitor is not affected if the history's disk hangs.
"""

from __future__ import annotations

import contextlib
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Optional

from iotop_sat import policy
from iotop_sat.base.errors import IosatError
from iotop_sat.base.units import HOUR_S, MINUTE_S
from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.identity import read_identities, virtio_last
from iotop_sat.data.archive import ArchivedInterval, ArchiveRead
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.history import HistoryRead, Incident, LevelsLearned
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Delta, Interval
from iotop_sat.measure.instants import Span
from iotop_sat.measure.rates import DeltaCalculator
from iotop_sat.render.archived import BEFORE_ONSET_MULTIPLE
from iotop_sat.sources.live.archive import MAX_DEVICES, archived_interval, downsample_intervals
from iotop_sat.sources.recorded_history import HistoryReader
from iotop_sat.storage.flight.catalog import Catalog, DeniedError, best_catalog, within
from iotop_sat.storage.flight.location import folders_to_read

MAX_INCIDENTS = 100
# An unfinished incident may still be going on if it was noted this recently. The recorder does that once a minute.
MAX_SILENCE_S = MINUTE_S + policy.SAME_INCIDENT_S
CHARTED_S, MAX_CHARTED_FILES = 15 * MINUTE_S, 6
MAX_CHART_AGE_S = HOUR_S
_AVERAGES = re.compile(r"some .*avg60=(\d+\.\d+) avg300=(\d+\.\d+)")


def history_folders(roots: Roots) -> list[str]:
    """There is no default when /proc is read from another root, because a container's /var/lib is not the host's."""
    return folders_to_read(has_default=roots == Roots())


def boot_id(roots: Roots) -> str:
    return read_text(f"{roots.proc}/sys/kernel/random/boot_id") or ""


def read_levels(
    names: Iterable[str], folders: Sequence[str], roots: Roots, for_recorder: bool
) -> Iterator[LevelsLearned]:
    """Yield the recorded levels of the devices. The recorder also needs the identities of those that have none."""
    catalog = None
    with contextlib.suppress(IosatError):
        catalog = best_catalog(folders)
    for name in virtio_last(names) if catalog or for_recorder else ():
        identity = read_identities(name, roots)[0]
        learned = catalog.index.levels_of(identity) if catalog else None
        if for_recorder or (learned and learned.levels):
            yield (learned or LevelsLearned(name, identity))._replace(device=name)


def _kernels_pressure_pct(roots: Roots) -> tuple[float, float] | None:
    found = _AVERAGES.search(read_text(f"{roots.proc}/pressure/io") or "")
    return (float(found[1]), float(found[2])) if found else None


def _incidents(catalog: Catalog, boot: str, for_recorder: bool) -> Iterator[Incident]:
    runs = tuple(f"{each.run}-" for each in catalog.files[-MAX_CHARTED_FILES:] if each.boot == boot)
    for incident in catalog.incidents(Span(), MAX_INCIDENTS):
        may_last = incident.id.startswith(runs) and abs(time.time() - incident.last_s) <= MAX_SILENCE_S
        incident = incident._replace(is_cut_short=not (incident.is_over or may_last))
        if not for_recorder:
            yield incident._replace(problem_json="")
        elif incident.is_ongoing:
            yield incident


def _charted(name: str, delta: Delta, interval: Interval, incidents: Sequence[Incident]) -> ArchivedInterval:
    elapsed_s, middle_s = interval.elapsed_s, (interval.wall_s or 0) - interval.elapsed_s / 2
    is_alerting = any(
        name in each.devices and each.began_s <= middle_s and (each.is_ongoing or middle_s <= each.last_s)
        for each in incidents
    )
    return archived_interval(delta, interval)._replace(
        read_iops=(delta.reads or 0) / elapsed_s,
        read_ms_per_s=(delta.read_ms or 0) / elapsed_s,
        write_iops=(delta.writes or 0) / elapsed_s,
        write_ms_per_s=(delta.write_ms or 0) / elapsed_s,
        alerting_share=float(is_alerting),
    )


def _charts(
    catalog: Catalog, boot: str, incidents: Sequence[Incident], metadata: Mapping[str, DeviceMetadata]
) -> ArchiveRead | None:
    """Return the last few minutes of each device, and more if that is needed to show how an ongoing incident began."""
    until_s = catalog.recorded_until_s
    lengths_s = ((1 + BEFORE_ONSET_MULTIPLE) * each.seconds for each in incidents if each.is_ongoing)
    span = Span(until_s - max([CHARTED_S, *lengths_s]), until_s)
    chosen = [each for each in within(span, catalog.files) if each.boot == boot][-MAX_CHARTED_FILES:]
    if not chosen or time.time() - until_s > MAX_CHART_AGE_S:
        return None
    incidents = [each for each in incidents if each.last_s >= span.since_s and each.excess_depth]
    found: defaultdict[str, list[ArchivedInterval]] = defaultdict(list)
    deltas, diskseqs = DeltaCalculator(), dict[str, Optional[int]]()
    for sample in HistoryReader(catalog.folder, chosen).samples(only_counters=True):
        diskseqs.update(
            (each.name, each.diskseq)
            for seen in sample.events
            if isinstance(seen, DevicesSeen)
            for each in seen.metadata
        )
        interval = deltas.interval_to(sample)
        if interval and interval.elapsed_s <= 2 * MINUTE_S and sample.wall_s >= span.since_s:
            for name, delta in interval.deltas.items():
                is_same_disk = name in metadata and diskseqs.get(name) == metadata[name].diskseq
                if delta and is_same_disk and (name in found or delta.requests or delta.in_flight):
                    found[name].append(_charted(name, delta, interval, incidents))
    busiest = sorted(found, key=lambda name: -sum(each.queue_depth * each.elapsed_s for each in found[name]))
    devices = {name: downsample_intervals(found[name]) for name in busiest[:MAX_DEVICES]}
    return ArchiveRead(devices, "recorder") if devices else None


def read_earlier(
    folders: Sequence[str], roots: Roots, metadata: Mapping[str, DeviceMetadata], for_recorder: bool, with_charts: bool
) -> Iterator[HistoryRead | ArchiveRead]:
    pressure_pct = _kernels_pressure_pct(roots)
    try:
        catalog = best_catalog(folders)
    except IosatError as error:
        if not for_recorder:
            yield HistoryRead(is_denied=isinstance(error, DeniedError), pressure_pct=pressure_pct)
        return
    incidents = tuple(_incidents(catalog, boot_id(roots), for_recorder))
    yield HistoryRead(incidents, catalog.is_recording, catalog.recorded_until_s, pressure_pct=pressure_pct)
    if with_charts and (charts := _charts(catalog, boot_id(roots), incidents, metadata)):
        yield charts
