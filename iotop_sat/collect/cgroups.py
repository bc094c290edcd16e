"""The I/O counters and limits of cgroups: v2's `io` controller, or v1's `blkio`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.data.health import LimitKind

PerDevice = dict[str, dict[LimitKind, int]]  # by major:minor, then by kind

MAX_CGROUPS = 2000  # that one scan looks at

_V2_LIMITS: dict[str, LimitKind] = {"riops": "riops", "wiops": "wiops", "rbps": "rbps", "wbps": "wbps"}
_V2_COUNTERS: dict[str, LimitKind] = {"rios": "riops", "wios": "wiops", "rbytes": "rbps", "wbytes": "wbps"}
_V1_LIMITS: dict[str, LimitKind] = {
    "read_iops_device": "riops",
    "write_iops_device": "wiops",
    "read_bps_device": "rbps",
    "write_bps_device": "wbps",
}
_V1_COUNTERS: dict[str, dict[str, LimitKind]] = {
    "io_serviced": {"Read": "riops", "Write": "wiops"},
    "io_service_bytes": {"Read": "rbps", "Write": "wbps"},
}
_CONTAINER = re.compile(r"(docker|containerd|crio|libpod|kubepods)\b.*?[-/]([0-9a-f]{12})[0-9a-f]{52}")


def _rows(path: str) -> list[list[str]]:
    return [words for words in map(str.split, (read_text(path) or "").splitlines()) if words]


def _v2_table(path: str, kinds: dict[str, LimitKind]) -> PerDevice:
    table: PerDevice = {}
    for number, *pairs in _rows(path):
        for key, _, value in (pair.partition("=") for pair in pairs):
            if key in kinds and value.isdecimal():  # a limit may be "max"
                table.setdefault(number, {})[kinds[key]] = int(value)
    return table


class Hierarchy(NamedTuple):
    """The tree that accounts I/O. Cgroups are named by their path in it, such as /system.slice/backup.service."""

    root: str
    unified: bool

    @classmethod
    def find(cls, roots: Roots) -> Hierarchy | None:
        base = f"{roots.sys}/fs/cgroup"
        if os.path.isdir(f"{base}/blkio"):
            return cls(f"{base}/blkio", unified=False)
        for root in (base, f"{base}/unified"):
            if "io" in (read_text(f"{root}/cgroup.controllers") or "").split():
                return cls(root, unified=True)
        return None

    def walk(self) -> Iterator[str]:
        """Every cgroup, parents first. The root has limits of its own when it is a container's."""
        found = ["/"]
        for cgroup in found:
            yield cgroup
            folder = self.root + cgroup
            try:
                # A folder with two links has no folders in it, which spares listing most cgroups.
                if os.stat(folder).st_nlink != 2:
                    with os.scandir(folder) as entries:
                        found += [f"{cgroup.rstrip('/')}/{entry.name}" for entry in entries if entry.is_dir()]
            except OSError:
                continue

    def limits(self, cgroup: str) -> PerDevice:
        if self.unified:
            return _v2_table(f"{self.root}{cgroup}/io.max", _V2_LIMITS)
        table: PerDevice = {}
        for file, kind in _V1_LIMITS.items():
            for number, limit in self._v1_rows(cgroup, file, columns=2):
                if limit.isdecimal():
                    table.setdefault(number, {})[kind] = int(limit)
        return table

    def counters(self, cgroup: str) -> PerDevice:
        """Requests and bytes so far, keyed like the limits on them. In v2 they include descendants'."""
        if self.unified:
            return _v2_table(f"{self.root}{cgroup}/io.stat", _V2_COUNTERS)
        table: PerDevice = {}
        for file, kinds in _V1_COUNTERS.items():
            for number, operation, count in self._v1_rows(cgroup, file, columns=3):
                if operation in kinds and count.isdecimal():
                    table.setdefault(number, {})[kinds[operation]] = int(count)
        return table

    def pressure_us(self, cgroup: str) -> int | None:
        """The time so far in which some task of it waited for I/O. Only v2 keeps it."""
        rows = _rows(f"{self.root}{cgroup}/io.pressure") if self.unified else []
        total = rows[0][-1].removeprefix("total=") if rows else ""
        return int(total) if total.isdecimal() else None

    def writeback_bytes(self, cgroup: str) -> int:
        """Of its pages that are on their way to any disk. Only v2 limits those."""
        rows = _rows(f"{self.root}{cgroup}/memory.stat") if self.unified else []
        return next((int(row[1]) for row in rows if row[:1] == ["file_writeback"]), 0)

    def _v1_rows(self, cgroup: str, file: str, columns: int) -> list[list[str]]:
        return [row for row in _rows(f"{self.root}{cgroup}/blkio.throttle.{file}") if len(row) == columns]


def cgroups_of(pid: int, roots: Roots) -> dict[str, str]:
    """A process's cgroup by controller; that of v2 is under the empty name."""
    rows = (line.split(":", 2) for line in (read_text(f"{roots.proc}/{pid}/cgroup") or "").split("\n"))
    whole_rows = (row for row in rows if len(row) == 3)
    return {controller: path for _, controllers, path in whole_rows for controller in controllers.split(",")}


def unit_of(cgroup: str) -> str | None:
    """The container or systemd unit that a cgroup belongs to.

    >>> unit_of("/system.slice/postgresql@15.service/main"), unit_of("/docker/" + "ab" * 32), unit_of("/")
    ('postgresql@15.service', 'docker abababababab', None)
    """
    if container := _CONTAINER.search(cgroup):
        return f"{container[1]} {container[2]}"
    parts = [part for part in cgroup.split("/") if part]
    units = [part for part in parts if part.endswith((".service", ".scope"))]
    candidates = units or parts
    return candidates[-1] if candidates else None


def unit_of_process(pid: int, roots: Roots) -> str | None:
    paths = cgroups_of(pid, roots)
    units = (unit_of(paths.get(controller, "")) for controller in ("", "name=systemd", "blkio"))
    return next(filter(None, units), None)
