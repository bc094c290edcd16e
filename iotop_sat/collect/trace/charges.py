"""Turns one interval's rows from the BPF map into latency histograms per device and I/O totals per program."""

from __future__ import annotations

import os
from collections import defaultdict

from iotop_sat.base.histogram import Histogram
from iotop_sat.collect.mounts import Mount, mount_of, upperdir_of
from iotop_sat.collect.thread_names import thread_kind
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.rows import OPERATIONS, Charge, TraceRow, device_number
from iotop_sat.data.samples import Traced
from iotop_sat.data.traced_io import TracedIo
from iotop_sat.measure import stack
from iotop_sat.measure.cgroup_paths import unit_of


class FilesystemIndex:
    """Looks up a filesystem's devices and file paths by its major:minor number, for one version of the mount table."""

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
            mount = self._by_number[number][0]
            upperdir = upperdir_of(mount) if mount.filesystem == "overlay" else None
            holder = mount_of(upperdir, self.mounts) if upperdir else mount
            self._devices[number] = self._topology.devices_of(holder) if holder else []
        return self._devices[number]

    def path(self, row: TraceRow) -> str | None:
        """Return the path of the row's file, or None if it has none. An unknown beginning is shown as "..."."""
        path = "".join(f"/{name}" for name in row.file_names)
        if not path:
            return None
        for mount in self._by_number.get(device_number(row.filesystem), ()) if row.is_whole_path else ():
            subtree = mount.subtree.rstrip("/")
            if path.startswith(f"{subtree}/"):
                return mount.point.rstrip("/") + path.removeprefix(subtree)
        return f"...{path}"


MAX_USES = 64  # entries kept separate in one interval; those with less total latency are merged by process name


def _merged_by_name(uses: list[TracedIo]) -> list[TracedIo]:
    merged: dict[tuple[object, ...], TracedIo] = {}
    for use in uses:
        key = (use.device, use.operation, use.name, use.parent, use.unit, use.container, use.writeback)
        other = merged.get(key)
        merged[key] = use if other is None else _merged_pair(use, other)
    return list(merged.values())


def _merged_pair(one: TracedIo, other: TracedIo) -> TracedIo:
    return one._replace(
        latencies=Histogram.merged([one.latencies, other.latencies]),
        moved_bytes=one.moved_bytes + other.moved_bytes,
        stages=one.stages.plus(other.stages),
        failed=one.failed + other.failed,
        pid=one.pid if one.pid == other.pid else None,
        file=one.file if one.file == other.file else None,
        thread=one.thread if one.thread == other.thread else None,
        slowest_ns=max(one.slowest_ns, other.slowest_ns),
    )


class Charges:
    """Adds up the rows of one interval."""

    def __init__(self, topology: Topology, filesystems: FilesystemIndex) -> None:
        self.lacks_issue_times = False
        self._topology, self._filesystems = topology, filesystems
        self._latencies: defaultdict[str, defaultdict[str, list[Histogram]]] = defaultdict(lambda: defaultdict(list))
        self._uses: list[TracedIo] = []

    def add(self, charge: Charge, row: TraceRow) -> None:
        operation, latencies, metadata = OPERATIONS[charge.operation], row.latencies, self._topology.metadata
        if operation == "sync":
            devices = self._filesystems.devices(device_number(charge.number))
            affected_devices = {lower for device in devices for lower in stack.below(device, metadata)}
        else:
            disk = os.fsdecode(row.disk)
            partition = self._topology.numbers.get(device_number(charge.number), disk)
            devices, affected_devices = [partition], {disk, partition}
            is_bottom = disk in metadata and not metadata[disk].members
            self.lacks_issue_times |= is_bottom and bool(charge.name) and not row.split_requests
        if not latencies.buckets or not all(devices):  # the row was read while the BPF program was still filling it in
            return
        for device in affected_devices if operation in Traced._fields else ():
            self._latencies[device][operation].append(latencies)
        # A cache flush has no single owner: the kernel sends one for all the processes that need it at that moment.
        if operation != "flush":
            self._uses += (self._use(device, charge, row, latencies) for device in devices)

    def _use(self, device: str, charge: Charge, row: TraceRow, latencies: Histogram) -> TracedIo:
        file = self._filesystems.path(row) if charge.inode else None
        name, cgroup = os.fsdecode(charge.name), "/".join(["", *row.cgroup_names]) if charge.cgroup else ""
        return TracedIo(
            device=device,
            operation=OPERATIONS[charge.operation],  # type: ignore[arg-type]
            latencies=latencies,
            moved_bytes=row.bytes,
            stages=row.stages,
            name=name,
            pid=None if row.has_several_pids or not charge.name else row.pid,
            parent=os.fsdecode(charge.parent_name) if charge.is_young else None,
            unit=unit_of(cgroup),
            container=self._topology.containers.name_of(cgroup),
            thread=thread_kind(os.fsdecode(charge.thread_name), name),
            slowest_ns=row.slowest_ns,
            file=file,
            kernel_thread=charge.is_kernel,
            failed=row.failed,
            # If a kernel thread writes cached pages that belong to no file, that is its own metadata and not writeback.
            writeback=charge.is_writeback and (file is not None or not charge.is_kernel),
        )

    def traced(self) -> dict[str, Traced]:
        return {
            device: Traced(**{operation: Histogram.merged(parts) for operation, parts in by_operation.items()})
            for device, by_operation in self._latencies.items()
        }

    def uses(self) -> tuple[TracedIo, ...]:
        """Return the I/O of each program, with the MAX_USES entries that have the most total latency first."""
        uses = sorted(self._uses, key=lambda use: -use.latencies.total_ns)
        return (*uses[:MAX_USES], *_merged_by_name(uses[MAX_USES:]))
