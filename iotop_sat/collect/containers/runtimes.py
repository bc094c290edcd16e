"""Reads a container's name from its runtime's files. They may be on a hung disk, so call this in a child process.

Most of these files also hold the container's environment, secrets included. Only the name is returned.
"""

from __future__ import annotations

import contextlib
import json
import os
import pwd
import re
from collections.abc import Callable
from typing import Any

from iotop_sat.base.units import MIB
from iotop_sat.collect.files import list_directory
from iotop_sat.measure.cgroup_paths import Container, Runtime

MAX_FILE_BYTES = 8 * MIB
MAX_NAME_CHARS = 400  # Kubernetes allows 63 for a namespace, 253 for a pod and 63 for a container
MIN_ID_CHARS = 12  # the kubelet cuts a long log name, and the id is at its end

_CONTAINERD_TASKS = "containerd/io.containerd.runtime.v2.task/k8s.io"
_CONTAINERD_KEYS = ("sandbox-namespace", "sandbox-name", "container-name")
_KUBELET_LABELS = ("pod.namespace", "pod.name", "container.name")


def _read(path: str) -> bytes:
    """Return the start of a file. A rootless runtime's files are a user's own, so one may be a FIFO."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_NOFOLLOW), "rb") as file:
        return file.read(MAX_FILE_BYTES) or b""


def _from_json(path: str, pick: Callable[[Any], Any]) -> Any:
    """Return what `pick` finds in a JSON file, or None if the file is missing or has another shape."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, StopIteration, RecursionError):
        return pick(json.loads(_read(path)))
    return None


def _from_kubelet_logs(container: Container, root: str) -> str | None:
    for link in list_directory(f"{root}/var/log/containers"):
        name, _, id_start = link.removesuffix(".log").rpartition("-")
        if len(id_start) >= MIN_ID_CHARS and container.id.startswith(id_start) and name.count("_") == 2:
            pod, namespace, inner = name.split("_")
            return f"{namespace}/{pod}/{inner}"
    return None


def _from_annotations(container: Container, root: str) -> Any:
    def of_containerd(config: Any) -> str:
        return "/".join(config["annotations"][f"io.kubernetes.cri.{key}"] for key in _CONTAINERD_KEYS)

    def of_crio(config: Any) -> str:
        labels = json.loads(config["annotations"]["io.kubernetes.cri-o.Labels"])
        return "/".join(labels[f"io.kubernetes.{key}"] for key in _KUBELET_LABELS)

    return (
        _from_json(f"{root}/run/{_CONTAINERD_TASKS}/{container.id}/config.json", of_containerd)
        or _from_json(f"{root}/run/k3s/{_CONTAINERD_TASKS}/{container.id}/config.json", of_containerd)
        or _from_json(f"{root}/run/containers/storage/overlay-containers/{container.id}/userdata/config.json", of_crio)
    )


def _pod(container: Container, root: str) -> str | None:
    folders = (folder.split("_") for folder in list_directory(f"{root}/var/log/pods"))
    return next(("/".join(parts[:2]) for parts in folders if parts[2:] == [container.pod_uid]), None)


def _kubernetes(container: Container, root: str) -> Any:
    """Return NAMESPACE/POD/CONTAINER, or NAMESPACE/POD for the cgroup of a whole pod."""
    return _from_kubelet_logs(container, root) or _from_annotations(container, root) or _pod(container, root)


def _home(container: Container) -> str | None:
    with contextlib.suppress(KeyError, OverflowError):
        return None if container.uid is None else pwd.getpwuid(container.uid).pw_dir
    return None


def _docker(container: Container, root: str) -> Any:
    home, moved = _home(container), _from_json(f"{root}/etc/docker/daemon.json", lambda config: config["data-root"])
    folder = f"{home}/.local/share/docker" if home else moved or "/var/lib/docker"
    path = f"{root}{folder}/containers/{container.id}/config.v2.json"
    return _from_json(path, lambda config: str(config["Name"]).removeprefix("/"))


def _podman(container: Container, root: str) -> Any:
    def pick(listed: Any) -> Any:
        return next(each["names"][0] for each in listed if each["id"] == container.id)

    home = _home(container)
    storage = f"{root}{f'{home}/.local/share' if home else '/var/lib'}/containers/storage"
    folders = (each for each in list_directory(storage) if each.endswith("-containers"))  # named for the driver
    paths = (f"{storage}/{folder}/{file}.json" for folder in folders for file in ("containers", "volatile-containers"))
    return next(filter(None, (_from_json(path, pick) for path in paths)), None)


def _proxmox(container: Container, root: str) -> str:
    """Return the guest's name, or else its number, which Proxmox users know it by too."""
    folder, key = ("qemu-server", "name") if container.runtime == "proxmox-vm" else ("lxc", "hostname")
    with contextlib.suppress(OSError):
        config = os.fsdecode(_read(f"{root}/etc/pve/{folder}/{container.id}.conf"))
        if found := re.search(rf"(?m)^{key}: *(\S+)", config):
            return found[1]
    return container.id


_READERS: dict[Runtime, Callable[[Container, str], Any]] = {
    "kubernetes": _kubernetes,
    "docker": _docker,
    "podman": _podman,
    "proxmox-container": _proxmox,
    "proxmox-vm": _proxmox,
}


def read_name(container: Container, root: str) -> str | None:
    """Return the container's name, or None if no file has it. `root` is where the host's files are."""
    name = _READERS[container.runtime](container, root)
    return name[:MAX_NAME_CHARS] if name and isinstance(name, str) else None
