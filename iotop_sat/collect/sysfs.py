"""What sysfs says each device is, how the devices are stacked, and where they are mounted."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import NamedTuple

from iotop_sat.collect.files import Roots, names_in, read_int, read_text
from iotop_sat.collect.mounts import Mount, devices_of, mount_of
from iotop_sat.data.metadata import DeviceKind, DeviceMetadata
from iotop_sat.data.samples import SECTOR_BYTES
from iotop_sat.measure import stack

MAX_MOUNTS = 16  # for one device; a container host binds the same filesystem hundreds of times


def read_diskseq(name: str, roots: Roots) -> int | None:
    """Differs for each new disk, medium or loop backing file (Linux 5.15)."""
    return read_int(f"{roots.block(name)}/diskseq")


def is_unplugged(mount: Mount, roots: Roots) -> bool:
    """A container may only be hiding the device, so the others must be in sight."""
    numbers = names_in(f"{roots.sys}/dev/block")
    return bool(numbers) and mount.number not in numbers


def parent_of(folder: str) -> str:
    return os.path.basename(os.path.dirname(os.path.realpath(folder))).replace("!", "/")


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


def _plain_model(name: str, folder: str) -> str | None:
    """What best says what a device is, if it has no model."""
    if name.startswith("loop"):
        return read_text(f"{folder}/loop/backing_file")
    return "virtio" if name.startswith("vd") else None


def _read_rotational(name: str, folder: str) -> bool | None:
    # Every virtio disk claims to rotate, and a loop device repeats what its backing disk claims.
    if name.startswith(("vd", "loop")):
        return None
    claimed = read_int(f"{folder}/queue/rotational")
    return None if claimed is None else bool(claimed)


class DriverInfo(NamedTuple):
    """The facts that a driver gives under a lock. Whoever retunes a hung disk holds that lock until it answers."""

    model: str | None = None
    rotational: bool | None = None
    scheduler: str | None = None
    write_cache: str | None = None
    counts_requests: bool = True


def read_driver_info(name: str, roots: Roots) -> DriverInfo:
    """Call it only in a child process."""
    folder = roots.block(name)
    return DriverInfo(
        model=read_text(f"{folder}/device/model") or read_text(f"{folder}/md/level"),
        rotational=_read_rotational(name, folder),
        scheduler=_chosen(read_text(f"{folder}/queue/scheduler")),
        write_cache=read_text(f"{folder}/queue/write_cache"),
        counts_requests=name.startswith(("ram", "zram")) or read_int(f"{folder}/queue/iostats") != 0,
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
    """One device by itself, as far as can be read with no risk. `with_driver_info` and `with_surroundings` add the rest."""
    folder = roots.block(name)
    if not os.path.isdir(folder):
        return stack.guess_metadata(name, names)
    sectors = read_int(f"{folder}/size")
    size_bytes = None if sectors is None else sectors * SECTOR_BYTES
    if os.path.exists(f"{folder}/partition"):
        return DeviceMetadata(
            name, kind="partition", size_bytes=size_bytes, members=(parent_of(folder),), passes_on=True
        )

    members = tuple(member.replace("!", "/") for member in names_in(f"{folder}/slaves"))
    return DeviceMetadata(
        name,
        kind=_kind_of(name, members),
        label=read_text(f"{folder}/dm/name") if members else None,
        model=_plain_model(name, folder),
        size_bytes=size_bytes,
        members=members,
        passes_on=bool(members),
        diskseq=read_diskseq(name, roots),
    )


def with_surroundings(
    devices: Mapping[str, DeviceMetadata], mounts: list[Mount], numbers: Mapping[str, str], roots: Roots
) -> dict[str, DeviceMetadata]:
    """Join NVMe heads to their paths, and give each device the mounts of everything above it."""
    metadata = dict(devices)
    for name in devices:
        head = stack.nvme_head_of(name)
        if head and head in metadata:
            metadata[head] = metadata[head]._replace(members=(*metadata[head].members, name), passes_on=True)

    points: dict[str, list[str]] = {}
    visible = {mount.point: mount for mount in mounts}.values()
    for mount in sorted(visible, key=lambda mount: (mount.subtree != "/", len(mount.point))):
        for top in devices_of(mount, numbers, roots):
            for name in stack.below(top, metadata):
                if mount.point not in points.setdefault(name, []):
                    points[name].append(mount.point)

    for name, device in metadata.items():
        backing = mount_of(device.model, mounts) if device.kind == "loop" and device.model else None
        passes_on = device.passes_on or bool(backing and devices_of(backing, numbers, roots))
        metadata[name] = device._replace(mounts=tuple(points.get(name, ())[:MAX_MOUNTS]), passes_on=passes_on)
    return metadata
