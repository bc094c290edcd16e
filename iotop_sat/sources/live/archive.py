"""Reading what sysstat has collected, in a child that may hang with the archive's disk and harm nothing."""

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
from iotop_sat.collect.files import Roots, names_in, read_text
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.topology import Topology
from iotop_sat.data.archive import Archived, ArchiveRead
from iotop_sat.data.samples import Counters, Delta, Interval
from iotop_sat.sources.logs import sadf
from iotop_sat.sources.logs.hosts import Hosts
from iotop_sat.sources.logs.log import LineCounts, Log

FOLDERS = ("/var/log/sysstat", "/var/log/sa")  # Debian's, and that of the rest
_FILE = re.compile(r"sa(?:\d\d|\d{8})")
KEPT_S = 3 * DAY_S
MAX_FILE_BYTES = 64 * MIB  # a day of one-second samples is not worth the load
MAX_READ_ROWS = 300_000
MAX_DEVICES = 24  # the named ones, and then those that waited most
MAX_READ_INTERVALS = 5000  # of a device
EXACT_INTERVALS, OLDER_INTERVALS = 120, 80  # the newest are kept as they are, and the rest are put together
NICENESS = 10
COUNT_SLACK, COUNT_ROUNDING_IOPS = 1.02, 0.005


def _folders(roots: Roots) -> Sequence[str]:
    """In a container, our /var/log is not the host's."""
    named = os.environ.get("IOSAT_SYSSTAT")
    if named is not None:
        return [named] if named else []
    return FOLDERS if roots == Roots() else []


def _files_since(folders: Sequence[str], since_s: float) -> list[str]:
    """Newest first."""
    found = {}
    for path in (
        os.path.join(folder, name) for folder in folders for name in names_in(folder) if _FILE.fullmatch(name)
    ):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            if status.st_mtime >= since_s and 0 < status.st_size <= MAX_FILE_BYTES:
                found[status.st_dev, status.st_ino] = (status.st_mtime, path)  # one may be a link to another
    return [path for _, path in sorted(found.values(), reverse=True)]


def _intervals_in(path: str) -> Iterator[Interval]:
    reading, writing = os.pipe()
    try:
        words, environment = ["sadf", "-d", path, "--", "-d"], {**os.environ, "LC_ALL": "C"}
        pid = os.posix_spawnp("sadf", words, environment, file_actions=[(os.POSIX_SPAWN_DUP2, writing, 1)])
    finally:
        os.close(writing)
    try:
        with open(reading, encoding="utf-8", errors="replace") as lines:
            yield from sadf.read(Log([], lines, None, LineCounts(), keep_first=True, hosts=Hosts(None)))
    finally:
        os.waitpid(pid, 0)


def _archived(delta: Delta, interval: Interval) -> Archived:
    elapsed_s = interval.elapsed_s
    return Archived(
        ended_s=interval.wall_s or 0,
        elapsed_s=elapsed_s,
        iops=delta.requests / elapsed_s,
        read_bytes_per_s=(delta.read_bytes or 0) / elapsed_s,
        write_bytes_per_s=(delta.write_bytes or 0) / elapsed_s,
        await_ms=(delta.total_latency_ms or 0) / delta.requests if delta.requests else 0,
        queue_depth=(delta.weighted_ms or 0) / (1000 * elapsed_s),
        util_pct=min(100.0, (delta.busy_ms or 0) / (10 * elapsed_s)),
    )


def _read(files: Sequence[str], since_s: float, names: Mapping[str, str]) -> dict[str, list[Archived | None]]:
    """By device, oldest first. None marks a reset of its counters."""
    found: defaultdict[str, list[Archived | None]] = defaultdict(list)
    rows = 0
    for path in files:
        in_file: defaultdict[str, deque[Archived | None]] = defaultdict(lambda: deque(maxlen=MAX_READ_INTERVALS))
        for interval in _intervals_in(path):
            rows += len(interval.deltas)
            if interval.wall_s and since_s <= interval.wall_s - interval.elapsed_s and interval.wall_s <= time.time():
                for name in interval.deltas.keys() & names.keys():
                    delta = interval.deltas[name]
                    in_file[names[name]].append(_archived(delta, interval) if delta else None)
        for name, intervals in in_file.items():
            found[name][:0] = intervals
        if rows > MAX_READ_ROWS:
            break
    return found


