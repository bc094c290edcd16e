"""The simulated devices, and the programs that use them."""

from __future__ import annotations

from typing import Literal, NamedTuple

from iotop_sat.base.units import GIB, KIB
from iotop_sat.data.metadata import DeviceMetadata


class Hardware(NamedTuple):
    """The model of a device. A request takes a free channel. If all are busy, it queues at a random one."""

    name: str
    title: str
    mount: str
    channels: int
    read_ms: float  # mean service time of a request of up to 16 KiB, as is write_ms
    write_ms: float
    flush_ms: float
    sigma: float  # shape parameter of the log-normal service time
    channel_bytes_per_s: float
    iops_quota: float | None = None  # IOPS limit set by the cloud provider
    rotational: bool = False

    @property
    def metadata(self) -> DeviceMetadata:
        return DeviceMetadata(
            self.name,
            model=self.title,
            size_bytes=400 * GIB,
            rotational=self.rotational,
            write_cache="write back",
            mounts=(self.mount,),
        )


SPINNING = Hardware(
    name="sda",
    title="hard disk",
    mount="/archive",
    channels=1,
    read_ms=8.0,
    write_ms=8.5,
    flush_ms=11.0,
    sigma=0.4,
    channel_bytes_per_s=150e6,
    rotational=True,
)
SATA_SSD = Hardware(
    name="sdb",
    title="SATA SSD",
    mount="/srv",
    channels=6,
    read_ms=0.22,
    write_ms=0.26,
    flush_ms=4.0,
    sigma=0.25,
    channel_bytes_per_s=85e6,
)
# Sized after the Intel 750 in Peter Zaitsev's measurements (Percona, 2017): 131k IOPS at 0.138 ms takes 18 channels.
NVME = Hardware(
    name="nvme0n1",
    title="NVMe SSD",
    mount="/data",
    channels=18,
    read_ms=0.138,
    write_ms=0.16,
    flush_ms=0.33,
    sigma=0.13,
    channel_bytes_per_s=130e6,
)
CLOUD = Hardware(
    name="xvdf",
    title="cloud volume",
    mount="/cloud",
    channels=64,
    read_ms=0.8,
    write_ms=1.0,
    flush_ms=0.05,
    sigma=0.3,
    channel_bytes_per_s=60e6,
    iops_quota=3000,
)
HARDWARE = (NVME, SATA_SSD, SPINNING, CLOUD)


class Tenant(NamedTuple):
    """A simulated program. Each of its threads issues one request at a time."""

    name: str
    threads: int
    operation: Literal["read", "write", "commit"] = "read"
    size_bytes: int = 16 * KIB
    unit: str = ""
    file: str | None = None  # path relative to the device's mount point
    # True for a series of short-lived processes that only dirty the page cache, so process scans never find them.
    is_hidden: bool = False


class Fault(NamedTuple):
    """A fault in the device itself. The defaults describe a healthy device."""

    is_stalled: bool = False
    slowdown_multiple: float = 1.0
    failing_share: float = 0.0
