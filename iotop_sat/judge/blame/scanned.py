"""Builds programs from a scan of /proc. It counts bytes and system calls but not by device, so shares are estimates."""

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
    """The device's figures that the processes of a scan are compared with."""

    reading: Reading
    devices: Collection[str]  # this device, and every device that shares a disk with it
    system: SystemLoad
    new_within_s: float  # a process up to this age started with the problem

    def is_new(self, process: ProcessIo, is_buffered: bool) -> bool:
        """Return whether the process started with the problem. Buffered writes reach the disk only after a delay."""
        max_age_s = self.new_within_s + (policy.DIRTY_EXPIRY_S if is_buffered else 0)
        return process.age_s is not None and process.age_s <= max_age_s

    @property
    def is_writing_back(self) -> bool:
        """Return whether writes are over 1/3 of the queue depth, with at least 1 s of writes dirty or in writeback."""
        write, pending_bytes = self.reading.write, (self.system.dirty_bytes or 0) + (self.system.writeback_bytes or 0)
        has_backlog = pending_bytes >= max(write.bytes_per_s or 0, policy.MIN_WRITEBACK_BYTES)
        return has_backlog and write.queue_depth > self.reading.read.queue_depth / 2


PAGE_BYTES = 4 * KIB
READAHEAD_BYTES = 128 * KIB  # one large call becomes requests of about this size, or larger
# A process with several devices open that exceeds this device's throughput by this factor is using another device.
OTHER_DEVICE_MULTIPLE = 1.5
# The share of a process's bytes that is relied on, as a scan and an interval cover different times.
CERTAIN_BYTES_SHARE = 0.9
SIZE_MARGIN_MULTIPLE = 1.01  # allows for one tiny request pulling the mean just below the size of all the others


class _ProcessLoad(NamedTuple):
    """One process's estimated load on one direction of the device."""

    iops: float = 0.0
    share: float = 0.0


def _small_request_bytes(mean_bytes: float) -> float:
    """Return the size to assume for small requests: a page, or the power of 2 below the mean if that is smaller."""
    return min(PAGE_BYTES, 2.0 ** math.floor(math.log2(SIZE_MARGIN_MULTIPLE * mean_bytes)))


def _others_iops(bytes_share: float, bytes_per_s: float, mean_bytes: float, may_be_tiny: bool) -> float:
    """Return an upper bound on other processes' IOPS, if one process moves `bytes_share` of the device's bytes."""
    as_small = (1 - CERTAIN_BYTES_SHARE * bytes_share) * bytes_per_s / _small_request_bytes(mean_bytes)
    return max(as_small, (1 - bytes_share) * bytes_per_s / SECTOR_BYTES) if may_be_tiny else as_small


def _estimate_load(
    bytes_per_s: float, calls_per_s: float | None, direction: DirectionReading, has_other_devices: bool
) -> _ProcessLoad:
    """Estimate a process's IOPS and share in one direction, from its bytes and system calls per second."""
    if not (bytes_per_s and direction.iops and direction.bytes_per_s and direction.size_bytes):
        return _ProcessLoad()
    if has_other_devices and bytes_per_s > OTHER_DEVICE_MULTIPLE * direction.bytes_per_s:
        return _ProcessLoad()
    bytes_share = min(1.0, bytes_per_s / direction.bytes_per_s)
    # Calls that move very few bytes each are mostly served by the page cache, so estimate from the bytes alone.
    if calls_per_s is None or bytes_per_s < calls_per_s * min(PAGE_BYTES, direction.size_bytes) / 2:
        return _ProcessLoad(bytes_share * direction.iops, bytes_share)
    # syscr and syscw in /proc/PID/io miss libaio and io_uring, so they only give a lower bound on this process's IOPS.
    # Another lower bound is the device's IOPS minus the most requests that the remaining bytes could make. If this
    # process's calls account for its bytes, the remaining bytes may be a flood of tiny requests. Writes are assumed to
    # be at least a page each, unless their mean size is smaller.
    is_accounted_for = bytes_per_s <= calls_per_s * READAHEAD_BYTES
    may_be_tiny = is_accounted_for and (direction.name == "read" or direction.size_bytes < PAGE_BYTES)
    others_iops = _others_iops(bytes_share, direction.bytes_per_s, direction.size_bytes, may_be_tiny)
    min_iops = max(calls_per_s, bytes_per_s / max(READAHEAD_BYTES, direction.size_bytes), direction.iops - others_iops)
    iops = min(direction.iops, min_iops)
    requests_share = iops / direction.iops
    # The kernel merges writes, so the number of calls can overstate a writer's share.
    return _ProcessLoad(iops, min(requests_share, bytes_share) if direction.name == "write" else requests_share)


