"""Device identities that survive a reboot.

Reading a virtio disk's serial number sends a request to the disk, so read identities in a child process.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.sysfs import parent_of
from iotop_sat.measure import stack

# The driver builds these WWIDs from the model and serial number, which a hypervisor may repeat in every guest.
_SYNTHETIC_WWIDS = ("t10.", "nvme.")
_VPD_HEADER_CHARS = 4


def virtio_last(names: Iterable[str]) -> list[str]:
    """Sort virtio disks last. Only they receive a request for their serial number, which blocks if the disk is hung."""
    return sorted(names, key=lambda name: name.startswith("vd"))


def read_identities(name: str, roots: Roots) -> list[str]:
    """Return the identity to save the device's baseline under, followed by any that earlier releases used."""
    directory = roots.block(name)
    if number := read_text(f"{directory}/partition"):
        return [f"{disk} partition {number}" for disk in read_identities(parent_of(directory), roots)]
    # An identity that is not globally unique includes the host name, because hosts may share a home directory.
    host = f"host {os.uname().nodename}"
    # All paths to an NVMe namespace have the same WWID.
    path_suffix = f" path {name}" if stack.nvme_head_of(name) else ""
    for attribute in ("dm/uuid", "md/uuid", "wwid", "device/wwid"):
        if value := read_text(f"{directory}/{attribute}"):
            global_id = f"{attribute} {value}{path_suffix}"
            return [f"{host} {global_id}", global_id] if value.startswith(_SYNTHETIC_WWIDS) else [global_id]
    for attribute in ("loop/backing_file", "serial", "device/serial", "dm/name"):
        if value := read_text(f"{directory}/{attribute}"):
            return [f"{host} {attribute} {value}"]
    by_name = f"{host} name {name} sectors {read_text(f'{directory}/size')}"
    scsi_serial = (read_text(f"{directory}/device/vpd_pg80") or "")[_VPD_HEADER_CHARS:].strip("\0 ")
    return [f"{host} device/vpd_pg80 {scsi_serial}", by_name] if scsi_serial else [by_name]
