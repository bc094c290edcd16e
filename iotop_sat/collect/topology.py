"""The facts of all devices, read again only where they may have changed."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import NamedTuple

from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.timed_calls import MAX_HUNG, Lookups
from iotop_sat.collect import nfs
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import Mount, devices_of, one_of_each, read_mounts
from iotop_sat.collect.sysfs import (
    DriverInfo,
    read_diskseq,
    read_driver_info,
    read_metadata,
    with_driver_info,
    with_surroundings,
)
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.measure.stack import below, is_nfs_name


class Filesystem(NamedTuple):
    mount: Mount
    devices: tuple[str, ...]


class Topology:
    """Owns the devices' facts, numbers and mounts. A command takes one, and the monitor keeps refreshing it."""

    def __init__(self, roots: Roots) -> None:
        self.roots = roots
        self.metadata: dict[str, DeviceMetadata] = {}
        self.mounts: list[Mount] = []
        self.filesystems: list[Filesystem] = []
        self.numbers: dict[str, str] = {}  # device names by major:minor
        self.nfs_points: dict[str, str] = {}  # device names by mount point
        self._own: dict[str, DeviceMetadata] = {}  # each device by itself, before mounts and paths are joined to it
        self._driver_info: dict[tuple[str, int | None], DriverInfo] = {}  # by name and diskseq
        self._lookups = Lookups[str, DriverInfo](lambda name: read_driver_info(name, roots))

    @classmethod
    def taken(cls, roots: Roots) -> Topology:
        topology = cls(roots)
        topology.refresh(Diskstats(roots).read().keys())
        return topology

    def refresh(self, names: Collection[str], doubted: Collection[str] = ()) -> list[DeviceMetadata]:
        """Bring the facts up to date, and give those that changed. The `doubted` are read again in any case."""
        numbers, mounts = Diskstats(self.roots).numbers(), read_mounts(self.roots) or self.mounts
        shares = nfs.device_names(mounts)
        own = {name: DeviceMetadata(name, kind="nfs", model="NFS") for name in shares.values()}
        for name in (name for name in names if not is_nfs_name(name) and name not in own):
            old = None if name in doubted else self._own.get(name)
            # A stack can be reshaped in place; anything else seldom changes but by being replaced.
            current = old and old.kind != "stacked" and old.diskseq == read_diskseq(name, self.roots)
            own[name] = old if old and current else read_metadata(name, names, self.roots)
        self._own = own
        self.mounts, self.numbers = mounts, numbers | shares
        self.nfs_points = {mount.point: shares[mount.number] for mount in mounts if mount.number in shares}
        self.filesystems = [
            Filesystem(mount, tuple(devices_of(mount, self.numbers, self.roots))) for mount in one_of_each(mounts)
        ]
        before, self.metadata = (
            self.metadata,
            with_surroundings(self._with_driver_info(doubted), self.mounts, self.numbers, self.roots),
        )
        return [metadata for name, metadata in self.metadata.items() if before.get(name) != metadata]

    def insist_on(self, names: Collection[str]) -> None:
        """Read the traits of these and of their disks, even if other disks have hung so often that no more is asked."""
        wanted = {lower for name in names for lower in below(name, self.metadata)}
        keys = {name: key for name, key in self._whole().items() if name in wanted and key not in self._driver_info}
        with contextlib.suppress(OutOfResourcesError):
            for name, driver_info in self._lookups.ask(keys, most_hung=MAX_HUNG + 1).items():
                self._driver_info[keys[name]] = driver_info
                self.metadata[name] = with_driver_info(self.metadata[name], driver_info)

    def _whole(self) -> dict[str, tuple[str, int | None]]:
        """The devices that have traits, and the keys that those are kept under."""
        return {name: (name, each.diskseq) for name, each in self._own.items() if each.kind not in ("partition", "nfs")}

    def _with_driver_info(self, doubted: Collection[str]) -> dict[str, DeviceMetadata]:
        """Those that cannot be read now stay as they were, or unknown."""
        whole = self._whole()
        try:
            fresh = self._lookups.ask(
                name for name, key in whole.items() if name in doubted or key not in self._driver_info
            )
        except OutOfResourcesError:  # the inspector meets the same, and says so
            fresh = {}
        known = {key: fresh.get(name) or self._driver_info.get(key) for name, key in whole.items()}
        self._driver_info = {key: driver_info for key, driver_info in known.items() if driver_info}
        return self._own | {
            name: with_driver_info(self._own[name], driver_info) for (name, _), driver_info in self._driver_info.items()
        }