_WRITING_SITES = ("writeback", "request", "queue-limit", None)
_COMMITTING_SITES = ("journal", "flush")


def _written_bytes_per_s(process: ProcessIo, device_load: DeviceLoad) -> float:
    """Return the process's write rate. Use its lifetime average if it is blocked on writeback of its own pages.

    /proc counts pages when they are dirtied, which for such a process happened before the scan.
    """
    waits_for_own_pages = process.waits_in == "dirty" or (
        process.waits_in in _WRITING_SITES and device_load.is_new(process, is_buffered=True)
    )
    is_held = process.blocked_threads and waits_for_own_pages and device_load.is_writing_back
    return max(process.write_bytes_per_s or 0, (process.lifetime_write_bytes_per_s or 0) if is_held else 0)


def _program(process: ProcessIo, device_load: DeviceLoad) -> Program:
    reading, is_known = device_load.reading, bool(process.read_devices or process.write_devices)

    def part(
        bytes_per_s: float, calls_per_s: float | None, direction: DirectionReading, opened: Sequence[str]
    ) -> _ProcessLoad:
        here = [name in device_load.devices for name in (opened if is_known else process.devices)]
        return (
            _estimate_load(bytes_per_s, calls_per_s, direction, has_other_devices=not all(here))
            if any(here)
            else _ProcessLoad()
        )

    read = part(process.read_bytes_per_s or 0, process.read_calls_per_s, reading.read, process.read_devices)
    write = part(
        _written_bytes_per_s(process, device_load), process.write_calls_per_s, reading.write, process.write_devices
    )
    waiting = reading.read.queue_depth + reading.write.queue_depth
    shares = (read.share * reading.read.queue_depth, write.share * reading.write.queue_depth)
    is_estimable = bool(process.devices) and process.read_bytes_per_s is not None and waiting > 0
    is_writeback = device_load.is_writing_back and shares[1] > shares[0]
    is_flushing = is_writeback and not process.write_bytes_per_s  # it has dirtied its pages, and now waits for them
    return Program(
        name=process.name,
        pid=None if process.parent else process.pid,
        role=process.role,
        parent=process.parent,
        user=process.user,
        unit=process.unit,
        container=process.container,
        cgroup=process.cgroup,
        thread=process.thread,
        command=process.command,
        file=next((path for device, path in process.only_files if device in device_load.devices), None),
        kernel_thread=process.kernel_thread,
        is_device_inferred=process.inferred,
        is_device_unknown=not process.devices,
        share=sum(shares) / waiting if is_estimable else None,
        iops=read.iops + write.iops if is_estimable else None,
        read_bytes_per_s=process.read_bytes_per_s,
        write_bytes_per_s=process.write_bytes_per_s,
        writeback=is_writeback,
        syncs=process.waits_in in _COMMITTING_SITES,
        discards=process.waits_in == "discard",
        is_new=device_load.is_new(process, is_buffered=is_flushing),
        blocked_threads=process.blocked_threads,
        waits_in=process.waits_in,
    )


_JOURNAL_THREAD = re.compile(r"jbd2/(.+)-\d*|xfsaild/(.+)")


def _may_use_device(process: ProcessIo, device_load: DeviceLoad) -> bool:
    """Return whether the process may be using the device. A process whose device is unknown may be on any."""
    if process.kernel_thread and (journal := _JOURNAL_THREAD.fullmatch(process.name)):
        return (journal[1] or journal[2]) in device_load.devices
    return not process.devices or any(name in device_load.devices for name in process.devices)


def scanned_programs(scan: ProcessScan, device_load: DeviceLoad) -> list[Program]:
    """Return the programs that may be using the device, heaviest first."""
    programs = [
        _program(process, device_load)
        for process in (*scan.brief, *scan.processes)
        if _may_use_device(process, device_load)
    ]
    return sorted(programs, key=lambda program: (-(program.share or 0), -program.moved_bytes_per_s))


def heavy_cgroup(scan: ProcessScan, device_load: DeviceLoad) -> CgroupIo | None:
    """Return the cgroup that makes most of the device's load, if any.

    A cgroup's counters can be read without root. They count requests before merging.
    """
    reading = device_load.reading
    iops = sum(direction.iops or 0 for direction in reading.directions)
    heavy = (
        cgroup
        for cgroup in scan.cgroups
        if cgroup.device in device_load.devices
        and cgroup.iops >= policy.DOMINANT_SHARE * iops
        and cgroup.moved_bytes_per_s >= policy.DOMINANT_SHARE * reading.bytes_per_s
    )
    return max(heavy, key=lambda cgroup: cgroup.moved_bytes_per_s, default=None)
