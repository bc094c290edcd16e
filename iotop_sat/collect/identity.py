"""Names for a device that outlast a reboot. Reading a virtio serial sends a request, so use a child process."""

from __future__ import annotations

import os
from collections.abc import Iterable

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.sysfs import parent_of
from iotop_sat.measure import stack

# The driver makes these up from the model and the serial number, which hypervisors give alike to every guest.
_MADE_UP_WWIDS = ("t10.", "nvme.")
_VPD_HEADER_CHARS = 4


def safest_first(names: Iterable[str]) -> list[str]:
    """Only a virtio disk is asked for its serial, and so blocks if it is hung."""
    return sorted(names, key=lambda name: name.startswith("vd"))


def read_identities(name: str, roots: Roots) -> list[str]:
    """The one to save under, and then any that earlier releases saved it under."""
    folder = roots.block(name)
    if number := read_text(f"{folder}/partition"):
        return [f"{disk} partition {number}" for disk in read_identities(parent_of(folder), roots)]
    # What is unique on one machine at best names it, as a home directory may be shared between several.
    host = f"host {os.uname().nodename}"
    route = f" path {name}" if stack.nvme_head_of(name) else ""  # every path to an NVMe namespace shares its wwid
    for attribute in ("dm/uuid", "md/uuid", "wwid", "device/wwid"):
        if value := read_text(f"{folder}/{attribute}"):
            anywhere = f"{attribute} {value}{route}"
            return [f"{host} {anywhere}", anywhere] if value.startswith(_MADE_UP_WWIDS) else [anywhere]
    for attribute in ("loop/backing_file", "serial", "device/serial", "dm/name"):
        if value := read_text(f"{folder}/{attribute}"):
            return [f"{host} {attribute} {value}"]
    by_name = f"{host} name {name} sectors {read_text(f'{folder}/size')}"
    scsi_serial = (read_text(f"{folder}/device/vpd_pg80") or "")[_VPD_HEADER_CHARS:].strip("\0 ")
    return [f"{host} device/vpd_pg80 {scsi_serial}", by_name] if scsi_serial else [by_name]
