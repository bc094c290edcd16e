"""Static information about a machine and its devices, as opposed to their I/O counters."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

DeviceKind = Literal["disk", "partition", "stacked", "loop", "path", "nfs"]
# The sources of data that a host or a user may lack. `collect/coverage` and `iosat doctor` check them.
DataSource = Literal["kernel-log", "volumes", "waits", "tracing", "fsync", "pressure", "drive-health", "zfs", "history"]


class Origin(NamedTuple):
    """The machine that the input came from, and the limitations of that input."""

    host: Optional[str] = None
    kernel: Optional[str] = None
    utc_offset_s: Optional[int] = 0  # None: times are as written in a log, in an unknown time zone
    simulated: bool = False
    unseen: tuple[DataSource, ...] = ()
    has_dates: bool = True  # False: a log gave only times of day
    is_since_boot: bool = False  # the log contains only averages since boot, not intervals
    needs_sudo: bool = False  # the user's shell is not root's, so a suggested command must begin with sudo


class DeviceMetadata(NamedTuple):
    """A device's properties and its place in the topology. Devices are always identified by kernel name."""

    name: str
    kind: DeviceKind = "disk"
    label: Optional[str] = None  # the LVM, LUKS or md name
    model: Optional[str] = None
    size_bytes: Optional[int] = None
    rotational: Optional[bool] = None
    scheduler: Optional[str] = None
    write_cache: Optional[str] = None
    members: tuple[str, ...] = ()  # the devices directly below it
    mounts: tuple[str, ...] = ()  # the device's own mount points, then those of the devices built on it
    is_counted_below: bool = False  # its requests are counted again by a device below it
    accounted: bool = True  # False when queue/iostats is 0
    diskseq: Optional[int] = None
    transport: Optional[str] = None  # how a disk is attached if not directly: fc, iscsi, tcp, rdma, loop or usb
    path_of: Optional[str] = None  # the multipath device that this device is one path of
    number: Optional[str] = None  # major:minor
    filesystem: Optional[str] = None  # the type of the filesystem that is mounted from this very device
    mount_options: tuple[str, ...] = ()  # of that filesystem, and only those that affect iosat's advice
