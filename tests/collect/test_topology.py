import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.collect import targets
from iotop_sat.collect.identity import read_identities
from iotop_sat.collect.mounts import parse_mountinfo, reachable
from iotop_sat.collect.pressure import read_system
from iotop_sat.collect.topology import Topology
from iotop_sat.data.events import DevicesSeen
from iotop_sat.judge.scope import Scope
from iotop_sat.measure.device_class import class_of
from iotop_sat.render.device_notes import stack_line
from tests.support.synthetic import Rig
from tests.support.trees import Tree


@pytest.fixture
def tree(tmp_path):
    made = Tree(tmp_path)
    for index, disk in enumerate(("sda", "sdb")):
        made.device(disk, f"8:{16 * index}", device__wwid=f"naa.{index}", queue__scheduler="[mq-deadline] none")
        made.device(f"{disk}1", f"8:{16 * index + 1}", parent=disk)
    made.device("md0", "9:0", slaves=["sda1", "sdb1"], md__level="raid1")
    made.device("dm-0", "253:0", slaves=["md0"], dm__name="crypt", dm__uuid="CRYPT-1")
    made.device("dm-1", "253:1", slaves=["dm-0"], dm__name="vg-data", dm__uuid="LVM-1")
    made.mount("253:1", "/mnt/bound", subtree="/sub")
    made.mount("253:1", r"/srv/my\040data", source="/dev/mapper/vg-data")
    for index, disk in enumerate(("sdc", "sdaa")):
        made.device(disk, f"65:{16 * index}")
        made.write(f"sys/fs/btrfs/abcd/devices/{disk}", "")
    made.mount("0:41", "/pool", "btrfs", "/dev/sdc")
    made.device("nvme0n1", "259:0", wwid="eui.1")
    for path in ("nvme0c0n1", "nvme0c1n1"):
        made.device(path, "0:0", wwid="eui.1")
    made.mount("259:0", "/")
    made.device("cciss/c0d0", "104:0")
    made.device("cciss/c0d0p1", "104:1", parent="cciss/c0d0")
    made.mount("0:20", "/run", "tmpfs", "tmpfs")
    made.mount("0:50", "/box", "overlay", "overlay", options="rw,upperdir=/pool/upper")
    return made


@pytest.fixture
def topology(tree):
    return Topology.taken(tree.roots)


def test_mounts_reach_the_disks_through_lvm_luks_md_and_partitions(topology):
    for name in ("dm-1", "dm-0", "md0", "sdb1", "sda"):
        assert topology.metadata[name].mounts == ("/srv/my data", "/mnt/bound")
    assert topology.metadata["dm-1"].label == "vg-data"


def test_every_btrfs_member_and_nvme_path_has_the_mount(topology):
    assert [topology.metadata[name].mounts for name in ("sdc", "sdaa", "nvme0c1n1")] == [("/pool",), ("/pool",), ("/",)]


def test_only_the_bottom_of_each_stack_counts(topology):
    counted = {name for name, metadata in topology.metadata.items() if not metadata.is_counted_below}
    assert counted == {"sda", "sdb", "sdc", "sdaa", "nvme0c0n1", "nvme0c1n1", "cciss/c0d0"}
    assert topology.metadata["cciss/c0d0p1"].members == ("cciss/c0d0",)


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("sda", ["sda"]),
        ("/dev/sda", ["sda"]),
        ("/dev/mapper/vg-data", ["dm-1"]),
        ("vg-*", ["dm-1"]),
        ("sd[ab]", ["sda", "sdb"]),
        ("/srv/my data", ["dm-1"]),
        ("/box", ["sdaa", "sdc"]),
        ("/usr", ["nvme0n1"]),
    ],
)
def test_a_target_resolves_to_its_devices(topology, target, names):
    assert targets.resolve(target, topology) == names


@pytest.mark.parametrize(("target", "why"), [("sdzz", "no device or path"), ("/run", "tmpfs")])
def test_a_target_that_is_not_a_disk_is_refused(topology, target, why):
    with pytest.raises(IosatError, match=why):
        targets.resolve(target, topology)


def test_identities_do_not_depend_on_names(tree):
    names = ("sdb1", "dm-1", "nvme0n1", "nvme0c0n1")
    assert [read_identities(name, tree.roots)[0] for name in names] == [
        "device/wwid naa.1 partition 1",
        "dm/uuid LVM-1",
        "wwid eui.1",
        "wwid eui.1 path nvme0c0n1",
    ]


