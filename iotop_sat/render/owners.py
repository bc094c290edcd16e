"""Names for the owner of a process or a cgroup, in the operator's terms: a pod, container, virtual machine or unit."""

from __future__ import annotations

from iotop_sat.measure.cgroup_paths import container_of, unit_of

_NOUNS = {"kubernetes": "pod", "proxmox-vm": "VM", "libvirt": "VM"}


def in_owner(container: str | None, unit: str | None) -> str:
    """Return words to follow a program's name. A login session's scope, or a bare cgroup, would tell nobody anything.

    >>> in_owner("web", "docker 6eb7f2ea8ffb"), in_owner(None, "backup.service"), in_owner(None, "session-3.scope")
    (' in web', ' in backup.service', '')
    """
    is_telling = unit is not None and (unit.endswith(".service") or " " in unit) and not unit.startswith("user@")
    return f" in {container or unit}" if container or is_telling else ""


def cgroup_title(cgroup: str, container: str | None = None) -> str:
    """
    >>> cgroup_title("/system.slice/backup.service"), cgroup_title("/batch"), cgroup_title("/docker/" + "ab" * 32)
    ('backup.service', 'cgroup /batch', 'container abababababab')
    """
    if found := container_of(cgroup):
        name = container or found.name
        noun = _NOUNS.get(found.runtime, "container") if name or not found.id else "container"
        return f"{noun} {name or found.id[:12] or found.pod_uid}"
    unit = unit_of(cgroup)
    return unit if unit and unit.endswith((".service", ".scope")) else f"cgroup {cgroup}"
