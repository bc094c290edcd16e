"""The metadata of all devices, cached and read again only where it may have changed."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection
from typing import NamedTuple

from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.timed_calls import MAX_HUNG, Lookups
from iotop_sat.collect import nfs, zpool
from iotop_sat.collect.containers.names import ContainerNames
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import Mount, devices_of, one_mount_per_filesystem, read_mounts
from iotop_sat.collect.queries import Answer, Query, answer_to
from iotop_sat.collect.sysfs import (
    DriverInfo,
    read_diskseq,
    read_driver_info,
    read_metadata,
    with_driver_info,
    with_mounts,
    with_numbers,
    with_paths,
)
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.measure.stack import below, is_nfs_name

ZPOOL_TIMEOUT_S = 2.0  # `zpool status` takes milliseconds, unless the pool is hung


def pool_query(pool: str, roots: Roots, members: tuple[str, ...] = ()) -> Query:
    return Query(zpool.read_status, (pool, roots), members, reaches_devices=False)


class Filesystem(NamedTuple):
    mount: Mount
    devices: tuple[str, ...]  # empty for ZFS, where a problem of one dataset is not a problem of the pool's disks


class Topology:
    """The host's devices, device numbers and mounts. A command reads it once, and the monitor keeps refreshing it."""

    def __init__(self, roots: Roots) -> None:
        self.roots = roots
        self.containers = ContainerNames(roots.host)
        self.metadata: dict[str, DeviceMetadata] = {}
        self.mounts: list[Mount] = []
        self.filesystems: list[Filesystem] = []
        self.numbers: dict[str, str] = {}  # device names by major:minor
        self.nfs_points: dict[str, str] = {}  # device names by mount point
        self.pools: dict[str, Answer] = {}  # the latest answer to `pool_query`, for each ZFS pool
        self._pool_lookups = Lookups[str, Answer](lambda pool: answer_to(pool_query(pool, roots)), ZPOOL_TIMEOUT_S)
        self._basic_metadata: dict[str, DeviceMetadata] = {}  # before driver info, mounts and NVMe paths are added
        self._driver_info: dict[tuple[str, int | None], DriverInfo] = {}  # by name and diskseq
        self._lookups = Lookups[str, DriverInfo](lambda name: read_driver_info(name, roots))

    @classmethod
    def taken(cls, roots: Roots) -> Topology:
        topology = cls(roots)
        topology.refresh(Diskstats(roots).read().keys())
        return topology

    def refresh(self, names: Collection[str], force_reread: Collection[str] = ()) -> list[DeviceMetadata]:
        """Update the metadata and return the entries that changed. Devices in `force_reread` bypass the cache."""
        numbers, mounts = Diskstats(self.roots).numbers(), read_mounts(self.roots) or self.mounts
        nfs_names = nfs.device_names(mounts)
        basic = {name: DeviceMetadata(name, kind="nfs", model="NFS") for name in nfs_names.values()}
        for name in (name for name in names if not is_nfs_name(name) and name not in basic):
            old = None if name in force_reread else self._basic_metadata.get(name)
            # A stacked device can be reshaped in place. Others seldom change unless replaced, which changes diskseq.
            current = old and old.kind != "stacked" and old.diskseq == read_diskseq(name, self.roots)
            basic[name] = old if old and current else read_metadata(name, names, self.roots)
        self._basic_metadata = basic
        self.mounts, self.numbers = mounts, numbers | nfs_names
        self.nfs_points = {mount.point: nfs_names[mount.number] for mount in mounts if mount.number in nfs_names}
        self.filesystems = [
            Filesystem(mount, tuple(devices_of(mount, self.numbers, self.roots)))
            for mount in one_mount_per_filesystem(mounts)
        ]
        self._find_pools()
        devices = with_paths(self._with_driver_info(force_reread), self.roots)
        before, self.metadata = self.metadata, with_mounts(with_numbers(devices, numbers), self.mounts, self.devices_of)
        return [metadata for name, metadata in self.metadata.items() if before.get(name) != metadata]

    def devices_of(self, mount: Mount) -> list[str]:
        """Return the devices that a filesystem is on. For ZFS, those are all the disks of its pool."""
        pool = zpool.pool_of(mount)
        return list(self.pool_status(pool).members) if pool else devices_of(mount, self.numbers, self.roots)

    def pool_mount(self, pool: str) -> str | None:
        """Return the pool's topmost mount point, or None if nothing of it is mounted."""
        return min(
            (each.mount.point for each in self.filesystems if zpool.pool_of(each.mount) == pool), key=len, default=None
        )

    def pool_status(self, pool: str) -> zpool.PoolStatus:
        answer = self.pools.get(pool)
        return answer.value if answer and answer.value else zpool.PoolStatus()

    def ensure_driver_info(self, names: Collection[str]) -> None:
        """Read any missing driver info for these devices and those below them, even if MAX_HUNG lookups have hung."""
        wanted = {lower for name in names for lower in below(name, self.metadata)}
        keys = {
            name: key
            for name, key in self._driver_info_keys().items()
            if name in wanted and key not in self._driver_info
        }
        with contextlib.suppress(OutOfResourcesError):
            for name, driver_info in self._lookups.ask(keys, max_hung=MAX_HUNG + 1).items():
                self._driver_info[keys[name]] = driver_info
                self.metadata[name] = with_driver_info(self.metadata[name], driver_info)

    def _find_pools(self) -> None:
        """List the ZFS pools, and ask each new one for its disks."""
        names, known = zpool.pool_names(self.roots), dict(self.pools)
        with contextlib.suppress(OutOfResourcesError):
            known |= self._pool_lookups.ask(name for name in names if name not in known)
        self.pools = {
            name: known.get(name) or Answer(time.monotonic(), error="`zpool status` does not answer") for name in names
        }

    def _driver_info_keys(self) -> dict[str, tuple[str, int | None]]:
        """Return the cache key of each device that has driver info, which is all but partitions and NFS mounts."""
        return {
            name: (name, each.diskseq)
            for name, each in self._basic_metadata.items()
            if each.kind not in ("partition", "nfs")
        }

    def _with_driver_info(self, force_reread: Collection[str]) -> dict[str, DeviceMetadata]:
        """Return each device's metadata with its driver info. Info that cannot be read keeps its last value, if any."""
        cache_keys = self._driver_info_keys()
        try:
            fresh = self._lookups.ask(
                name for name, key in cache_keys.items() if name in force_reread or key not in self._driver_info
            )
        except OutOfResourcesError:  # the poller hits the same limit and reports it
            fresh = {}
        known = {key: fresh.get(name) or self._driver_info.get(key) for name, key in cache_keys.items()}
        self._driver_info = {key: driver_info for key, driver_info in known.items() if driver_info}
        return self._basic_metadata | {
            name: with_driver_info(self._basic_metadata[name], driver_info)
            for (name, _), driver_info in self._driver_info.items()
        }
