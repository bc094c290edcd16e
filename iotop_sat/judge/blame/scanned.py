"""Programs from a scan of /proc, which counts a process's bytes and calls, but not by device. Shares are estimates."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.base.units import KIB
from iotop_sat.data.processes import CgroupIo, ProcessIo, ProcessScan
from iotop_sat.data.samples import SECTOR_BYTES, SystemLoad
from iotop_sat.judge.blame.program import Program
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.direction import DirectionReading


class DeviceLoad(NamedTuple):
    """A device, as a scan is set against it."""

    reading: Reading
    devices: Collection[str]  # all whose requests can meet its own
    system: SystemLoad
    new_within_s: float  # a process that is no older began with the trouble

    def is_new(self, process: ProcessIo) -> bool:
        return process.age_s is not None and process.age_s <= self.new_within_s

    @property
    def is_writing_back(self) -> bool:
        """Writes do a third of the waiting, and a second's worth or more is dirty or on its way."""
        write, pending_bytes = self.reading.write, (self.system.dirty_bytes or 0) + (self.system.writeback_bytes or 0)
        has_backlog = pending_bytes >= max(write.bytes_per_s or 0, policy.MIN_WRITEBACK_BYTES)
        return has_backlog and write.waiting > self.reading.read.waiting / 2


PAGE_BYTES = 4 * KIB
READAHEAD_BYTES = 128 * KIB  # one large call becomes requests of about this size, or larger
ELSEWHERE = 1.5  # with several devices open, a process that moves this much more than one is using another
SURE_SHARE = 0.9  # of a process's bytes, as a scan and an interval do not cover the same time
SIZE_SLACK = 1.01  # a stray tiny request takes the mean just below the size of all the others


class _ProcessLoad(NamedTuple):
    """What one process asks of one direction of the device."""

    iops: float = 0.0
    share: float = 0.0


def _small_request_bytes(mean_bytes: float) -> float:
    """A mean below a page shows that some requests are smaller still. Their size is as a rule a power of two."""
    return min(PAGE_BYTES, 2.0 ** math.floor(math.log2(SIZE_SLACK * mean_bytes)))


def _others_iops(of_bytes: float, bytes_per_s: float, mean_bytes: float, may_be_tiny: bool) -> float:
    """The most requests that others can have made, if one process moves this share of the device's bytes."""
    as_small = (1 - SURE_SHARE * of_bytes) * bytes_per_s / _small_request_bytes(mean_bytes)
    return max(as_small, (1 - of_bytes) * bytes_per_s / SECTOR_BYTES) if may_be_tiny else as_small


def _part(
    bytes_per_s: float, calls_per_s: float | None, direction: DirectionReading, has_other_devices: bool
) -> _ProcessLoad:
    if not (bytes_per_s and direction.iops and direction.bytes_per_s and direction.size_bytes):
        return _ProcessLoad()
    if has_other_devices and bytes_per_s > ELSEWHERE * direction.bytes_per_s:
        return _ProcessLoad()
    of_bytes = min(1.0, bytes_per_s / direction.bytes_per_s)
    # Calls that move too few bytes each are mostly served by the cache, and say nothing of requests.
    if calls_per_s is None or bytes_per_s < calls_per_s * min(PAGE_BYTES, direction.size_bytes) / 2:
        return _ProcessLoad(of_bytes * direction.iops, of_bytes)
    # Asynchronous I/O makes no calls that are counted. But the bytes left to others are only so many requests.
    # Where its own calls can account for its bytes, the rest may be a flood of tiny requests. Writes go by the page
    # unless their mean shows otherwise.
    is_accounted_for = bytes_per_s <= calls_per_s * READAHEAD_BYTES
    may_be_tiny = is_accounted_for and (direction.name == "read" or direction.size_bytes < PAGE_BYTES)
    others_iops = _others_iops(of_bytes, direction.bytes_per_s, direction.size_bytes, may_be_tiny)
    least_iops = max(
        calls_per_s, bytes_per_s / max(READAHEAD_BYTES, direction.size_bytes), direction.iops - others_iops
    )
    iops = min(direction.iops, least_iops)
    of_requests = iops / direction.iops
    return _ProcessLoad(iops, min(of_requests, of_bytes) if direction.name == "write" else of_requests)  # writes merge


