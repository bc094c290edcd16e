"""Text and commands for a cgroup's I/O limit: to set one, to lift one, and to say that a cgroup is at one."""

from __future__ import annotations

import re
import shlex

from iotop_sat.base import units
from iotop_sat.data.health import LimitUse
from iotop_sat.data.processes import LimitKind
from iotop_sat.judge.remedies import LiftLimit
from iotop_sat.judge.remedies.limit import NEW_CGROUP_PREFIX, Limit
from iotop_sat.measure.cgroup_paths import limit_file
from iotop_sat.render import shell
from iotop_sat.render.owners import cgroup_title

Steps = list[str]

_SYSTEMD_PROPERTIES: dict[LimitKind, str] = {
    "riops": "IOReadIOPSMax",
    "wiops": "IOWriteIOPSMax",
    "rbps": "IOReadBandwidthMax",
    "wbps": "IOWriteBandwidthMax",
}


def describe_rate(kind: LimitKind, rate: int) -> str:
    direction = "read" if kind.startswith("r") else "write"
    return f"{rate} {direction} IOPS" if kind.endswith("iops") else f"{units.throughput(rate)} of {direction}s"


def limited_owner(use: LimitUse) -> str:
    """Name a limited cgroup. One that was made by a suggested command is named after the process that it holds."""
    if made := re.search(rf"/{NEW_CGROUP_PREFIX}(.*)-(\d+)$", use.cgroup):
        return f"{made[1]}[{made[2]}]"
    return cgroup_title(use.cgroup, use.container)


def _set(file: str, number: str, kind: LimitKind, rate: int | None) -> str:
    """Return the write that sets one limit. None removes it."""
    return shell.write(file, number, f"{kind}={rate or 'max'}" if file.endswith("/io.max") else rate or 0)


def _with_systemd(limit: Limit) -> tuple[Steps, Steps]:
    start = ("systemctl", "set-property", "--runtime", "--", limit.cgroup.path.rpartition("/")[2])
    settings = (
        f"{_SYSTEMD_PROPERTIES[kind]}=/dev/{device.name} {rate}"
        for kind, rate in limit.rates
        for device in limit.devices
    )
    resets = (f"{_SYSTEMD_PROPERTIES[kind]}=" for kind, _ in limit.rates)
    return [shell.command(*start, *settings)], [shell.command(*start, *resets)]


def _with_files(limit: Limit, cgroup: str) -> tuple[Steps, Steps]:
    before = {(device, kind): rate for device, kind, rate in limit.cgroup.limits}
    steps, undo = [], []
    for device in limit.devices:
        for kind, rate in limit.rates:
            file = limit_file(limit.control.root + cgroup, kind, limit.control.is_v2)
            steps.append(_set(file, device.number or "", kind, rate))
            undo.append(_set(file, device.number or "", kind, before.get((device.name, kind))))
    return steps, undo


def _with_new_cgroup(limit: Limit) -> tuple[Steps, Steps]:
    old = limit.cgroup.path.rstrip("/")
    name = re.sub(r"[^\w.-]", "_", limit.culprits[0].name, flags=re.ASCII)
    new, root = f"{old}/{NEW_CGROUP_PREFIX}{name}-{limit.pids[0]}", limit.control.root
    moves = (shell.write(f"{root}{new}/cgroup.procs", pid) for pid in limit.pids)
    # Move back every process, as the culprit may have started others meanwhile.
    move_back = f"xargs -rn1 <{shlex.quote(f'{root}{new}/cgroup.procs')} >{shlex.quote(f'{root}{old}/cgroup.procs')}"
    steps = [shell.command("mkdir", "-p", root + new), *_with_files(limit, new)[0], *moves]
    return steps, [move_back, shell.command("rmdir", root + new)]


def limit_steps(limit: Limit) -> tuple[Steps, Steps]:
    """Return the steps that set the limit, and those that undo it."""
    if limit.method == "systemd":
        return _with_systemd(limit)
    return _with_files(limit, limit.cgroup.path) if limit.method == "file" else _with_new_cgroup(limit)


def lift_steps(lift: LiftLimit) -> tuple[Steps, Steps]:
    where = (lift.use.file or "", lift.number, lift.use.kind)
    return [_set(*where, None)], [_set(*where, lift.use.limit)]
