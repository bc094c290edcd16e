"""md and btrfs: a member that is slow or lost, and rebuilds and scrubs."""

from tests.lab.guest import Disk

MIRROR = (Disk("a"), Disk("b", "scsi"))
UNLOCK = "echo lab >/run/key; cryptsetup open -d /run/key /dev/{} crypt"


def make_stack(server):
    """/data is ext4 on LVM on LUKS on a RAID1 of the disks a and b."""
    server.sh(f"""
        mdadm -C /dev/md0 -q -R -l1 -n2 --assume-clean --bitmap=none /dev/{server.disk("a")} /dev/{server.disk("b")}
        echo lab | cryptsetup luksFormat -q -d- --pbkdf pbkdf2 --pbkdf-force-iterations 1000 /dev/md0
        {UNLOCK.format("md0")}; vgcreate -qq vg /dev/mapper/crypt; lvcreate -qq -L 200M -n data vg
    """)
    server.ext4("/dev/mapper/vg-data")


def test_one_member_under_lvm_and_luks(server_with):
    with server_with(*MIRROR) as server:
        make_stack(server)
        member = server.disk("b")
        server.load("db", "/data/f", "randrw", "--rate_iops=40")
        server.watch()
        server.expect_calm(12)
        server.throttle("b", 10)
        server.expect("slow", member, mount="/data")
        server.throttle("b")
        server.expect_calm(3, after=6)
        server.stall("b")
        server.expect("stalled", member, mount="/data")
        server.throttle("b")
        server.expect_calm(3, after=6)
        for each in "ab":
            server.throttle(each, 100)
        server.load("backup", "/data/f", "randwrite", "--iodepth=32")
        server.expect("saturated", "md0", mount="/data", causing="backup")


def test_saved_baselines_outlast_a_reboot_that_renumbers_every_layer(server_with):
    with server_with(*MIRROR) as server:
        make_stack(server)
        server.sh("iosat baseline capture /data --active; umount /data")
        saved = server.sh("tar -C /root -c .local | base64")
    with server_with(Disk("spare"), *MIRROR) as server:
        server.sh("base64 -d | tar -C /root --warning=no-timestamp -x", saved.encode())
        server.sh(f"""
            dmsetup create first --table '0 8 zero'
            mdadm -A -q /dev/md127 /dev/{server.disk("a")} /dev/{server.disk("b")}
            {UNLOCK.format("md127")}; vgchange -qq -ay; mount /dev/mapper/vg-data /data
        """)
        server.throttle("b", 10)
        server.load("db", "/data/f", "randrw", "--rate_iops=40")
        samples = server.arrive()
        server.judge("arriving late", samples, {"kind": "slow", "device": server.disk("b")})
        sources = {
            each["name"]: each["w_baseline_source"] for each in samples[-1]["devices"] if "/data" in each["mounts"]
        }
        assert sources == dict.fromkeys([server.disk("a"), server.disk("b"), "md127", "dm-1", "dm-2"], "probed")
        server.check("/data", status=1)


def test_a_raid5_loses_a_member_and_is_rebuilt(server_with):
    with server_with(*(Disk(name, size_mib=3000) for name in "abc")) as server:
        members = [f"/dev/{server.disk(name)}" for name in "abc"]
        server.sh(f"mdadm -C /dev/md0 -q -R -l5 -n3 --assume-clean --bitmap=none {' '.join(members)}")
        server.sh("mkfs.ext4 -q -E lazy_itable_init=0,nodiscard /dev/md0 100M; mount /dev/md0 /data")
        server.fill("/data/f", 16)
        for name in "abc":
            server.throttle(name, 200, 8_000_000)
        server.load("db", "/data/f", "randread", "--rate_iops=30")
        server.watch()
        server.expect_calm(12)
        server.sh(f"mdadm -q /dev/md0 --fail {members[2]}")
        server.expect("degraded", "md0", mount="/data", kernel_line="Disk failure", tree="degraded")
        server.sh(f"mdadm -q /dev/md0 --remove {members[2]}; echo 50000 >/sys/block/md0/md/sync_speed_min")
        server.sh(f"mdadm -q /dev/md0 --add {members[2]}")
        server.expect("saturated", "md0", cause="rebuild", text="% done", tree="rebuilding")
        undo = server.follow_advice("Slow the rebuild")
        server.judge("slowed", server.samples(16)[8:], {"kind": "degraded"})
        server.sh(undo)
        assert server.sh("cat /sys/block/md0/md/sync_speed_m{in,ax}").split()[1::2] == ["(local)", "(system)"]
        server.sh("echo system >/sys/block/md0/md/sync_speed_min")
        server.unload("db")
        server.expect({"saturated", "degraded"}, "md0", cause="rebuild")