_WRITING_SITES = ("writeback", "request", "queue-limit", None)
_COMMITTING_SITES = ("journal", "flush")


def _written_bytes_per_s(process: ProcessIo, scene: DeviceLoad) -> float:
    """Pages are counted when they are dirtied. A new writer that now waits for its own did that before the scan."""
    is_its_own = process.waits_in == "dirty" or (process.waits_in in _WRITING_SITES and scene.is_new(process))
    is_held = process.blocked_threads and is_its_own and scene.is_writing_back
    return max(process.write_bytes_per_s or 0, (process.lifetime_write_bytes_per_s or 0) if is_held else 0)


def _program(process: ProcessIo, scene: DeviceLoad) -> Program:
    reading, is_known = scene.reading, bool(process.read_devices or process.write_devices)

    def part(
        bytes_per_s: float, calls_per_s: float | None, direction: DirectionReading, opened: Sequence[str]
    ) -> _ProcessLoad:
        here = [name in scene.devices for name in (opened if is_known else process.devices)]
        return (
            _part(bytes_per_s, calls_per_s, direction, has_other_devices=not all(here)) if any(here) else _ProcessLoad()
        )

    read = part(process.read_bytes_per_s or 0, process.read_calls_per_s, reading.read, process.read_devices)
    write = part(_written_bytes_per_s(process, scene), process.write_calls_per_s, reading.write, process.write_devices)
    waiting = reading.read.waiting + reading.write.waiting
    shares = (read.share * reading.read.waiting, write.share * reading.write.waiting)
    is_estimable = bool(process.devices) and process.read_bytes_per_s is not None and waiting > 0
    return Program(
        name=process.name,
        pid=None if process.parent else process.pid,
        role=process.role,
        parent=process.parent,
        user=process.user,
        unit=process.unit,
        command=process.command,
        file=next((path for device, path in process.only_files if device in scene.devices), None),
        kernel_thread=process.kernel_thread,
        is_device_inferred=process.inferred,
        is_device_unknown=not process.devices,
        share=sum(shares) / waiting if is_estimable else None,
        iops=read.iops + write.iops if is_estimable else None,
        read_bytes_per_s=process.read_bytes_per_s,
        write_bytes_per_s=process.write_bytes_per_s,
        writeback=scene.is_writing_back and shares[1] > shares[0],
        syncs=process.waits_in in _COMMITTING_SITES,
        discards=process.waits_in == "discard",
        is_new=scene.is_new(process),
        blocked_threads=process.blocked_threads,
        waits_in=process.waits_in,
    )


_JOURNAL_THREAD = re.compile(r"jbd2/(.+)-\d*|xfsaild/(.+)")


def _may_be_there(process: ProcessIo, scene: DeviceLoad) -> bool:
    """A process whose device is unknown may be on any."""
    if process.kernel_thread and (journal := _JOURNAL_THREAD.fullmatch(process.name)):
        return (journal[1] or journal[2]) in scene.devices
    return not process.devices or any(name in scene.devices for name in process.devices)


def scanned_programs(who: ProcessScan, scene: DeviceLoad) -> list[Program]:
    """Heaviest first."""
    programs = [_program(process, scene) for process in (*who.brief, *who.processes) if _may_be_there(process, scene)]
    return sorted(programs, key=lambda program: (-(program.share or 0), -program.moved_bytes_per_s))


def heavy_cgroup(who: ProcessScan, scene: DeviceLoad) -> CgroupIo | None:
    """Any user can read a cgroup's counters. They are of requests before they are merged."""
    reading = scene.reading
    iops = sum(direction.iops or 0 for direction in reading.directions)
    heavy = (
        cgroup
        for cgroup in who.cgroups
        if cgroup.device in scene.devices
        and cgroup.iops >= policy.DOMINANT_SHARE * iops
        and cgroup.moved_bytes_per_s >= policy.DOMINANT_SHARE * reading.bytes_per_s
    )
    return max(heavy, key=lambda cgroup: cgroup.moved_bytes_per_s, default=None)
