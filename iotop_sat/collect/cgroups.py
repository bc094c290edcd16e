"""The I/O counters and limits of cgroups: v2's `io` controller, or v1's `blkio`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.data.processes import LimitKind
from iotop_sat.measure.cgroup_paths import V1_LIMIT_FILES, unit_of

PerDevice = dict[str, dict[LimitKind, int]]  # by major:minor, then by kind

MAX_CGROUPS = 2000  # limits the cost of one scan on a host with many containers

_V2_LIMITS: dict[str, LimitKind] = {"riops": "riops", "wiops": "wiops", "rbps": "rbps", "wbps": "wbps"}
_V2_COUNTERS: dict[str, LimitKind] = {"rios": "riops", "wios": "wiops", "rbytes": "rbps", "wbytes": "wbps"}
_V1_COUNTERS: dict[str, dict[str, LimitKind]] = {
    "io_serviced": {"Read": "riops", "Write": "wiops"},
    "io_service_bytes": {"Read": "rbps", "Write": "wbps"},
}


def _rows(path: str) -> list[list[str]]:
    return [words for words in map(str.split, (read_text(path) or "").splitlines()) if words]


def _v2_table(path: str, kinds: dict[str, LimitKind]) -> PerDevice:
    """Parse io.max or io.stat. Some kernels omit the newline after a device with no counts, so ignore the lines."""
    table: PerDevice = {}
    number = ""
    for key, is_pair, value in (word.partition("=") for word in (read_text(path) or "").split()):
        if not is_pair:
            number = key
        elif key in kinds and value.isdecimal():  # a limit may be "max"
            table.setdefault(number, {})[kinds[key]] = int(value)
    return table


class Hierarchy(NamedTuple):
    """The cgroup tree that accounts for I/O. A cgroup is named by its path, such as /system.slice/backup.service."""

    root: str
    unified: bool  # True for cgroup v2

    @classmethod
    def find(cls, roots: Roots) -> Hierarchy | None:
        base = f"{roots.sys}/fs/cgroup"
        if os.path.isdir(f"{base}/blkio"):
            return cls(f"{base}/blkio", unified=False)
        for root in (base, f"{base}/unified"):
            if "io" in (read_text(f"{root}/cgroup.controllers") or "").split():
                return cls(root, unified=True)
        return None

    @property
    def host_root(self) -> str:
        """Return `root` as the host sees it, which differs if its /sys is mounted elsewhere in a container."""
        return "/sys/fs/cgroup" + self.root.rpartition("/fs/cgroup")[2]

    def walk(self, top: str = "/") -> Iterator[str]:
        """Yield `top` and every cgroup below it, parents first. Even the root can have limits, in a container."""
        found = [top]
        for cgroup in found:
            yield cgroup
            directory = self.root + cgroup
            try:
                # A directory with 2 links has no subdirectories, so most cgroups need not be listed.
                if os.stat(directory).st_nlink != 2:
                    with os.scandir(directory) as entries:
                        found += [f"{cgroup.rstrip('/')}/{entry.name}" for entry in entries if entry.is_dir()]
            except OSError:
                continue

    def limits(self, cgroup: str) -> PerDevice:
        if self.unified:
            return _v2_table(f"{self.root}{cgroup}/io.max", _V2_LIMITS)
        table: PerDevice = {}
        for kind, file in V1_LIMIT_FILES.items():
            for number, limit in self._v1_rows(cgroup, file, columns=2):
                if limit.isdecimal():
                    table.setdefault(number, {})[kind] = int(limit)
        return table

    def counters(self, cgroup: str) -> PerDevice:
        """Return cumulative requests and bytes, under the same keys as `limits`. In v2 they include descendants."""
        if self.unified:
            return _v2_table(f"{self.root}{cgroup}/io.stat", _V2_COUNTERS)
        table: PerDevice = {}
        for file, kinds in _V1_COUNTERS.items():
            for number, operation, count in self._v1_rows(cgroup, file, columns=3):
                if operation in kinds and count.isdecimal():
                    table.setdefault(number, {})[kinds[operation]] = int(count)
        return table

    def pressure_us(self, cgroup: str) -> int | None:
        """Return the cumulative time in which at least one of the cgroup's tasks waited for I/O, or None in v1."""
        rows = _rows(f"{self.root}{cgroup}/io.pressure") if self.unified else []
        total = rows[0][-1].removeprefix("total=") if rows else ""
        return int(total) if total.isdecimal() else None

    def writeback_bytes(self, cgroup: str) -> int:
        """Return the cgroup's bytes under writeback to any disk. Return 0 in v1, which does not limit writeback."""
        rows = _rows(f"{self.root}{cgroup}/memory.stat") if self.unified else []
        return next((int(row[1]) for row in rows if row[:1] == ["file_writeback"]), 0)

    def _v1_rows(self, cgroup: str, file: str, columns: int) -> list[list[str]]:
        return [row for row in _rows(f"{self.root}{cgroup}/blkio.throttle.{file}") if len(row) == columns]


def cgroups_of(pid: int, roots: Roots) -> dict[str, str]:
    """Return a process's cgroup paths by controller name. The v2 path is under the key ""."""
    rows = (line.split(":", 2) for line in (read_text(f"{roots.proc}/{pid}/cgroup") or "").split("\n"))
    whole_rows = (row for row in rows if len(row) == 3)
    return {controller: path for _, controllers, path in whole_rows for controller in controllers.split(",")}


def io_cgroup_of(pid: int, roots: Roots) -> str | None:
    """Return the cgroup that a process's I/O is charged to."""
    paths = cgroups_of(pid, roots)
    return paths.get("blkio") or paths.get("")


def unit_of_process(pid: int, roots: Roots) -> str | None:
    paths = cgroups_of(pid, roots)
    units = (unit_of(paths.get(controller, "")) for controller in ("", "name=systemd", "blkio"))
    return next(filter(None, units), None)
