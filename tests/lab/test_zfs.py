"""A mirrored pool on real OpenZFS."""

from tests.lab import extras
from tests.lab.guest import Disk


def make_pool(server, image):
    """/tank/db is a dataset that caches no data, on a mirror of the disks a and b. Return their names."""
    extras.load_zfs(server, image)
    disks = server.disk("a"), server.disk("b")
    # Without udev, ZFS cannot wait for the partitions that it would make on a whole disk.
    for disk in disks:
        server.sh(f"dmsetup create z{disk} --table '0 819200 linear /dev/{disk} 0'")
    server.sh("""
        zpool create -O compression=off tank mirror /dev/dm-0 /dev/dm-1
        zfs create -o primarycache=metadata -o recordsize=16k tank/db
        dd if=/dev/zero of=/tank/db/f bs=1M count=16 status=none; zpool sync
    """)
    return disks


def test_a_zfs_mirror_has_a_slow_member_and_loses_both(server_with, image):
    with server_with(Disk("a"), Disk("b")) as server:
        first, second = make_pool(server, image)
        server.load("db", "/tank/db/f", "randwrite", "--direct=0 --ioengine=psync --bs=16k --fsync=1 --rate_iops=15")
        server.watch("/tank/db")
        server.expect_calm(14)
        server.stall("b")
        server.expect("stalled", second, mount="/tank", late="/tank/db")
        server.expect("stalled", second, beside="slow-txg", late=None)
        server.throttle("b")
        server.expect_calm(3, after=12)
        server.sh("zpool offline -f tank /dev/dm-1")
        server.judge("arriving late", server.arrive("/tank/db"), {"kind": "degraded", "text": "(dm-1)"})
        server.sh(f"""
            dmsetup load z{first} --table '0 819200 error'; dmsetup suspend --nolockfs z{first}; dmsetup resume z{first}
            timeout 30 sh -c 'until grep SUSPENDED /proc/spl/kstat/zfs/tank/state; do sleep 0.5; done' || ! zpool status
        """)
        server.judge("arriving late", server.arrive("/tank/db"), {"beside": "suspended"})
        server.check("/tank/db", status=2)
        server.check("/", status=0)


def test_a_zfs_scrub_is_the_cause(server_with, image):
    with server_with(Disk("a"), Disk("b")) as server:
        make_pool(server, image)
        server.sh("zfs create tank/big; dd if=/dev/zero of=/tank/big/f bs=1M count=150 status=none; zpool sync")
        for name in "ab":
            server.throttle(name, 150, 3_000_000)
        server.load("db", "/tank/db/f", "randread", "--direct=0 --ioengine=psync --bs=16k --rate_iops=15")
        server.sh("zpool scrub tank; sleep 8")
        server.judge("arriving late", server.arrive("/tank/db"), {"cause": "rebuild", "text": "tank's scrub"})
        action = server.arrive("/tank/db")[-1]["problems"][0]["actions"][0]
        assert "scrub paused" in server.sh(f"{action['command']}; zpool status")
        assert "scrub paused" not in server.sh(f"{action['undo']}; zpool status")
