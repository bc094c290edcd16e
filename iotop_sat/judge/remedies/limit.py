"""Works out an I/O limit for a culprit, if this host has one that would slow the culprit and not its victims."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from iotop_sat import policy
from iotop_sat.base.units import KIB, MIB
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.processes import CgroupSettings, IoControl, LimitKind, ProcessIo, ProcessScan
from iotop_sat.judge.blame.process_data import ProcessData
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.remedies.programs import is_database, is_wrapper
from iotop_sat.measure.cgroup_paths import is_within, unit_of

NEW_CGROUP_PREFIX = "iosat-limit-"
# On these, the kernel charges writeback to the cgroup that dirtied the pages. See cgroup-v2.rst, "Writeback".
_CGROUP_WRITEBACK_FILESYSTEMS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs")

Method = Literal["systemd", "file", "new-cgroup"]
Rates = tuple[tuple[LimitKind, int], ...]


class Limit(NamedTuple):
    method: Method
    cgroup: CgroupSettings  # for "new-cgroup", the one that the processes are in now
    control: IoControl
    devices: tuple[DeviceMetadata, ...]
    rates: Rates
    culprits: tuple[Program, ...]  # empty if only their cgroup is known
    container: str | None
    pids: tuple[int, ...] = ()  # the processes to move, for "new-cgroup"


def process_of(program: Program, scan: ProcessScan) -> ProcessIo | None:
    """Return the program's process if it is still running. For short-lived children, return their parent's entry."""
    listed = scan.brief if program.parent else scan.processes
    same = (each for each in listed if each.name == program.name and each.parent == program.parent and each.cgroup)
    return next((each for each in same if program.pid in (None, each.pid)), None)


def filesystem_of(problem: Problem, metadata: Mapping[str, DeviceMetadata]) -> DeviceMetadata | None:
    """Return the device that the problem's mount is mounted from."""
    return next((each for each in metadata.values() if each.filesystem and problem.mount in each.mounts), None)


def round_rate(rate: float, is_bytes: bool) -> int:
    """Round down to 1, 2 or 5 times a power of ten, in K or M for bytes.

    >>> round_rate(78, False), round_rate(3.7 * MIB, True) / MIB, round_rate(900 * KIB, True) / KIB
    (50, 2.0, 500.0)
    """
    unit = 1 if not is_bytes else MIB if rate >= MIB else KIB
    decade = 10 ** math.floor(math.log10(max(1, rate / unit)))
    return int(unit * decade * max(step for step in (1, 2, 5) if step == 1 or step * decade <= rate / unit))


def _rates(read_bytes_per_s: float, write_bytes_per_s: float, iops: float, is_writeback: bool) -> Rates:
    """Return a limit for each direction that matters: on throughput for large requests, and otherwise on IOPS."""
    moved_bytes_per_s, rates = read_bytes_per_s + write_bytes_per_s, list[tuple[LimitKind, int]]()
    is_bulk = is_writeback or moved_bytes_per_s >= policy.BULK_BYTES * iops
    directions: tuple[tuple[float, LimitKind, LimitKind], ...] = (
        (read_bytes_per_s, "rbps", "riops"),
        (write_bytes_per_s, "wbps", "wiops"),
    )
    for bytes_per_s, for_bytes, for_iops in directions:
        if bytes_per_s > policy.NOTICEABLE_SHARE * moved_bytes_per_s:
            rate = bytes_per_s if is_bulk else iops * bytes_per_s / moved_bytes_per_s
            rates.append((for_bytes if is_bulk else for_iops, round_rate(policy.LIMIT_SHARE * rate, is_bulk)))
    return tuple(rates)


def _rates_of(blame: Blame, culprits: Sequence[Program], reading: Reading) -> Rates:
    if not culprits and blame.cgroup:
        return _rates(blame.cgroup.read_bytes_per_s, blame.cgroup.write_bytes_per_s, blame.cgroup.iops, False)
    # A scan counts pages as they are dirtied, which can be much faster than the disk writes them.
    written_bytes_per_s = sum(each.write_bytes_per_s or 0 for each in culprits)
    if not culprits[0].is_traced and culprits[0].writeback:
        written_bytes_per_s = reading.write.bytes_per_s or 0
    read_bytes_per_s, iops = (
        sum(each.read_bytes_per_s or 0 for each in culprits),
        sum(each.iops or 0 for each in culprits),
    )
    return _rates(read_bytes_per_s, written_bytes_per_s, iops, any(each.writeback for each in culprits))


def _devices_to_limit(problem: Problem, used: Sequence[str], process_data: ProcessData) -> list[DeviceMetadata]:
    """Return the top devices of the stack that the culprit uses. A partition cannot be limited, so take its disk."""
    stacks, metadata = process_data.stacks, process_data.stacks.metadata
    related = set(stacks.sharing_disks(problem.device or ""))
    names = related.intersection(used) or {name for name in problem.devices if name in metadata}
    tops = (metadata[name] for name in names if name in metadata and names.isdisjoint(stacks.above(name)))
    whole = {top.members[0] if top.kind == "partition" and top.members else top.name for top in tops}
    return [metadata[name] for name in sorted(whole) if name in metadata]