def snapshot_of(topology, **read_ms):
    rig = Rig(*topology.metadata)
    for name, latency_ms in read_ms.items():
        rig.work(name, reads=100, read_ms=latency_ms)
    return rig.tick(events=(DevicesSeen(tuple(topology.metadata.values())),))


def test_the_stack_is_shown_from_the_mount_down(topology):
    snapshot = snapshot_of(topology, sda1=1, sdb1=9, md0=5)
    top = snapshot.readings["dm-1"]
    assert stack_line(top, snapshot).startswith(
        "/srv/my data > dm-1 (vg-data) > dm-0 (crypt) > md0 > sda1 + sdb1 > sda + sdb"
    )


def test_nvme_paths_are_shown_only_if_their_head_has_no_accounting(topology):
    def shown(**read_ms):
        return [reading.name for reading in Scope().shown(snapshot_of(topology, **read_ms))]

    assert sorted(shown(nvme0c0n1=1)) == ["nvme0c0n1", "nvme0n1"]
    assert shown(nvme0c0n1=1, nvme0n1=1) == ["nvme0n1"]


def test_system_figures_are_unknown_where_files_are_hidden(tree):
    assert set(read_system(tree.roots)) == {None}
    tree.write("proc/stat", "cpu 1 2 3 4 5 6 7 8 100 100\nprocs_blocked 3")
    tree.write("proc/pressure/io", "some avg10=0.00 total=77\nfull avg10=0.00 total=5")
    tree.write("proc/meminfo", "MemTotal: 9 kB\nDirty:   2 kB\nWriteback:   1 kB\nWritebackTmp: 8 kB")
    assert read_system(tree.roots) == (77, 36, 5, 3, 2048, 1024)


def test_a_mount_covered_by_a_later_one_is_unreachable():
    places = [(1, 0, "/"), (2, 1, "/a/b"), (3, 2, "/a/b/c"), (4, 1, "/a"), (5, 4, "/a/d"), (6, 1, "/e"), (7, 6, "/e")]
    text = "\n".join(f"{own} {parent} 0:{own} / {point} rw - tmpfs none rw" for own, parent, point in places)
    assert [mount.id for mount in reachable(parse_mountinfo(text))] == [1, 4, 5, 7]


@pytest.mark.parametrize(
    ("below", "attributes", "expected"),
    [
        ("pci0/ata1/host0/target0:0:0/0:0:0:0", {}, "spinning"),
        ("pci0/host3/rport-3:0-1/target3:0:0/3:0:0:1", {}, "unknown"),
        ("platform/host4/session1/target4:0:0/4:0:0:0", {}, "unknown"),
        ("nvme-fabrics/ctl/nvme0", {"device__transport": "tcp"}, "unknown"),
    ],
)
def test_a_disk_behind_a_network_has_no_class_whatever_it_reports(tmp_path, below, attributes, expected):
    tree = Tree(tmp_path)
    tree.device("sda", "8:0", below=below, device__model="VV", queue__rotational=1, **attributes)
    assert class_of("sda", Topology.taken(tree.roots).metadata).name == expected


def test_the_paths_of_a_multipath_device_have_no_class(tmp_path):
    tree = Tree(tmp_path)
    tree.device("sda", "8:0", device__model="SYMMETRIX", queue__rotational=1)
    tree.device("dm-0", "253:0", slaves=["sda"], dm__uuid="mpath-3600")
    metadata = Topology.taken(tree.roots).metadata
    assert (metadata["sda"].path_of, class_of("sda", metadata).name) == ("dm-0", "unknown")


def test_a_bcachefs_mount_is_on_all_of_its_members(tmp_path):
    tree = Tree(tmp_path)
    for index, name in enumerate(("sda", "sdb")):
        tree.device(name, f"8:{16 * index}")
        (member := tmp_path / f"sys/fs/bcachefs/0a1b/dev-{index}").mkdir(parents=True)
        (member / "block").symlink_to(tmp_path / f"sys/devices/{name}")
    tree.mount("8:0", "/pool", "bcachefs", "/dev/sda:/dev/sdb")
    assert Topology.taken(tree.roots).filesystems[0].devices == ("sda", "sdb")
