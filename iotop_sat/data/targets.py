"""The devices that the user asked to watch."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import NamedTuple

from iotop_sat.data.metadata import DeviceMetadata


def matches_device(pattern: str, metadata: DeviceMetadata) -> bool:
    """Return True if `pattern` (a name, a path in /dev or a glob) matches the device's kernel name or label."""
    pattern = pattern.removeprefix("/dev/").removeprefix("mapper/")
    return fnmatchcase(metadata.name, pattern) or (metadata.label is not None and fnmatchcase(metadata.label, pattern))


class Targets(NamedTuple):
    devices: tuple[str, ...] = ()  # the devices that the targets resolved to at launch; empty if none were given
    globs: tuple[str, ...] = ()  # these also match devices that appear later
    mounts: tuple[str, ...] = ()  # the ZFS datasets that were named and their pools, whose disks may be unknown

    def include(self, metadata: DeviceMetadata) -> bool:
        return metadata.name in self.devices or any(matches_device(glob, metadata) for glob in self.globs)
