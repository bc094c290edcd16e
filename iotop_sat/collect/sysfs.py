"""Reads device metadata from sysfs: what each device is, how devices are stacked, and where they are mounted."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from iotop_sat.collect.files import Roots, list_directory, read_int, read_text
from iotop_sat.collect.mounts import Mount, mount_of
from iotop_sat.data.metadata import DeviceKind, DeviceMetadata
from iotop_sat.data.samples import SECTOR_BYTES
from iotop_sat.measure import stack

MAX_MOUNTS = 16  # for one device; a container host binds the same filesystem hundreds of times


def read_diskseq(name: str, roots: Roots) -> int | None:
    """Return the disk sequence number (Linux 5.15), which changes for each new disk, medium or loop backing file."""
    return read_int(f"{roots.block(name)}/diskseq")


def is_unplugged(mount: Mount, roots: Roots) -> bool:
    """Return whether the mount's device is missing from sysfs.

    A container may hide all devices, so a device counts as missing only if others are visible.
    """
    numbers = list_directory(f"{roots.sys}/dev/block")
    return bool(numbers) and mount.number not in numbers


def parent_of(directory: str) -> str:
    return os.path.basename(os.path.dirname(os.path.realpath(directory))).replace("!", "/")


def _chosen(options: str | None) -> str | None:
    """
    >>> _chosen("mq-deadline [bfq] none"), _chosen("none")
    ('bfq', 'none')
    """
    if not options:
        return None
    _, _, after_bracket = options.partition("[")
    chosen, _, _ = after_bracket.partition("]")
    return chosen or options


def _kind_of(name: str, members: tuple[str, ...]) -> DeviceKind:
    if name.startswith("loop"):
        return "loop"
    if members:
        return "stacked"
    return "path" if stack.nvme_head_of(name) else "disk"


def _fallback_model(name: str, directory: str) -> str | None:
    """Return a description for a device that has no model: a loop device's backing file, or "virtio"."""
    if name.startswith("loop"):
        return read_text(f"{directory}/loop/backing_file")
    return "virtio" if name.startswith("vd") else None


def _read_rotational(name: str, directory: str) -> bool | None:
    # The flag is unreliable here: every virtio disk reports 1, and a loop device copies its backing disk's flag.
    if name.startswith(("vd", "loop")):
        return None
    flag = read_int(f"{directory}/queue/rotational")
    return None if flag is None else bool(flag)


# The directory that each SCSI transport adds to a disk's path in sysfs.
_SCSI_TRANSPORTS = {"fc": r"/rport-\d+:", "iscsi": r"/session\d+/target", "usb": r"/usb\d+/"}


def _read_transport(directory: str) -> str | None:
    """Return how a disk is attached, or None if it is attached directly, by PCIe, SATA or SAS."""
    if nvme_transport := read_text(f"{directory}/device/transport"):
        return None if nvme_transport == "pcie" or nvme_transport.startswith("apple") else nvme_transport
    path = os.path.realpath(directory)
    return next((name for name, pattern in _SCSI_TRANSPORTS.items() if re.search(pattern, path)), None)


def is_dm_multipath(name: str, roots: Roots) -> bool:
    return (read_text(f"{roots.block(name)}/dm/uuid") or "").startswith("mpath-")


class DriverInfo(NamedTuple):
    """Device metadata that the driver provides under a lock, so reading it can block.

    A process that changes a hung disk's settings holds that lock until the disk responds.
    """

    model: str | None = None
    rotational: bool | None = None
    scheduler: str | None = None
    write_cache: str | None = None
    counts_requests: bool = True


def read_driver_info(name: str, roots: Roots) -> DriverInfo:
    """Read the driver's attributes. This can block, so call it only in a child process."""
    directory = roots.block(name)
    return DriverInfo(
        model=read_text(f"{directory}/device/model") or read_text(f"{directory}/md/level"),
        rotational=_read_rotational(name, directory),
        scheduler=_chosen(read_text(f"{directory}/queue/scheduler")),
        write_cache=read_text(f"{directory}/queue/write_cache"),
        counts_requests=name.startswith(("ram", "zram")) or read_int(f"{directory}/queue/iostats") != 0,
    )


