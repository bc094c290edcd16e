"""What a machine and its devices are, as opposed to what they do."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

DeviceKind = Literal["disk", "partition", "stacked", "loop", "path", "nfs"]
# What only root may read: the kernel's log, device-mapper's status, and where other users' tasks wait.
Unseen = Literal["kernel-log", "volumes", "waits"]


class Origin(NamedTuple):
    """The machine that the figures describe."""

    host: Optional[str] = None
    kernel: Optional[str] = None
    utc_offset_s: Optional[int] = 0  # None: times are as a log wrote them, in an unknown zone
    simulated: bool = False
    unseen: tuple[Unseen, ...] = ()
    has_dates: bool = True  # False: a log gave only times of day
    is_since_boot: bool = False  # a log's figures are averages since boot, and no intervals


class DeviceMetadata(NamedTuple):
    """What a device is and where it sits. Devices are always referred to by kernel name."""

    name: str
    kind: DeviceKind = "disk"
    label: Optional[str] = None  # the LVM, LUKS or md name
    model: Optional[str] = None
    size_bytes: Optional[int] = None
    rotational: Optional[bool] = None
    scheduler: Optional[str] = None
    write_cache: Optional[str] = None
    members: tuple[str, ...] = ()  # the devices directly below it
    mounts: tuple[str, ...] = ()  # its own, then those of everything above it
    passes_on: bool = False  # its requests are counted again by a device below it
    accounted: bool = True  # False when queue/iostats is 0
    diskseq: Optional[int] = None
