"""What kind of hardware a device is, and what any healthy one of that kind does. docs/method.md has the sources."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from iotop_sat.data.facts import DeviceFacts
from iotop_sat.measure import stack

ClassName = Literal["nvme", "ssd", "cloud", "spinning", "unknown"]


class DeviceClass(NamedTuple):
    """The times are those of a small request with no cache flush."""

    name: ClassName
    usual_ms: tuple[float, float]  # what published measurements find, one request at a time
    well_ms: float  # a wait up to this is not what makes a server slow
    believable_ms: float  # a lone request's wait up to this may be learned as normal
    queued_ms: float  # three times a slow but ordinary wait: with a deep queue, the rest is queueing
    sick_ms: float  # no healthy device of the class takes this long
    flush_ms: float  # what a cache flush ordinarily adds
    stream_bytes_ms: float  # how fast a slow but ordinary one transfers a single request


NVME = DeviceClass(
    "nvme", (0.01, 0.3), well_ms=2, believable_ms=5, queued_ms=5, sick_ms=10, flush_ms=10, stream_bytes_ms=300_000
)
SSD = DeviceClass(
    "ssd", (0.1, 1), well_ms=4, believable_ms=10, queued_ms=10, sick_ms=25, flush_ms=10, stream_bytes_ms=150_000
)
# A provider's model name is the same for its flash and its spinning volumes.
CLOUD = DeviceClass(
    "cloud", (0.3, 10), well_ms=10, believable_ms=20, queued_ms=25, sick_ms=60, flush_ms=5, stream_bytes_ms=100_000
)
SPINNING = DeviceClass(
    "spinning", (4, 25), well_ms=15, believable_ms=30, queued_ms=40, sick_ms=80, flush_ms=30, stream_bytes_ms=100_000
)
# It is cleared only where any device would be, and blamed only where any would be.
UNKNOWN = DeviceClass(
    "unknown", (0.1, 22), well_ms=6, believable_ms=30, queued_ms=30, sick_ms=80, flush_ms=10, stream_bytes_ms=100_000
)
BY_NAME = {each.name: each for each in (NVME, SSD, CLOUD, SPINNING, UNKNOWN)}

_CLOUD_MODEL = re.compile(r"Amazon Elastic Block Store|MSFT NVMe Accelerator|PersistentDisk|nvme_card-pd")
# Emulated disks, network targets and RAID controllers: what they claim says nothing of what is behind them.
_FRONT_MODEL = re.compile(
    r"virtual|virtio|qemu|vbox|vmware|xen|^linux$|lun\b|iscsi|volume|array|ontap|raid|perc|^mr\d|logical", re.IGNORECASE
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


def class_of(name: str, facts: Mapping[str, DeviceFacts]) -> DeviceClass:
    """A partition is its disk. A volume adds waits of its own, and is timed in clock ticks, so it is never flash."""
    device = facts[name]
    classes = {_class_of_disk(facts[disk]) if disk in facts else UNKNOWN for disk in stack.disks_of(name, facts)}
    found = classes.pop() if len(classes) == 1 else UNKNOWN
    return UNKNOWN if device.members and device.kind != "partition" and found in (NVME, SSD) else found
