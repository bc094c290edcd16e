"""Who is doing I/O: the heaviest and the blocked processes, with their cgroups and devices."""

from __future__ import annotations

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import islice

from iotop_sat.collect import cgroups, processes
from iotop_sat.collect.cgroups import Hierarchy, LimitKind, PerDevice
from iotop_sat.collect.survey import Survey
from iotop_sat.data.processes import CgroupIo, ProcessIo, WhoScanned
from iotop_sat.measure import stack

KEPT = 12  # each of the heaviest processes, the blocked ones and the cgroups
MAX_CGROUPS = 2000
COMMAND_TIMEOUT_S = 0.1
BLOCKED_FOR_SCANS = 2  # a committer is out of its wait now and then, and is still a victim


def _growth(before: Mapping[LimitKind, int], now: Mapping[LimitKind, int]) -> Counter[LimitKind]:
    return Counter({kind: max(0, total - before.get(kind, 0)) for kind, total in now.items()})


def cgroup_rates(
    before: Mapping[str, PerDevice],
    now: Mapping[str, PerDevice],
    names: Mapping[str, str],
    elapsed_s: float,
    nested: bool,
) -> list[CgroupIo]:
    """Each cgroup's own rates. With `nested`, a cgroup's counters include those of its children."""
    own: defaultdict[tuple[str, str], Counter[LimitKind]] = defaultdict(Counter)
    for path in now.keys() & before.keys():
        for number, counters in now[path].items():
            done = _growth(before[path].get(number, {}), counters)
            own[path, number].update(done)
            if nested and path != "/":
                own[path.rpartition("/")[0] or "/", number].subtract(done)

    def rate(amount: int) -> int:
        return round(max(0, amount) / elapsed_s)

    return [
        CgroupIo(path, names[number], rate(done["rbps"]), rate(done["wbps"]), iops=rate(requests))
        for (path, number), done in own.items()
        # The root's share is whatever no other cgroup claims, which names nobody.
        if path != "/" and number in names and (requests := done["riops"] + done["wiops"]) > 0
    ]


class WhoScanner:
    """One run of scans, each measured from the one before."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._processes = processes.ProcessScanner(survey.roots)
        self._hierarchy = Hierarchy.find(survey.roots)
        self._counters: dict[str, PerDevice] = {}
        self._scanned_s = 0.0
        self._blocked: dict[int, tuple[int, int]] = {}  # by pid: threads, and scans since
        self._commands: dict[tuple[int, str], str] = {}
        self._command_reader: threading.Thread | None = None

    def scan(self) -> WhoScanned:
        now_s = time.monotonic()
        groups = self._scan_cgroups(now_s)
        found = self._with_recently_blocked(self._processes.scan(now_s))
        heaviest = sorted((each for each in found if each.moved_bytes_s), key=lambda each: -each.moved_bytes_s)[:KEPT]
        blocked = [process for process in found if process.blocked_threads and process not in heaviest]
        kept = heaviest + sorted(blocked, key=lambda process: process.kernel_thread)[:KEPT]
        self._read_commands(kept)
        described = tuple(self._described(process, groups) for process in kept)
        groups.sort(key=lambda group: -group.moved_bytes_s)
        return WhoScanned(described, tuple(groups[:KEPT]), self._processes.unreadable)

    def _scan_cgroups(self, now_s: float) -> list[CgroupIo]:
        hierarchy = self._hierarchy
        if hierarchy is None:
            return []
        before, elapsed_s = self._counters, now_s - self._scanned_s
        self._counters = {path: hierarchy.counters(path) for path in islice(hierarchy.walk(), MAX_CGROUPS)}
        self._scanned_s = now_s
        return cgroup_rates(before, self._counters, self._survey.numbers, elapsed_s, hierarchy.unified)

    def _with_recently_blocked(self, found: list[ProcessIo]) -> list[ProcessIo]:
        recent = {pid: (threads, age + 1) for pid, (threads, age) in self._blocked.items() if age < BLOCKED_FOR_SCANS}
        self._blocked = recent | {each.pid: (each.blocked_threads, 0) for each in found if each.blocked_threads}
        return [each._replace(blocked_threads=self._blocked.get(each.pid, (0, 0))[0]) for each in found]

    def _read_commands(self, kept: list[ProcessIo]) -> None:
        """On yet another thread: the process most worth naming may be the one that blocks the reader."""
        if self._command_reader and self._command_reader.is_alive():
            return
        keys = [(process.pid, process.name) for process in kept if not process.kernel_thread]
        self._commands = commands = {key: self._commands[key] for key in keys if key in self._commands}

        def read() -> None:
            for key in keys:
                commands[key] = commands.get(key) or processes.command_of(key[0])

        self._command_reader = threading.Thread(target=read, daemon=True)
        self._command_reader.start()
        self._command_reader.join(COMMAND_TIMEOUT_S)

    def _described(self, process: ProcessIo, groups: list[CgroupIo]) -> ProcessIo:
        survey, pid = self._survey, process.pid
        paths = cgroups.cgroups_of(pid, survey.roots)
        io_path = paths.get("" if self._hierarchy and self._hierarchy.unified else "blkio")
        units = (cgroups.unit_of(paths.get(controller, "")) for controller in ("", "name=systemd", "blkio"))
        counted = {group.device for group in groups if group.path == io_path}
        opened = processes.devices_open_in(pid, survey.numbers, survey.roots)
        # The cgroup's counters are proof only if all of its I/O went to one set of disks.
        certain = len({tuple(stack.disks_of(name, survey.facts)) for name in counted}) == 1
        certain = certain and bool(process.moved_bytes_s)
        agreed = {name for name in opened if counted.intersection(stack.below(name, survey.facts))}
        return process._replace(
            user=processes.user_of(pid),
            command=self._commands.get((pid, process.name), ""),
            unit=next(filter(None, units), None),
            devices=tuple(sorted(counted if certain else agreed or opened or counted)),
            inferred=not certain,
        )
