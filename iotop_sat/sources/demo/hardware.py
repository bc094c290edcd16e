"""The simulated devices, and the programs that use them."""

from __future__ import annotations

from typing import Literal, NamedTuple

from iotop_sat.base.units import GIB, KIB
from iotop_sat.data.facts import DeviceFacts


class Hardware(NamedTuple):
    """Each request goes to one of the channels at random, and waits its turn there."""

    name: str
    title: str
    mount: str
    channels: int
    read_ms: float  # for 16K
    write_ms: float
    flush_ms: float
    sigma: float  # of the log-normal service time
    channel_bytes_s: float
    iops_quota: float | None = None  # of the controller, or of the contract
    rotational: bool = False

    @property
    def facts(self) -> DeviceFacts:
        return DeviceFacts(
            self.name, model=self.title, size_bytes=400 * GIB, rotational=self.rotational, mounts=(self.mount,)
        )._replace(write_cache="write back")


SPINNING = Hardware("sda", "spinning disk", "/archive", 1, 8.0, 8.5, 11.0, 0.4, 150e6, rotational=True)
SATA_SSD = Hardware("sdb", "SATA SSD", "/srv", 6, 0.22, 0.26, 4.0, 0.25, 85e6)
# Sized after the Intel 750 in Peter Zaitsev's measurements (Percona, 2017).
NVME = Hardware("nvme0n1", "NVMe SSD", "/data", 21, 0.138, 0.16, 0.33, 0.13, 130e6, 131_000)
CLOUD = Hardware("xvdf", "cloud volume, capped at 3000 IOPS", "/cloud", 64, 0.8, 1.0, 0.05, 0.3, 60e6, 3000)
HARDWARE = (NVME, SATA_SSD, SPINNING, CLOUD)


class Tenant(NamedTuple):
    """A program whose threads each make one request after another."""

    name: str
    threads: int
    operation: Literal["read", "write", "commit"] = "read"
    size_bytes: int = 16 * KIB
    unit: str = ""
