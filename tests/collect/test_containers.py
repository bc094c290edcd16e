"""The names of containers, from the cgroup paths and the files that each runtime leaves on the host."""

import json
import os

import pytest

from iotop_sat.collect.containers.names import ContainerNames
from iotop_sat.collect.containers.runtimes import read_name
from iotop_sat.measure.cgroup_paths import container_of, unit_of
from tests.support.running import eventually
from tests.support.trees import Tree

ID, UID = "6eb7f2ea8ffb" + "3c" * 26, "c3f7f478-7aff-1f75-4596-8cbf5a809d8b"
POD_SLICE = f"kubepods-burstable-pod{UID.replace('-', '_')}.slice"
IN_A_POD = f"/kubepods.slice/kubepods-burstable.slice/{POD_SLICE}"
LOG = {f"var/log/containers/db-0_shop_log-shipper-{ID}.log": ""}
POD = "shop/db-0/log-shipper"
ANNOTATIONS = {"sandbox-namespace": "shop", "sandbox-name": "db-0", "container-name": "log-shipper"}
CONTAINERD = {"annotations": {f"io.kubernetes.cri.{key}": value for key, value in ANNOTATIONS.items()}}
LABELS = {"pod.namespace": "shop", "pod.name": "db-0", "container.name": "log-shipper"}
CRIO = {"annotations": {"io.kubernetes.cri-o.Labels": json.dumps({f"io.kubernetes.{k}": v for k, v in LABELS.items()})}}
DOCKER = {"Name": "/web", "Config": {"Env": ["PASSWORD=hunter2"]}}
DOCKER_FILE = f"var/lib/docker/containers/{ID}/config.v2.json"
PODMAN = "var/lib/containers/storage/overlay-containers"

CASES = [
    (f"{IN_A_POD}/cri-containerd-{ID}.scope", LOG, POD),
    (f"{IN_A_POD}/crio-{ID}.scope/container", LOG, POD),
    (f"{IN_A_POD}/docker-{ID}.scope", LOG, POD),
    (f"/kubepods/besteffort/pod{UID}/{ID}", LOG, POD),
    (f"/kubepods/pod{UID.replace('-', '')}/{ID}", LOG, POD),
    (f"/system.slice/containerd.service/{POD_SLICE}:cri-containerd:{ID}", LOG, POD),
    (f"/kubepods/pod{UID}/{ID}", {f"var/log/containers/db-0_shop_log-shipper-{ID[:20]}.log": ""}, POD),
    (
        f"/kubepods/pod{UID}/{ID}",
        {f"run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/{ID}/config.json": CONTAINERD},
        POD,
    ),
    (
        f"/kubepods/pod{UID}/crio-{ID}",
        {f"run/containers/storage/overlay-containers/{ID}/userdata/config.json": CRIO},
        POD,
    ),
    (IN_A_POD, {**LOG, f"var/log/pods/shop_db-0_{UID}/log-shipper/0.log": ""}, "shop/db-0"),
    (f"{IN_A_POD}/crio-conmon-{ID}.scope", LOG, None),
    (f"/docker/{ID}", {DOCKER_FILE: DOCKER}, "web"),
    (f"/system.slice/docker-{ID}.scope/kubelet.slice/{POD_SLICE}", {DOCKER_FILE: DOCKER}, "web"),
    (
        f"/docker/{ID}",
        {"etc/docker/daemon.json": {"data-root": "/srv"}, f"srv/containers/{ID}/config.v2.json": DOCKER},
        "web",
    ),
    (f"/docker/{ID}", {DOCKER_FILE: [1]}, None),
    (f"/docker/{ID}", {}, None),
    (
        f"/machine.slice/libpod-{ID}.scope/container",
        {f"{PODMAN}/containers.json": [{"id": ID, "names": ["web"]}]},
        "web",
    ),
    (f"/libpod_parent/libpod-{ID}", {f"{PODMAN}/volatile-containers.json": [{"id": ID, "names": ["job"]}]}, "job"),
    ("/lxc.payload.web/system.slice/nginx.service", {}, "web"),
    ("/lxc/web", {}, "web"),
    ("/lxc.monitor.web", {}, None),
    ("/lxc/101/ns/system.slice/cron.service", {"etc/pve/lxc/101.conf": "arch: amd64\nhostname: mail"}, "mail"),
    ("/qemu.slice/104.scope", {"etc/pve/qemu-server/104.conf": "name: erp\n[snapshot]\nname: old"}, "erp"),
    ("/qemu.slice/104.scope", {}, "104"),
    (r"/machine.slice/machine-qemu\x2d3\x2dbuild\x2d1.scope/libvirt/vcpu0", {}, "build-1"),
    ("/machine.slice/machine-sandbox.scope", {}, "sandbox"),
    ("/podruntime/etcd", {}, "etcd"),
    ("/system.slice/docker.service", {}, None),
]


@pytest.mark.parametrize(("cgroup", "files", "name"), CASES, ids=range(len(CASES)))
def test_a_cgroup_has_the_name_that_people_use(tmp_path, cgroup, files, name):
    for path, content in files.items():
        Tree(tmp_path).write(path, content if isinstance(content, str) else json.dumps(content))
    container = container_of(cgroup)
    assert (container and (container.name or read_name(container, str(tmp_path)))) == name


def test_a_pod_under_containerds_own_unit_is_not_taken_for_that_unit():
    assert unit_of(f"/system.slice/containerd.service/{POD_SLICE}:cri-containerd:{ID}") == "containerd 6eb7f2ea8ffb"


def test_a_fifo_in_place_of_a_runtimes_file_gives_no_name(tmp_path):
    (tmp_path / DOCKER_FILE).parent.mkdir(parents=True)
    os.mkfifo(tmp_path / DOCKER_FILE)
    assert read_name(container_of(f"/docker/{ID}"), str(tmp_path)) is None


def test_a_name_arrives_from_a_child_and_is_then_remembered(tmp_path):
    Tree(tmp_path).write(DOCKER_FILE, json.dumps(DOCKER))
    names = ContainerNames(str(tmp_path))
    assert names.name_of(f"/docker/{ID}") is None
    assert eventually(lambda: names.update() or names.name_of(f"/docker/{ID}")) == "web"
    (tmp_path / DOCKER_FILE).unlink()
    names.close()
    assert names.name_of(f"/system.slice/docker-{ID}.scope") == "web"
