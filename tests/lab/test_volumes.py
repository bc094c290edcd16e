"""LVM volumes that block their requests, and filesystems that stop."""

import pytest

from tests.lab.guest import Disk

ONE_AT_A_TIME = "--rate_iops=30 --ioengine=psync"


def serve_from_a_volume(server, pattern):
    server.sh(f"vgcreate -qq vg /dev/{server.disk('a')}; lvcreate -qq -L 200M -n data vg")
    server.ext4("/dev/mapper/vg-data")
    server.load("db", "/data/f", pattern, ONE_AT_A_TIME)
    server.watch()
    server.expect_calm()


def test_a_suspended_volume_and_a_full_thin_pool(server_with):
    with server_with(Disk("a", size_mib=1000)) as server:
        serve_from_a_volume(server, "randrw")
        server.sh("dmsetup suspend --nolockfs vg-data")
        server.expect("suspended", "dm-0", mount="/data", waiting="db", tree="suspended")
        server.sh("dmsetup resume vg-data")
        server.expect_calm(2, after=4)
        server.sh("dmsetup suspend vg-data")  # which also freezes the filesystem
        server.expect("suspended", "dm-0", mount="/data", waiting="db")
        server.sh("dmsetup resume vg-data")
        server.unload("db")
        server.sh("modprobe dm-thin-pool; lvcreate -qq -L 64M -T vg/pool -V 500M -n thin")
        server.ext4("/dev/mapper/vg-thin", "/thin", 8)
        server.load("db", "/thin/f", "randrw", ONE_AT_A_TIME)
        server.expect_calm()
        server.start("dd if=/dev/zero of=/thin/big bs=1M count=100 oflag=direct")
        server.sh("until dmsetup status --noflush vg-pool-tpool | grep -q out_of_data_space; do sleep 0.2; done")
        server.expect(
            "suspended",
            server.name_of("/dev/mapper/vg-pool-tpool"),
            mount="/thin",
            text="thin pool is full",
            needs_root=True,
        )
        server.check("/thin --seconds 2", status=2)


def test_taking_a_snapshot_is_no_suspension(server_with):
    with server_with(Disk("a", size_mib=1000)) as server:
        serve_from_a_volume(server, "randread")
        server.start("modprobe dm-snapshot; lvcreate -qq -s -L 100M -n snap vg/data; sleep 2; lvremove -qq -f vg/snap")
        server.expect_calm(12)


@pytest.mark.parametrize("filesystem", ["ext4", "xfs"])
def test_a_filesystem_freezes_and_then_stops(server_with, filesystem):
    with server_with(Disk("a")) as server:
        disk = server.disk("a")
        options = {"ext4": "-o errors=remount-ro", "xfs": ""}[filesystem]
        server.sh(f"modprobe {filesystem}; mkfs.{filesystem} -q /dev/{disk}; mount {options} /dev/{disk} /data")
        server.fill("/data/f", 16)
        server.load("db", "/data/f", "randrw", ONE_AT_A_TIME)
        server.watch()
        server.expect_calm()
        server.sh("fsfreeze -f /data")
        server.expect("frozen", disk, mount="/data", waiting="db", needs_root=True)
        server.sh("fsfreeze -u /data")
        server.unload("db")
        server.sh("sync; mount -o remount,ro /data")
        server.expect_calm(3, after=3)
        server.sh("mount -o remount,rw /data")
        stop = {"ext4": f"echo lab >/sys/fs/ext4/{disk}/trigger_fs_error", "xfs": "xfs_io -x -c shutdown /data"}
        server.sh(stop[filesystem])
        server.expect("read-only", disk, mount="/data", kernel_line=disk)


def test_an_lvm_mirror_loses_a_leg(server_with):
    with server_with(Disk("a"), Disk("b", "scsi")) as server:
        server.sh(f"""
            modprobe dm-raid; vgcreate -qq vg /dev/{server.disk("a")} /dev/{server.disk("b")}
            lvcreate -qq --type raid1 -m1 --nosync -L 100M -n data vg
        """)
        server.ext4("/dev/mapper/vg-data")
        server.load("db", "/data/f", "randrw", ONE_AT_A_TIME)
        server.watch()
        server.expect_calm()
        server.qmp("device_del", id="dev-b")
        server.expect("degraded", server.name_of("/dev/mapper/vg-data"), mount="/data", needs_root=True)
