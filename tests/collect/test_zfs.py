"""ZFS pools, with invented kstats and a fake `zpool`. tests/lab/test_zfs.py runs on the real thing."""

import os
import re

import pytest

from iotop_sat.collect import zpool
from iotop_sat.collect.stacks.zfs import txg_sync_s
from tests.support.running import iosat, json_lines
from tests.support.trees import Tree

STATUS = """  pool: tank
 state: DEGRADED
  scan: resilver in progress since Tue Dec 29 10:00:00 2026
\t3.1G / 9G scanned at 300M/s, 2.25G / 9G issued at 120M/s
\t2.2G resilvered, 25.00% done, 00:00:57 to go
config:

\tNAME             STATE     READ WRITE CKSUM
\ttank             DEGRADED     0     0     0
\t  raidz2-0       DEGRADED     0     0     0
\t    /dev/sda     ONLINE       0     0     0
\t    /dev/sdb     ONLINE       0     0     0  (resilvering)
\t    /dev/sdc     FAULTED      3    40     0  too many errors
\t    81234567890  UNAVAIL      0     0     0  was /dev/sdd
\tspares
\t  /dev/sde       AVAIL

errors: No known data errors
"""
HEADER = "txg birth state ndirty nread nwritten reads writes otime qtime wtime stime"


def test_zpool_status_gives_the_members_and_the_scan_but_not_spares_or_former_names():
    status = zpool.parse_status(STATUS)
    assert (status.members, status.lost, status.scan[:3]) == (("sda", "sdb"), ("sdc",), ("resilver", 25.0, 60 << 20))


@pytest.mark.parametrize(
    ("groups", "now_s", "expected_s"),
    [
        ([(0, "C", 0.2), (5, "O", 0)], 6, 0.2),
        ([(0, "C", 0.2), (5, "S", 0), (10, "O", 0)], 24, 14),
        ([(0, "C", 12), (12, "S", 0), (17, "O", 0)], 18, 12),
        ([(0, "C", 12), (5, "O", 0)], 60, None),
        ([], 0, None),
    ],
    ids=["healthy", "stuck", "one slow after another", "long ago", "no history"],
)
def test_the_sync_time_is_that_of_the_current_or_latest_transaction_group(groups, now_s, expected_s):
    rows = (f"7 {born_s * 10**9} {state} 0 0 0 0 0 {5 * 10**9} 0 0 {int(s * 1e9)}" for born_s, state, s in groups)
    assert txg_sync_s("\n".join([HEADER, *rows]), now_s * 10**9) == expected_s


@pytest.fixture
def host(tmp_path):
    """A host with the pool `tank` on partitions of sda to sdc, and another disk. Returns a function that runs iosat."""
    tree = Tree(tmp_path)
    for index, name in enumerate(("sda", "sdb", "sdc", "sdz")):
        tree.device(name, f"8:{16 * index}")
        tree.device(f"{name}1", f"8:{16 * index + 1}", parent=name)
    (tmp_path / "tank/db").mkdir(parents=True)
    tree.mount("0:50", tmp_path / "tank", "zfs", "tank")
    tree.mount("0:51", tmp_path / "tank/db", "zfs", "tank/db")
    tree.mount("8:49", tmp_path / "other", source="/dev/sdz1")

    def run(target, state="DEGRADED", status=STATUS, script=None):
        tree.write("proc/spl/kstat/zfs/tank/state", state)
        tree.write("status", re.sub(r"(/dev/sd.)", r"\g<1>1", status))
        tree.write("bin/zpool", f"#!/bin/sh\n{script or f'cat {tmp_path}/status'}")
        (tmp_path / "bin/zpool").chmod(0o755)
        environment = {**os.environ, **tree.env, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        return json_lines(iosat(target, "--json", 0.4, 4, env=environment).stdout)[-1]

    return run


def kinds(sample):
    return [each["kind"] for each in sample["problems"]]


def test_a_path_on_zfs_or_one_of_its_disks_covers_the_pool_and_another_disk_does_not(host, tmp_path):
    sample = host(tmp_path / "tank/db")
    assert [each["name"] for each in sample["devices"]] == ["sda1", "sdb1"]
    assert f"ZFS pool tank ({tmp_path}/tank) has been degraded" in sample["verdict"]
    assert (kinds(host("sdc")), kinds(host("sdz"))) == (["degraded"], [])


def test_data_errors_are_corruption(host, tmp_path):
    status = STATUS.replace("No known data errors", "37 data errors, use '-v' for a list")
    assert "37 data errors" in host(tmp_path / "tank", "ONLINE", status)["verdict"]


@pytest.mark.parametrize("script", ["exit 1", "exec sleep 4"], ids=["fails", "hangs"])
def test_a_pool_that_does_not_list_its_disks_is_never_cleared(host, tmp_path, script):
    sample = host(tmp_path / "tank/db", "ONLINE", script=script)
    assert (sample["state"], "zfs" in sample["unseen"]) == ("unknown", True)


def test_a_suspended_pool_is_reported_without_running_zpool(host, tmp_path):
    found = [
        kinds(host(each, "SUSPENDED", script=f"touch {tmp_path}/ran")) for each in (tmp_path / "tank/db", "sda", "sdz")
    ]
    assert (found, (tmp_path / "ran").exists()) == ([["suspended"], ["suspended"], []], False)
