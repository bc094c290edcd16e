"""Device topology: how partitions, volumes and arrays are built on disks."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping

from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Delta
from iotop_sat.measure.window import sum_deltas

# Only kernel names reveal a device's type. With `iostat -N`, the other names were chosen by the administrator.
_PARTITION = re.compile(
    r"((?:sd|vd|xvd|hd|dasd)[a-z]{1,4})\d+|((?:nvme\d+n|mmcblk|loop|md|nbd|rbd|pmem|cciss/c\d+d)\d+)p\d+"
)
_NVME_PATH = re.compile(r"(nvme\d+)c\d+(n\d+)")
_SAR_NAME = re.compile(r"dev(\d+)-(\d+)")
_STACKED = re.compile(r"md\d|zd\d|bcache|drbd|mpath|(?!ata-|scsi-|wwn-|nvme-|virtio-|pci-).*-")
_SCSI_MAJOR = 8
_SCSI_MINORS = 16  # minor numbers per SCSI disk: 1 for the disk and 15 for its partitions
_MD_MAJOR = 9  # device-mapper has no fixed major number: 253 is just as often a virtio disk


def nvme_head_of(name: str) -> str | None:
    """Return the NVMe multipath device (the head) that a path belongs to, or None if `name` is not a path.

    >>> nvme_head_of("nvme0c1n2"), nvme_head_of("nvme0n2")
    ('nvme0n2', None)
    """
    path = _NVME_PATH.fullmatch(name)
    return path[1] + path[2] if path else None


def is_nfs_name(name: str) -> bool:
    return ":/" in name


def guess_metadata(name: str, names: Container[str]) -> DeviceMetadata:
    """Guess a device's metadata from its name, for logs and for machines on which sysfs is not readable."""
    if is_nfs_name(name):
        return DeviceMetadata(name, "nfs")
    if nvme_head_of(name):
        return DeviceMetadata(name, "path")
    if numbered := _SAR_NAME.fullmatch(name):
        major, minor = int(numbered[1][:9]), int(numbered[2][:9])
        disk = f"dev{major}-{minor - minor % _SCSI_MINORS}"
        if major == _SCSI_MAJOR and disk != name and disk in names:
            return DeviceMetadata(name, "partition", members=(disk,), is_counted_below=True)
        stacked = major == _MD_MAJOR
        return DeviceMetadata(name, "stacked" if stacked else "disk", is_counted_below=stacked)
    partition = _PARTITION.fullmatch(name)
    if partition and (disk := partition[1] or partition[2]) in names:
        return DeviceMetadata(name, "partition", members=(disk,), is_counted_below=True)
    if _STACKED.match(name):
        return DeviceMetadata(name, "stacked", is_counted_below=True)
    return DeviceMetadata(name, "loop" if name.startswith("loop") else "disk")


def disk_by_name(name: str) -> str:
    """Return the disk that holds a partition, using only the name. Any other name is returned unchanged.

    >>> [disk_by_name(name) for name in ("sdb2", "nvme0n1p3", "nvme0n1")]
    ['sdb', 'nvme0n1', 'nvme0n1']
    """
    partition = _PARTITION.fullmatch(name)
    return partition[1] or partition[2] if partition else name


def below(name: str, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    """Return the device and every device that it is built on, top first."""
    found = [name]
    for device in found:
        members = metadata[device].members if device in metadata else ()
        found.extend(member for member in members if member not in found)
    return found


def disks_of(name: str, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    """Return the devices at the bottom of a device's stack. For a plain disk, that is the disk itself."""
    return [device for device in below(name, metadata) if device not in metadata or not metadata[device].members]


def with_flushes_below(
    name: str, deltas: Mapping[str, Delta | None], metadata: Mapping[str, DeviceMetadata]
) -> Delta | None:
    """Return a device's delta, with `flushes_below` set to the highest flush count among its disks.

    If a log does not show which disks a stacked device is built on, all devices are considered.
    """
    delta = deltas.get(name)
    if (
        delta is None
        or not delta.writes
        or delta.flushes
        or name not in metadata
        or not metadata[name].is_counted_below
    ):
        return delta
    disks: Iterable[str]
    if metadata[name].members:
        disks = disks_of(name, metadata)
    elif metadata[name].kind == "stacked":
        disks = deltas.keys()
    else:
        return delta
    flushes = [each.flushes or 0 for disk in disks if (each := deltas.get(disk))]
    return delta._replace(flushes_below=max(flushes, default=0))


def with_paths_summed(head: DeviceMetadata, deltas: Mapping[str, Delta | None]) -> Delta | None:
    """Return the sum of the deltas of an NVMe head's paths, or None if no sum is needed.

    On some kernels, such as Linux 6.1, the head counts nothing and each path counts only a part of the requests.
    """
    own, paths = deltas.get(head.name), [each for name in head.members if (each := deltas.get(name))]
    if own is None or own.has_completions or own.in_flight or len(paths) < 2:
        return None
    total = sum_deltas(paths)._replace(busy_ms=None, is_sum_of_paths=True)
    return total if total.requests or total.in_flight else None


def related(names: Iterable[str], metadata: Mapping[str, DeviceMetadata]) -> set[str]:
    """Return the devices, all that they are built on, and all others that are built on the same disks."""
    stacks = Stacks(metadata)
    return {lower for name in names for each in stacks.sharing_disks(name) for lower in below(each, metadata)}


class Stacks:
    """An index of the devices that are built on each device.

    Device metadata only lists what is below a device, so without this index each lookup would scan every device.
    """

    def __init__(self, metadata: Mapping[str, DeviceMetadata]) -> None:
        self.metadata = metadata
        self._above: dict[str, list[str]] = {}
        for name, device in metadata.items():
            for lower in below(name, metadata)[1:] if device.members else ():
                self._above.setdefault(lower, []).append(name)

    def above(self, name: str) -> list[str]:
        """Return every device that is built on this device, directly or indirectly."""
        return self._above.get(name, [])

    def partitions(self, name: str) -> list[str]:
        above = (self.metadata[upper] for upper in self.above(name))
        return [upper.name for upper in above if upper.kind == "partition" and name in upper.members]

    def sharing_disks(self, name: str) -> list[str]:
        """Return every device that shares a disk with this device, including the device itself and its disks."""
        disks = disks_of(name, self.metadata)
        return list(dict.fromkeys([name, *disks, *(other for disk in disks for other in self.above(disk))]))
