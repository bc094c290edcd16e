"""Stack states that the lab cannot stage. The status lines follow the kernel's documentation of each target."""

import pytest

from iotop_sat.collect.stacks import bcache, device_mapper, md, multipath
from iotop_sat.data.metadata import DeviceMetadata
from tests.support.trees import Tree

VOLUME = DeviceMetadata("dm-4", "stacked", members=("dm-1", "dm-3"))
CACHE = "8 27/2048 128 10/800 5 3 9 2 0 10 0 1 writeback 2 migration_threshold 2048 smq 0 {}"
POOL = "1 20/1024 1024/1024 - {} discard_passdown {} 256"


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("linear", "", None),
        ("thin-pool", POOL.format("rw", "queue_if_no_space -"), None),
        ("thin-pool", POOL.format("out_of_data_space", "error_if_no_space -"), {"halt": "pool-full-failing"}),
        ("thin-pool", POOL.format("ro", "queue_if_no_space needs_check"), {"halt": "pool-read-only"}),
        ("thin-pool", "1 1024/1024 9/1024 - ro discard_passdown queue_if_no_space - 256", {"halt": "pool-read-only"}),
        ("thin-pool", POOL.format("ro", "queue_if_no_space -"), None),
        ("mirror", "2 253:1 253:3 795/795 1 AA 1 core", None),
        (
            "mirror",
            "2 253:1 253:3 200/800 1 AA 1 core",
            {"is_degraded": False, "sync": ("resync", 25.0, None, None, ())},
        ),
        ("mirror", "2 253:1 253:3 790/795 1 AD 3 disk 253:0 A", {"is_degraded": True, "lost": ("dm-3",)}),
        ("striped", "2 253:1 253:3 1 AA", None),
        ("striped", "2 253:1 253:3 1 DA", {"is_degraded": True, "lost": ("dm-1",)}),
        ("cache", CACHE.format("rw -"), None),
        ("cache", CACHE.format("ro needs_check"), {"is_degraded": True}),
        ("cache", "Fail", {"is_broken": True}),
        ("writecache", "0 1000 900 0", None),
        ("writecache", "-5 1000 900 0", {"is_broken": True}),
        ("vdo", "253:1 normal - online online 10 100", None),
        ("vdo", "253:1 read-only - error offline 10 100", {"is_broken": True}),
        ("raid", "raid5_ls 3 ADD 4096/4096 idle 0 0 -", {"is_broken": True, "is_degraded": False}),
        ("snapshot", "Invalid", {"is_broken": True}),
        ("raid", "raid1 2 AA 4096/4096 idle 0 0 -", None),
        ("raid", "raid1 2 aa 1024/4096 resync 0 0 -", {"is_degraded": False}),
        ("raid", "raid1 2 Aa 1024/4096 recover 0 0 -", {"is_degraded": True, "missing": 1}),
        ("raid", "raid5_ls 3 ADA 4096/4096 idle 0 0 -", {"is_degraded": True, "wanted": 3, "sync": None}),
    ],
)
def test_a_device_mapper_status_line_gives_the_volumes_health(tree, target, text, expected):
    for minor in (1, 3):
        tree.device(f"dm-{minor}", f"253:{minor}", dev=f"253:{minor}")
    health = device_mapper.health_by_status(VOLUME, [(target, text)], tree.roots)
    assert (health and {key: getattr(health, key) for key in expected or ["type"]}) == expected


@pytest.mark.parametrize(
    ("level", "degraded", "state", "mdstat", "is_broken"),
    [
        ("raid5", 1, "clean", "active", False),
        ("raid5", 2, "write-pending", "active", True),
        ("raid6", 2, "clean", "active", False),
        ("raid10", 2, "clean", "active", False),
        ("raid10", 2, "write-pending", "broken", True),
        ("raid0", "", "broken", "active", True),
    ],
)
def test_an_array_that_lost_more_than_it_survives_is_broken(tree, level, degraded, state, mdstat, is_broken):
    tree.device("md0", "9:0", md__level=level, md__degraded=degraded, md__raid_disks=4, md__array_state=state)
    tree.write("proc/mdstat", f"md0 : {mdstat} {level}")
    health = md.read_array("md0", tree.roots)
    assert (health.is_broken, health.is_degraded) == (is_broken, not is_broken)


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (("optimized", "inaccessible"), None),
        (("non-optimized", "persistent-loss"), (True, None)),
        (("inaccessible", "change"), (False, "no-path")),
    ],
)
def test_a_standby_nvme_path_is_neither_lost_nor_usable(tree, states, expected):
    for path, state in zip(("nvme0c0n1", "nvme0c1n1"), states):
        tree.device(path, "0:0", ana_state=state, device__state="live")
    health = multipath.read_paths(DeviceMetadata("nvme0n1", members=("nvme0c0n1", "nvme0c1n1")), tree.roots)
    assert (health and (health.is_degraded, health.halt)) == expected


def test_a_disabled_bcache_device_is_broken(tree):
    tree.device("bcache0", "252:0", bcache__io_disable=0)
    tree.device("bcache1", "252:1", bcache__io_disable=1)
    assert bcache.read_bcache("bcache0", tree.roots) is None
    assert bcache.read_bcache("bcache1", tree.roots).is_broken


def test_sync_progress_comes_from_the_arrays_own_mdstat_entry_and_not_from_its_checkpoint(tree):
    tree.device("md1", "9:1", md__degraded=0, md__sync_action="check", md__sync_completed="0 / 800", md__sync_speed=9)
    tree.write(
        "proc/mdstat", "md10 : active raid1\n [=>.]  resync = 50.1% (1/2)\n\nmd1 : active\n [>..]  check =  4.2%"
    )
    assert md.read_array("md1", tree.roots).sync == ("check", 4.2, 9216, "/sys/block/md1/md/sync_speed_max", ())
