"""All that is worth knowing of the few processes that matter."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Sequence
from typing import NamedTuple

from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.collect import cgroups, processes
from iotop_sat.collect.cgroups import Hierarchy
from iotop_sat.collect.open_files import OpenFile, mapped_by, opened_by
from iotop_sat.collect.process_roles import role_in
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.users import Users
from iotop_sat.data.processes import CgroupIo, ProcessIo
from iotop_sat.measure import stack

MEMORY_TIMEOUT_S = 0.1


class _FromMemory(NamedTuple):
    command: str = ""
    mapped: tuple[OpenFile, ...] = ()


class Describer:
    """Owns the thread that reads processes' memory: the one most worth naming may be the one that blocks the reader."""

    def __init__(self, topology: Topology, hierarchy: Hierarchy | None, users: Users) -> None:
        self._topology, self._users = topology, users
        self._controller = "" if hierarchy and hierarchy.unified else "blkio"
        self._from_memory: dict[tuple[int, str], _FromMemory] = {}
        self._reader: threading.Thread | None = None

    def read_memory(self, kept: Sequence[ProcessIo], faulting: Collection[int]) -> None:
        """Each time, since a title changes with what the process does. What is not read in time stays as it was."""
        if self._reader and self._reader.is_alive():
            return
        keys, topology = [(process.pid, process.name) for process in kept if not process.kernel_thread], self._topology
        self._from_memory = found = {key: self._from_memory[key] for key in keys if key in self._from_memory}

        def read() -> None:
            for pid, name in keys:
                mapped = mapped_by(pid, topology.numbers, topology.roots) if pid in faulting else ()
                found[pid, name] = _FromMemory(processes.command_of(pid), tuple(mapped))

        with contextlib.suppress(OutOfResourcesError):
            self._reader = start_thread(read, "memory")
            self._reader.join(MEMORY_TIMEOUT_S)

    def described(self, process: ProcessIo, pids: Sequence[int], groups: Sequence[CgroupIo]) -> ProcessIo:
        """`pids` are where to look for its files: its own, or those of the children that it stands for."""
        topology, pid = self._topology, process.pid
        own_memory = None if process.parent else self._from_memory.get((pid, process.name))
        command, mapped = own_memory or _FromMemory()
        paths = cgroups.cgroups_of(pid, topology.roots)
        files = [*mapped, *(file for each in pids for file in opened_by(each, topology.numbers, topology.roots))]
        counted = {group.device for group in groups if group.path == paths.get(self._controller)}
        uid = processes.uid_of(pid)
        return self._placed(process, files, counted)._replace(
            user=None if uid is None else self._users.name_of(uid),
            command=command,
            role=role_in(command),
            unit=cgroups.unit_of_process(pid, topology.roots),
            only_files=_only_files(files),
        )

    def _placed(self, process: ProcessIo, files: list[OpenFile], counted: set[str]) -> ProcessIo:
        """`counted` are the devices that its cgroup has used. They are proof only if they are one set of disks."""
        metadata = self._topology.metadata
        if process.moved_bytes_per_s and len({tuple(stack.disks_of(name, metadata)) for name in counted}) == 1:
            return process._replace(devices=tuple(sorted(counted)), inferred=False)
        files = [file for file in files if counted.intersection(stack.below(file.device, metadata))] or files
        return process._replace(
            devices=tuple(sorted({file.device for file in files} or counted)),
            read_devices=tuple(sorted({file.device for file in files if file.is_read})),
            write_devices=tuple(sorted({file.device for file in files if file.is_written})),
        )


def _only_files(files: list[OpenFile]) -> tuple[tuple[str, str], ...]:
    paths: dict[str, set[str]] = {}
    for file in files:
        paths.setdefault(file.device, set()).add(file.path)
    return tuple((device, min(each)) for device, each in sorted(paths.items()) if len(each) == 1)
