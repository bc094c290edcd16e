"""The published IOPS and throughput quotas of cloud volumes. docs/internals/detection.md lists the sources.

Virtual machines have limits of their own, so a rate that matches a volume's quota is only a hint.
"""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.base.units import GIB, MIB
from iotop_sat.data.metadata import DeviceMetadata

MB = 1_000_000


class VolumeQuota(NamedTuple):
    name: str
    iops: float | None = None
    bytes_per_s: float | None = None


def _amazon(size_gib: float) -> list[VolumeQuota]:
    gp2_iops = min(16_000, max(100, 3 * size_gib))
    without_credits = " without burst credits" if gp2_iops < 3000 else ""
    return [
        VolumeQuota(f"gp2 of this size{without_credits}", iops=gp2_iops),
        VolumeQuota("gp3 by default, or gp2 in a burst" if without_credits else "gp3 by default", iops=3000),
        VolumeQuota("gp3 by default", bytes_per_s=125 * MIB),
        VolumeQuota("gp2 of this size", bytes_per_s=(128 if size_gib <= 170 else 250) * MIB),
    ]


# The largest size of each tier in GiB, its IOPS, and its MB/s.
_AZURE_TIERS = {
    "P1 to P4": (32, 120, 25),
    "P6": (64, 240, 50),
    "P10": (128, 500, 100),
    "P15": (256, 1100, 125),
    "P20": (512, 2300, 150),
    "P30": (1024, 5000, 200),
    "P40 or P50": (4096, 7500, 250),
    "P60": (8192, 16_000, 500),
    "P70": (16_384, 18_000, 750),
    "P80": (32_768, 20_000, 900),
}
_AZURE_MAX_BURSTING_GIB = 512  # the largest Premium disk (P20) that has credit-based bursting


def _azure(size_gib: float) -> list[VolumeQuota]:
    fitting = [
        (name, iops, mb_per_s) for name, (max_gib, iops, mb_per_s) in _AZURE_TIERS.items() if size_gib <= max_gib
    ]
    found = [VolumeQuota(f"Azure {name}", iops, mb_per_s * MB) for name, iops, mb_per_s in fitting[:1]]
    if size_gib <= _AZURE_MAX_BURSTING_GIB:
        found.append(VolumeQuota("an Azure Premium disk in a burst", 3500, 170 * MB))
    return found


def _google(size_gib: float) -> list[VolumeQuota]:
    return [
        VolumeQuota("pd-balanced of this size", 3000 + 6 * size_gib, (140 + 0.28 * size_gib) * MIB),
        VolumeQuota("pd-ssd of this size", 6000 + 30 * size_gib, (240 + 0.48 * size_gib) * MIB),
        VolumeQuota("pd-standard of this size", 0.75 * size_gib, 0.12 * size_gib * MIB),
        VolumeQuota("pd-standard of this size, for writes", 1.5 * size_gib),
    ]


_PROVIDER_BY_MODEL = {
    "Amazon Elastic Block Store": _amazon,
    "MSFT NVMe Accelerator": _azure,
    "Virtual Disk": _azure,
    "PersistentDisk": _google,
    "nvme_card-pd": _google,
}


def quotas_of(metadata: DeviceMetadata) -> list[VolumeQuota]:
    """Return the quotas of every volume type that a disk of this model and size could be."""
    provider = next(
        (each for model, each in _PROVIDER_BY_MODEL.items() if (metadata.model or "").startswith(model)), None
    )
    return provider(metadata.size_bytes / GIB) if provider and metadata.size_bytes else []
