"""What kind of hardware a device is. `policy` has the limits of each class."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from iotop_sat.data.facts import DeviceFacts
from iotop_sat.measure import stack
from iotop_sat.policy import CLOUD, NVME, SPINNING, SSD, UNKNOWN, DeviceClass

_CLOUD_MODEL = re.compile(r"Amazon Elastic Block Store|MSFT NVMe Accelerator|PersistentDisk|nvme_card-pd")
# Emulated disks, network targets and RAID controllers: what they claim says nothing of what is behind them.
_FRONT_MODEL = re.compile(
    r"virtual|virtio|qemu|scsi_debug|vbox|vmware|xen|^linux$|lun\b|iscsi|volume|array|ontap|raid|perc|^mr\d|logical", re.IGNORECASE
)


def _class_of_disk(facts: DeviceFacts) -> DeviceClass:
    """A name alone proves nothing: in a log, nvme0n1 may be a cloud volume."""
    model = facts.model
    if model is None or facts.kind == "loop":
        return UNKNOWN
    if _CLOUD_MODEL.search(model):
        return CLOUD
    if _FRONT_MODEL.search(model):
        return UNKNOWN
    if facts.name.startswith("nvme"):
        return NVME
    if facts.name.startswith("sd") and facts.rotational is not None:
        return SPINNING if facts.rotational else SSD
    return UNKNOWN


def class_of(
    name: str, facts: Mapping[str, DeviceFacts], declared: Callable[[str], DeviceClass] = lambda _: UNKNOWN
) -> DeviceClass:
    """A partition is its disk. A volume adds latency of its own and is timed in clock ticks, so it is never flash.

    `declared` gives what the user has said of a disk, which counts where sysfs does not tell.
    """
    device, classes = facts[name], set()
    for disk in stack.disks_of(name, facts):
        found = _class_of_disk(facts[disk]) if disk in facts else UNKNOWN
        classes.add(declared(disk) if found is UNKNOWN else found)
    found = classes.pop() if len(classes) == 1 else UNKNOWN
    return UNKNOWN if device.members and device.kind != "partition" and found in (NVME, SSD) else found
