"""A path or a saved baseline is never matched to the wrong disk."""

import json
import os
import shutil

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.collect import targets
from iotop_sat.collect.identity import read_identities
from iotop_sat.collect.topology import Topology
from iotop_sat.data.baselines import Baseline
from iotop_sat.data.events import BaselinesSet
from iotop_sat.storage.state_dirs import StateDirs, saved_for
from tests.support.needs import need_linux
from tests.support.people import with_mounts
from tests.support.running import iosat, json_lines
from tests.support.trees import Tree

READ = Baseline("read", await_ms=1, size_bytes=4096, source="captured", requests=100, queue_depth=1)
QEMU = "t10.ATA     QEMU HARDDISK                           QM00001"


@pytest.fixture
def container(tmp_path):
    """A container with /usr and /etc on sdc. Its host has / on sda, and /usr and /srv/pg on sdb."""
    tree = Tree(tmp_path)
    for name, number in (("sda", "8:0"), ("sdb", "8:16"), ("sdc", "8:32")):
        tree.device(name, number)
    tree.mount("8:0", "/")
    for point in ("/usr", "/srv/pg"):
        tree.mount("8:16", point)
    (tmp_path / "proc/1").mkdir()
    shutil.move(tmp_path / "proc/self/mountinfo", tmp_path / "proc/1/mountinfo")
    tree.mount("0:50", "/", "overlay", "overlay", options="rw,upperdir=/srv/pg/diff")
    for point in ("/usr", "/etc"):
        tree.mount("8:32", point)
    return Topology.taken(tree.roots)


def test_in_a_container_a_path_resolves_to_one_disk_or_is_refused_as_ambiguous(container):
    assert targets.resolve("/srv/pg/data", container) == ["sdb"]
    assert targets.resolve("/etc", container) == ["sdc"]
    with pytest.raises(IosatError, match="on sdc here, but on sdb on the host"):
        targets.resolve("/usr", container)


def test_a_path_in_an_unreadable_directory_is_refused(container, monkeypatch):
    def closed(path, **_):
        raise PermissionError

    monkeypatch.setattr(os, "stat", closed)
    with pytest.raises(IosatError, match="a directory that you may not enter"):
        targets.resolve("/etc/pg/pg_wal", container)


def test_an_overlay_with_a_space_in_its_upper_directory(disk, tmp_path):
    folder = tmp_path / "my disk"
    for path in (folder, tmp_path / "top", disk.mount / "upper", disk.mount / "work"):
        path.mkdir()
    prefix = with_mounts(
        f"mount --bind {disk.mount} '{folder}'",
        f"mount -t overlay -o 'lowerdir=/usr/share,upperdir={folder}/upper,workdir={folder}/work' o {tmp_path}/top",
    )
    (sample,) = json_lines(iosat(tmp_path / "top", "--json", 0.1, 1, prefix=prefix).stdout)
    assert [device["name"] for device in sample["devices"]] == [disk.name]


def test_a_generic_wwid_is_tied_to_its_host_and_older_baselines_still_load(tmp_path, monkeypatch):
    tree = Tree(tmp_path)
    tree.device("sda", "8:0", device__wwid=QEMU)
    current, legacy = read_identities("sda", tree.roots)
    assert legacy == f"device/wwid {QEMU}"
    StateDirs().save([legacy], BaselinesSet("sda", (READ,)))
    assert saved_for([current, legacy], StateDirs().load()).baselines == (READ,)

    StateDirs().save([current, legacy], BaselinesSet("sda", (READ._replace(direction="write"),)))
    assert len(saved_for([current, legacy], StateDirs().load()).baselines) == 2
    another = os.uname_result(("Linux", "another", "6.1", "1", "x86_64"))
    monkeypatch.setattr(os, "uname", lambda: another)
    assert saved_for(read_identities("sda", tree.roots), StateDirs().load()) is None


def test_baseline_show_uses_current_device_names(tmp_path):
    need_linux()
    tree = Tree(tmp_path)
    tree.device("sdb", "8:16", device__wwid="naa.1")
    StateDirs().save(["device/wwid naa.1"], BaselinesSet("sda", (READ,)))
    StateDirs().save(["device/wwid naa.2"], BaselinesSet("sdb", (READ,)))
    env = {**os.environ, **tree.env}
    headings = [line for line in iosat("baseline", "show", env=env).stdout.splitlines() if line[0] != " "]
    assert headings == ["sdb (device/wwid naa.1)", "not present, was sdb (device/wwid naa.2)"]
    devices = json.loads(iosat("baseline", "show", "--json", env=env).stdout)["devices"]
    assert [(each["name"], each["present"]) for each in devices] == [("sdb", True), ("sdb", False)]