def test_btrfs_is_scrubbed_and_loses_a_member(server_with):
    with server_with(Disk("a", size_mib=1000), Disk("b", size_mib=1000)) as server:
        first, second = server.disk("a"), server.disk("b")
        server.sh(
            f"modprobe btrfs; mkfs.btrfs -q -K -m raid1 -d raid1 /dev/{first} /dev/{second}; mount /dev/{first} /data"
        )
        server.fill("/data/f", 16)
        server.fill("/data/big", 200)
        server.sh("sync; iosat probe /data --seconds 1")
        for name in "ab":
            server.throttle(name, 150, 6_000_000)
        server.load("db", "/data/f", "randread", "--rate_iops=15 --numjobs=2")
        server.watch("/data")
        server.expect_calm(14)
        server.start("btrfs scrub start -B /data")
        server.expect("saturated", first, cause="rebuild", text="scrub")
        undo = server.follow_advice("Stop the scrub")
        server.expect_calm(3, after=10)
        server.sh(undo)
        server.unload("db")
        for name in "ab":
            server.throttle(name)
        server.sh(f"btrfs scrub cancel /data || true; sleep 1; umount /data; wipefs -qa /dev/{second}")
        server.sh(f"btrfs device scan --forget; mount -o degraded /dev/{first} /data")
        server.expect("degraded", first, mount="/data", tree="btrfs-degraded")


def test_the_second_member_of_a_btrfs_mirror_is_corrupt(server_with):
    with server_with(Disk("a"), Disk("b")) as server:
        first, second = server.disk("a"), server.disk("b")
        server.sh(f"""
            modprobe btrfs; mkfs.btrfs -q -K -m raid1 -d raid1 /dev/{first} /dev/{second}; mount /dev/{first} /data
            yes data | head -c 2M >/data/f; sync
            at=$(grep -abom1 -x data /dev/{second} | cut -d: -f1)
            dd if=/dev/zero of=/dev/{second} bs=4k seek=$((at / 4096 + 1)) count=4 oflag=direct status=none
        """)
        server.watch()
        server.expect_calm()
        server.start("while sleep 1; do btrfs scrub start -B -r /data; done")
        server.expect("errors", second, mount="/data", kernel_line=second)
        assert ("errors", first) not in server.problems_seen


def test_refused_readahead_is_no_failure_and_two_lost_members_are(server_with):
    with server_with(*(Disk(name) for name in "abc")) as server:
        members = [f"/dev/{server.disk(name)}" for name in "abc"]
        server.sh(f"mdadm -C /dev/md0 -q -R -l5 -n3 --assume-clean --bitmap=none {' '.join(members)}")
        server.ext4("/dev/md0")
        server.sh(f"mdadm -q /dev/md0 --fail {members[2]}")
        server.load("db", "/data/f", "read", "--direct=0 --ioengine=psync --bs=128k --rate=2m")
        server.watch("--trace")
        server.expect("degraded", "md0", late=None)
        assert "errors" not in server.kinds_seen
        server.unload("db")
        server.sh(f"echo faulty >/sys/block/md0/md/dev-{server.disk('b')}/state || true")
        server.expect({"errors"}, "md0", text="array has failed")
        server.check("/data --seconds 2", status=2)


def test_a_raid0_loses_a_member(server_with):
    with server_with(*MIRROR) as server:
        server.sh(f"mdadm -C /dev/md0 -q -R -l0 -n2 /dev/{server.disk('a')} /dev/{server.disk('b')}")
        server.ext4("/dev/md0")
        server.watch()
        server.expect_calm()
        server.qmp("device_del", id="dev-b")
        server.sh("sleep 1; dd if=/data/f of=/dev/null bs=1M iflag=direct || true")
        server.expect("errors", "md0", mount="/data", text="raid0 array has failed")


def test_a_mirror_that_is_still_copying_and_then_loses_a_leg(server_with):
    with server_with(*MIRROR) as server:
        first, second = server.disk("a"), server.disk("b")
        server.throttle("b", bytes_per_s=2_000_000)
        table = f"0 819200 mirror core 1 1024 2 /dev/{first} 0 /dev/{second} 0 1 handle_errors"
        server.sh(f"modprobe dm-mirror; dmsetup create moving --table '{table}'")
        server.load("db", "/dev/dm-0", "read", "--direct=0 --ioengine=psync --bs=128k --rate=1m --offset=300m")
        server.watch("--trace")
        server.samples(10)
        assert "errors" not in server.kinds_seen
        server.sh(
            f"echo offline >/sys/block/{second}/device/state; until dmsetup status | grep ' A[DS] '; do sleep 1; done"
        )
        server.judge("arriving late", server.arrive(), {"beside": "degraded"})
