"""Requests that fail, and disks and paths that go away."""

from tests.lab.guest import Disk

SCSI_DEBUG = "/sys/bus/pseudo/drivers/scsi_debug"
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


def test_a_multipath_volume_loses_its_paths(server_with):
    with server_with() as server:
        scsi_debug(server, "dev_size_mb=160 add_host=2 vpd_use_hostno=0")
        server.sh("modprobe -a dm-multipath dm-round-robin; until [ -e /dev/sdb ]; do sleep 0.3; done")
        table = "0 327680 multipath 1 queue_if_no_path 0 1 1 round-robin 0 2 1 /dev/sda 1 /dev/sdb 1"
        server.sh(f"dmsetup create mpatha --uuid mpath-lab --table '{table}'")
        server.ext4("/dev/dm-0")
        server.load("db", "/data/f", "randread", "--rate_iops=50")
        server.watch()
        server.expect_calm()
        server.sh("echo offline >/sys/block/sda/device/state")
        server.expect("degraded", "dm-0", text="sda", tree="one-path")
        server.sh("echo offline >/sys/block/sdb/device/state")
        server.expect("suspended", "dm-0", text="no working path", tree="no-path")
        server.check("/data --seconds 2", status=2)
        for path in ("sda", "sdb"):
            server.sh(
                f"echo running >/sys/block/{path}/device/state; dmsetup message mpatha 0 reinstate_path /dev/{path}"
            )
        server.expect_calm(after=5)


def test_nvme_with_two_paths(server_with):
    with server_with(Disk("n")) as server:
        backing = server.disk("n")
        server.sh(f"""
            modprobe -a nvmet-tcp nvme-tcp
            mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
            cd /sys/kernel/config/nvmet; mkdir -p subsystems/lab/namespaces/1 ports/1
            echo 1 >subsystems/lab/attr_allow_any_host
            for each in trtype=tcp adrfam=ipv4 traddr=127.0.0.1 trsvcid=4420; do
                echo ${{each#*=}} >ports/1/addr_${{each%=*}}
            done
            echo -n /dev/{backing} >subsystems/lab/namespaces/1/device_path; echo 1 >subsystems/lab/namespaces/1/enable
            ln -s $PWD/subsystems/lab ports/1/subsystems/
            for path in 1 2; do
                echo nqn=lab,transport=tcp,traddr=127.0.0.1,trsvcid=4420,duplicate_connect >/dev/nvme-fabrics
            done
            until [ -e /sys/block/nvme0c1n1 ]; do sleep 0.3; done
            echo round-robin >/sys/class/nvme-subsystem/*/iopolicy
        """)
        server.load("db", "/dev/nvme0n1", "randread", "--rate_iops=40")
        server.watch("nvme0n1")
        server.expect_calm(10)
        server.throttle("n", 150)
        server.load("backup", "/dev/nvme0n1", "randread", "--iodepth=32")
        server.expect("saturated", "nvme0n1", causing="backup", late="nvme0n1")
        server.stall("n")
        server.expect("stalled", "nvme0n1", late="nvme0n1")
        server.throttle("n")
