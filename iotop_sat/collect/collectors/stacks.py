"""Collects the arrays and volumes that are degraded, halted or rebuilding, and the state of ZFS pools."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Optional

from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.stacks import bcache, btrfs, device_mapper, md, multipath, zfs
from iotop_sat.collect.topology import Topology, pool_query
from iotop_sat.data.health import STACKS, StackHealth
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.policy import FRESH_ANSWER_S

_Paths = dict[tuple[str, Optional[int]], tuple[str, ...]]  # by a multipath device's name and diskseq


def _expected_paths(devices: Mapping[str, DeviceMetadata], before: _Paths) -> _Paths:
    """Return the paths of each multipath device, including those that have disappeared and not been replaced.

    The kernel deletes a path that stays down, and nothing then shows that the device had more.
    """
    heads, expected = {each.path_of for each in devices.values()}, _Paths()
    for name, device in devices.items():
        earlier = before.get((name, device.diskseq), ())
        if name in heads or earlier:
            vanished = tuple(path for path in earlier if path not in devices)
            expected[name, device.diskseq] = device.members + vanished[: max(0, len(earlier) - len(device.members))]
    return expected


def _poll_tasks(topology: Topology, paths: _Paths) -> Iterator[PollTask]:
    roots = topology.roots
    for name, metadata in topology.metadata.items():
        known_paths = paths.get((name, metadata.diskseq))
        device = metadata._replace(mounts=(), members=known_paths or metadata.members)
        if name.startswith("dm-"):
            yield PollTask(device_mapper.follow_volume, (device, roots), is_debounced=True)
        elif name.startswith("md") and metadata.kind != "partition":
            yield PollTask(md.read_array, (name, roots))
        elif name.startswith("bcache") and metadata.kind != "partition":
            yield PollTask(bcache.read_bcache, (name, roots))
        elif known_paths:
            yield PollTask(multipath.read_paths, (device, roots), is_debounced=True)
    for each in topology.filesystems:
        if each.mount.filesystem == "btrfs" and each.devices:
            yield PollTask(btrfs.follow_btrfs, (each, roots))
    for pool in topology.pools:
        yield PollTask(zfs.read_pool, (pool, topology.pool_mount(pool), roots))


class StackReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._metadata: Mapping[str, DeviceMetadata] | None = None
        self._poll_tasks: list[PollTask] = []
        self._paths: _Paths = {}

    def read(self, sample: ReadContext) -> tuple[StackHealth, ...] | None:
        if self._metadata is not self._topology.metadata:
            self._metadata = self._topology.metadata
            self._paths = _expected_paths(self._metadata, self._paths)
            self._poll_tasks = list(_poll_tasks(self._topology, self._paths))
        found = filter(None, map(sample.ask, self._poll_tasks))
        return tuple(self._with_pool_status(each, each.pool, sample) if each.pool else each for each in found) or None

    def _with_pool_status(self, health: StackHealth, pool: str, sample: ReadContext) -> StackHealth:
        """Add a ZFS pool's disks and its scrub or resilver, from the latest `zpool status`."""
        topology = self._topology
        last, status = topology.pools.get(pool), topology.pool_status(pool)
        answer = sample.queries.ask(pool_query(pool, topology.roots, status.members), last)
        if answer and answer.value:
            topology.pools[pool], status = answer, answer.value
        elif not status.members:
            sample.unseen.add("zfs")
        is_fresh = answer is not None and answer.value and sample.now_s - answer.at_s <= FRESH_ANSWER_S
        return health._replace(
            members=status.members,
            lost=status.lost if health.is_degraded or health.halt else (),
            sync=status.scan if is_fresh else None,
            data_errors=status.data_errors,
        )


COLLECTOR = Collector(STACKS, StackReader)
