"""Arrays, volumes and pools that are degraded, halted, or busy with a rebuild."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from iotop_sat.collect.collector import Collector, Sample
from iotop_sat.collect.errands import Errand
from iotop_sat.collect.stacks import btrfs, device_mapper, md, multipath, zfs
from iotop_sat.collect.survey import Survey
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.health import STACKS, StackHealth


def _errands(survey: Survey) -> Iterator[Errand]:
    roots = survey.roots
    for name, facts in survey.facts.items():
        if name.startswith("dm-"):
            yield Errand(device_mapper.follow_volume, (facts._replace(mounts=()), roots), must_last=True)
        elif name.startswith("md") and facts.kind != "partition":
            yield Errand(md.read_array, (name, roots))
        elif name.startswith("nvme") and len(facts.members) > 1:
            yield Errand(multipath.read_paths, (facts._replace(mounts=()), roots))
    pools = {}
    for each in sorted(survey.filesystems, key=lambda each: -len(each.mount.point)):
        if each.mount.filesystem == "btrfs" and each.devices:
            yield Errand(btrfs.follow_btrfs, (each, roots))
        elif each.mount.filesystem == "zfs":
            pools[zfs.pool_of(each.mount)] = Errand(zfs.read_pool, (each.mount, roots))
    yield from pools.values()


class StackReader:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._facts: Mapping[str, DeviceFacts] | None = None
        self._errands: list[Errand] = []

    def read(self, sample: Sample) -> tuple[StackHealth, ...] | None:
        if self._facts is not self._survey.facts:
            self._facts = self._survey.facts
            self._errands = list(_errands(self._survey))
        return tuple(filter(None, map(sample.ask, self._errands))) or None


COLLECTOR = Collector(STACKS, StackReader)
