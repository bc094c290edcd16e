"""Collects the arrays, volumes and pools that are degraded, halted or rebuilding."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.stacks import btrfs, device_mapper, md, multipath, zfs
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import STACKS, StackHealth
from iotop_sat.data.metadata import DeviceMetadata


def _poll_tasks(topology: Topology) -> Iterator[PollTask]:
    roots = topology.roots
    for name, metadata in topology.metadata.items():
        if name.startswith("dm-"):
            yield PollTask(device_mapper.follow_volume, (metadata._replace(mounts=()), roots), is_debounced=True)
        elif name.startswith("md") and metadata.kind != "partition":
            yield PollTask(md.read_array, (name, roots))
        elif name.startswith("nvme") and len(metadata.members) > 1:
            yield PollTask(multipath.read_paths, (metadata._replace(mounts=()), roots))
    pools = {}
    for each in sorted(topology.filesystems, key=lambda each: -len(each.mount.point)):
        if each.mount.filesystem == "btrfs" and each.devices:
            yield PollTask(btrfs.follow_btrfs, (each, roots))
        elif each.mount.filesystem == "zfs":
            pools[zfs.pool_of(each.mount)] = PollTask(zfs.read_pool, (each.mount, roots))
    yield from pools.values()


class StackReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._metadata: Mapping[str, DeviceMetadata] | None = None
        self._poll_tasks: list[PollTask] = []

    def read(self, sample: ReadContext) -> tuple[StackHealth, ...] | None:
        if self._metadata is not self._topology.metadata:
            self._metadata = self._topology.metadata
            self._poll_tasks = list(_poll_tasks(self._topology))
        return tuple(filter(None, map(sample.ask, self._poll_tasks))) or None


COLLECTOR = Collector(STACKS, StackReader)
