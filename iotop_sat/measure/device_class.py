"""Classifies a device's hardware as NVMe, SSD, cloud, spinning or unknown. `policy` has each class's limits."""

from __future__ import annotations

import re
from collections.abc import Mapping

from iotop_sat.data.events import ClassDeclared
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.measure import stack
from iotop_sat.policy import CLASSES, CLOUD, NVME, SPINNING, SSD, UNKNOWN, UNKNOWN_NVME, DeviceClass

_CLOUD_MODEL = re.compile(r"Amazon Elastic Block Store|MSFT NVMe Accelerator|PersistentDisk|nvme_card-pd")
# Emulated disks, storage arrays and RAID controllers. What these report says nothing about the real hardware.
_VIRTUAL_MODEL = re.compile(
    r"virtual|virtio|qemu|scsi_debug|vbox|vmware|xen|^linux$|lun\b|iscsi|volume|array|ontap|raid|perc|^mr\d|logical",
    re.IGNORECASE,
)


def _class_of_disk(metadata: DeviceMetadata) -> DeviceClass:
    """Classify a disk by its transport and model. The name is not enough: nvme0n1 may be a cloud volume or a SAN's."""
    model = metadata.model
    if metadata.transport or metadata.path_of:  # an array or a USB bridge reports whatever it likes about the media
        return UNKNOWN
    if model is None and metadata.name.startswith("nvme"):
        return UNKNOWN_NVME
    if model is None or metadata.kind == "loop":
        return UNKNOWN
    if _CLOUD_MODEL.search(model):
        return CLOUD
    if _VIRTUAL_MODEL.search(model):
        return UNKNOWN
    if metadata.name.startswith("nvme"):
        return NVME
    if metadata.name.startswith("sd") and metadata.rotational is not None:
        return SPINNING if metadata.rotational else SSD
    return UNKNOWN


def class_of(
    name: str, metadata: Mapping[str, DeviceMetadata], declared: Mapping[str, DeviceClass] | None = None
) -> DeviceClass:
    """Return a device's class. A partition or a volume takes the class of its slowest disk.

    A volume on NVMe or SSD is classed as unknown, because it adds latency of its own and is timed in clock ticks.
    `declared` maps disk names to the class that the user gave with --class.
    """
    device, declared = metadata[name], declared or {}
    classes = {
        declared.get(disk) or (_class_of_disk(metadata[disk]) if disk in metadata else UNKNOWN)
        for disk in stack.disks_of(name, metadata)
    }
    found = UNKNOWN if UNKNOWN in classes else max(classes, key=lambda each: each.healthy_ms, default=UNKNOWN)
    return UNKNOWN if device.members and device.kind != "partition" and found in (NVME, SSD) else found


def declared_classes(declared: ClassDeclared, metadata: Mapping[str, DeviceMetadata]) -> dict[str, DeviceClass]:
    """Return the class that --class assigns to each disk.

    With named targets, the declared class overrides what their models suggest. Without, it applies only to disks of
    unknown class.
    """
    targets = declared.targets
    named = (
        name
        for name, each in metadata.items()
        if (targets.include(each) if targets else _class_of_disk(each).name == "unknown")
    )
    disks = (disk for name in named for disk in stack.disks_of(name, metadata) if targets or disk == name)
    return dict.fromkeys(disks, SPINNING if declared.name == "hdd" else CLASSES[declared.name])
