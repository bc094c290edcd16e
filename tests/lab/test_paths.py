"""Multipath devices that lose some or all of their paths, and NVMe over TCP."""

from tests.lab.guest import Disk
from tests.lab.test_failures import scsi_debug

NVME_TARGET = "/sys/kernel/config/nvmet"


def connect_nvme_twice(server, serial):
    """Export a disk over NVMe/TCP on loopback, and connect to it by two paths, as nvme0n1."""
    backing = server.disk(serial)
    server.sh(f"""
        modprobe -a nvmet-tcp nvme-tcp
        mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
        cd {NVME_TARGET}; mkdir -p subsystems/lab/namespaces/1 ports/1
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
        connect_nvme_twice(server, "n")
        server.load("db", "/dev/nvme0n1", "randread", "--rate_iops=40")
        server.watch("nvme0n1")
        server.expect_calm(10)
        server.throttle("n", 150)
        server.load("backup", "/dev/nvme0n1", "randread", "--iodepth=32")
        server.expect("saturated", "nvme0n1", causing="backup", late="nvme0n1")
        server.stall("n")
        server.expect("stalled", "nvme0n1", late="nvme0n1")
        server.throttle("n")


def test_nvme_has_no_usable_path_and_then_loses_a_controller(server_with):
    with server_with(Disk("n")) as server:
        connect_nvme_twice(server, "n")
        server.load("db", "/dev/nvme0n1", "randread", "--rate_iops=40")
        server.watch("nvme0n1")
        server.expect_calm()
        server.sh(f"echo inaccessible >{NVME_TARGET}/ports/1/ana_groups/1/ana_state")
        server.expect("suspended", "nvme0n1", text="no working path", late="nvme0n1")
        server.sh(f"echo optimized >{NVME_TARGET}/ports/1/ana_groups/1/ana_state")
        server.expect_calm(3, after=6)
        server.sh("echo 1 >/sys/class/nvme/nvme1/delete_controller")
        server.expect("degraded", "nvme0n1", text="1 of its 2 paths", late=None)


def test_many_luns_lose_half_of_their_paths(server_with):
    with server_with() as server:
        scsi_debug(server, "dev_size_mb=64 add_host=4 max_luns=4 vpd_use_hostno=0")
        server.sh("modprobe -a dm-multipath dm-round-robin; until [ -e /dev/sdp ]; do sleep 0.3; done")
        for lun in range(4):
            names = server.sh(f"ls -1 /sys/class/scsi_disk/*:{lun}/device/block | grep ^sd").split()
            paths = " ".join(f"/dev/{name} 1" for name in names)
            table = f"0 131072 multipath 0 0 1 1 round-robin 0 4 1 {paths}"
            server.sh(f"dmsetup create lun{lun} --uuid mpath-{lun} --table '{table}'")
        server.load("db", "/dev/dm-0", "randread", "--rate_iops=50")
        server.watch()
        server.expect_calm()
        server.sh("for path in $(ls -d /sys/class/scsi_disk/* | tail -8); do echo offline >$path/device/state; done")
        server.samples(6)  # under emulation, the poller's CPU limit spaces its reads of 16 paths this far apart
        server.expect("degraded", {f"dm-{lun}" for lun in range(4)}, text="3 other disks")
        assert server.kinds_seen == {"degraded"}
        assert len(server.events) <= 4, server.events
