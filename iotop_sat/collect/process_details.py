"""Adds the user, command line, unit, files and devices to the few processes that a scan selects."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Sequence
from typing import NamedTuple

from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.collect import cgroups, processes, zpool
from iotop_sat.collect.open_files import OpenFile, mapped_by, opened_by
from iotop_sat.collect.process_roles import role_in
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.users import Users
from iotop_sat.data.processes import CgroupIo, ProcessIo
from iotop_sat.measure import stack

MEMORY_TIMEOUT_S = 0.1


class _MemoryDetails(NamedTuple):
    """The details that can only be read by taking a process's mmap lock."""

    command: str = ""
    mapped: tuple[OpenFile, ...] = ()


class Describer:
    """Looks up the details of selected processes.

    Command lines and mappings are read in a separate thread. The process that matters most may be stuck in a page
    fault, which blocks whoever reads its memory.
    """

    def __init__(self, topology: Topology, users: Users) -> None:
        self._topology, self._users = topology, users
        self._memory_details: dict[tuple[int, str], _MemoryDetails] = {}
        self._reader: threading.Thread | None = None

    def read_memory(self, kept: Sequence[ProcessIo], faulting: Collection[int]) -> None:
        """Read the command line of each process in `kept`, and the mapped files of those in `faulting`.

        This is repeated on every scan, because a process may change its title to show what it is doing. A process that
        is not read within MEMORY_TIMEOUT_S keeps its previous details.
        """
        if self._reader and self._reader.is_alive():
            return
        keys, topology = [(process.pid, process.name) for process in kept if not process.kernel_thread], self._topology
        self._memory_details = found = {key: self._memory_details[key] for key in keys if key in self._memory_details}

        def read() -> None:
            for pid, name in keys:
                mapped = mapped_by(pid, topology.numbers, topology.roots) if pid in faulting else ()
                found[pid, name] = _MemoryDetails(processes.command_of(pid), tuple(mapped))

        with contextlib.suppress(OutOfResourcesError):
            self._reader = start_thread(read, "memory")
            self._reader.join(MEMORY_TIMEOUT_S)

    def describe(self, process: ProcessIo, pids: Sequence[int], groups: Sequence[CgroupIo]) -> ProcessIo:
        """Return `process` with its details added.

        `pids` are the processes whose open files are inspected: the process itself, or the short-lived children that it
        represents.
        """
        topology, pid = self._topology, process.pid
        own_memory = None if process.parent else self._memory_details.get((pid, process.name))
        command, mapped = own_memory or _MemoryDetails()
        cgroup = cgroups.io_cgroup_of(pid, topology.roots)
        opened = (opened_by(each, topology.numbers, topology.roots, topology.devices_of) for each in pids)
        files = [*mapped, *(file for each in opened for file in each)]
        cgroup_devices = {group.device for group in groups if group.path == cgroup}
        uid = processes.uid_of(pid)
        if process.read_bytes_per_s and self._may_read_from_zfs_cache(files):
            process = process._replace(read_bytes_per_s=None, read_calls_per_s=None)
        return self._with_devices(process, files, cgroup_devices)._replace(
            user=None if uid is None else self._users.name_of(uid),
            command=command,
            role=role_in(command),
            unit=cgroups.unit_of_process(pid, topology.roots),
            only_files=_only_files(files),
            cgroup=cgroup,
            container=topology.containers.name_of(cgroup),
            direct_devices=_direct_devices(files),
        )

    def _may_read_from_zfs_cache(self, files: list[OpenFile]) -> bool:
        """Return whether reads of these files count as disk reads even when ZFS serves them from memory."""
        topology = self._topology
        members = {name for pool in topology.pools for name in topology.pool_status(pool).members}
        is_on_zfs = any(file.is_read and file.device in members for file in files)
        return is_on_zfs and zpool.counts_cached_reads(topology.roots)

    def _with_devices(self, process: ProcessIo, files: list[OpenFile], cgroup_devices: set[str]) -> ProcessIo:
        """Return `process` with the devices that it uses.

        `cgroup_devices` are the devices that its cgroup did I/O on. They are conclusive only if they are all on the
        same set of disks. Otherwise the devices are inferred from `files`.
        """
        metadata = self._topology.metadata
        if process.moved_bytes_per_s and len({tuple(stack.disks_of(name, metadata)) for name in cgroup_devices}) == 1:
            return process._replace(devices=tuple(sorted(cgroup_devices)), inferred=False)
        files = [file for file in files if cgroup_devices.intersection(stack.below(file.device, metadata))] or files
        return process._replace(
            devices=tuple(sorted({file.device for file in files} or cgroup_devices)),
            read_devices=tuple(sorted({file.device for file in files if file.is_read})),
            write_devices=tuple(sorted({file.device for file in files if file.is_written})),
        )


def _direct_devices(files: list[OpenFile]) -> tuple[str, ...]:
    written = [file for file in files if file.is_written]
    return tuple(sorted({file.device for file in written} - {file.device for file in written if not file.is_direct}))


def _only_files(files: list[OpenFile]) -> tuple[tuple[str, str], ...]:
    """Return (device, path) for each device on which the process has exactly one file."""
    paths: dict[str, set[str]] = {}
    for file in files:
        paths.setdefault(file.device, set()).add(file.path)
    return tuple((device, min(each)) for device, each in sorted(paths.items()) if len(each) == 1)
