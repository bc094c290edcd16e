"""What a cgroup's path alone says: who owns it, such as a container or a systemd unit, and where its limits are."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from iotop_sat.data.processes import LimitKind

V1_LIMIT_FILES: dict[LimitKind, str] = {
    "riops": "read_iops_device",
    "wiops": "write_iops_device",
    "rbps": "read_bps_device",
    "wbps": "write_bps_device",
}

Runtime = Literal["kubernetes", "docker", "podman", "lxc", "proxmox-container", "proxmox-vm", "libvirt", "other"]


class Container(NamedTuple):
    """A container, pod or virtual machine, as far as its cgroup's path identifies it."""

    runtime: Runtime
    id: str = ""  # empty if the path has the name instead, or belongs to a whole pod
    name: str | None = None
    pod_uid: str = ""
    uid: int | None = None  # the owner of a rootless container


_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")
_POD = re.compile(r"pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})")
_SUPERVISOR = re.compile(r"(?:crio|libpod)-conmon-")
_ROOTLESS = re.compile(r"/user@(\d{1,10})\.service/")
_BY_ID: dict[Runtime, re.Pattern[str]] = {
    "docker": re.compile(r"/docker[-/]([0-9a-f]{64})"),
    "podman": re.compile(r"/libpod-([0-9a-f]{64})"),
    "proxmox-container": re.compile(r"^/lxc/(\d+)(?:/|$)"),
    "proxmox-vm": re.compile(r"/qemu\.slice/(\d+)\.scope"),
}
_BY_NAME: dict[Runtime, re.Pattern[str]] = {
    "lxc": re.compile(r"(?:/lxc\.payload[./]|^/lxc/)([^/]+)"),
    "libvirt": re.compile(r"/machine-qemu(?:\\x2d\d+)?\\x2d([^/]+)\.scope"),
    "other": re.compile(  # systemd-nspawn, and the services of Talos
        r"/machine-([^/]+)\.scope|/systemd-nspawn@([^/]+)\.service|^/(?:system|podruntime)/([^/]+)"
    ),
}


def container_of(cgroup: str) -> Container | None:
    r"""Return the container that a cgroup belongs to. Of nested containers, return the one that the host started.

    >>> container_of("/lxc.payload.web/system.slice/nginx.service").name
    'web'
    >>> container_of(r"/machine.slice/machine-qemu\x2d3\x2dbuild\x2d1.scope/libvirt/emulator").name
    'build-1'
    >>> container_of("/system.slice/backup.service")
    """
    if _SUPERVISOR.search(cgroup):
        return None
    found: list[tuple[int, Container]] = []
    if pod := _POD.search(cgroup):
        inner = _ID.search(cgroup, pod.end())
        found.append((pod.start(), Container("kubernetes", inner[0] if inner else "", None, pod[1].replace("_", "-"))))
    user = _ROOTLESS.search(cgroup)
    for runtime, pattern in _BY_ID.items():
        if match := pattern.search(cgroup):
            found.append((match.start(), Container(runtime, match[1], uid=int(user[1]) if user else None)))
    for runtime, pattern in _BY_NAME.items():
        if match := pattern.search(cgroup):
            found.append((match.start(), Container(runtime, name=_unescaped(match[match.lastindex or 1]))))
    return min(found, key=lambda each: each[0])[1] if found else None


def _unescaped(name: str) -> str:
    return re.sub(r"\\x([0-7][0-9a-f])", lambda match: chr(int(match[1], 16)), name)


_UNIT_WITH_ID = re.compile(r"(docker|containerd|crio|libpod|kubepods)\b.*?[-/:]([0-9a-f]{12})[0-9a-f]{52}")


def unit_of(cgroup: str) -> str | None:
    """Return the systemd unit that a cgroup belongs to, or the runtime and short id of its container.

    >>> unit_of("/system.slice/postgresql@15.service/main"), unit_of("/docker/" + "ab" * 32), unit_of("/")
    ('postgresql@15.service', 'docker abababababab', None)
    """
    if container := _UNIT_WITH_ID.search(cgroup):
        return f"{container[1]} {container[2]}"
    parts = [part for part in cgroup.split("/") if part]
    units = [part for part in parts if part.endswith((".service", ".scope"))]
    candidates = units or parts
    return candidates[-1] if candidates else None


def limit_file(directory: str, kind: LimitKind, is_v2: bool) -> str:
    return f"{directory.rstrip('/')}/{'io.max' if is_v2 else f'blkio.throttle.{V1_LIMIT_FILES[kind]}'}"


def is_catch_all(cgroup: str) -> bool:
    """Return whether the cgroup is for whatever has no cgroup of its own."""
    return cgroup == "/" or cgroup.endswith((".slice", "/init.scope"))


def is_within(cgroup: str | None, ancestor: str) -> bool:
    """Return whether a cgroup is `ancestor` or is below it.

    >>> is_within("/a/b", "/a"), is_within("/ab", "/a"), is_within("/a", "/"), is_within(None, "/")
    (True, False, True, False)
    """
    return cgroup is not None and f"{cgroup}/".startswith(f"{ancestor.rstrip('/')}/")
