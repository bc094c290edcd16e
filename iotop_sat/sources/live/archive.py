"""Reads the history that sysstat has collected on this machine.

A child process does the reading, so the monitor is not affected if the archive's disk hangs.
"""

from __future__ import annotations

import contextlib
import math
import os
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.base.units import DAY_S, MIB
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots, list_directory, read_text
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.topology import Topology
from iotop_sat.data.archive import ArchivedInterval, ArchiveRead
from iotop_sat.data.samples import Counters, Delta, Interval
from iotop_sat.sources.logs import sadf
from iotop_sat.sources.logs.hosts import Hosts
from iotop_sat.sources.logs.log import LineCounts, Log

ARCHIVE_DIRS = ("/var/log/sysstat", "/var/log/sa")  # on Debian, and on other distributions
_FILE = re.compile(r"sa(?:\d\d|\d{8})")
MAX_AGE_S = 3 * DAY_S
MAX_FILE_BYTES = 64 * MIB  # skips a file as large as a day of 1 s samples, which costs too much to read
MAX_READ_ROWS = 300_000  # after this many rows, older files are not read
MAX_DEVICES = 24  # the targets come first, then the devices with the most total latency
MAX_READ_INTERVALS = 5000  # per device and file
# The newest 120 intervals are kept unchanged, and older ones are merged into at most 80.
EXACT_INTERVALS, MAX_MERGED_INTERVALS = 120, 80
NICENESS = 10
# Tolerances for comparing archived request counts with live counters: 2%, plus sadf's rounding to 0.01 IOPS.
COUNT_SLACK, COUNT_ROUNDING_IOPS = 1.02, 0.005


def _archive_dirs(roots: Roots) -> Sequence[str]:
    """Return the directories to search. IOSAT_SYSSTAT overrides the defaults.

    There is no default when /proc or /sys is read from another root, because a container's /var/log is not the host's.
    """
    named = os.environ.get("IOSAT_SYSSTAT")
    if named is not None:
        return [named] if named else []
    return ARCHIVE_DIRS if roots == Roots() else []


def _files_since(directories: Sequence[str], since_s: float) -> list[str]:
    """Return the paths of the archive files that were modified since `since_s`, newest first."""
    found = {}
    for path in (
        os.path.join(directory, name)
        for directory in directories
        for name in list_directory(directory)
        if _FILE.fullmatch(name)
    ):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            if status.st_mtime >= since_s and 0 < status.st_size <= MAX_FILE_BYTES:
                found[status.st_dev, status.st_ino] = (status.st_mtime, path)  # keyed by inode, to skip linked copies
    return [path for _, path in sorted(found.values(), reverse=True)]


def _intervals_in(path: str) -> Iterator[Interval]:
    read_fd, write_fd = os.pipe()
    try:
        argv, environment = ["sadf", "-d", path, "--", "-d"], {**os.environ, "LC_ALL": "C"}
        pid = os.posix_spawnp("sadf", argv, environment, file_actions=[(os.POSIX_SPAWN_DUP2, write_fd, 1)])
    finally:
        os.close(write_fd)
    try:
        with open(read_fd, encoding="utf-8", errors="replace") as lines:
            yield from sadf.read(Log([], lines, None, LineCounts(), keep_first=True, hosts=Hosts(None)))
    finally:
        os.waitpid(pid, 0)


def archived_interval(delta: Delta, interval: Interval) -> ArchivedInterval:
    elapsed_s = interval.elapsed_s
    return ArchivedInterval(
        ended_s=interval.wall_s or 0,
        elapsed_s=elapsed_s,
        iops=delta.requests / elapsed_s,
        read_bytes_per_s=(delta.read_bytes or 0) / elapsed_s,
        write_bytes_per_s=(delta.write_bytes or 0) / elapsed_s,
        await_ms=(delta.total_latency_ms or 0) / delta.requests if delta.requests else 0,
        queue_depth=(delta.weighted_ms or 0) / (1000 * elapsed_s),
        util_pct=min(100.0, (delta.busy_ms or 0) / (10 * elapsed_s)),
    )


def _read(files: Sequence[str], since_s: float, names: Mapping[str, str]) -> dict[str, list[ArchivedInterval | None]]:
    """Return each device's intervals, oldest first. None marks a reset of the device's counters."""
    found: defaultdict[str, list[ArchivedInterval | None]] = defaultdict(list)
    rows = 0
    for path in files:
        in_file: defaultdict[str, deque[ArchivedInterval | None]] = defaultdict(
            lambda: deque(maxlen=MAX_READ_INTERVALS)
        )
        for interval in _intervals_in(path):
            rows += len(interval.deltas)
            if interval.wall_s and since_s <= interval.wall_s - interval.elapsed_s and interval.wall_s <= time.time():
                for name in interval.deltas.keys() & names.keys():
                    delta = interval.deltas[name]
                    in_file[names[name]].append(archived_interval(delta, interval) if delta else None)
        for name, intervals in in_file.items():
            found[name][:0] = intervals
        if rows > MAX_READ_ROWS:
            break
    return found