def of_this_device(intervals: Sequence[Archived | None], now: Counters) -> list[Archived]:
    """Another may have had its number earlier in this boot. It cannot have done more than its counters hold."""
    left = COUNT_SLACK * (now.reads + now.writes + (now.discards or 0))
    kept = []
    for each in reversed(intervals):
        if each is None or (left := left - max(0, each.iops - COUNT_ROUNDING_IOPS) * each.elapsed_s) < 0:
            break
        kept.append(each)
    return kept[::-1]


def _together(parts: Sequence[Archived]) -> Archived:
    elapsed_s, requests = sum(part.elapsed_s for part in parts), sum(part.requests for part in parts)
    means = (sum(value * part.elapsed_s for value, part in zip(field, parts)) / elapsed_s for field in zip(*parts))
    await_ms = sum(part.await_ms * part.requests for part in parts) / requests if requests else 0
    whole = Archived(*means)._replace(ended_s=parts[-1].ended_s, elapsed_s=elapsed_s, await_ms=await_ms)
    return Archived(*(round(figure, 3) for figure in whole))


def thinned(intervals: Sequence[Archived]) -> tuple[Archived, ...]:
    older, newest = intervals[:-EXACT_INTERVALS], intervals[-EXACT_INTERVALS:]
    step = max(1, math.ceil(len(older) / OLDER_INTERVALS))
    groups = [*(older[start : start + step] for start in range(0, len(older), step)), *([each] for each in newest)]
    return tuple(map(_together, groups))


def read_archive(topology: Topology, wanted: Sequence[str]) -> ArchiveRead | None:
    """Only this boot's part: the archive knows a device by its number, and a reboot deals those out anew."""
    booted_s = number_after("\nbtime ", read_text(f"{topology.roots.proc}/stat") or "")
    since_s = max(booted_s or math.inf, time.time() - KEPT_S)
    files = _files_since(_folders(topology.roots), since_s)
    if not files:
        return None
    os.nice(NICENESS)
    # A loop device's counters outlive its backing file. Before sysstat 12.4, names are numbers, as in dev8-0.
    own = {name for name, metadata in topology.metadata.items() if metadata.kind not in ("loop", "nfs")}
    names = {f"dev{number.replace(':', '-')}": name for number, name in topology.numbers.items() if name in own}
    found, counters = _read(files, since_s, names | {name: name for name in own}), Diskstats(topology.roots).read()
    kept = {name: of_this_device(intervals, counters[name]) for name, intervals in found.items() if name in counters}
    waited = {name: sum(each.queue_depth * each.elapsed_s for each in intervals) for name, intervals in kept.items()}
    chosen = sorted(filter(waited.get, kept), key=lambda name: (name not in wanted, -waited[name]))[:MAX_DEVICES]
    return ArchiveRead({name: thinned(kept[name]) for name in chosen}) if chosen else None


def fetch_archive(topology: Topology, wanted: Sequence[str], post: Callable[[ArchiveRead], None]) -> None:
    """In the background. A server with no sysstat, or no process to spare, simply has no archive."""

    def relay() -> None:
        with contextlib.suppress(IosatError, EOFError):
            child = Child(lambda send: send(read_archive(topology, wanted)), stoppable=False)
            with contextlib.closing(child):
                if found := child.receive(None):
                    post(found)

    if _folders(topology.roots):
        with contextlib.suppress(OutOfResourcesError):
            start_thread(relay, "archive")
