"""From one interval's rows to each device's histograms, and each program's uses."""

from __future__ import annotations

import os
from collections import defaultdict

from iotop_sat.base.histogram import Histogram
from iotop_sat.collect.cgroups import unit_of
from iotop_sat.collect.mounts import Mount, devices_of
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.rows import OPERATIONS, Charge, TraceRow, device_number
from iotop_sat.data.samples import Traced
from iotop_sat.data.traced_io import TracedIo
from iotop_sat.measure import stack


class Filesystems:
    """Knows the paths and the devices of filesystems by their numbers, for one state of the mounts."""

    def __init__(self, topology: Topology) -> None:
        self.mounts = topology.mounts
        self._topology = topology
        self._by_number: defaultdict[str, list[Mount]] = defaultdict(list)
        self._devices: dict[str, list[str]] = {}
        for mount in sorted(topology.mounts, key=lambda mount: len(mount.subtree)):
            self._by_number[mount.number].append(mount)

    def devices(self, number: str) -> list[str]:
        if number in self._topology.numbers:
            return [self._topology.numbers[number]]
        if number not in self._by_number:
            return []
        if number not in self._devices:
            self._devices[number] = devices_of(self._by_number[number][0], self._topology.numbers, self._topology.roots)
        return self._devices[number]

    def path(self, row: TraceRow) -> str | None:
        """With dots for what is unknown of its beginning."""
        path = "".join(f"/{name}" for name in row.file_names)
        if not path:
            return None
        for mount in self._by_number.get(device_number(row.filesystem), ()) if row.is_whole_path else ():
            subtree = mount.subtree.rstrip("/")
            if path.startswith(f"{subtree}/"):
                return mount.point.rstrip("/") + path.removeprefix(subtree)
        return f"...{path}"


MAX_USES = 64  # that are told apart in one interval; the lesser ones are joined by name


def _joined_by_name(uses: list[TracedIo]) -> list[TracedIo]:
    joined: dict[tuple[object, ...], TracedIo] = {}
    for use in uses:
        key = (use.device, use.operation, use.name, use.parent, use.unit, use.writeback)
        other = joined.get(key)
        joined[key] = use if other is None else _as_one(use, other)
    return list(joined.values())


def _as_one(one: TracedIo, other: TracedIo) -> TracedIo:
    return one._replace(
        latencies=Histogram.merged([one.latencies, other.latencies]),
        moved_bytes=one.moved_bytes + other.moved_bytes,
        stages=one.stages.plus(other.stages),
        failed=one.failed + other.failed,
        pid=one.pid if one.pid == other.pid else None,
        file=one.file if one.file == other.file else None,
    )


class Charges:
    """Adds up the rows of one interval."""

    def __init__(self, topology: Topology, filesystems: Filesystems) -> None:
        self.has_unsplit_requests = False
        self._topology, self._filesystems = topology, filesystems
        self._waits: defaultdict[str, defaultdict[str, list[Histogram]]] = defaultdict(lambda: defaultdict(list))
        self._uses: list[TracedIo] = []

    def add(self, charge: Charge, row: TraceRow) -> None:
        operation, latencies, metadata = OPERATIONS[charge.operation], row.latencies, self._topology.metadata
        if operation == "sync":
            devices = self._filesystems.devices(device_number(charge.number))
            felt_on = {lower for device in devices for lower in stack.below(device, metadata)}
        else:
            disk = os.fsdecode(row.disk)
            partition = self._topology.numbers.get(device_number(charge.number), disk)
            devices, felt_on = [partition], {disk, partition}
            is_bottom = disk in metadata and not metadata[disk].members
            self.has_unsplit_requests |= is_bottom and bool(charge.name) and not row.split_requests
        if not latencies.buckets or not all(devices):  # it was being made just as it was taken
            return
        for device in felt_on if operation in Traced._fields else ():
            self._waits[device][operation].append(latencies)
        if operation != "flush":  # the kernel makes one for all who ask at that moment
            self._uses += (self._use(device, charge, row, latencies) for device in devices)

    def _use(self, device: str, charge: Charge, row: TraceRow, latencies: Histogram) -> TracedIo:
        file = self._filesystems.path(row) if charge.inode else None
        return TracedIo(
            device=device,
            operation=OPERATIONS[charge.operation],  # type: ignore[arg-type]
            latencies=latencies,
            moved_bytes=row.bytes,
            stages=row.stages,
            name=os.fsdecode(charge.name),
            pid=None if row.has_several_pids or not charge.name else row.pid,
            parent=os.fsdecode(charge.parent_name) if charge.is_young else None,
            unit=unit_of("/".join(["", *row.cgroup_names])) if charge.cgroup else None,
            file=file,
            kernel_thread=charge.is_kernel,
            failed=row.failed,
            # A kernel thread that writes cached pages of no file is writing its own metadata.
            writeback=charge.is_writeback and (file is not None or not charge.is_kernel),
        )

    def traced(self) -> dict[str, Traced]:
        return {
            device: Traced(**{operation: Histogram.merged(parts) for operation, parts in by_operation.items()})
            for device, by_operation in self._waits.items()
        }

    def uses(self) -> tuple[TracedIo, ...]:
        uses = sorted(self._uses, key=lambda use: -use.latencies.total_ns)
        return (*uses[:MAX_USES], *_joined_by_name(uses[MAX_USES:]))
