"""A device's users, added up by unit and by file."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from iotop_sat.data.uses import Use
from iotop_sat.judge.blame.users import Sight
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.usage import Usage


class Group(NamedTuple):
    name: str
    share: float | None  # of the device's time
    iops: float
    bytes_s: float
    wait_p95_ms: float | None = None
    sync_p95_ms: float | None = None
    pressure_pct: float | None = None


def _groups(usage: Usage, name_of: Callable[[Use], str | None]) -> list[Group]:
    """Heaviest first."""
    whole_ns = usage.device_ns
    groups = [
        Group(
            name=name,
            share=each.device_ns / whole_ns if whole_ns else None,
            iops=each.requests.rate,
            bytes_s=each.bytes_s,
            wait_p95_ms=each.requests.waits.percentile_ms(95),
            sync_p95_ms=each.only("sync").waits.percentile_ms(95),
        )
        for name, each in usage.by(name_of).items()
        if name
    ]
    return sorted(groups, key=lambda group: -(group.share or 0))


def by_file(sight: Sight, reading: Reading) -> list[Group]:
    """Only the trace knows."""
    return _groups(sight.usage(reading) or Usage(), lambda use: use.file)


def by_unit(sight: Sight, reading: Reading) -> list[Group]:
    """Without the trace, the cgroups' own counters."""
    layers = sight.scene(reading).devices
    cgroups = [cgroup for cgroup in (sight.who.cgroups if sight.who else ()) if cgroup.device in layers]
    if usage := sight.usage(reading):
        pressures = {cgroup.path.rpartition("/")[2]: cgroup.pressure_pct for cgroup in cgroups}
        return [each._replace(pressure_pct=pressures.get(each.name)) for each in _groups(usage, lambda use: use.unit)]
    # Each layer of a stack counts the same requests. The selected one's count is best, and comes last.
    by_path = {each.path: each for each in sorted(cgroups, key=lambda cgroup: cgroup.device == reading.name)}
    groups = [
        Group(each.path, None, each.iops, each.moved_bytes_s, pressure_pct=each.pressure_pct)
        for each in by_path.values()
    ]
    return sorted(groups, key=lambda group: -group.iops)
