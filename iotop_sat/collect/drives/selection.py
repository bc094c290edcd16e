"""Decides which drives are asked, and with which command. A command that a drive does not expect can do harm."""

from __future__ import annotations

import re
from collections.abc import Callable

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.disk_state import read_bad_state
from iotop_sat.collect.drives import amazon, nvme, smartctl
from iotop_sat.collect.drives.report import DriveReport
from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.queries import Query
from iotop_sat.collect.topology import Topology
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.measure.device_class import class_of
from iotop_sat.policy import SPINNING, SSD

ReadReport = Callable[[str, Roots], DriveReport]  # given a disk's name

# A cloud's disks, local ones included, are never asked for SMART. On Azure, each read slows the disk for seconds.
_CLOUD_MODEL = re.compile(
    r"amazon|msft|microsoft|nvme_card|google|cloud|block ?(stor|vol)|virtual|vdisk|ephemeral", re.IGNORECASE
)


def _reader_for(disk: DeviceMetadata, topology: Topology) -> ReadReport | None:
    """Return the function that reads this disk's report, or None if the disk must not be asked."""
    model, paths = disk.model or "", [topology.metadata.get(name, disk) for name in disk.members]
    is_remote = any(each.transport for each in (disk, *paths))
    if disk.kind != "disk" or not model or disk.path_of or is_remote:
        return None
    is_nvme = disk.name.startswith("nvme")
    if is_nvme and model == amazon.EBS_MODEL:
        return amazon.read_ebs
    if is_nvme and model.startswith(amazon.INSTANCE_STORE_MODEL):
        return amazon.read_instance_store
    if _CLOUD_MODEL.search(model):
        return None
    if is_nvme:
        return nvme.read_smart
    return smartctl.read_health if class_of(disk.name, topology.metadata) in (SSD, SPINNING) else None


def _read_if_awake(read: ReadReport, name: str, roots: Roots, _diskseq: int | None) -> DriveReport:
    """Read a drive's report, unless its driver says that it is down or asleep. `_diskseq` identifies the query."""
    if state := read_bad_state(name, roots):
        raise IosatError(f"it is {state}")
    device_dir = f"{roots.block(name)}/device"  # for NVMe, power is managed by the PCI device above this one
    if "suspended" in (read_text(f"{each}/power/runtime_status") for each in (device_dir, f"{device_dir}/device")):
        raise IosatError("it is asleep")
    return read(name, roots)


def drive_queries(topology: Topology) -> list[Query]:
    """Return one query for each drive that may be asked. The namespaces of an NVMe drive share one."""
    drives: dict[tuple[ReadReport, str], list[DeviceMetadata]] = {}
    for name, disk in topology.metadata.items():
        if read := _reader_for(disk, topology):
            drive = re.sub(r"(?<=\d)n\d+$", "", name) if read is nvme.read_smart else name
            drives.setdefault((read, drive), []).append(disk)
    return [
        Query(
            _read_if_awake, (read, disks[0].name, topology.roots, disks[0].diskseq), tuple(each.name for each in disks)
        )
        for (read, _), disks in drives.items()
    ]
