"""Configured limits: systemd's on I/O and on memory, and a cloud volume's quota."""

from tests.lab.guest import Disk

HOG = """-c "
import random
memory = bytearray(b'x') * (90 << 20)
while True: memory[random.randrange(len(memory))] = 1
" """
DUMP = "if=/dev/zero of=/data/dump bs=1M count=500"


def serve_from_a_volume(server):
    server.sh(f"vgcreate -qq vg /dev/{server.disk('a')}; lvcreate -qq -L 800M -n data vg")
    server.ext4("/dev/mapper/vg-data")
    server.fill("/data/g", 16)
    server.load("db", "/data/f", "randread", "--rate_iops=30")
    server.watch()
    server.expect_calm(10)


def wait_for_writeback(server):
    server.sh("until grep -q 'wios=[1-9]' /sys/fs/cgroup/system.slice/dump.service/io.stat; do sleep 0.2; done")


def capped_at(rate):
    """Return the phrases with which iosat reports that a disk's throughput is limited to `rate`."""
    return {f"is capped at {rate}", f"to a flat {rate}", f"stayed flat at {rate}"}


def test_limits_on_a_service(server_with):
    with server_with(Disk("a", size_mib=1000)) as server:
        serve_from_a_volume(server)
        disk = server.disk("a")  # where systemd puts a limit that names the volume
        server.load("backup", "/data/g", "randread", "--iodepth=8", "IOReadIOPSMax=/dev/dm-0 50")
        server.expect("throttled", disk, cause="limit", text="backup.service")
        server.unload("backup")
        server.expect_calm(2, after=5)
        server.service("dump", "dd", DUMP, "IOWriteBandwidthMax=/data 2M")
        wait_for_writeback(server)
        server.expect("throttled", disk, cause="limit", text="dump.service")


def test_writeback_that_outlasts_its_writer(server_with):
    with server_with(Disk("a", size_mib=1000)) as server:
        serve_from_a_volume(server)
        server.throttle("a", 200, 4_600_000)  # a round figure would be reported as a quota
        server.service("dump", "dd", DUMP, "IOAccounting=yes")
        wait_for_writeback(server)
        server.expect({"saturated", "slow"}, server.disk("a"), cause="writeback")
        # Allow more time: a scan does not blame the writer if it is waiting for the journal, as its victims are.
        server.judge("by now", server.samples(6), {"causing": "dump"})
        server.unload("dump")
        server.expect({"saturated", "slow"}, server.disk("a"), cause="writeback")


def test_a_share_under_io_cost(server_with):
    with server_with(Disk("a", size_mib=1000)) as server:
        serve_from_a_volume(server)
        model = "rbps=50000000 rseqiops=100 rrandiops=100 wbps=50000000 wseqiops=100 wrandiops=100"
        server.sh(f"""
            number=$(cat /sys/block/{server.disk("a")}/dev); cd /sys/fs/cgroup
            echo $number ctrl=user model=linear {model} >io.cost.model
            echo $number enable=1 min=100 max=100 >io.cost.qos
        """)
        server.load("backup", "/data/g", "randread", "--iodepth=16", "IOWeight=10")
        server.expect("throttled", {"dm-0", server.disk("a")}, cause="limit", needs_root=True)


def test_a_service_swaps_to_a_disk_and_then_to_zram(server_with):
    with server_with(Disk("a", size_mib=600)) as server:
        disk = server.disk("a")
        server.victims = set()
        server.sh(f"mkswap -q /dev/{disk}; swapon /dev/{disk}")
        server.watch()
        server.expect_calm(3)
        for device, kinds in ((disk, {"memory", "saturated"}), ("zram0", "memory")):
            server.throttle("a", 300)
            server.service("hog", "python3", HOG, "MemoryMax=40M")
            stat = "/sys/fs/cgroup/system.slice/hog.service/memory.stat"
            server.sh(f"until grep -q 'pgmajfault [0-9]\\{{3\\}}' {stat}; do sleep 0.2; done")
            server.expect(kinds, device, cause="swap", text="hog.service")
            server.throttle("a")
            server.unload("hog")
            server.sh("swapoff -a; modprobe zram; zramctl -s 300M /dev/zram0; mkswap -q /dev/zram0; swapon /dev/zram0")
            server.expect_calm(2, after=6)


def test_a_volume_at_its_quota(server_with):
    with server_with(Disk("a", size_mib=10_000, delay_ms=6)) as server:
        disk = server.disk("a")
        server.load("db", f"/dev/{disk}", "randread", "--rate_iops=40")
        server.watch()
        server.expect_calm(10)
        server.unload("db")
        server.throttle("a", 100, iops_max=600, iops_max_length=5)
        server.load("app", f"/dev/{disk}", "randread", "--rate_iops=300 --iodepth=32")
        server.expect_calm(5)
        server.sh(f"until read reads writes </sys/block/{disk}/inflight && [ $reads -gt 24 ]; do sleep 0.3; done")
        server.expect({"saturated", "slow"}, disk, cause="quota", text=capped_at("100 IOPS"))
        server.unload("app")
        server.throttle("a", bytes_per_s=10 << 20)
        server.expect_calm(2, after=5)
        server.load("scan", f"/dev/{disk}", "read", "--bs=512k --iodepth=8")
        server.expect({"saturated", "slow"}, disk, cause={"quota", "process"}, text=capped_at("10M/s"))