def _can_limit_writes(cgroup: CgroupSettings, filesystem: DeviceMetadata | None, processes: list[ProcessIo]) -> bool:
    if processes and all(each.direct_devices for each in processes):
        return True
    is_charged = filesystem is not None and filesystem.filesystem in _CGROUP_WRITEBACK_FILESYSTEMS
    return (
        is_charged
        and cgroup.owns_its_writeback
        and "data=journal" not in (filesystem.mount_options if filesystem else ())
    )


def _is_shared(cgroup: CgroupSettings, culprits: Sequence[Program], others: Sequence[Program]) -> bool:
    """Return whether a limit on the cgroup would also slow a victim. A database is one even while it is quiet."""
    if cgroup.members is None:
        return True
    companions = {name for name in cgroup.members if not is_wrapper(name)} - {each.name for each in culprits}
    # If only the cgroup is known to be the culprit, any of two programs in it may be the victim.
    if any(map(is_database, companions)) or (not culprits and len(companions) > 1):
        return True
    return any(
        is_within(each.cgroup, cgroup.path) if each.cgroup else each.unit == unit_of(cgroup.path) for each in others
    )


def _method(cgroup: CgroupSettings, control: IoControl, is_shared: bool, can_move: bool) -> Method | None:
    if is_shared:
        # In v1, a process can change its I/O cgroup alone. In v2 it would also leave its unit and its other limits.
        return "new-cgroup" if can_move and not control.is_v2 and not cgroup.limits else None
    *parents, leaf = cgroup.path.split("/")[1:]
    is_unit = leaf.endswith((".service", ".scope")) and all(each.endswith(".slice") for each in parents)
    # systemd's undo removes all limits of a kind, so it is not used on a unit that already has some.
    if control.has_systemd and control.is_v2 and is_unit and not cgroup.limits:
        return "systemd"
    return "file" if cgroup.has_limit_file else None


def limit_for(problem: Problem, blame: Blame, reading: Reading, process_data: ProcessData) -> Limit | None:
    scan = process_data.who
    if scan is None or scan.control is None:
        return None
    running = [(each, process) for each in blame.causing if (process := process_of(each, scan))]
    path = running[0][1].cgroup if running else blame.cgroup and blame.cgroup.path
    culprits = [each for each, process in running if process.cgroup == path]
    processes = [process for _, process in running if process.cgroup == path]
    cgroup, filesystem = scan.control.settings_of(path), filesystem_of(problem, process_data.stacks.metadata)
    if cgroup is None or (filesystem and filesystem.filesystem == "zfs"):  # ZFS does its I/O in threads of its own
        return None

    # Where only the cgroup is known, its blocked processes are listed as users, and are the culprits.
    inside = culprits or [each for each in blame.users if is_within(each.cgroup, cgroup.path)]
    families = {each.family for each in inside}
    others = [each for each in process_data.programs(reading) if not each.kernel_thread and each.family not in families]
    has_database = any(is_database(each.parent or each.name) for each in inside)
    if (has_database or not culprits) and not any(not each.kernel_thread for each in blame.waiting):
        return None  # nobody else would gain
    can_move = bool(processes) and not has_database and all(each.pid > 1 for each in processes)
    method = _method(cgroup, scan.control, _is_shared(cgroup, culprits, [*others, *blame.waiting]), can_move)

    used = [name for each in processes for name in each.devices] or [
        each.device for each in filter(None, [blame.cgroup])
    ]
    devices, rates = _devices_to_limit(problem, used, process_data), _rates_of(blame, culprits, reading)
    if any(kind.startswith("w") for kind, _ in rates) and not _can_limit_writes(cgroup, filesystem, processes):
        # A copy writes only what it has read, so a limit on its reads is enough. Otherwise nothing would work.
        rates = tuple((kind, rate) for kind, rate in rates if kind.startswith("r"))
    if not (method and rates and devices and all(each.number and each.kind != "nfs" for each in devices)):
        return None
    container = processes[0].container if processes else blame.cgroup and blame.cgroup.container
    pids = tuple(sorted({each.pid for each in processes}))
    return Limit(
        method, cgroup, scan.control._replace(cgroups=()), tuple(devices), rates, tuple(culprits), container, pids
    )


def with_steady_rates(limit: Limit, previous: Limit | None) -> Limit:
    """Keep the previous rates while they are about right, so that a command does not change as it is copied."""
    old = dict(previous.rates) if previous and previous.cgroup.path == limit.cgroup.path else {}
    steady = (
        (
            kind,
            old[kind] if 1 / policy.SATURATED_MULTIPLE < old.get(kind, 0) / rate < policy.SATURATED_MULTIPLE else rate,
        )
        for kind, rate in limit.rates
    )
    return limit._replace(rates=tuple(steady))
