"""Real containers and units as culprits, on cgroup v2. The suggested commands are run, and the victim must recover."""

from tests.lab import extras
from tests.lab.guest import Disk
from tests.lab.server import FIO

FLOOD = f"{FIO} --name=crawler --filename=/data/g --rw=randread --iodepth=32"
UNTIL_FLOODED = "until read reads writes </sys/block/{}/inflight && [ $reads -gt 16 ]; do sleep 0.3; done"
MAKE_ROOTFS = "mkdir -p /run/top; mount --bind / /run/top; cp $(type -P fio) /usr/bin/crawler"
PODMAN = "podman --runtime crun --cgroup-manager cgroupfs --storage-driver vfs --events-backend none"
ALLOW_AIO = "--security-opt seccomp=unconfined"
LXC_CONFIG = b"""
lxc.rootfs.path = dir:/run/top
lxc.mount.auto = proc sys
lxc.mount.entry = /data data none bind 0 0
lxc.console.path = none
lxc.net.0.type = empty
lxc.apparmor.profile = unconfined
"""


def serve(server, device, load="--rw=randread"):
    server.ext4(device)
    server.fill("/data/g", 16)
    server.throttle("a", 330, 9_300_000)
    server.load("db", "/data/f", "randread", f"--ioengine=psync --rate_iops=20 {load}")
    server.watch("--trace")
    server.expect_calm(10)


def test_a_service_on_a_volume_is_limited_through_systemd(server_with):
    with server_with(Disk("a", size_mib=1000)) as server:
        disk = server.disk("a")
        server.sh(f"vgcreate -qq vg /dev/{disk}; lvcreate -qq -L 800M -n data vg")
        serve(server, "/dev/mapper/vg-data")
        server.load("backup", "/data/g", "randread", "--iodepth=32")
        server.expect("saturated", disk, causing="backup", text="db reads take", late=None)
        undo = server.follow_advice("Limit backup.service")
        assert undo.startswith("systemctl set-property")
        assert "backup.service is held" in server.expect_recovery()["verdict"]
        server.sh(undo)
        server.expect("saturated", disk, late=None)


def test_a_buffered_writer_on_a_partition_is_limited(server_with):
    with server_with(Disk("a", size_mib=1000)) as server:
        disk = server.disk("a")
        server.sh(f"printf 'n\\np\\n1\\n2048\\n\\nw\\n' | busybox fdisk -u /dev/{disk}")
        serve(server, f"/dev/{disk}1", "--rw=randwrite --fdatasync=1")
        server.sh("fallocate -l 800M /data/dump")
        server.expect_calm(2, after=2)
        server.service("dump", "dd", "if=/dev/zero of=/data/dump bs=1M count=800 conv=notrunc", "MemoryMax=100M")
        server.sh(f"until read reads writes </sys/block/{disk}/inflight && [ $writes -gt 4 ]; do sleep 0.2; done")
        server.expect({"saturated", "slow", "stalled"}, disk, causing="dump", late=None)
        server.follow_advice("Limit dump.service")
        server.expect_recovery(after=14)


def test_an_lxc_container_is_named_and_limited(server_with, image):
    with server_with(Disk("a")) as server:
        disk = server.disk("a")
        extras.install(server, image, "lxc")
        serve(server, f"/dev/{disk}")
        server.sh(f"{MAKE_ROOTFS}; mkdir -p /var/lib/lxc /usr/lib/x86_64-linux-gnu/lxc/rootfs")
        server.sh("cat >/run/lxc.conf", LXC_CONFIG)
        server.sh(f"lxc-start -d -n indexer -f /run/lxc.conf -- /usr/bin/crawler {FLOOD}")
        server.sh(UNTIL_FLOODED.format(disk))
        server.expect("saturated", disk, causing="crawler", container="indexer", late=None)
        undo = server.follow_advice("Limit container indexer")
        assert "container indexer is held" in server.expect_recovery()["verdict"]
        server.sh(undo)
        server.expect("saturated", disk, late=None)


def test_a_podman_container_is_named_at_each_of_its_limits(server_with, image):
    with server_with(Disk("a")) as server:
        disk = server.disk("a")
        for package in ("podman", "crun"):
            extras.install(server, image, package)
        serve(server, f"/dev/{disk}")
        run = f"{PODMAN} run -d --network none --no-hosts"
        server.sh(f"{MAKE_ROOTFS}; mkdir -p /usr/lib/podman; ln -s /bin/true /usr/lib/podman/netavark")
        server.sh(f"{run} --name web-crawler {ALLOW_AIO} -v /data:/data --rootfs /run/top crawler {FLOOD}")
        server.sh(UNTIL_FLOODED.format(disk))
        server.expect("saturated", disk, causing="crawler", container="web-crawler", late=None)
        server.follow_advice("Limit container web-crawler")
        server.expect_recovery()
        server.judge("arriving late", server.arrive(), {"kind": "throttled", "text": "container web-crawler is at"})
        server.sh(f"{run} --name api --cpus 0.05 --rootfs /run/top sh -c 'while :; do :; done'")
        server.sh("pkill -KILL crawler; systemctl stop db")
        leads = server.arrive()[-1]["elsewhere"]
        assert ("cpu-limit", "api") in {(lead["kind"], lead["container"]) for lead in leads}


def test_a_btrfs_balance_is_paused(server_with):
    with server_with(Disk("a", size_mib=2000)) as server:
        disk = server.disk("a")
        server.sh(f"modprobe btrfs; mkfs.btrfs -q -K /dev/{disk}; mount /dev/{disk} /data")
        server.fill("/data/f", 16)
        server.fill("/data/big", 600)
        server.sh("sync")
        server.throttle("a", 330, 9_300_000)
        server.load("db", "/data/f", "randread", "--ioengine=psync --rate_iops=20")
        server.watch("--trace")
        server.expect_calm(10)
        server.start("btrfs balance start --full-balance /data")
        server.samples(6)
        server.expect({"saturated", "slow"}, disk, causing="btrfs: balance", late=None)
        undo = server.follow_advice("Pause the balance")
        server.expect_recovery()
        assert undo == "btrfs balance resume /data"
