"""How devices are built on one another."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping

from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Activity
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


def guess_facts(name: str, names: Container[str]) -> DeviceFacts:
    """What a name suggests, for logs and for machines whose sysfs is hidden."""
    if is_nfs_name(name):
        return DeviceFacts(name, "nfs")
    if nvme_head_of(name):
        return DeviceFacts(name, "path")
    if numbered := _SAR_NAME.fullmatch(name):
        major, minor = int(numbered[1][:9]), int(numbered[2][:9])
        disk = f"dev{major}-{minor - minor % _SCSI_MINORS}"
        if major == _SCSI_MAJOR and disk != name and disk in names:
            return DeviceFacts(name, "partition", members=(disk,), passes_on=True)
        stacked = major == _MD_MAJOR
        return DeviceFacts(name, "stacked" if stacked else "disk", passes_on=stacked)
    partition = _PARTITION.fullmatch(name)
    if partition and (disk := partition[1] or partition[2]) in names:
        return DeviceFacts(name, "partition", members=(disk,), passes_on=True)
    if _STACKED.match(name):
        return DeviceFacts(name, "stacked", passes_on=True)
    return DeviceFacts(name, "loop" if name.startswith("loop") else "disk")


def disk_by_name(name: str) -> str:
    """For a device of which only the name is left.

    >>> [disk_by_name(name) for name in ("sdb2", "nvme0n1p3", "nvme0n1")]
    ['sdb', 'nvme0n1', 'nvme0n1']
    """
    partition = _PARTITION.fullmatch(name)
    return partition[1] or partition[2] if partition else name


def below(name: str, facts: Mapping[str, DeviceFacts]) -> list[str]:
    """The device and all that it is built on, top first."""
    found = [name]
    for device in found:
        members = facts[device].members if device in facts else ()
        found.extend(member for member in members if member not in found)
    return found


def disks_of(name: str, facts: Mapping[str, DeviceFacts]) -> list[str]:
    """The bottom of a device's stack."""
    return [device for device in below(name, facts) if device not in facts or not facts[device].members]


def with_flushes_below(
    name: str, activities: Mapping[str, Activity | None], facts: Mapping[str, DeviceFacts]
) -> Activity | None:
    """A device's activity, with the flushes of its disks; of all disks, if a log does not say which they are."""
    activity = activities.get(name)
    if activity is None or not activity.writes or activity.flushes or name not in facts or not facts[name].passes_on:
        return activity
    disks: Iterable[str]
    if facts[name].members:
        disks = disks_of(name, facts)
    elif facts[name].kind == "stacked":
        disks = activities.keys()
    else:
        return activity
    flushes = [each.flushes or 0 for disk in disks if (each := activities.get(disk))]
    return activity._replace(flushes_below=max(flushes, default=0))


def with_paths_summed(head: DeviceFacts, activities: Mapping[str, Activity | None]) -> Activity | None:
    """For an NVMe head that counts nothing, as on Linux 6.1, while each of its paths has only a part of its work."""
    own, paths = activities.get(head.name), [each for name in head.members if (each := activities.get(name))]
    if own is None or own.has_completions or own.in_flight or len(paths) < 2:
        return None
    total = added_up(paths)._replace(busy_ms=None, is_sum_of_paths=True)
    return total if total.requests or total.in_flight else None


class Stacks:
    """Answers questions that look upwards, which the facts alone answer only by a search of every device."""

    def __init__(self, facts: Mapping[str, DeviceFacts]) -> None:
        self.facts = facts
        self._above: dict[str, list[str]] = {}
        for name, device in facts.items():
            for lower in below(name, facts)[1:] if device.members else ():
                self._above.setdefault(lower, []).append(name)

    def above(self, name: str) -> list[str]:
        """All that is built on a device."""
        return self._above.get(name, [])

    def partitions(self, name: str) -> list[str]:
        above = (self.facts[upper] for upper in self.above(name))
        return [upper.name for upper in above if upper.kind == "partition" and name in upper.members]

    def sharing_disks(self, name: str) -> list[str]:
        """Every device whose requests can meet this one's, itself included."""
        disks = disks_of(name, self.facts)
        return list(dict.fromkeys([name, *disks, *(other for disk in disks for other in self.above(disk))]))