def intervals_of_current_device(intervals: Sequence[ArchivedInterval | None], now: Counters) -> list[ArchivedInterval]:
    """Return the newest intervals that can belong to the device whose current counters are `now`.

    Another device may have had the same number earlier in this boot. So stop, going backwards, at a counter reset or
    when the intervals add up to more requests than the counters show.
    """
    requests_left = COUNT_SLACK * (now.reads + now.writes + (now.discards or 0))
    kept = []
    for each in reversed(intervals):
        if (
            each is None
            or (requests_left := requests_left - max(0, each.iops - COUNT_ROUNDING_IOPS) * each.elapsed_s) < 0
        ):
            break
        kept.append(each)
    return kept[::-1]


def _merge(parts: Sequence[ArchivedInterval]) -> ArchivedInterval:
    elapsed_s, requests = sum(part.elapsed_s for part in parts), sum(part.requests for part in parts)
    known = (field for field in zip(*parts) if None not in field)
    means = (sum(value * part.elapsed_s for value, part in zip(field, parts)) / elapsed_s for field in known)
    await_ms = sum(part.await_ms * part.requests for part in parts) / requests if requests else 0
    whole = ArchivedInterval(*means)._replace(ended_s=parts[-1].ended_s, elapsed_s=elapsed_s, await_ms=await_ms)
    return ArchivedInterval(*(round(mean, 3) for mean in whole if mean is not None))


def downsample_intervals(intervals: Sequence[ArchivedInterval]) -> tuple[ArchivedInterval, ...]:
    """Keep the newest EXACT_INTERVALS intervals, and merge the older ones into at most MAX_MERGED_INTERVALS."""
    older, newest = intervals[:-EXACT_INTERVALS], intervals[-EXACT_INTERVALS:]
    step = max(1, math.ceil(len(older) / MAX_MERGED_INTERVALS))
    groups = [*(older[start : start + step] for start in range(0, len(older), step)), *([each] for each in newest)]
    return tuple(map(_merge, groups))


def read_archive(topology: Topology, wanted: Sequence[str]) -> ArchiveRead | None:
    """Return the archived intervals since the last boot, or None if there are none.

    The archive identifies a device by its number, and a reboot can assign the numbers differently.
    """
    booted_s = number_after("\nbtime ", read_text(f"{topology.roots.proc}/stat") or "")
    since_s = max(booted_s or math.inf, time.time() - MAX_AGE_S)
    files = _files_since(_archive_dirs(topology.roots), since_s)
    if not files:
        return None
    os.nice(NICENESS)
    # Loop devices are left out because their counters are not reset when the backing file changes. Before sysstat 12.4,
    # devices are named by number, as in dev8-0.
    eligible = {name for name, metadata in topology.metadata.items() if metadata.kind not in ("loop", "nfs")}
    names = {f"dev{number.replace(':', '-')}": name for number, name in topology.numbers.items() if name in eligible}
    found, counters = _read(files, since_s, names | {name: name for name in eligible}), Diskstats(topology.roots).read()
    kept = {
        name: intervals_of_current_device(intervals, counters[name])
        for name, intervals in found.items()
        if name in counters
    }
    # The queue depth cannot show whether a device was used: sadf rounds that of a quiet, fast disk to 0.
    total_latency_ms = {name: sum(each.requests * each.await_ms for each in kept[name]) for name in kept}
    used = (name for name in kept if total_latency_ms[name])
    chosen = sorted(used, key=lambda name: (name not in wanted, -total_latency_ms[name]))[:MAX_DEVICES]
    return ArchiveRead({name: downsample_intervals(kept[name]) for name in chosen}) if chosen else None


def fetch_archive(topology: Topology, wanted: Sequence[str], on_done: Callable[[ArchiveRead | None], None]) -> None:
    """Read the archive in the background. Pass the result to `on_done`, or None if there is nothing to read."""

    def relay() -> None:
        found = None
        with contextlib.suppress(IosatError, EOFError):
            child = Child(lambda send: send(read_archive(topology, wanted)), stoppable=False)
            with contextlib.closing(child):
                found = child.receive(None)
        on_done(found)

    with contextlib.suppress(OutOfResourcesError):
        if _archive_dirs(topology.roots):
            start_thread(relay, "archive")
            return
    on_done(None)
