"""Adds up a device's I/O by unit and by file."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from iotop_sat.data.traced_io import TracedIo
from iotop_sat.judge.blame.process_data import ProcessData
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.usage import Usage


class Group(NamedTuple):
    name: str
    share: float | None  # its share of disk time
    iops: float
    bytes_per_s: float
    latency_p95_ms: float | None = None
    sync_p95_ms: float | None = None
    pressure_pct: float | None = None


def _groups(usage: Usage, name_of: Callable[[TracedIo], str | None]) -> list[Group]:
    """Return the usage grouped by `name_of`, heaviest first."""
    whole_ns = usage.device_ns
    groups = [
        Group(
            name=name,
            share=each.device_ns / whole_ns if whole_ns else None,
            iops=each.requests.rate,
            bytes_per_s=each.bytes_per_s,
            latency_p95_ms=each.requests.latencies.percentile_ms(95),
            sync_p95_ms=each.only("sync").latencies.percentile_ms(95),
        )
        for name, each in usage.by(name_of).items()
        if name
    ]
    return sorted(groups, key=lambda group: -(group.share or 0))


def by_file(process_data: ProcessData, reading: Reading) -> list[Group]:
    """Return the device's I/O by file. The list is empty without the trace."""
    return _groups(process_data.usage(reading) or Usage(), lambda use: use.file)


def by_unit(process_data: ProcessData, reading: Reading) -> list[Group]:
    """Return the device's I/O by unit, from the trace or else from the cgroups' counters."""
    layers = process_data.device_load(reading).devices
    cgroups = [cgroup for cgroup in (process_data.who.cgroups if process_data.who else ()) if cgroup.device in layers]
    if usage := process_data.usage(reading):
        pressures = {cgroup.container or cgroup.path.rpartition("/")[2]: cgroup.pressure_pct for cgroup in cgroups}
        by_owner = _groups(usage, lambda use: use.container or use.unit)
        return [each._replace(pressure_pct=pressures.get(each.name)) for each in by_owner]
    # Every layer of a stack counts the same requests. Sort the selected device last, so that its count is used.
    by_path = {each.path: each for each in sorted(cgroups, key=lambda cgroup: cgroup.device == reading.name)}
    groups = [
        Group(each.container or each.path, None, each.iops, each.moved_bytes_per_s, pressure_pct=each.pressure_pct)
        for each in by_path.values()
    ]
    return sorted(groups, key=lambda group: -group.iops)
