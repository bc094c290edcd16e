"""How devices are built on one another."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping

from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Delta
from iotop_sat.measure.window import added_up

# Only the kernel's own names say what a device is. With `iostat -N` the rest are the administrator's.
_PARTITION = re.compile(
    r"((?:sd|vd|xvd|hd|dasd)[a-z]{1,4})\d+|((?:nvme\d+n|mmcblk|loop|md|nbd|rbd|pmem|cciss/c\d+d)\d+)p\d+"
)
_NVME_PATH = re.compile(r"(nvme\d+)c\d+(n\d+)")
_SAR_NAME = re.compile(r"dev(\d+)-(\d+)")
_STACKED = re.compile(r"md\d|zd\d|bcache|drbd|mpath|(?!ata-|scsi-|wwn-|nvme-|virtio-|pci-).*-")
_SCSI_MAJOR = 8
_SCSI_MINORS = 16  # to each disk: its own, and those of its partitions
_MD_MAJOR = 9  # device-mapper has none of its own: 253 is as often a virtio disk's


def nvme_head_of(name: str) -> str | None:
    """
    >>> nvme_head_of("nvme0c1n2"), nvme_head_of("nvme0n2")
    ('nvme0n2', None)
    """
    path = _NVME_PATH.fullmatch(name)
    return path[1] + path[2] if path else None


def is_nfs_name(name: str) -> bool:
    return ":/" in name


def guess_metadata(name: str, names: Container[str]) -> DeviceMetadata:
    """What a name suggests, for logs and for machines whose sysfs is hidden."""
    if is_nfs_name(name):
        return DeviceMetadata(name, "nfs")
    if nvme_head_of(name):
        return DeviceMetadata(name, "path")
    if numbered := _SAR_NAME.fullmatch(name):
        major, minor = int(numbered[1][:9]), int(numbered[2][:9])
        disk = f"dev{major}-{minor - minor % _SCSI_MINORS}"
        if major == _SCSI_MAJOR and disk != name and disk in names:
            return DeviceMetadata(name, "partition", members=(disk,), passes_on=True)
        stacked = major == _MD_MAJOR
        return DeviceMetadata(name, "stacked" if stacked else "disk", passes_on=stacked)
    partition = _PARTITION.fullmatch(name)
    if partition and (disk := partition[1] or partition[2]) in names:
        return DeviceMetadata(name, "partition", members=(disk,), passes_on=True)
    if _STACKED.match(name):
        return DeviceMetadata(name, "stacked", passes_on=True)
    return DeviceMetadata(name, "loop" if name.startswith("loop") else "disk")


def disk_by_name(name: str) -> str:
    """For a device of which only the name is left.

    >>> [disk_by_name(name) for name in ("sdb2", "nvme0n1p3", "nvme0n1")]
    ['sdb', 'nvme0n1', 'nvme0n1']
    """
    partition = _PARTITION.fullmatch(name)
    return partition[1] or partition[2] if partition else name


def below(name: str, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    """The device and all that it is built on, top first."""
    found = [name]
    for device in found:
        members = metadata[device].members if device in metadata else ()
        found.extend(member for member in members if member not in found)
    return found


def disks_of(name: str, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    """The bottom of a device's stack."""
    return [device for device in below(name, metadata) if device not in metadata or not metadata[device].members]


def with_flushes_below(
    name: str, deltas: Mapping[str, Delta | None], metadata: Mapping[str, DeviceMetadata]
) -> Delta | None:
    """A device's activity, with the flushes of its disks; of all disks, if a log does not say which they are."""
    delta = deltas.get(name)
    if delta is None or not delta.writes or delta.flushes or name not in metadata or not metadata[name].passes_on:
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
    """For an NVMe head that counts nothing, as on Linux 6.1, while each of its paths has only a part of its work."""
    own, paths = deltas.get(head.name), [each for name in head.members if (each := deltas.get(name))]
    if own is None or own.has_completions or own.in_flight or len(paths) < 2:
        return None
    total = added_up(paths)._replace(busy_ms=None, is_sum_of_paths=True)
    return total if total.requests or total.in_flight else None


class Stacks:
    """Answers questions that look upwards, which the facts alone answer only by a search of every device."""

    def __init__(self, metadata: Mapping[str, DeviceMetadata]) -> None:
        self.metadata = metadata
        self._above: dict[str, list[str]] = {}
        for name, device in metadata.items():
            for lower in below(name, metadata)[1:] if device.members else ():
                self._above.setdefault(lower, []).append(name)

    def above(self, name: str) -> list[str]:
        """All that is built on a device."""
        return self._above.get(name, [])

    def partitions(self, name: str) -> list[str]:
        above = (self.metadata[upper] for upper in self.above(name))
        return [upper.name for upper in above if upper.kind == "partition" and name in upper.members]

    def sharing_disks(self, name: str) -> list[str]:
        """Every device whose requests can meet this one's, itself included."""
        disks = disks_of(name, self.metadata)
        return list(dict.fromkeys([name, *disks, *(other for disk in disks for other in self.above(disk))]))