def with_driver_info(metadata: DeviceMetadata, driver_info: DriverInfo) -> DeviceMetadata:
    return metadata._replace(
        model=driver_info.model or metadata.model,
        rotational=driver_info.rotational,
        scheduler=driver_info.scheduler,
        write_cache=driver_info.write_cache,
        accounted=bool(metadata.members) or driver_info.counts_requests,
    )


def read_metadata(name: str, names: Collection[str], roots: Roots) -> DeviceMetadata:
    """Return the metadata of one device that can be read without any risk of blocking.

    `with_driver_info`, `with_paths` and `with_mounts` add the rest.
    """
    directory = roots.block(name)
    if not os.path.isdir(directory):
        return stack.guess_metadata(name, names)
    sectors = read_int(f"{directory}/size")
    size_bytes = None if sectors is None else sectors * SECTOR_BYTES
    if os.path.exists(f"{directory}/partition"):
        return DeviceMetadata(
            name, kind="partition", size_bytes=size_bytes, members=(parent_of(directory),), is_counted_below=True
        )

    members = tuple(member.replace("!", "/") for member in list_directory(f"{directory}/slaves"))
    return DeviceMetadata(
        name,
        kind=_kind_of(name, members),
        label=read_text(f"{directory}/dm/name") if members else None,
        model=_fallback_model(name, directory),
        size_bytes=size_bytes,
        members=members,
        is_counted_below=bool(members),
        diskseq=read_diskseq(name, roots),
        transport=None if members else _read_transport(directory),
    )


def with_paths(devices: Mapping[str, DeviceMetadata], roots: Roots) -> dict[str, DeviceMetadata]:
    """Join NVMe heads to their paths, and mark the paths of each multipath device."""
    metadata = dict(devices)
    for name in devices:
        head = stack.nvme_head_of(name)
        if head and head in metadata:
            metadata[head] = metadata[head]._replace(members=(*metadata[head].members, name), is_counted_below=True)
    for name, device in metadata.items():
        paths = [metadata[member] for member in device.members if member in metadata]
        # A local NVMe drive may have a head with a single path, and that path is then simply the drive.
        is_nvme_multipath = any(path.kind == "path" and (path.transport or len(paths) > 1) for path in paths)
        if is_nvme_multipath or (device.kind == "stacked" and is_dm_multipath(name, roots)):
            metadata.update((path.name, path._replace(path_of=name)) for path in paths)
    return metadata


def with_numbers(devices: Mapping[str, DeviceMetadata], names: Mapping[str, str]) -> dict[str, DeviceMetadata]:
    """Give each device its number. `names` maps `major:minor` to a name."""
    numbers = {name: number for number, name in names.items()}
    return {name: device._replace(number=numbers.get(name)) for name, device in devices.items()}


_NOTED_OPTIONS = ("discard", "discard=sync", "discard=async", "data=journal")


def with_mounts(
    devices: Mapping[str, DeviceMetadata], mounts: list[Mount], devices_of: Callable[[Mount], list[str]]
) -> dict[str, DeviceMetadata]:
    """Give each device its own filesystem, and the mounts of everything above it."""
    metadata = dict(devices)
    points: dict[str, list[str]] = {}
    visible = {mount.point: mount for mount in mounts}.values()
    for mount in sorted(visible, key=lambda mount: (mount.subtree != "/", len(mount.point))):
        for top in devices_of(mount):
            if top in metadata and metadata[top].filesystem is None:
                options = tuple(each for each in mount.options.split(",") if each in _NOTED_OPTIONS)
                metadata[top] = metadata[top]._replace(filesystem=mount.filesystem, mount_options=options)
            for name in stack.below(top, metadata):
                if mount.point not in points.setdefault(name, []):
                    points[name].append(mount.point)

    for name, device in metadata.items():
        backing = mount_of(device.model, mounts) if device.kind == "loop" and device.model else None
        is_counted_below = device.is_counted_below or bool(backing and devices_of(backing))
        metadata[name] = device._replace(
            mounts=tuple(points.get(name, ())[:MAX_MOUNTS]), is_counted_below=is_counted_below
        )
    return metadata
