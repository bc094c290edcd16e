"""Requests that fail, or are only retried, and disks that go away."""

import pytest

from tests.lab.guest import Disk

SCSI_DEBUG = "/sys/bus/pseudo/drivers/scsi_debug"
ONE_TASK_SET_FULL = "2 -1 0x28 0 0 0x28 0 0 0"  # fail a command, once, if it is a READ(10), with this status
# A reader that ignores errors. fio exits on some of them even with --continue_on_error.
READER = """-c "
import contextlib, mmap, os, sys, time
file, buffer = os.open(sys.argv[1], os.O_DIRECT), mmap.mmap(-1, 4096)
while not time.sleep(0.02):
    with contextlib.suppress(OSError): os.preadv(file, [buffer], 4096)
" """


def scsi_debug(server, options):
    server.sh(f"modprobe scsi_debug delay=0 ndelay=8000000 {options}")
    return server.sh(f"until ls -d {SCSI_DEBUG}/adapter*/host*/target*/*/block/* 2>/dev/null; do sleep 0.3; done")


def test_a_volume_that_fails(server_with):
    with server_with(Disk("a")) as server:
        disk = server.disk("a")

        def replace_target(target):
            server.sh(
                f"dmsetup load vol --table '0 409600 {target}'; dmsetup suspend --nolockfs vol; dmsetup resume vol"
            )

        server.sh(f"dmsetup create vol --table '0 409600 linear /dev/{disk} 0'")
        server.ext4("/dev/dm-0")
        server.service("db", "python3", f"{READER} /data/f")
        server.watch("--trace")
        server.expect_calm()
        replace_target(f"flakey /dev/{disk} 0 0 600")
        server.expect("errors", "dm-0", mount="/data", late="--trace", needs_root=True)
        replace_target("error")
        server.sh("touch /data/x || true; sync")
        server.expect({"errors", "read-only"}, "dm-0", mount="/data", needs_root=True)
        server.check("/data --seconds 2", status=2)


def test_a_scsi_disk_that_fails(server_with):
    with server_with() as server:
        disk = scsi_debug(server, "dev_size_mb=64 medium_error_start=0 medium_error_count=131072").rpartition("/")[2]
        server.service("db", "python3", f"{READER} /dev/{disk}")
        server.watch()
        server.expect_calm()
        server.sh(f"echo 2 >{SCSI_DEBUG}/opts")
        server.expect("errors", disk, cause="device", kernel_line=disk)
        server.sh(f"echo 0 >{SCSI_DEBUG}/opts; echo offline >/sys/block/{disk}/device/state")
        server.expect("gone", disk, text="offline")
        server.check(f"{disk} --seconds 2", status=2)


def test_requests_that_time_out(server_with):
    with server_with() as server:
        disk = scsi_debug(server, "dev_size_mb=64").rpartition("/")[2]
        server.load("db", f"/dev/{disk}", "randread", "--rate_iops=80 --iodepth=4 --continue_on_error=all")
        server.watch()
        server.expect_calm()
        server.sh(
            f"echo 2 >/sys/block/{disk}/device/timeout; echo 4 >{SCSI_DEBUG}/opts; echo 100 >{SCSI_DEBUG}/every_nth"
        )
        server.sh(f"while grep -qx 0x0 /sys/block/{disk}/device/iotmo_cnt; do sleep 0.2; done")
        server.expect({"errors", "stalled"}, disk, beside="errors")


def test_a_mounted_disk_is_pulled_and_another_takes_its_name(server_with):
    with server_with(Disk("a", "scsi")) as server:
        disk = server.disk("a")
        server.ext4(f"/dev/{disk}")
        server.service("db", "python3", f"{READER} /data/f")
        server.watch()
        server.expect_calm()
        server.qmp("device_del", id="dev-a")
        server.expect("gone", disk, mount="/data", text="removed", tree="pulled")
        server.check("/data --seconds 2", status=2)
        server.unload("db")
        server.sh("umount /data")
        other = {"node-name": "b", "size": 200 << 20, "latency-ns": 28_000_000, "read-zeroes": True}
        server.qmp("blockdev-add", driver="null-co", **other)
        server.qmp("device_add", driver="scsi-hd", drive="b", serial="b", id="dev-b")
        assert server.disk("b") == disk
        server.load("db", f"/dev/{disk}", "randread", "--rate_iops=20")
        server.expect_calm(8)


def test_a_disk_is_pulled_from_under_a_volume(server_with):
    with server_with(Disk("a", "scsi")) as server:
        disk = server.disk("a")
        server.sh(f"vgcreate -qq vg /dev/{disk}; lvcreate -qq -L 200M -n data vg")
        server.ext4("/dev/mapper/vg-data")
        server.service("db", "python3", f"{READER} /data/f")
        server.watch()
        server.expect_calm()
        server.qmp("device_del", id="dev-a")
        server.expect("gone", disk, mount="/data")


def test_a_scsi_disk_whose_queue_is_often_full(server_with, image):
    if image.release == "bookworm":
        pytest.skip("scsi_debug can inject a status only from Linux 6.7")
    with server_with() as server:
        disk = scsi_debug(server, "dev_size_mb=64").rpartition("/")[2]
        server.sh("mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug")
        server.load("db", f"/dev/{disk}", "randread", "--rate_iops=80")
        server.watch()
        server.expect_calm()
        server.start(f"while sleep 0.5; do echo {ONE_TASK_SET_FULL} >/sys/kernel/debug/scsi_debug/[0-9]*:0/error; done")
        server.expect("retries", disk)
        assert server.kinds_seen == {"retries"}


def test_xfs_finds_corrupt_metadata(server_with):
    with server_with(Disk("a")) as server:
        disk = server.disk("a")
        server.sh(f"""
            modprobe xfs; mkfs.xfs -q -K /dev/{disk}; mount /dev/{disk} /data
            mkdir /data/d; touch /data/d/file{{1..60}}; inode=$(stat -c %i /data/d); umount /data
            block=$(xfs_db -r -c "inode $inode" -c "dblock 0" -c daddr /dev/{disk} | grep -o '[0-9]*$')
            dd if=/dev/urandom of=/dev/{disk} seek=$((block + 1)) count=1 oflag=direct status=none
            mount /dev/{disk} /data
        """)
        server.watch()
        server.expect_calm()
        server.sh("ls /data/d || true")
        server.expect("corrupt", disk, mount="/data", kernel_line="XFS", needs_root=True)
