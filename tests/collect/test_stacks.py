"""Stack states that the lab cannot stage. The status lines follow the kernel's documentation of each target."""

import pytest

from iotop_sat.collect.mounts import read_mounts
from iotop_sat.collect.stacks import device_mapper, md, zfs
from iotop_sat.data.metadata import DeviceMetadata
from tests.support.trees import Tree

VOLUME = DeviceMetadata("dm-4", "stacked", members=("dm-1", "dm-3"))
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
        ("snapshot", "Invalid", {"is_broken": True}),
        ("raid", "raid1 2 AA 4096/4096 idle 0 0 -", None),
        ("raid", "raid1 2 aa 1024/4096 resync 0 0 -", {"is_degraded": False}),
        ("raid", "raid1 2 Aa 1024/4096 recover 0 0 -", {"is_degraded": True, "missing": 1}),
        ("raid", "raid5_ls 3 ADA 4096/4096 idle 0 0 -", {"is_degraded": True, "wanted": 3, "sync": None}),
    ],
)
def test_a_device_mapper_status_line_gives_the_volumes_health(tree, target, text, expected):
    health = device_mapper.health_by_status(VOLUME, [(target, text)], tree.roots)
    assert (health and {key: getattr(health, key) for key in expected or ["type"]}) == expected


@pytest.mark.parametrize(
    ("state", "expected"), [("ONLINE", None), ("DEGRADED", (True, None)), ("SUSPENDED", (False, "suspended"))]
)
def test_a_zfs_pools_state_gives_its_health(tree, state, expected):
    tree.mount("0:50", "/tank/db", "zfs", "tank/db")
    tree.write("proc/spl/kstat/zfs/tank/state", state)
    health = zfs.read_pool(read_mounts(tree.roots)[0], tree.roots)
    assert (health and (health.is_degraded, health.halt)) == expected


def test_sync_progress_comes_from_the_arrays_own_mdstat_entry_and_not_from_its_checkpoint(tree):
    tree.device("md1", "9:1", md__degraded=0, md__sync_action="check", md__sync_completed="0 / 800", md__sync_speed=9)
    tree.write(
        "proc/mdstat", "md10 : active raid1\n [=>.]  resync = 50.1% (1/2)\n\nmd1 : active\n [>..]  check =  4.2%"
    )
    assert md.read_array("md1", tree.roots).sync == ("check", 4.2, 9216, "/sys/block/md1/md/sync_speed_max")
